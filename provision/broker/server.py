"""A nats-server on this machine, listening on loopback."""

import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

from provision.diagnostics import Unreachable
from provision.ports import LOOPBACK

OLDEST = (2, 14)
_HOW_TO_GET_IT = (
    "install 2.14 or later from https://github.com/nats-io/nats-server/releases, "
    "or run `go install github.com/nats-io/nats-server/v2@v2.15.3`"
)
_LEAST_ROOM = 1 << 20
_PATIENCE = 120  # A server with thousands of consumers takes long to start and to stop.


def require_version(server: str, version: str) -> None:
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST:
        raise Unreachable(
            f"{server} is nats-server {version}, which is too old: it can deliver what is denied, or cannot source "
            f"streams across accounts\n  fix: {_HOW_TO_GET_IT}"
        )


def find_program(program: str = "nats-server") -> str:
    if not (path := shutil.which(program)):
        raise Unreachable(f"{program} is not on PATH\n  fix: {_HOW_TO_GET_IT}")
    said = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
    require_version(path, said.rpartition(" v")[2].strip() or "of an unknown version")
    return str(Path(path).absolute())


class LocalServer:
    """The server whose pid file and log are in `folder`, whichever process started it. As a context, it stops at exit.

    The server inherits a lock on its pid file. So a pid is believed only while that very server lives.
    """

    def __init__(self, folder: Path, program: str = "nats-server") -> None:
        self.folder = folder.absolute()
        self.program = program
        self.log = self.folder / "server.log"
        self._pid_file = self.folder / "server.pid"
        self._children: list[subprocess.Popen[bytes]] = []

    @property
    def pid(self) -> int | None:
        """None if it is not running."""
        with suppress(FileNotFoundError), self._pid_file.open() as file:
            return None if _lock(file, fcntl.LOCK_SH) else int(file.read() or 0) or None
        return None

    @property
    def url(self) -> str | None:
        """None until it is ready."""
        for ports in self.folder.glob(f"*_{self.pid}.ports"):
            with suppress(ValueError, FileNotFoundError):
                return str(json.loads(ports.read_bytes())["nats"][0])
        return None

    def start(self, config: Path, port: int | None = None, *, detached: bool = False) -> str:
        """Returns its URL once it is ready; with no port, a free one. Unless detached, it ends with this process."""
        command = [find_program(self.program), "-c", str(config.absolute()), "-a", LOOPBACK, "-p", str(port or -1)]
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        if shutil.disk_usage(self.folder).free < _LEAST_ROOM:  # It would run, and could neither log nor name its port.
            raise Unreachable(f"the disk of {self.folder} is full\n  fix: free some space, and run it again")
        with self._pid_file.open("a") as pid_file:
            if not _lock(pid_file, fcntl.LOCK_EX):
                raise Unreachable(f"a server already runs in {self.folder}, as process {self.pid}\n  fix: stop it")
            for stale in self.folder.glob("*.ports"):
                stale.unlink()
            with self.log.open("wb") as log:
                server = self._spawn([*command, "--ports_file_dir", str(self.folder)], log, pid_file.fileno())
            pid_file.truncate(0)
            pid_file.write(str(server.pid))
        # Its input closes when this process ends, however that happens.
        watchdog = self._spawn(["sh", "-c", 'read _; kill "$0"', str(server.pid)], subprocess.DEVNULL)
        try:
            _wait(lambda: self.url or server.poll() is not None)
            if not (url := self.url):
                said = "\n  ".join(self.log.read_text(errors="replace").splitlines()[-3:])
                fix = "choose another port" if "address already in use" in said else f"read {self.log}"
                raise Unreachable(f"nats-server did not start:\n  {said}\n  fix: {fix}")
        except BaseException:
            self.stop(at_once=True)
            raise
        if detached:
            watchdog.kill()
            self._children.pop().communicate()
        return url

    def _spawn(self, command: list[str], output: IO[bytes] | int, *keep: int) -> subprocess.Popen[bytes]:
        # In a session of its own, Ctrl-C does not reach it before its clients have closed.
        child = subprocess.Popen(
            command,
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=keep,
            start_new_session=True,
        )
        self._children.append(child)
        return child

    def stop(self, *, at_once: bool = False) -> bool:
        """Whether it was running. Its data stays. `at_once` is for data that nobody will read again."""
        if pid := self.pid:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL if at_once else signal.SIGINT)
            if not _wait(lambda: not self.pid):
                raise Unreachable(f"nats-server, process {pid}, does not stop\n  fix: read {self.log}")
        while self._children:
            child = self._children.pop()
            child.kill()
            child.communicate()
        return pid is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _wait(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + _PATIENCE
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.005)
    return bool(met)
