"""A real daprd process, on loopback."""

import json
import os
import re
import shutil
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self
from urllib.parse import quote

from provision.diagnostics import Refused, Unreachable
from provision.manifests import PUBSUB
from provision.ports import LOOPBACK, free_ports

# Without a resolver of its own, a stock daprd announces itself to the network by mDNS.
_LOCAL_CONFIGURATION = {
    "kind": "Configuration",
    "metadata": {"name": "local"},
    "spec": {"nameResolution": {"component": "nameformat", "configuration": {"format": "{appid}.invalid"}}},
}
# The health check says nothing of subscriptions. The log does: each is tried before the runtime says that it runs.
_RUNNING = "dapr initialized. Status: Running"
# A component that fails stops Dapr from another goroutine, so the start may still get as far as saying that it runs.
_EXITING = re.compile(r"Error processing component, daprd will exit gracefully: (.*)")
_FAILED = re.compile(r"(?:Failed to start|Retry failed for) subscription (?:for )?pubsub \S+, topic (\S+): (.*)")
_RECOVERED = re.compile(r"Successfully started subscription after retry for pubsub \S+, topic (\S+)")
_MESSAGE = re.compile(r' msg="((?:\\.|[^"\\])*)"')


class Daprd:
    """Entering it starts the process, and returns once every subscription is open. It may be started again."""

    def __init__(
        self,
        app_id: str,
        resources: Path,
        variables: Mapping[str, str],
        *,
        app_port: int | None = None,
        app_protocol: str = "http",
        configurations: Sequence[Path] = (),
    ) -> None:
        self.app_id = app_id
        self.http_port, self.grpc_port = free_ports(2)
        self.log: list[str] = []
        self._variables = variables
        self._flags = [f"--app-id={app_id}", f"--resources-path={resources}", f"--app-protocol={app_protocol}"]
        self._flags += [f"--app-port={app_port}"] if app_port else []
        self._flags += [f"--config={path}" for path in configurations]
        self._running = ExitStack()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self, timeout: float = 60) -> None:
        """Raises Unreachable, with Dapr's own reason, if it exits or a subscription stays shut."""
        program = shutil.which("daprd") or shutil.which("daprd", path=Path.home() / ".dapr" / "bin")
        if not program:
            raise Unreachable("daprd is not on PATH\n  fix: run `dapr init --slim`, which installs it")
        with ExitStack() as stack:
            configuration = Path(stack.enter_context(TemporaryDirectory())) / "local.yaml"
            configuration.write_text(json.dumps(_LOCAL_CONFIGURATION))
            self.process = subprocess.Popen(
                [program, *self._flags, *self._local_flags(configuration)],
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
            stack.enter_context(self.process)
            watcher = _Watcher(self.process, self.log)
            stack.callback(watcher.join)
            stack.callback(self.process.kill)
            if not watcher.settled.wait(timeout) or watcher.fault:
                raise Unreachable(
                    f"the sidecar of {self.app_id} {watcher.fault or f'is not ready after {timeout:g} s'}"
                )
            self._running = stack.pop_all()

    def kill(self) -> None:
        """At once, as a crash would."""
        self._running.close()

    def publish(self, topic: str, data: object = None) -> None:
        """Returns once the broker has stored the event. Dapr learns of a denial only by waiting 5 s."""
        with closing(HTTPConnection(LOOPBACK, self.http_port, timeout=60)) as connection:
            path = f"/v1.0/publish/{PUBSUB}/{quote(topic, safe='')}"
            connection.request("POST", path, json.dumps(data).encode(), {"Content-Type": "application/json"})
            answer = connection.getresponse()
            if answer.status != 204:
                raise Refused(f"{self.app_id} could not publish {topic}: {json.load(answer)['message']}")

    def _local_flags(self, configuration: Path) -> list[str]:
        return [
            f"--config={configuration}",
            f"--dapr-http-port={self.http_port}",
            f"--dapr-grpc-port={self.grpc_port}",
            f"--dapr-listen-addresses={LOOPBACK}",
            f"--dapr-internal-grpc-listen-address={LOOPBACK}",
            "--enable-metrics=false",
        ]

    def _environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("DAPR_")}
        # Without an address of its own, Dapr opens a socket towards an outside one to find it.
        return {**inherited, **self._variables, "DAPR_HOST_IP": LOOPBACK}


class _Watcher(threading.Thread):
    """Keeps the log, and sets `settled` when the start has ended, with a `fault` or without."""

    RETRIES = 3  # Dapr retries a subscription for ever. Just after a deployment, its first try may be too early.

    def __init__(self, process: subprocess.Popen[str], log: list[str]) -> None:
        super().__init__(daemon=True)
        self.lines, self.log = process.stdout or (), log
        self.settled = threading.Event()
        self.fault: str | None = None
        self.start()

    def run(self) -> None:
        running, said = False, ""
        failures: dict[str, int] = {}
        for line in self.lines:
            self.log.append(line)
            if self.settled.is_set():
                continue
            said = found[1].replace('\\"', '"') if (found := _MESSAGE.search(line)) else line.strip()
            if exiting := _EXITING.match(said):
                self.fault = f"exited: {exiting[1]}"
            elif failed := _FAILED.match(said):
                failures[failed[1]] = failures.get(failed[1], 0) + 1
                if failures[failed[1]] >= self.RETRIES:
                    self.fault = f"cannot subscribe to {failed[1]}: {failed[2].removesuffix('. Will retry.')}"
            elif recovered := _RECOVERED.match(said):
                failures.pop(recovered[1], None)
            running = running or _RUNNING in said
            if self.fault or (running and not failures):
                self.settled.set()
        if not self.settled.is_set():
            self.fault = f"exited: {said}"
            self.settled.set()
