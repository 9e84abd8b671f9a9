"""An application written with Dapr's Python SDK alone: it answers each order and refund with an invoice."""

import sys

from dapr.clients import DaprClient
from dapr.ext.grpc import App

app = App()


def invoice(topic, event):
    with DaprClient() as client:
        client.publish_event("pubsub", topic, event.Data(), data_content_type="application/json")


@app.subscribe("pubsub", "orders.>")
def on_order(event):
    invoice("invoices.order", event)


@app.subscribe("pubsub", "refunds.*")
def on_refund(event):
    invoice("invoices.refund", event)


app.run(int(sys.argv[1]), listen_address="127.0.0.1")
