"""The servers and compiled policies of one pytest process."""

import shutil
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from provision.api import load
from provision.broker import Broker, Endpoint
from provision.credentials import ExistingOperator, Issuer, new_seed
from provision.diagnostics import ProvisionError
from provision.plan import Plan
from provision.pytest_plugin.background import Background
from provision.pytest_plugin.broker import PolicyBroker
from provision.pytest_plugin.container import container_server

# A container is slow to start, so tests share one. Their accounts stay in it, and would slow it down in the end.
_TESTS_PER_CONTAINER = 25


class Pool(ExitStack):
    def __init__(self, server: str, image: str, network: str) -> None:
        super().__init__()
        if server == "auto":
            server = "nats-server" if shutil.which("nats-server") else "container"
        self._server, self._image, self._network = server, image, network
        self._compiled = cache(lambda path: load(path).require_passing())
        self._background = Background()
        self.callback(self._background.close)
        self._container = self.enter_context(ExitStack())
        self._operator, self._url, self._tests_left = Issuer(new_seed()), "", 0

    def broker(self, policy: Path) -> PolicyBroker:
        compiled, run = self._compiled(policy), self._background.run
        if self._server == "container":
            return PolicyBroker(compiled, self._in_container(compiled.plan), self._background)
        starting = Broker.start(compiled.plan, program=self._server)
        fresh = PolicyBroker(compiled, run(starting.__aenter__()), self._background)
        fresh.callback(lambda: run(starting.__aexit__(None, None, None)))
        return fresh

    def _in_container(self, plan: Plan) -> Broker:
        """A new seed gives new accounts, which share nothing with those of earlier tests."""
        if self._network not in ("bridge", "host"):
            raise ProvisionError(f"{self._network!r} is no container network\n  fix: write `bridge` or `host`")
        if not self._tests_left:
            self._container.close()
            self._url = self._container.enter_context(container_server(self._operator, self._image, self._network))
            self._tests_left = _TESTS_PER_CONTAINER
        self._tests_left -= 1
        operator = ExistingOperator(self._operator.signing_key, self._operator.system(int(time.time())))
        broker = Broker(Endpoint((self._url,)), Issuer(new_seed(), existing=operator), plan)
        self._background.run(broker.apply())
        return broker
