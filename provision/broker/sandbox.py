"""A broker with a Plan applied, for tests, `verify` and `dev`."""

import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path, PurePath
from typing import Any

import nats.errors
from nats.aio.client import Client

from provision.broker.connection import Endpoint, connect
from provision.broker.reconcile import KEEP_ALL, Outcome, apply, observe
from provision.broker.server import LocalServer
from provision.broker.survey import Difference
from provision.broker.vetting import Discard
from provision.credentials import SYSTEM, AccountSpec, Issuer, Login, new_seed
from provision.diagnostics import ProvisionError, nearest
from provision.layout.server_config import LOOPBACK, SERVER_CONFIG, server_config
from provision.manifests import sidecar_variables
from provision.plan import Plan
from provision.progress import Progress


def empty_server_config(issuer: Issuer, data: PurePath, listen: str = LOOPBACK) -> str:
    """For a server that trusts this issuer and has only the system account, ready for `apply`."""
    now = int(time.time())
    system = (issuer.account_key(SYSTEM).public, issuer.account(AccountSpec(name=SYSTEM), now))
    return server_config(issuer, issuer.operator("provision", now), [system], data, listen)


class Broker:
    """`Broker.start` runs a throw-away server. For one that someone else runs, construct this and call `apply`.

    It holds no connection of its own, so it can be used from one event loop after another.
    """

    def __init__(self, endpoint: Endpoint, issuer: Issuer, plan: Plan, server: LocalServer | None = None) -> None:
        self.endpoint, self.issuer, self.plan, self.server = endpoint, issuer, plan, server
        self._clients: list[Client] = []

    @staticmethod
    @asynccontextmanager
    async def start(
        plan: Plan, *, port: int | None = None, program: str = "nats-server", progress: Progress | None = None
    ) -> AsyncIterator["Broker"]:
        issuer = Issuer(new_seed())
        with tempfile.TemporaryDirectory(prefix="provision-") as name:
            server = LocalServer(Path(name), program)
            config = server.folder / SERVER_CONFIG
            config.write_text(empty_server_config(issuer, server.folder / "data"), encoding="utf-8")
            try:
                broker = Broker(Endpoint((server.start(config, port),)), issuer, plan, server)
                try:
                    await broker.apply(progress=progress)
                    yield broker
                finally:
                    await broker.close()
            finally:
                server.stop(at_once=True)

    @property
    def url(self) -> str:
        return self.endpoint.servers[0]

    async def apply(
        self, plan: Plan | None = None, *, discard: Discard = KEEP_ALL, progress: Progress | None = None
    ) -> Outcome:
        plan = plan or self.plan
        outcome = await apply(self.endpoint, self.issuer, plan, discard=discard, progress=progress)
        self.plan, self.issuer = plan, self.issuer.using(outcome.ledger)
        return outcome

    async def observe(self) -> list[Difference]:
        return await observe(self.endpoint, self.issuer, self.plan)

    def login(self, service: str) -> Login:
        """`.creds` of the result is the text of a creds file."""
        if service not in self.plan.cohort_of:
            fix = nearest(service, self.plan.cohort_of, "add it under `services`")
            raise ProvisionError(f"the policy has no service {service!r}\n  fix: {fix}")
        return self.issuer.user(service, int(time.time()))

    def sidecar_variables(self, service: str) -> dict[str, str]:
        login = self.login(service)
        return sidecar_variables(self.plan.services[service], login.jwt, login.seed)

    async def connect(self, service: str, **options: Any) -> Client:
        """The options are those of `provision.broker.connect`. `close` ends every client that is made here."""
        return await self._connect(self.login(service), options)

    async def admin(self, account: str, **options: Any) -> Client:
        return await self._connect(self.issuer.admin(account, int(time.time())), options)

    async def system(self, **options: Any) -> Client:
        return await self._connect(self.issuer.system(int(time.time())), options)

    async def _connect(self, login: Login, options: dict[str, Any]) -> Client:
        client = await connect(self.endpoint, login, **options)
        self._clients.append(client)
        return client

    async def close(self) -> None:
        while self._clients:
            with suppress(OSError, nats.errors.Error):
                await self._clients.pop().close()
