"""What the `broker` fixture gives a test."""

import asyncio
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nats.aio.client import Client

from provision.api import CompiledPolicy
from provision.broker import Broker, connect
from provision.diagnostics import ProvisionError, nearest
from provision.formats.text import join_lines
from provision.manifests import Target
from provision.policy import Action
from provision.pytest_plugin.background import Background, Blocking
from provision.sidecar import Daprd, Handler, Running, run_service, sidecar_files
from provision.verify import Prober


class PolicyBroker(ExitStack):
    """All that it opens ends with the test. In an assertion, `who` is a service, a role or `everyone`, and the subject
    may be a pattern. A control is a real message, so readers and streams get it.
    """

    def __init__(self, policy: CompiledPolicy, broker: Broker, background: Background) -> None:
        super().__init__()
        self.policy, self.url = policy, broker.url
        self._broker, self._background = broker, background

    def assert_can_publish(self, who: str, subject: str) -> None:
        __tracebackhide__ = True
        self._assert(who, "publish", subject, allowed=True)

    def assert_cannot_publish(self, who: str, subject: str) -> None:
        __tracebackhide__ = True
        self._assert(who, "publish", subject, allowed=False)

    def assert_can_subscribe(self, who: str, subject: str) -> None:
        __tracebackhide__ = True
        self._assert(who, "subscribe", subject, allowed=True)

    def assert_cannot_subscribe(self, who: str, subject: str) -> None:
        __tracebackhide__ = True
        self._assert(who, "subscribe", subject, allowed=False)

    def _assert(self, who: str, action: Action, subject: str, *, allowed: bool) -> None:
        __tracebackhide__ = True
        attempts = self._background.run(self._prober.expect(self._services(who), action, subject, allowed=allowed))
        if failed := {attempt.claim: attempt for attempt in reversed(attempts) if not attempt.ok}:
            lines = []
            for claim, attempt in reversed(failed.items()):
                verdict = self.policy.can(str(attempt.service), action, str(attempt.subject))
                lines += [f"expected that {claim}: {attempt.evidence}", *(f"  {line}" for line in verdict.because)]
            raise AssertionError(join_lines(lines))

    @cached_property
    def _prober(self) -> Prober:
        return Prober(self.policy, self._broker)

    def _services(self, who: str) -> list[str]:
        """An assertion about nobody would always pass."""
        policy = self.policy.policy
        if services := [name for name in self.policy.grants.named(who) if name in policy.services]:
            return services
        fix = nearest(
            who, [*policy.services, *(policy.roles.keys() - {who})], "name a service, or a role that one holds"
        )
        raise ProvisionError(f"{who!r} stands for no service of the policy\n  fix: {fix}")

    async def connect(self, service: str, **options: Any) -> Client:
        """A nats-py client on the caller's event loop. The options are those of `nats.connect`."""
        client, loop = (
            await connect(self._broker.endpoint, self._broker.login(service), **options),
            asyncio.get_running_loop(),
        )
        keeper = loop.create_task(_keep_open(client))
        await asyncio.sleep(0)  # A task that is cancelled before it starts would close nothing.

        def release() -> None:
            with suppress(RuntimeError):  # The loop has ended, and closed the client as it did.
                loop.call_soon_threadsafe(keeper.cancel)

        self.callback(release)
        return client

    def client(self, service: str, **options: Any) -> Any:
        """The same client for a test that is not async: its methods block."""
        return Blocking(self._background.run(self.connect(service, **options)), self._background)

    def creds(self, service: str) -> Path:
        """A creds file, for a program under test."""
        path = self._folder / f"{service}.creds"
        text = self._broker.login(service).creds
        path.touch(0o600)
        path.write_text(text, encoding="utf-8")
        return path

    @cached_property
    def _folder(self) -> Path:
        return Path(self.enter_context(TemporaryDirectory(prefix="provision-")))

    def sidecar(self, service: str, *, topics: Iterable[str] = (), handler: Handler | None = None) -> Running:
        """A real daprd, beside a stand-in application that keeps what it is given. `topics` are for a gateway."""
        files = self._sidecar_files(service)
        return self.enter_context(
            run_service(self.policy.plan.services[service], *files, topics=topics, handler=handler)
        )

    def daprd(self, service: str, *, app_port: int | None = None, app_protocol: str = "http") -> Daprd:
        """A real daprd for the application under test, which must be listening already."""
        files = self._sidecar_files(service)
        return self.enter_context(Daprd(service, *files, app_port=app_port, app_protocol=app_protocol))

    def _sidecar_files(self, service: str) -> tuple[Path, dict[str, str]]:
        login = self._broker.login(service)
        if not (planned := self.policy.plan.services[service]).sidecar:
            raise ProvisionError(f"{service} does not use Dapr\n  fix: give it `dapr: {{}}` in the policy")
        return self.enter_context(sidecar_files(planned, Target((self.url,)), login.jwt, login.seed))


async def _keep_open(client: Client) -> None:
    try:
        await asyncio.Event().wait()
    finally:
        with suppress(OSError):
            await client.close()
