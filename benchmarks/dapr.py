"""Rates through real Dapr sidecars, on our output and on one open account."""

import asyncio
import json
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import aiohttp
from aiohttp import web

from benchmarks.measure import Run, until
from benchmarks.messages import OPEN
from benchmarks.rows import Row
from benchmarks.sites import Site, open_account, plan_of, rendered
from provision.broker import free_port
from provision.sidecar import Daprd

_POLICY = """
version: 1
name: rates
channels:
  orders: {subjects: [orders.>], publishers: [till], subscribers: [billing]}
  dead: {subjects: [dlq], publishers: [billing]}
streams:
  orders: {subjects: [orders.>]}
  dead: {subjects: [dlq], dead_letters: true}
services:
  till: {dapr: {}}
  billing: {dapr: {subscriptions: {topic: orders.>, route: /in, dead_letter: dlq}}} # The fewest messages in flight.
"""
_KINDS = ("Dapr publish, one at a time", "Dapr publish, 8 at a time", "Dapr delivery")


def _write_open_resources(site: Site, ours: Path) -> None:
    """Our subscriptions, with a Component that names only the server and a durable."""
    settings = {"natsURL": site.url, "durableName": "billing", "queueGroupName": "billing"}
    metadata = [{"name": name, "value": value} for name, value in settings.items()]
    spec = {"type": "pubsub.jetstream", "version": "v1", "metadata": metadata}
    component = {"apiVersion": "dapr.io/v1alpha1", "kind": "Component", "metadata": {"name": "pubsub"}, "spec": spec}
    shutil.copytree(ours / "dapr", site.folder / "dapr")
    for path in site.folder.glob("dapr/*/component.yaml"):
        path.write_text(json.dumps(component), encoding="utf-8")


def _files(site: Site, service: str) -> tuple[Path, dict[str, str]]:
    variables = site.folder / "creds" / f"{service}.env"
    lines = variables.read_text().splitlines() if variables.exists() else []
    return site.folder / "dapr" / service, dict(line.split("=", 1) for line in lines)


async def _publish(till: Daprd, count: int, at_once: int) -> float:
    async with aiohttp.ClientSession(f"http://127.0.0.1:{till.http_port}", raise_for_status=True) as session:

        async def send() -> None:
            for _ in range(count // at_once):
                (await session.post("/v1.0/publish/pubsub/orders.new", json={"pad": "x" * 200})).release()

        began = time.perf_counter()
        await asyncio.gather(*(send() for _ in range(at_once)))
        return count / (time.perf_counter() - began)


async def _deliver(site: Site, backlog: int) -> float:
    arrivals, port = [], free_port()

    async def take(request: web.BaseRequest) -> web.Response:
        if await request.read():
            arrivals.append(time.perf_counter())
        return web.Response(status=200 if request.method == "POST" else 404)

    runner = web.ServerRunner(web.Server(take, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    billing = Daprd("billing", *_files(site, "billing"), app_port=port)
    try:
        await asyncio.to_thread(billing.start)
        await asyncio.to_thread(until, lambda: len(arrivals) >= backlog and not site.consumer()["num_ack_pending"])
    finally:
        billing.kill()
        await runner.cleanup()
    if len(arrivals) != backlog:
        raise RuntimeError(f"{len(arrivals)} deliveries of {backlog} messages")
    return (backlog - 1) / (arrivals[-1] - arrivals[0])


async def _rates(site: Site, count: int) -> list[float]:
    with Daprd("till", *_files(site, "till")) as till:
        rates = [await _publish(till, count, at_once) for at_once in (1, 8)]
    return [*rates, await _deliver(site, 2 * count)]


def measure(run: Run) -> Iterator[Row]:
    count = 80 if run.quick else 2_000
    with rendered(plan_of(_POLICY, run.scratch()), run.scratch()) as ours, open_account(run.scratch()) as plain:
        _write_open_resources(plain, ours.folder)
        turns = [[asyncio.run(_rates(site, count)) for site in (ours, plain)] for _ in range(run.rounds(5))]
    for number, kind in enumerate(_KINDS):
        mine, theirs = (median(turn[side][number] for turn in turns) for side in (0, 1))
        yield Row(kind, mine, OPEN, theirs, "rate", at_least=0.9)
