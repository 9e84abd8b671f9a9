"""What the tests of real sidecars share."""

import asyncio
import json
import re
import subprocess
import threading
import time
from contextlib import ExitStack

import provision
from provision.broker import Broker, Desired, Endpoint, LocalServer, apply, free_port
from provision.layout import Settings, render, stored_issuer
from provision.manifests import Target
from provision.sidecar import run_service
from tests.support.broker import ask, held
from tests.support.cli import ROOT
from tests.support.programs import require


def eventually(condition, timeout=60, pause=0.02):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {timeout} s"
        time.sleep(pause)
    return result


def self_signed(folder):
    """A certificate for loopback that is its own authority, and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = [require("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


def example(page, language, number=0):
    """A block of code from the manual."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[number]


def attempts(running, data):
    return [event for event in running.app.events if event.data == data]


def heard(running):
    return sorted(event.subject for event in running.app.events)


class Platform(ExitStack):
    """A policy, rendered and deployed. The server and the sidecars run from the rendered files, unedited."""

    def __init__(self, folder, policy, *, tls=None, nodes=1):
        super().__init__()
        require("daprd")
        self.folder, self.out, self._policy, self._tls = folder, folder / "out", policy, tls
        self.servers = [LocalServer(folder / f"node{number}", require("nats-server")) for number in range(nodes)]
        self._ports, self._route_ports = ([free_port() for _ in self.servers] for _ in range(2))
        urls = tuple(f"{'tls' if tls else 'nats'}://127.0.0.1:{port}" for port in self._ports)
        self.target = Target(urls, "shop", nodes, tls and tls[0].read_text())
        self.server = self.servers[0]

    def __enter__(self):
        with ExitStack() as stack:
            self._loop = asyncio.new_event_loop()
            stack.callback(self._loop.close)
            thread = threading.Thread(target=self._loop.run_forever)
            thread.start()
            stack.callback(thread.join)
            stack.callback(self._loop.call_soon_threadsafe, self._loop.stop)
            plan = self._compile(self._policy)
            self._render(plan)
            for number, server in enumerate(self.servers):
                stack.callback(server.stop, at_once=True)
                self.start_server(number)
            self.broker = Broker(Endpoint(self.target.servers, self.target.ca), stored_issuer(self.out), plan)
            stack.callback(lambda: self.wait(self.broker.close()))
            self._deploy(plan)
            self.push(stack.pop_all())
        return self

    def _compile(self, policy):
        (self.folder / "policy.yaml").write_text(policy)
        loaded = provision.load(self.folder / "policy.yaml")
        loaded.require_passing()
        return loaded.plan

    def _render(self, plan):
        render(plan, self.out, Settings(target=self.target))

    def _deploy(self, plan):
        self.wait(apply(self.broker.endpoint, self.broker.issuer, Desired.of(plan, replicas=self.target.replicas)))
        self.broker.plan = plan

    def start_server(self, number=0):
        added, home = {}, self.servers[number].folder
        if self._tls:
            added["tls"] = {"cert_file": str(self._tls[0]), "key_file": str(self._tls[1])}
        if len(self.servers) > 1:
            routes = [f"nats://127.0.0.1:{port}" for port in self._route_ports]
            added["cluster"] = {"name": "test", "listen": f"127.0.0.1:{self._route_ports[number]}", "routes": routes}
            added |= {"server_name": home.name, "jetstream": {"store_dir": str(home)}}
            added["resolver"] = {"type": "full", "dir": str(home / "accounts")}
        config = self.out / f"{home.name}.conf"
        config.write_text("include nats-server.conf\n" + "".join(f"{k}: {json.dumps(v)}\n" for k, v in added.items()))
        self.servers[number].start(config, self._ports[number])

    def wait(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(120)

    def apply(self, policy):
        plan = self._compile(policy)
        self._deploy(plan)
        self._render(plan)

    def files(self, service):
        """Its resources and its variables."""
        lines = (self.out / "creds" / f"{service}.env").read_text().splitlines()
        return self.out / "dapr" / service, dict(line.split("=", 1) for line in lines)

    def run(self, service, **options):
        return self.enter_context(run_service(self.broker.plan.services[service], *self.files(service), **options))

    def connect(self, service, **options):
        return self.wait(self.broker.connect(service, **options))

    def ask(self, account, request, body=None):
        """JetStream's answer to the account's administrator."""
        return self.wait(ask(self.broker, account, request, body))

    def stored(self, stream, account=None):
        """How many messages it holds of each subject."""
        return self.wait(held(self.broker, stream, account))

    def consumers(self, service):
        mine = (each for each in self.broker.plan.consumers if each.service == service)
        return [self.ask(each.account, f"CONSUMER.INFO.{each.stream}.{each.name}") for each in mine]

    def settle(self, *services):
        """Waits until they have acknowledged all that is theirs. After that, what they have not heard will not come."""
        for service in services:
            eventually(lambda s=service: not any(c["num_pending"] or c["num_ack_pending"] for c in self.consumers(s)))
