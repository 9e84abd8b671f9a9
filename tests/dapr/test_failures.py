"""Handlers that fail, and messages that no handler can take."""

import json
import time
from itertools import pairwise

import pytest

from provision.compiler.retries import RETRY_DELAY
from provision.plan.names import DAPR_REDELIVERY_DELAY
from tests.support.dapr import attempts, eventually

POLICY = """
version: 1
name: shop
channels:
  orders: {subjects: [orders.new], publishers: [till], subscribers: [billing, audit, risk, patient, slow]}
  suffixed: {subjects: [orders.new-dead], publishers: [billing, audit]}
  prefixed: {subjects: [dlq.orders.new], publishers: [risk]}
streams:
  orders: {subjects: [orders.new]}
  dead: {subjects: [orders.new-dead, dlq.>], dead_letters: true}
services:
  till: {dapr: {}}
  billing:
    dapr: {subscriptions: {topic: orders.new, route: /in, dead_letter: orders.new-dead}}
  audit:
    dapr: {subscriptions: {topic: orders.new, retries: 0, dead_letter: orders.new-dead}}
  risk:
    dapr: {subscriptions: {topic: orders.new, route: /in, retries: 1, dead_letter: dlq.orders.new}}
  patient:
    dapr: {subscriptions: {topic: orders.new, route: /in}}
  slow:
    dapr: {subscriptions: {topic: orders.new, route: /in, handler_time: 30ms}}
"""


def fail_on_bad(event):
    return "RETRY" if str(event.data).startswith("bad") else None


def gaps(events):
    return [later.at - earlier.at for earlier, later in pairwise(events)]


def store_raw(platform, payload):
    platform.wait(platform.connect("till").request("orders.new", payload, timeout=30))


def test_spaced_retries_end_in_one_dead_letter_from_each_service_in_either_spelling(deploy):
    platform = deploy(POLICY)
    expected = {"billing": 4, "audit": 1, "risk": 2}
    running = {name: platform.run(name, handler=fail_on_bad) for name in expected}
    till = platform.run("till")
    till.daprd.publish("orders.new", "bad")
    till.daprd.publish("orders.new", "good")
    platform.settle(*expected)
    assert {name: len(attempts(each, "bad")) for name, each in running.items()} == expected
    assert all(len(attempts(each, "good")) == 1 for each in running.values())
    assert min(gaps(attempts(running["billing"], "bad"))) >= 0.95 * RETRY_DELAY
    assert platform.stored("dead") == {"orders.new-dead": 2, "dlq.orders.new": 1}


def test_with_no_dead_letter_failures_come_back_spaced_and_do_not_hold_up_the_rest(deploy):
    platform = deploy(POLICY)
    till, patient = platform.run("till"), platform.run("patient", handler=fail_on_bad)
    poison = [f"bad {number}" for number in range(20)]
    for data in (*poison, *range(100)):
        till.daprd.publish("orders.new", data)
    eventually(lambda: all(len(attempts(patient, data)) >= 2 for data in poison) and attempts(patient, 99))
    assert [event.data for event in patient.app.events if event.data not in poison] == [*range(100)]
    assert min(gap for data in poison for gap in gaps(attempts(patient, data))) >= 0.95 * DAPR_REDELIVERY_DELAY

    patient.app.handler, mended = None, time.monotonic()
    platform.settle("patient")
    assert {event.data for event in patient.app.events if event.at > mended} >= set(poison)


def test_a_backlog_for_a_slow_handler_comes_once(deploy):
    """Working through it takes longer than the consumer's ack_wait."""
    platform = deploy(POLICY)
    (consumer,) = (each for each in platform.broker.plan.consumers if each.service == "slow")
    till, count = platform.run("till"), round(1.3 * consumer.ack_wait / 0.02)
    for number in range(count):
        till.daprd.publish("orders.new", number)
    slow = platform.run("slow", handler=lambda _: time.sleep(0.02))
    platform.settle("slow")
    assert [event.data for event in slow.app.events] == [*range(count)]
    assert platform.consumers("slow")[0]["delivered"]["consumer_seq"] == count


def test_what_is_no_cloud_event_is_dead_lettered_or_else_kept_without_a_storm(deploy):
    platform = deploy(POLICY)
    billing, patient = platform.run("billing"), platform.run("patient")
    began = time.monotonic()
    store_raw(platform, b"\xff not JSON")
    store_raw(platform, json.dumps({"data": "from a plain client"}).encode())
    platform.settle("billing")
    assert platform.stored("dead") == {"orders.new-dead": 1}
    eventually(lambda: platform.consumers("patient")[0]["num_redelivered"])
    (state,) = platform.consumers("patient")
    assert state["num_ack_pending"] == 1
    assert state["delivered"]["consumer_seq"] <= 3 + (time.monotonic() - began) / DAPR_REDELIVERY_DELAY
    assert [event.data for event in (*billing.app.events, *patient.app.events)] == ["from a plain client"] * 2


def test_a_full_dead_letter_stream_drops_nothing(deploy):
    platform = deploy(POLICY.replace("dead_letters: true", "dead_letters: true, max_msgs: 1"))
    till, audit = platform.run("till"), platform.run("audit", handler=fail_on_bad)
    till.daprd.publish("orders.new", "bad 1")
    till.daprd.publish("orders.new", "bad 2")
    eventually(lambda: any("dead letter" in line and "maximum messages" in line for line in audit.daprd.log))
    audit.app.handler = None
    platform.settle("audit")
    assert len(attempts(audit, "bad 2")) >= 2 and platform.stored("dead") == {"orders.new-dead": 1}


def test_a_handler_may_drop_a_message_on_purpose(deploy):
    platform = deploy(POLICY)
    running = [platform.run(name, handler=lambda _: "DROP") for name in ("billing", "patient")]
    platform.run("till").daprd.publish("orders.new")
    platform.settle("billing", "patient")
    assert [len(each.app.events) for each in running] == [1, 1]
    assert platform.stored("dead") == {"orders.new-dead": 1}


def test_dapr_drops_a_message_for_a_route_that_is_not_found(deploy, monkeypatch):
    monkeypatch.setattr("provision.sidecar.app._Request.do_POST", lambda request: request.send_error(404))
    platform = deploy(POLICY)
    for name in ("billing", "patient"):
        platform.run(name)
    platform.run("till").daprd.publish("orders.new")
    platform.settle("billing", "patient")
    assert platform.stored("dead") == {"orders.new-dead": 1}


@pytest.mark.long
def test_with_the_defaults_a_long_failure_loses_nothing_and_repeats_no_letter(deploy):
    platform = deploy(POLICY)

    def fail_slowly(_):
        time.sleep(0.9)
        return "RETRY"

    till, _, patient = platform.run("till"), *(platform.run(n, handler=fail_slowly) for n in ("billing", "patient"))
    for number in range(20):
        till.daprd.publish("orders.new", number)
    eventually(lambda: platform.stored("dead").get("orders.new-dead", 0) >= 20, timeout=300, pause=1)
    patient.app.handler, mended = None, time.monotonic()
    platform.settle("billing", "patient")
    assert platform.consumers("billing")[0]["delivered"]["consumer_seq"] == 20
    assert {event.data for event in patient.app.events if event.at > mended - 1} == set(range(20))
