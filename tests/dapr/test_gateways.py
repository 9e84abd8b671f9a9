"""One sidecar that acts for several services."""

import json
import time

from tests.support.dapr import attempts, eventually, heard

POLICY = """
version: 1
name: shop
channels:
  orders: {subjects: [orders.>], publishers: [till, web], subscribers: [web]}
  prices: {subjects: [prices.>], publishers: [till], subscribers: [mobile]}
  wages: {subjects: [wages.>], publishers: [till]}
streams:
  orders: {subjects: [orders.>]}
  rest: {subjects: [prices.>, wages.>]}
services:
  till: {dapr: {}}
  web: {}
  mobile: {}
  edge: {acts_for: [web, mobile], dapr: {runtime_topics: true}}
  durable:
    acts_for: [web, mobile]
    dapr: {subscriptions: [{topic: orders.>, route: /orders}, {topic: prices.>, route: /prices}]}
"""


def copies(platform):
    return platform.stored("inbox", "relay.edge")


def read_from_the_start(platform):
    """All that the gateway's own credentials can get from its copy."""
    client = platform.connect("edge")
    inbox = platform.wait(client.subscribe("_INBOX.all"))
    body = {"stream_name": "inbox", "config": {"deliver_subject": "_INBOX.all", "ack_policy": "none"}}
    made = json.loads(platform.wait(client.request("_API.CONSUMER.CREATE.inbox", json.dumps(body).encode(), 30)).data)
    count = made["num_pending"] + made["delivered"]["consumer_seq"]
    return sorted(platform.wait(inbox.next_msg(30)).subject for _ in range(count))


def test_topics_chosen_at_run_time_get_new_messages_within_the_callers_access(deploy):
    platform = deploy(POLICY)
    till = platform.run("till")
    till.daprd.publish("orders.eu.old")
    eventually(lambda: copies(platform))
    replicas = [platform.run("edge", topics=["orders.eu.*", "prices.tea", "wages.>"]) for _ in range(2)]
    for topic in ("wages.ann", "orders.us.new", "prices.milk", "prices.tea"):
        till.daprd.publish(topic)
    replicas[0].daprd.publish("orders.eu.own")
    till.daprd.publish("orders.eu.last")
    for replica in replicas:  # There is no queue group, so each gets every message.
        eventually(lambda r=replica: {"orders.eu.last", "prices.tea"} <= set(heard(r)))
        assert heard(replica) == ["orders.eu.last", "orders.eu.own", "prices.tea"]
    assert "wages.ann" in platform.stored("rest") and "wages.ann" not in copies(platform)
    assert platform.stored("orders")["orders.eu.own"] == 1


def test_a_burst_for_a_run_time_topic_comes_once(deploy):
    """It takes longer to handle than the component's `ackWait`, which Dapr would give to its own consumers."""
    platform = deploy(POLICY)
    till, edge = platform.run("till"), platform.run("edge", topics=["orders.>"], handler=lambda _: time.sleep(0.5))
    for number in range(8):
        till.daprd.publish("orders.new", number)

    def finished():
        (consumer,) = platform.ask("relay.edge", "CONSUMER.LIST.inbox")["consumers"]
        return consumer["ack_floor"]["stream_seq"] == 8 and consumer

    assert eventually(finished)["delivered"]["consumer_seq"] == len(edge.app.events) == 8


def test_run_time_topics_outlive_a_restart_of_the_server(deploy):
    platform = deploy(POLICY)
    edge = platform.run("edge", topics=["orders.>"])
    platform.server.stop()
    platform.start_server()
    platform.run("till").daprd.publish("orders.new", "after")
    edge.app.wait_for(lambda event: event.data == "after", timeout=90)


def test_declared_subscriptions_of_a_gateway_are_durable_and_shared(deploy):
    platform = deploy(POLICY)
    till = platform.run("till")
    till.daprd.publish("prices.tea", "while down")
    replicas = [platform.run("durable") for _ in range(2)]
    replicas[0].daprd.publish("orders.new", "own")
    platform.settle("durable")
    assert [sum(len(attempts(each, data)) for each in replicas) for data in ("while down", "own")] == [1, 1]


def test_a_gateway_that_loses_a_grant_cannot_read_the_copies_it_held(deploy):
    platform = deploy(POLICY)
    till = platform.run("till")
    for topic in ("orders.eu.1", "orders.us.1", "prices.tea"):
        till.daprd.publish(topic)
    eventually(lambda: len(copies(platform)) == 3)
    assert read_from_the_start(platform) == ["orders.eu.1", "orders.us.1", "prices.tea"]

    narrowed = POLICY.replace("[web, mobile]", "[web]").replace(", {topic: prices.>, route: /prices}", "")
    platform.apply(narrowed + "guards:\n  eu: {who: [web], only: {subscribe: [orders.eu.>]}}\n")
    for topic in ("prices.milk", "orders.us.2", "orders.eu.2"):
        till.daprd.publish(topic)
    eventually(lambda: "orders.eu.2" in copies(platform))
    assert set(read_from_the_start(platform)) - {"orders.eu.1"} == {"orders.eu.2"}
