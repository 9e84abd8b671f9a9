"""Servers on loopback to send load to: one that runs our output, and one with a single open account."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple

import nats
import psutil

import provision
from provision.broker import Endpoint, LocalServer, apply, free_port
from provision.layout import Settings, render, stored_issuer
from provision.manifests import Target
from provision.plan import Plan


class Site(NamedTuple):
    folder: Path
    url: str
    process: psutil.Process
    monitor_port: int

    def monitor(self, page: str) -> Any:
        connection = HTTPConnection("127.0.0.1", self.monitor_port, timeout=30)
        connection.request("GET", page)
        with connection.getresponse() as answer:
            return json.load(answer)

    def consumer(self) -> dict[str, int]:
        """The state of the one consumer of `orders`."""
        accounts = self.monitor("/jsz?accounts=1&consumers=1")["account_details"]
        streams = (stream for account in accounts for stream in account.get("stream_detail", ()))
        return dict(next(stream for stream in streams if stream["name"] == "orders")["consumer_detail"][0])


def plan_of(policy: str, folder: Path) -> Plan:
    (folder / "policy.yaml").write_text(policy, encoding="utf-8")
    return provision.load(folder / "policy.yaml").require_passing().plan


@contextmanager
def _running(folder: Path, config: str, port: int) -> Iterator[Site]:
    server, monitor_port = LocalServer(folder / "server"), free_port()
    (folder / "bench.conf").write_text(f"{config}\nhttp: 127.0.0.1:{monitor_port}\n", encoding="utf-8")
    try:
        url = server.start(folder / "bench.conf", port)
        yield Site(folder, url, psutil.Process(server.pid), monitor_port)
    finally:
        server.stop(at_once=True)


@contextmanager
def rendered(plan: Plan, folder: Path) -> Iterator[Site]:
    """The server boots from what `render` wrote, and clients use the files beside it."""
    port = free_port()
    render(plan, folder, Settings(target=Target((f"nats://127.0.0.1:{port}",)), preload=True))
    with _running(folder, "include nats-server.conf", port) as site:
        asyncio.run(apply(Endpoint((site.url,)), stored_issuer(folder), plan))
        yield site


@contextmanager
def open_account(folder: Path, *consumers: dict[str, Any]) -> Iterator[Site]:
    """No logins, and a plain stream of `orders.>`."""

    async def create(url: str) -> None:
        async with await nats.connect(url) as client:
            await client.jetstream().add_stream(name="orders", subjects=["orders.>"])
            for config in consumers:
                request = json.dumps({"stream_name": "orders", "config": config}).encode()
                await client.request(f"$JS.API.CONSUMER.CREATE.orders.{config['durable_name']}", request, 30)

    with _running(folder, f"jetstream {{store_dir: {json.dumps(str(folder))}}}", free_port()) as site:
        asyncio.run(create(site.url))
        yield site
