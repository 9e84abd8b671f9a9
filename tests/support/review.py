"""Policies for the tests of check, diff and report."""

import contextlib
import io
import subprocess
from types import SimpleNamespace

import yaml

import provision
from provision.cli import main
from tests.support.cli import POLICIES
from tests.support.random_policy import write_policy

HOSTILE = (
    "</script><img src=x onerror=window.hacked=1> \x1b[2J\u202e ]]> ``x` | [a](http://example.invalid) @all"
    "\n# forged\n::error::forged www.example.invalid"
)


def example(name="virtufin"):
    return yaml.load((POLICIES / f"{name}.yaml").read_bytes(), yaml.CSafeLoader)


def policy(text="", **sections):
    """A small policy: `text` is YAML, and both it and `sections` replace whole sections."""
    base = {
        "version": 1,
        "name": "shop",
        "trailing_star": "token",
        "roles": ["writer", "reader"],
        "channels": {"orders": {"subjects": ["orders.>"], "publishers": ["writer"], "subscribers": ["reader"]}},
        "services": {"web": {"roles": ["writer"]}, "billing": {"roles": ["reader"]}},
    }
    return base | (yaml.safe_load(text) or {}) | sections


def load(folder, data, name="policy.yaml"):
    return provision.load(write_policy(folder, data, name))


def diff(folder, old, new):
    return load(folder, old, "old.yaml").diff(load(folder, new, "new.yaml"))


def run(*arguments):
    """The command, in this process, which is much quicker than in one of its own."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main([*map(str, arguments)])
    return SimpleNamespace(code=code, out=out.getvalue(), err=err.getvalue())


def commit_all(folder):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *command], cwd=folder, check=True, capture_output=True)


def fleet(size):
    """The example, grown to this many services by copies of its own. Each has a tenant, and a channel for it."""
    data = example()
    models = [service for name, service in data["services"].items() if "executor" not in name]
    for number in range(size - len(data["services"])):
        data["services"][f"svc-{number:05}"] = models[number % len(models)] | {"vars": {"tenant": f"t{number}"}}
    data["channels"]["own"] = {"subjects": ["tenant.{tenant}.>"], "publishers": ["owner"], "subscribers": ["owner"]}
    data["streams"]["own"] = {"subjects": ["tenant.>"]}
    data["topics"].append("tenant.t0.note")
    return data
