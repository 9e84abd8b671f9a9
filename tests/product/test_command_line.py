"""What holds for every command: help, completion, locales, closed pipes and Ctrl-C."""

import json
import os
import pty
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pytest

from provision.broker import LocalServer
from provision.cli import COMMANDS, build_parser, main
from tests.support.cli import POLICIES, ROOT, provision
from tests.support.programs import require

PROGRAM = [sys.executable, "-m", "provision"]
CONFIG = ROOT / "tests" / "audit" / "configs" / "shop.conf"
ASCII = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
# A use of each command that prints a result with no deployed stack.
USES = [
    ["--help"],
    ["init", "new"],
    ["check", "policies/shop.yaml"],
    ["can", "policies/shop.yaml", "billing", "subscribe", "orders.new"],
    ["who", "policies/shop.yaml", "publish", "orders.>"],
    ["diff", "policies/shop.yaml", "policies/shop.yaml"],
    ["report", "policies/shop.yaml", "--out", "report.html"],
    ["render", "policies/shop.yaml", "--out", "out/shop"],
    ["dev", "policies/shop.yaml", "--out", "out/dev", "--port", "0"],
    ["verify", "policies/shop.yaml"],
    ["audit", CONFIG],
    ["import", CONFIG, "--format", "json"],
    ["schema"],
]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_that_parses(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["help", name])
    words = shlex.split(capsys.readouterr().out.partition("example:")[2].partition(" > ")[0])
    assert build_parser([name]).parse_args(words[1:]).command == name


def test_version_and_a_misspelt_command():
    assert provision("--version").stdout == f"provision {version('nats-provision')}\n"
    result = provision("chek", "policy.yaml")
    assert result.returncode == 2
    assert result.stderr == "provision: 'chek' is not a command; write 'check', or see provision --help\n"


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("provision ch", "check"),
        ("provision check --str", "--strict"),
        ("provision check policies/s", "policies/shop.yaml"),
        ("provision can policies/shop.yaml bi", "billing"),
        ("provision who policies/shop.yaml pu", "publish"),
        ("provision status --stack pr", "prod"),
    ],
)
def test_completion_in_bash(project, line, offered):
    script = """eval "$(provision --completion bash)"
        COMP_LINE=$0 COMP_POINT=${#0} COMP_TYPE=9
        _python_argcomplete provision
        echo "${COMPREPLY[@]}" """
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run([require("bash"), "-c", script, line], cwd=project, env=env, capture_output=True, text=True)
    assert result.stdout.split() == [offered]


def test_a_normal_start_loads_nothing_for_completion_or_the_version():
    imports = provision("check", POLICIES / "marketdata.yaml", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "provision.policy" in imports
    assert "argcomplete" not in imports
    assert "importlib.metadata" not in imports


@pytest.mark.parametrize("arguments", USES, ids=lambda arguments: arguments[0])
def test_a_closed_pipe_is_quiet(project, arguments):
    reading, writing = os.pipe()
    os.close(reading)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    result = subprocess.run(
        [*PROGRAM, *arguments], cwd=project, env=env, stdout=writing, stderr=subprocess.PIPE, text=True, timeout=120
    )
    os.close(writing)
    assert result.returncode == 141
    assert not [line for line in result.stderr.splitlines() if "Error" in line or "Traceback" in line]
    assert not LocalServer(project / "out" / "dev" / "server").pid


def test_a_full_disk_is_no_bug():
    with Path("/dev/full").open("w") as full:
        result = subprocess.run([*PROGRAM, "schema"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (3, "provision: [Errno 28] No space left on device\n")


def start(*arguments, **options):
    """As a shell starts a job: in a group of its own, all of which gets the Ctrl-C."""
    return subprocess.Popen(
        [*PROGRAM, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    )


def test_ctrl_c_while_reading_is_quiet(tmp_path):
    os.mkfifo(tmp_path / "policy.yaml")
    process = start("check", tmp_path / "policy.yaml")
    with (tmp_path / "policy.yaml").open("w"):  # This waits for the reader.
        os.killpg(process.pid, signal.SIGINT)
    assert (*process.communicate(timeout=120), process.returncode) == ("", "", 130)


@pytest.mark.parametrize(("command", "code"), [(["verify"], 130), (["dev", "--out", "dev", "--port", "0"], 0)])
@pytest.mark.parametrize("moment", ["server.pid", "*.ports"], ids=["starting", "running"])
def test_ctrl_c_leaves_no_server(tmp_path, command, code, moment):
    require("nats-server")
    env = os.environ | {"TMPDIR": str(tmp_path)}
    process = start(*command, POLICIES / "virtufin.yaml", cwd=tmp_path, env=env)
    try:
        folder = wait_for(lambda: next(tmp_path.rglob(moment), None)).parent
        server = wait_for((folder / "server.pid").read_text)
    finally:
        os.killpg(process.pid, signal.SIGINT)
    _, said = process.communicate(timeout=120)
    assert (process.returncode, said) == (code, "")
    with pytest.raises(ProcessLookupError):
        os.kill(int(server), 0)


@pytest.mark.parametrize("arguments", [["--help"], ["check", POLICIES / "gateways" / "shared.yaml"], ["audit", CONFIG]])
def test_no_colour_in_a_terminal(arguments):
    ours, theirs = pty.openpty()
    env = os.environ | {"NO_COLOR": "1", "TERM": "xterm-256color"}
    with subprocess.Popen([*PROGRAM, *arguments], stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # How Linux says that the other end is closed.
            while chunk := os.read(ours, 1 << 16):
                shown += chunk
    os.close(ours)
    assert shown
    assert b"\x1b" not in shown


def test_a_locale_that_is_not_utf8(tmp_path):
    options = {"env": os.environ | ASCII, "encoding": "utf-8"}
    (tmp_path / "p.yaml").write_text("version: 1\nname: a\nservices: {}\ntopics: \u832a.\u8336\n", encoding="utf-8")
    result = provision("check", tmp_path / "p.yaml", "--format", "json", **options)
    assert "\u832a" in result.stderr
    assert "\u832a" in json.loads(result.stdout)["errors"][0]["cause"]
    shown = provision("who", POLICIES / "virtufin.yaml", "subscribe", ">", **options)
    assert shown.returncode == 0
    assert not shown.stdout.isascii()
    unreadable = provision("check", b"caf\xe9.yaml".decode(errors="surrogateescape"), "--format", "json", **options)
    assert (unreadable.returncode, "UTF-8 locale" in unreadable.stderr) == (2, True)
