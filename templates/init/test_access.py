"""Each test gets a real nats-server with the policy applied: the `broker` fixture of nats-provision."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.provision(Path(__file__).parents[1] / "policies" / "shop.yaml")


def test_billing_hears_an_order(broker):
    orders = broker.client("billing").subscribe("orders.>")
    broker.client("storefront").publish("orders.new", b"42")
    assert orders.next_msg().data == b"42"


def test_analytics_sees_payments_but_no_card(broker):
    broker.assert_can_subscribe("analytics", "payments.settled")
    broker.assert_cannot_subscribe("analytics", "payments.card.>")
