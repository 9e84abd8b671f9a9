"""Installs the package outside the checkout, both ways and on both ends of the Pythons claimed, and uses it."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from provision.broker import LocalServer
from tests.support.cli import ROOT
from tests.support.programs import require, unavailable

CLASSIFIERS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["classifiers"]
CLAIMED = [each.rpartition(" ")[2] for each in CLASSIFIERS if each.startswith("Programming Language :: Python :: 3.")]
# A user has none of these. Without bytecode, each start would compile gRPC and Pulumi again.
OURS = ("PYTHON", "PYTEST", "PULUMI", "VIRTUAL_ENV", "GIT_")
USER = {name: value for name, value in os.environ.items() if not name.startswith(OURS)}


def run(*command, env=USER, **options):
    done = subprocess.run(command, env=env, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def find_python(version):
    """On PATH, or among those that pyenv, uv or GitHub's setup-python installed."""
    stores = {
        os.environ.get("PYENV_ROOT", "~/.pyenv"): f"versions/{version}.*/bin/python",
        os.environ.get("UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python"): f"cpython-{version}.*/bin/python",
        os.environ.get("RUNNER_TOOL_CACHE", "/opt/hostedtoolcache"): f"Python/{version}.*/*/bin/python",
    }
    stored = [path for root, pattern in stores.items() for path in Path(root).expanduser().glob(pattern)]
    for python in filter(None, [shutil.which(f"python{version}"), *stored]):
        if subprocess.run([python, "-c", ""], capture_output=True).returncode == 0:  # A shim may lead nowhere.
            return python
    return unavailable(f"Python {version} is missing; get it with `uv python install {version}` or pyenv")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A repository that holds the working tree as Git would commit it, and a wheel built from a clone of that."""
    folder = tmp_path_factory.mktemp("sources")
    git = [require("git"), "--git-dir", folder / "repo.git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    run(*git, "init", "--bare")
    run(*git, "--work-tree", ROOT, "add", ".", cwd=ROOT)
    run(*git, "--work-tree", ROOT, "commit", "--no-gpg-sign", "--no-verify", "-m", "All", cwd=ROOT)
    run("git", "clone", folder / "repo.git", folder / "clone")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, folder / "clone")
    return {"wheel": str(next(folder.glob("*.whl"))), "git": f"git+{(folder / 'repo.git').as_uri()}"}


def test_the_wheel_carries_the_templates(sources):
    held = set(zipfile.ZipFile(sources["wheel"]).namelist())
    templates = [path for path in (ROOT / "templates").rglob("*") if path.is_file() and path.suffix != ".pyc"]
    assert {"provision/py.typed", *(f"provision/{path.relative_to(ROOT)}" for path in templates)} <= held
    assert any(name.endswith("/LICENSE") for name in held)


def install(venv, source):
    """Returns the content of each file of the package, as installed."""
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin" / "python"]
    if (venv / "bin" / "provision").exists():
        run(*pip, "uninstall", "--yes", "nats-provision")
    run(*pip, "install", "--no-compile", source, "pytest")
    files = [*venv.glob("lib/*/site-packages/provision/**/*"), *venv.glob("bin/*provision")]
    return {path: path.read_bytes() for path in files if path.is_file()}


@pytest.mark.parametrize(("version", "ways"), [(CLAIMED[0], ("git", "wheel")), (CLAIMED[-1], ("wheel", "git"))])
def test_both_ways_install_the_same_and_a_user_can_follow_init(sources, version, ways, tmp_path):
    venv = tmp_path / "venv"
    run(find_python(version), "-m", "venv", "--without-pip", venv)
    first, second = (install(venv, sources[way]) for way in ways)
    assert first
    assert not [path for path in first | second if first.get(path) != second.get(path)]
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in ("nats-server", "pulumi", "pulumi-language-yaml"):
        beside_pulumi = shutil.which(name, path=Path(require("pulumi")).resolve().parent)
        (programs / name).symlink_to(beside_pulumi or require(name))
    env = USER | {
        "PATH": os.pathsep.join([str(venv / "bin"), str(programs), os.defpath]),
        "HOME": str(tmp_path),
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
    }
    told = json.loads(run("provision", "init", "my platform", "--format", "json", env=env, cwd=tmp_path))
    assert not told["missing"]
    local = tmp_path / "my platform" / "out" / "local"
    try:
        said = run("sh", "-ec", "\n".join(told["next"]), env=env, cwd=tmp_path)
        assert LocalServer(local).pid
    finally:
        LocalServer(local).stop(at_once=True)
    assert "shop passes" in said
    assert "2 passed" in said
    assert said.count("went as the policy says") == 2
    assert (local / "creds" / "billing.creds").exists()
