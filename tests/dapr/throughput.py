"""Rates through Dapr, as ratios to one open account in the same run: `python -m tests.dapr.throughput`."""

import asyncio
import json
import statistics
import tempfile
import time
from pathlib import Path

import aiohttp
import nats
from aiohttp import web

from provision.broker import LocalServer, free_port
from provision.sidecar import Daprd
from tests.support.dapr import Platform

MESSAGES, ROUNDS = 2000, 11
POLICY = """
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


async def open_account(platform):
    """A server with no logins, and the Component that Dapr's documentation shows."""
    folder = platform.folder / "open"
    (folder / "dapr").mkdir(parents=True)
    (folder / "nats.conf").write_text(json.dumps({"jetstream": {"store_dir": str(folder)}}))
    url = platform.enter_context(LocalServer(folder)).start(folder / "nats.conf")
    async with await nats.connect(url) as client:
        await client.jetstream().add_stream(name="orders", subjects=["orders.>"])
    settings = {"natsURL": url, "durableName": "billing", "queueGroupName": "billing"}
    spec = {"type": "pubsub.jetstream", "version": "v1"}
    spec["metadata"] = [{"name": name, "value": value} for name, value in settings.items()]
    component = {"apiVersion": "dapr.io/v1alpha1", "kind": "Component", "metadata": {"name": "pubsub"}, "spec": spec}
    (folder / "dapr" / "component.yaml").write_text(json.dumps(component))
    subscriptions = (platform.out / "dapr" / "billing" / "subscriptions.yaml").read_text()
    (folder / "dapr" / "subscriptions.yaml").write_text(subscriptions)
    return lambda _: (folder / "dapr", {})


async def publishing(files, at_once):
    with Daprd("till", *files("till")) as till:
        async with aiohttp.ClientSession(f"http://127.0.0.1:{till.http_port}") as session:

            async def send():
                for _ in range(MESSAGES // at_once):
                    async with session.post("/v1.0/publish/pubsub/orders.new", json={"pad": "x" * 200}) as answer:
                        assert answer.status == 204

            began = time.perf_counter()
            await asyncio.gather(*(send() for _ in range(at_once)))
            return MESSAGES / (time.perf_counter() - began)


async def delivery(files, backlog):
    arrivals, port = [], free_port()

    async def take(request):
        if await request.read():
            arrivals.append(time.perf_counter())
        return web.Response(status=200 if request.method == "POST" else 404)

    runner = web.ServerRunner(web.Server(take, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    billing = Daprd("billing", *files("billing"), app_port=port)
    await asyncio.to_thread(billing.start)
    while len(arrivals) < backlog:
        await asyncio.sleep(0.1)
    await asyncio.sleep(0.2)  # For the last acks.
    billing.kill()
    await runner.cleanup()
    assert len(arrivals) == backlog
    return (backlog - 1) / (arrivals[-1] - arrivals[0])


async def rates(files):
    return {
        "publish, one at a time": await publishing(files, 1),
        "publish, 8 at a time": await publishing(files, 8),
        "delivery": await delivery(files, 2 * MESSAGES),
    }


async def main(platform):
    plain = await open_account(platform)
    pairs = [(await rates(platform.files), await rates(plain)) for _ in range(ROUNDS)]
    for name in pairs[0][0]:
        low, middle, high = statistics.quantiles(ours[name] / theirs[name] for ours, theirs in pairs)
        rate = statistics.median(ours[name] for ours, _ in pairs)
        print(f"{name}: {middle:.2f}x (quartiles {low:.2f} to {high:.2f}), {rate:,.0f} a second")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Platform(Path(folder), POLICY) as platform:
        asyncio.run(main(platform))
