"""A small Plan with one service of each kind, written out so that manifests are tested apart from the compiler."""

from provision.manifests import Target
from provision.plan import Cohort, Member, Permission, Plan, Service, Sidecar, Subscription
from provision.subjects import NOTHING

CA = "-----BEGIN CERTIFICATE-----\nbm90IGEgY2VydGlmaWNhdGU=\n-----END CERTIFICATE-----\n"
CLUSTER = Target(("tls://nats-0.nats:4222", "tls://nats-1.nats:4222"), namespace="shop", replicas=3, ca=CA)
HOSTILE = "/x\"\n---\nkind: Component\r\n# {{ 7*7 }} $(id) `id` \\ ' \x00\x1b\x7f\x85\u2028\ufeff é😀: [*a, &b]"


def service(name, sidecar=None):
    nothing = {"publish": Permission(), "subscribe": Permission(), "may_publish": NOTHING, "may_subscribe": NOTHING}
    return Service(name=name, account=name, sidecar=sidecar, **nothing)


def subscription(alias, topic, route, dead_letter=None):
    return Subscription(alias=alias, topic=topic, route=route, dead_letter=dead_letter, receives=NOTHING)


def plan_of(*services):
    return Plan("shop", (), tuple(Cohort(Member(each)) for each in services))


BILLING = (
    subscription("orders", "orders.>", "/orders", "dlq.billing"),
    subscription("prices", "*.price", "/prices"),
    subscription("refunds", "refunds.>", None),
)
SHOP = plan_of(
    service("billing", Sidecar(subscriptions=BILLING, retries=3, retry_delay=0.5)),
    service("edge", Sidecar(runtime_topics=True, retries=1, retry_delay=2, runtime_timing=(60, 16))),
    service("plain"),
    service("till", Sidecar()),
)
