"""Small policies and real brokers for tests."""

import asyncio
import functools
import json
import tempfile
import time
from pathlib import Path

import yaml

from provision.broker import Broker
from provision.compiler import compile_plan
from provision.plan import names
from provision.policy import Grants, read_policy
from tests.support.programs import require


def plan_at(path):
    return compile_plan(Grants(read_policy(str(path))))


def plan_of(policy):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "policy.yaml")
        path.write_text(yaml.safe_dump(policy))
        return plan_at(path)


def shop(reads=("orders.>",), topics=("orders.>",), **changes):
    """`till` writes orders. `billing` reads some of them, through Dapr if it has topics. `audit` reads all."""
    billing = {"dapr": {"subscriptions": [{"topic": topic, "route": "/in"} for topic in topics]}} if topics else {}
    policy = {
        "version": 1,
        "name": "shop",
        "trailing_star": "token",
        "channels": {
            "orders": {"subjects": ["orders.>"], "publishers": ["till"], "subscribers": ["audit"]},
            "bills": {"subjects": list(reads), "subscribers": ["billing"]},
        },
        "streams": {"orders": {"subjects": ["orders.>"], "max_age": "1h"}},
        "services": {"till": {}, "billing": billing, "audit": {}},
    }
    for section, entries in changes.items():
        policy[section] = {
            name: entry for name, entry in (policy.get(section, {}) | entries).items() if entry is not None
        }
    return policy


def without_billing():
    return shop(channels={"bills": None}, services={"billing": None})


def synchronous(test):
    @functools.wraps(test)
    def run(*arguments, **options):
        asyncio.run(test(*arguments, **options))

    return run


def started(policy, program="nats-server"):
    return Broker.start(plan_of(policy) if isinstance(policy, dict) else policy, program=require(program))


async def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        await asyncio.sleep(0.005)


class Heard(list):
    """The subjects that a subscription has received."""

    async def listen(self, client, subject, queue="", ack=False):
        async def note(message):
            if message.data:
                self.append(message.subject)
                await (message.ack_sync(10) if ack else asyncio.sleep(0))

        await client.subscribe(subject, queue, cb=note)
        await client.flush()
        return self

    async def up_to(self, subject):
        """All that came before a message that is known to flow."""
        await until(lambda: subject in self)
        return self[: self.index(subject)]


async def as_sidecar(broker, service, ack=True, **options):
    """Subscribes to a service's deliveries as its sidecar would."""
    client, heard = await broker.connect(service, **options), Heard()
    for subscription in broker.plan.services[service].sidecar.subscriptions:
        await heard.listen(client, f"{names.DELIVER}.{subscription.alias}", names.DAPR_DURABLE, ack)
    return client, heard


async def store(client, *subjects):
    """Publishes, and returns the stream that acknowledged each."""
    return [json.loads((await client.request(subject, b"x", 10)).data)["stream"] for subject in subjects]


async def ask(broker, account, api, body=None):
    admin = await broker.admin(account)
    reply = await admin.request(f"$JS.API.{api}", json.dumps(body).encode() if body else b"", 10)
    await admin.close()
    return json.loads(reply.data)


async def held(broker, stream, account=None):
    reply = await ask(
        broker, account or names.stream_account(stream), f"STREAM.INFO.{stream}", {"subjects_filter": ">"}
    )
    return reply["state"].get("subjects", {})
