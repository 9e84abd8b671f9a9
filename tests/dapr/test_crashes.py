"""No acknowledged publish is lost, whichever process is killed."""

import os
import subprocess
import threading
from contextlib import suppress

import pytest

from provision.diagnostics import Refused, Unreachable
from tests.support.dapr import attempts, eventually, example
from tests.support.programs import require

POLICY = """
version: 1
name: shop
channels:
  orders: {subjects: [orders.>], publishers: [till], subscribers: [billing]}
streams:
  orders: {subjects: [orders.>]}
services:
  till: {dapr: {}}
  billing:
    dapr: {subscriptions: {topic: orders.>, route: /in, handler_time: 10ms}}
"""


def test_a_replica_takes_over_what_a_killed_sidecar_held(deploy):
    platform = deploy(POLICY)
    released = threading.Event()
    platform.callback(released.set)
    till, stuck = platform.run("till"), platform.run("billing", handler=lambda _: released.wait() and None)
    for number in range(20):
        till.daprd.publish("orders.new", number)
    stuck.app.wait_for(lambda event: event.data == 0)
    assert platform.consumers("billing")[0]["num_ack_pending"] > 1
    stuck.daprd.kill()
    replica = platform.run("billing")
    platform.settle("billing")
    assert sorted(event.data for event in replica.app.events) == [*range(20)]


def test_sidecars_outlive_a_server_that_is_killed_under_load(deploy):
    platform = deploy(POLICY)
    till, billing = platform.run("till"), platform.run("billing")
    acknowledged, done = [], threading.Event()

    def load():
        for number in iter(lambda: None if done.is_set() else os.urandom(8).hex(), None):
            with suppress(Refused):
                till.daprd.publish("orders.new", number)
                acknowledged.append(number)

    thread = threading.Thread(target=load)
    thread.start()
    try:
        eventually(lambda: len(acknowledged) > 100)
        platform.server.stop(at_once=True)
        before = len(acknowledged)
        platform.start_server()
        eventually(lambda: len(acknowledged) > before + 100)
    finally:
        done.set()
        thread.join()
    platform.settle("billing")
    assert set(acknowledged) <= {event.data for event in billing.app.events}


def test_a_sidecar_exits_if_the_broker_is_down_when_it_starts(deploy):
    platform = deploy(POLICY)
    platform.server.stop(at_once=True)
    with pytest.raises(Unreachable, match=r"the sidecar of billing exited: .*no servers available"):
        platform.run("billing")


def run_the_watchdog(daprd):
    require("curl")
    variables = {"PATH": os.environ["PATH"], "DAPR_HTTP_PORT": str(daprd.http_port)}
    subprocess.run(["sh", "-ec", example("dapr.md", "sh", 1)], env=variables, check=True)


def test_the_manuals_watchdog_leaves_a_connected_sidecar_alone(deploy):
    platform = deploy(POLICY)
    billing = platform.run("billing")
    run_the_watchdog(billing.daprd)
    platform.run("till").daprd.publish("orders.new")
    platform.settle("billing")
    assert platform.stored("orders") == {"orders.new": 1}
    assert not any("shut" in line.lower() for line in billing.daprd.log)


@pytest.mark.long
def test_after_a_long_outage_a_sidecar_needs_a_restart_and_has_lost_nothing(deploy):
    platform = deploy(POLICY)
    billing = platform.run("billing")
    platform.server.stop()

    def has_given_up():
        with pytest.raises(Refused) as refusal:
            billing.daprd.publish("orders.new")
        return "connection closed" in str(refusal.value)

    eventually(has_given_up, timeout=300)
    platform.start_server()
    platform.run("till").daprd.publish("orders.new", "waiting")
    assert has_given_up() and not platform.consumers("billing")[0].get("push_bound")
    run_the_watchdog(billing.daprd)
    billing.daprd.process.wait(60)
    billing.daprd.kill()
    billing.daprd.start()
    platform.settle("billing")
    assert len(attempts(billing, "waiting")) == 1
