"""A whole fleet on one server: deploy, connect every service, restart."""

import asyncio
import resource
import time
from collections.abc import AsyncIterator, Iterator

import psutil

import provision
from benchmarks.measure import Run
from benchmarks.rows import Row
from provision.advice.cost import MOST_SERVICES
from provision.broker import Broker
from provision.broker.cluster import each
from provision.layout.server_config import SERVER_CONFIG
from provision.plan import Plan


async def _connect_all(broker: Broker) -> None:
    """Each also stores a message, which shows that its imports work."""

    async def join(service: str) -> None:
        client = await broker.connect(service, connect_timeout=60)
        await client.jetstream().publish(f"{service}.lifecycle", b"up", timeout=60)

    await each(broker.plan.services, join)


async def _steps(plan: Plan, what: str) -> AsyncIterator[Row]:
    began = time.perf_counter()

    def took(step: str) -> Row:
        nonlocal began
        earlier, began = began, time.perf_counter()
        return Row(f"{what}: {step}", began - earlier)

    async with Broker.start(plan) as broker:
        assert broker.server
        yield took(f"deploy, with {len(plan.consumers):,} consumers")
        await _connect_all(broker)
        yield took("connect all")
        yield Row(f"{what}: the server's memory", psutil.Process(broker.server.pid).memory_info().rss, unit="bytes")
        broker.server.stop(at_once=True)
        await broker.close()
        broker.server.start(broker.server.folder / SERVER_CONFIG, int(broker.url.rpartition(":")[2]))
        yield took("kill the server, and start it again")
        await _connect_all(broker)
        yield took("connect all again")


def measure(run: Run) -> Iterator[Row]:
    size = run.large if run.quick else MOST_SERVICES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * size), hard))

    steps = _steps(provision.load(run.policy("roles", size)).plan, f"{size:,} `roles`")

    async def step() -> Row | None:
        return await anext(steps, None)

    with asyncio.Runner() as runner:
        while row := runner.run(step()):
            yield row
