"""Sidecars on three nodes."""

from contextlib import suppress

from provision.diagnostics import Refused
from tests.support.dapr import eventually

POLICY = """
version: 1
name: shop
channels:
  orders: {subjects: [orders.>], publishers: [till], subscribers: [billing, edge]}
streams:
  orders: {subjects: [orders.>]}
services:
  till: {dapr: {}}
  billing: {dapr: {subscriptions: {topic: orders.>, route: /in, handler_time: 10ms}}}
  edge: {dapr: {runtime_topics: true}}
"""


def test_durable_and_run_time_subscriptions_outlive_the_node_that_leads_the_gateways_consumer(deploy):
    platform = deploy(POLICY, nodes=3)
    till, billing, edge = platform.run("till"), platform.run("billing"), platform.run("edge", topics=["orders.>"])

    def acknowledged(data):
        with suppress(Refused):
            return till.daprd.publish("orders.new", data) is None

    eventually(lambda: acknowledged("before"))
    edge.app.wait_for(lambda event: event.data == "before", timeout=90)
    (consumer,) = platform.ask("relay.edge", "CONSUMER.LIST.inbox")["consumers"]
    assert len(consumer["cluster"]["replicas"]) == 2
    (leader,) = (server for server in platform.servers if server.folder.name == consumer["cluster"]["leader"])
    leader.stop(at_once=True)
    eventually(lambda: acknowledged("after"))
    for running in (billing, edge):
        for data in ("before", "after"):
            running.app.wait_for(lambda event, wanted=data: event.data == wanted, timeout=120)
