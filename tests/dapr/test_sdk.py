"""Dapr's own Python SDK needs to know nothing but the name `pubsub`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from dapr.clients import DaprClient
from dapr.conf import settings

from provision.broker import free_port
from provision.sidecar import Daprd
from tests.support.dapr import eventually

POLICY = """
version: 1
name: shop
trailing_star: token
channels:
  sales: {subjects: [orders.>, refunds.*], publishers: [till], subscribers: [billing]}
  invoices: {subjects: [invoices.>], publishers: [billing], subscribers: [till, web]}
streams:
  sales: {subjects: [orders.>, refunds.*]}
  invoices: {subjects: [invoices.>]}
services:
  till: {dapr: {subscriptions: {topic: invoices.>, route: /in}}}
  billing: {dapr: {subscriptions: [{topic: orders.>}, {topic: refunds.*}]}}
  web: {dapr: {runtime_topics: true}}
"""


@pytest.fixture
def client_of(monkeypatch):
    def connect(daprd):
        monkeypatch.setattr(settings, "DAPR_HTTP_PORT", daprd.http_port)
        return DaprClient(f"127.0.0.1:{daprd.grpc_port}")

    return connect


def test_a_client_publishes_and_a_grpc_application_subscribes_in_code(deploy, client_of):
    platform, port = deploy(POLICY), free_port()
    billing = Daprd("billing", *platform.files("billing"), app_port=port, app_protocol="grpc")
    ports = {"DAPR_HTTP_PORT": str(billing.http_port), "DAPR_GRPC_PORT": str(billing.grpc_port)}
    app = subprocess.Popen([sys.executable, Path(__file__).with_name("sdk_app.py"), str(port)], env=os.environ | ports)
    platform.callback(platform.enter_context(app).kill)
    platform.enter_context(billing)
    till = platform.run("till")
    with client_of(till.daprd) as client:
        client.publish_event("pubsub", "orders.eu.new", '{"order": 1}', data_content_type="application/json")
        client.publish_event("pubsub", "refunds.eu", '{"refund": 2}', data_content_type="application/json")
    platform.settle("billing", "till")
    invoices = sorted((event.subject, event.data) for event in till.app.events)
    assert invoices == [("invoices.order", {"order": 1}), ("invoices.refund", {"refund": 2})]


@pytest.mark.parametrize(
    ("service", "topic", "sender", "subject"),
    [("billing", "orders.>", "till", "orders.new"), ("web", "invoices.new", "billing", "invoices.new")],
    ids=["durable", "gateway"],
)
def test_a_client_streams_a_subscription(deploy, client_of, service, topic, sender, subject):
    platform = deploy(POLICY)
    reader, writer = (platform.enter_context(Daprd(name, *platform.files(name))) for name in (service, sender))
    with client_of(reader) as client:
        stream = client.subscribe("pubsub", topic)
        if service == "web":
            eventually(lambda: platform.ask("relay.web", "CONSUMER.NAMES.inbox")["consumers"])
        writer.publish(subject, {"n": 1})
        message = stream.next_message()
        stream.respond_success(message)
        platform.settle("billing")
        stream.close()
    assert message.data() == {"n": 1}
