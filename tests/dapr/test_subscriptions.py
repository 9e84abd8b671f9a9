"""Declared subscriptions, through real sidecars."""

import pytest

from provision.diagnostics import Refused
from tests.support.dapr import eventually, heard

POLICY = """
version: 1
name: shop
trailing_star: token
channels:
  all:
    subjects: [orders.>, "*.price", stock.>]
    publishers: [till]
    subscribers: [billing, audit]
guards:
  no-live:
    who: [audit]
    never: {subscribe: [orders.LIVE.>]}
streams:
  live: {subjects: [orders.LIVE.>]}
  orders: {subjects: [orders.>], except: [orders.LIVE.>]}
  rest: {subjects: ["*.price", stock.>], except: [orders.>]}
services:
  till: {dapr: {}}
  billing:
    dapr:
      subscriptions:
        - {topic: orders.*.>, route: /orders}
        - {topic: tea.price, route: /price}
        - {topic: stock.*.low}
  audit:
    dapr:
      subscriptions:
        - {topic: orders.>, route: /audit}
"""


def send(till, *topics):
    for topic in topics:
        till.daprd.publish(topic, topic)


def test_one_component_serves_declared_coded_wildcard_and_spanning_topics_each_once(deploy):
    platform = deploy(POLICY)
    till, billing = platform.run("till"), platform.run("billing")
    routes = {"orders.LIVE.new": "/orders", "orders.eu.é%20.x": "/orders", "tea.price": "/price"}
    routes["stock.tea.low"] = "/events"
    send(till, *routes, "milk.price", "stock.tea.high")
    platform.settle("billing")
    assert sorted((e.subject, e.data, e.route) for e in billing.app.events) == sorted((t, t, routes[t]) for t in routes)
    assert platform.stored("live") == {"orders.LIVE.new": 1}


def test_a_topic_wider_than_the_grant_gets_the_granted_part(deploy):
    platform = deploy(POLICY)
    till, billing, audit = map(platform.run, ("till", "billing", "audit"))
    send(till, "orders.LIVE.new", "orders.eu.new")
    platform.settle("billing", "audit")
    assert (heard(billing), heard(audit)) == (["orders.LIVE.new", "orders.eu.new"], ["orders.eu.new"])


def test_replicas_share_the_work_and_each_service_has_its_own_copy(deploy):
    platform = deploy(POLICY)
    till, first, second, audit = map(platform.run, ("till", "billing", "billing", "audit"))
    topics = sorted(f"orders.eu.{number}" for number in range(100))
    send(till, *topics)
    platform.settle("billing", "audit")
    assert heard(first) and heard(second)
    assert sorted(heard(first) + heard(second)) == heard(audit) == topics


def test_a_new_subscription_starts_at_new_messages_and_keeps_them_for_its_first_sidecar(deploy):
    platform = deploy(POLICY.replace("        - {topic: orders.*.>, route: /orders}\n", ""))
    till = platform.run("till")
    send(till, "orders.LIVE.old")
    platform.apply(POLICY)
    send(till, "orders.LIVE.new")
    billing = platform.run("billing")
    platform.settle("billing")
    assert heard(billing) == ["orders.LIVE.new"]


@pytest.mark.parametrize(
    "edited",
    [
        pytest.param("orders.*.>, route: /v2", id="route"),
        pytest.param("orders.*.>, route: /orders, handler_time: 5s, retries: 1", id="timing"),
        pytest.param("orders.LIVE.*, route: /orders", id="narrower"),
        pytest.param("orders.>, route: /orders", id="wider"),
    ],
)
def test_an_edited_subscription_keeps_its_backlog_and_replays_nothing(deploy, edited):
    platform = deploy(POLICY)
    till, billing = platform.run("till"), platform.run("billing")
    send(till, "orders.LIVE.done")
    platform.settle("billing")
    billing.daprd.kill()
    eventually(lambda: not any(each.get("push_bound") for each in platform.consumers("billing")))
    send(till, "orders.LIVE.waiting")
    platform.apply(POLICY.replace("orders.*.>, route: /orders", edited))
    billing = platform.run("billing")
    platform.settle("billing")
    assert heard(billing) == ["orders.LIVE.waiting"]


def test_an_edit_that_would_skip_a_backlog_is_refused(deploy):
    platform = deploy(POLICY)
    send(platform.run("till"), "orders.eu.waiting")
    with pytest.raises(Refused, match=r"billing has up to 1 unread .* orders\.eu\.waiting"):
        platform.apply(POLICY.replace("orders.*.>, route", "orders.LIVE.>, route"))
    billing = platform.run("billing")
    platform.settle("billing")
    assert heard(billing) == ["orders.eu.waiting"]


def test_a_grant_reaches_and_leaves_a_running_sidecar_without_its_past(deploy):
    narrow = POLICY.replace("never: {subscribe: [orders.LIVE.>]}", "only: {subscribe: [orders.eu.>]}")
    wide = narrow.replace("[orders.eu.>]", "[orders.eu.>, orders.us.>, orders.LIVE.>]")
    platform = deploy(narrow)
    till, billing, audit = map(platform.run, ("till", "billing", "audit"))
    for stage, policy in (("before", narrow), ("during", wide), ("after", narrow)):
        platform.apply(policy)
        # The sidecar reconnects, since its permissions changed.
        eventually(lambda: all(each.get("push_bound") for each in platform.consumers("audit")))
        send(till, f"orders.LIVE.{stage}", f"orders.us.{stage}", f"orders.eu.{stage}")
        platform.settle("audit", "billing")
    assert len(heard(billing)) == 9
    assert heard(audit) == sorted(
        ["orders.eu.before", "orders.eu.during", "orders.eu.after", "orders.us.during", "orders.LIVE.during"]
    )
