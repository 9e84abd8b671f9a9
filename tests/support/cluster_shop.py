"""A shop on three nodes, deployed as the stack `prod`, with orders flowing."""

from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

from tests.support.broker import plan_of, shop
from tests.support.cluster import Nodes
from tests.support.cluster_load import Clients
from tests.support.pulumi import Project, opened

EU, US, PAY = "orders.eu.1", "orders.us.1", "pay.out"


def busy_shop(clerk=("orders.>",), **changes):
    """Besides the shop: a `clerk` that reads orders, and payments that only `till` and `audit` may touch."""
    channels = {
        "desk": {"subjects": list(clerk), "subscribers": ["clerk"]} if clerk else None,
        "pay": {"subjects": ["pay.>"], "publishers": ["till"], "subscribers": ["audit"]},
    }
    own = {
        "channels": channels,
        "streams": {"pay": {"subjects": ["pay.>"]}},
        "services": {"clerk": {} if clerk else None},
    }
    # A quick handler, so that what a dropped connection had in flight comes again soon.
    own["services"]["billing"] = {
        "dapr": {"subscriptions": [{"topic": "orders.>", "route": "/in", "handler_time": "10ms"}]}
    }
    return shop(**{section: entries | changes.get(section, {}) for section, entries in own.items()})


@contextmanager
def trading(folder):
    """`till` publishes on the first node, `billing` acknowledges on the second, and `audit` hears on the third."""
    with ExitStack() as stack:
        project = Project(folder, busy_shop(), "prod")
        project.up()
        nodes = stack.enter_context(Nodes(folder / "cluster", project.out / "trust.conf"))
        nodes.start()
        project.up(servers=nodes.urls, ca="../cluster/ca.pem")
        clients = stack.enter_context(Clients(nodes.endpoint))
        till, billing, audit = (
            clients.connect(name, project.login(name), nodes.only(index))
            for index, name in enumerate(("till", "billing", "audit"))
        )
        clients.serve("billing", billing, plan_of(busy_shop()))
        for subject in ("orders.>", "pay.>"):
            clients.listen("audit", audit, subject)
        clients.publish("till", till, EU, US, PAY)
        clients.assert_delivered("till", "billing", EU)
        deployed = opened(project, pytest.MonkeyPatch())
        yield SimpleNamespace(
            project=project, nodes=nodes, clients=clients, billing=billing, issuer=deployed.environment.issuer
        )
