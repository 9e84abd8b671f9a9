"""A project in a folder of its own, deployed with the real Pulumi command, which contacts nothing."""

import json
import os
import signal
import subprocess
import sysconfig
from contextlib import suppress
from pathlib import Path

import yaml

from provision.broker import LocalServer
from provision.credentials import Login
from provision.deploy.scaffold import PROGRAM, stack_files
from tests.support.cli import provision
from tests.support.programs import require


def offline_environment(home):
    """The provider is the one that is installed beside this Python."""
    require("pulumi-language-yaml")
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("PULUMI_")}
    return inherited | {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
        "PULUMI_HOME": str(home),
        "PULUMI_CONFIG_PASSPHRASE": "correct horse",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
    }


class Project:
    """One stack of a new project. As a context, it stops the stack's own server at exit."""

    def __init__(self, root, policy, stack="local", **settings):
        self.root, self.stack = Path(root), stack
        self.out, self.folder = self.root / "out" / stack, self.root / "stacks"
        self.environment = offline_environment(self.root / "home")
        for path, text in stack_files("../policy.yaml").items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_text(text)
        (self.folder / PROGRAM).chmod(0o755)
        self.write_policy(policy)
        self.configure(**settings)
        self.pulumi("stack", "init")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        LocalServer(self.out).stop(at_once=True)

    def write_policy(self, policy):
        text = policy if isinstance(policy, str) else yaml.safe_dump(policy)
        (self.root / "policy.yaml").write_text(text)

    def configure(self, **settings):
        """None removes a setting."""
        path = self.folder / f"Pulumi.{self.stack}.yaml"
        content = yaml.safe_load(path.read_text())
        config = content["config"] | {key if ":" in key else f"nats:{key}": value for key, value in settings.items()}
        path.write_text(yaml.safe_dump(content | {"config": {k: v for k, v in config.items() if v is not None}}))

    def start(self, *arguments, **options):
        command = [require("pulumi"), *arguments, "--stack", self.stack, "--non-interactive", "--color", "never"]
        options = {"cwd": self.folder, "env": self.environment, "stdin": subprocess.DEVNULL} | options
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)

    def pulumi(self, *arguments, ok=True, **options):
        """All that it printed. With `ok=False` it must fail."""
        process = self.start(*arguments, **options)
        said, _ = process.communicate(timeout=600)
        assert (process.returncode == 0) == ok, said
        assert "Traceback" not in said, said
        return said

    def up(self, policy=None, *arguments, ok=True, **settings):
        if policy:
            self.write_policy(policy)
        self.configure(**settings)
        return self.pulumi("up", "--yes", "--skip-preview", *arguments, ok=ok)

    def provision(self, *arguments, code=0, **variables):
        done = provision(*arguments, "--stack", self.stack, cwd=self.root, env=self.environment | variables)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    def notices(self, kind, code=0):
        status = json.loads(self.provision("status", "--format", "json", code=code))
        return [notice["text"] for notice in status["notices"] if notice["kind"] == kind]

    def login(self, service):
        return Login.from_creds((self.out / "creds" / f"{service}.creds").read_text())

    def files(self):
        """Each generated file's content and time."""
        index = json.loads((self.out / ".provision-files.json").read_text())["files"]
        return {path: ((self.out / path).read_bytes(), (self.out / path).stat().st_mtime_ns) for path in index}

    def resources(self):
        state = json.loads((self.root / "out" / ".pulumi" / "stacks" / "nats" / f"{self.stack}.json").read_text())
        return state["checkpoint"]["latest"].get("resources", [])


def plugins_of(process):
    """The ids of the programs that a run of Pulumi has started, by their command lines."""
    tasks, found = Path(f"/proc/{process.pid}/task"), {}
    for listed in tasks.glob("*/children"):
        with suppress(FileNotFoundError, ProcessLookupError):
            found |= {int(pid): Path(f"/proc/{pid}/cmdline").read_text() for pid in listed.read_text().split()}
    return found


def kill_pulumi(process):
    """Our provider must end by itself. Pulumi's language host does not."""
    plugins = plugins_of(process)
    process.kill()
    for pid in (pid for pid, command in plugins.items() if "pulumi-language" in command):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def opened(project, monkeypatch):
    """The deployed stack, in this process."""
    from provision.deploy.stack import DeployedStack

    with monkeypatch.context() as patch:
        for key, value in project.environment.items():
            patch.setenv(key, value)
        return DeployedStack(project.stack, project.root)
