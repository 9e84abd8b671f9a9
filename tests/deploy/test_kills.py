"""Kills Pulumi, the provider or a node in the middle of a deployment. PROVISION_KILL_POINTS=50 runs the whole sweep."""

import asyncio
import os
import random
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from provision.broker import Cluster, Desired, observe
from tests.support.broker import plan_of
from tests.support.cluster_shop import EU, PAY, US, busy_shop, trading
from tests.support.dapr import eventually
from tests.support.pulumi import kill_pulumi, plugins_of

POINTS = int(os.environ.get("PROVISION_KILL_POINTS", "3"))
VICTIMS = ("pulumi", "provider", "node")
_SURE_EVENTS = 16  # Either direction has at least this many, and work left after the last.


def side(reads, temp, home):
    """From one side to the other: a grant is swapped, a service leaves, another comes, and a subject moves."""
    eu, us = ["orders.eu.>"], ["orders.us.>"]
    moved = eu if home == "eu" else us
    return busy_shop(
        [reads],
        channels={"temp": {"subjects": ["orders.>"], "subscribers": [temp]}},
        services={temp: {"dapr": {"subscriptions": [{"topic": "orders.>", "route": "/in"}]}}},
        streams={"orders": {"subjects": ["orders.>"], "except": moved, "max_age": "1h"}, "aside": {"subjects": moved}},
    )


SIDES = [(side("orders.eu.>", "day", "eu"), "day"), (side("orders.us.>", "night", "us"), "night")]


class Events:
    """A deployment's visible steps: each line that Pulumi prints of a resource, and each push of an account."""

    def __init__(self):
        self.count, self.changed = 0, threading.Condition()

    def note(self, amount=1):
        with self.changed:
            self.count += amount
            self.changed.notify_all()

    def follow(self, process, said):
        for line in process.stdout:
            said.append(line)
            self.note(int("provision:index" in line))
        self.note(1000)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with trading(tmp_path_factory.mktemp("prod")) as running:
        project, clients = running.project, running.clients
        project.up(SIDES[1][0])
        running.events = Events()

        async def pushed(_):
            running.events.note()

        system = clients.connect("watcher", running.issuer.system(int(time.time())))
        clients.run(system.subscribe("$SYS.REQ.CLAIMS.UPDATE", cb=pushed))
        # Neither side lets the clerk touch payments. The audit hears them, which is the control.
        clerk = clients.connect("clerk", project.login("clerk"))
        clients.listen("clerk", clerk, "pay.>")
        clients.publish("clerk", clerk, "pay.stolen")
        running.turn, running.trust = 0, (project.out / "trust.conf").read_text()
        running.kept = {name: project.login(name) for name in ("till", "billing", "audit", "clerk")}
        yield running


def assert_every_acknowledged_message_is_stored(shop):
    acknowledged = dict(shop.clients.acknowledged["till"])

    async def states():
        async with Cluster.open(shop.nodes.endpoint, shop.issuer) as cluster:
            streams = {stream for _, stream, _ in acknowledged.values()}
            return {
                name: (await cluster.jetstream(f"stream.{name}", f"STREAM.INFO.{name}"))["state"] for name in streams
            }

    held = shop.clients.run(states())
    places = [(stream, sequence) for _, stream, sequence in acknowledged.values()]
    assert len(set(places)) == len(places), "a sequence was given out twice, so its first message is gone"
    for stream, sequence in places:
        assert sequence <= held[stream]["last_seq"] == held[stream]["messages"]


@pytest.mark.parametrize("point", range(POINTS))
def test_the_next_step_converges_after_a_kill(shop, point):
    project, nodes, clients, events = shop.project, shop.nodes, shop.clients, shop.events
    chance, victim = random.Random(point), VICTIMS[point % 3]
    after, node = chance.randint(1, _SURE_EVENTS), chance.randrange(3)
    (policy, coming), (_, leaving) = SIDES[shop.turn % 2], SIDES[1 - shop.turn % 2]
    shop.turn += 1
    removed = project.login(leaving)
    project.write_policy(policy)
    events.count, said = 0, []
    process = project.start("up", "--yes", "--skip-preview")
    reader = threading.Thread(target=events.follow, args=(process, said))
    reader.start()
    with events.changed:
        assert events.changed.wait_for(lambda: events.count >= after, 120)
        assert events.count < 1000, "".join(said)
    # Pulumi may keep a second one, which only gave it the schema and has never loaded a NATS key.
    providers = [pid for pid, command in plugins_of(process).items() if "pulumi-resource" in command]
    (provider,) = (pid for pid in providers if "sodium" in Path(f"/proc/{pid}/maps").read_text())
    if victim == "node":
        nodes.servers[node].stop(at_once=True)
    elif victim == "pulumi":
        kill_pulumi(process)
    else:
        os.kill(provider, signal.SIGKILL)
    process.wait(300)
    reader.join()
    assert "Traceback" not in "".join(said)
    assert process.returncode or victim == "node", "".join(said)
    eventually(lambda: not Path(f"/proc/{provider}/exe").exists())

    if victim == "pulumi":
        project.pulumi("cancel", "--yes")
    said = project.up()
    if victim == "node":
        assert "1 of the cluster's nodes are down" in said
        nodes.start(node)

    def caught_up():
        desired = Desired.of(plan_of(policy), replicas=3, storage=100 << 30)
        shop.left = asyncio.run(observe(nodes.only(node), shop.issuer, desired))
        return not shop.left

    with suppress(AssertionError):
        eventually(caught_up, pause=0.5)
    assert not shop.left
    assert (project.out / "trust.conf").read_text() == shop.trust
    assert {name: project.login(name) for name in shop.kept} == shop.kept
    assert clients.admits(project.login(coming), nodes.only(node))
    assert not clients.admits(removed, nodes.only(node))
    for subject in (EU, US):
        clients.assert_delivered("till", "billing", subject)
    assert_every_acknowledged_message_is_stored(shop)
    clients.assert_hears("audit", "till", PAY)
    assert not clients.heard["clerk"]
    assert not clients.acknowledged["clerk"]
    assert "pay.stolen" not in dict(clients.heard["audit"]).values()
