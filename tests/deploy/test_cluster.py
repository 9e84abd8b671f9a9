"""On three nodes with TLS, under a steady load of acknowledged publishes. Each test leaves the shop as it found it."""

import time

import pytest

from provision.broker import Cluster
from provision.credentials import AccountSpec
from tests.support.broker import plan_of
from tests.support.cluster import make_certificates
from tests.support.cluster_shop import EU, PAY, US, busy_shop, trading
from tests.support.dapr import eventually

ONLY_EU = ["orders.eu.>"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with trading(tmp_path_factory.mktemp("prod")) as running:
        yield running


@pytest.fixture
def shop(cluster):
    """Whatever a test does, no acknowledged order is lost."""
    cluster.clients.drops.clear()
    yield cluster
    for subject in (EU, US):
        cluster.clients.assert_delivered("till", "billing", subject)


def others_dropped(shop):
    return {name for name in ("till", "billing", "audit") if shop.clients.drops[name]}


def admitted_anywhere(shop, login):
    return any(shop.clients.admits(login, shop.nodes.only(index)) for index in range(3))


def by_hand(shop, work):
    async def run():
        async with Cluster.open(shop.nodes.endpoint, shop.issuer) as cluster:
            return await work(cluster)

    return shop.clients.run(run())


def test_a_narrowed_then_removed_service_loses_access_and_nobody_else_notices(shop):
    project, clients = shop.project, shop.clients
    old = project.login("clerk")
    clerk = clients.connect("clerk", old)
    for subject in ("orders.eu.>", "orders.us.>"):
        clients.listen("clerk", clerk, subject)
    eventually(lambda: US in dict(clients.heard["clerk"]).values())

    said = project.up(busy_shop(ONLY_EU))
    assert "- clerk subscribe orders.>" in said
    assert "+ clerk subscribe orders.eu.>" in said
    assert project.login("clerk") == old
    eventually(lambda: clients.drops["clerk"] and clerk.is_connected)
    barred = clients.next_acknowledged("till", US)
    clients.assert_hears("clerk", "till", EU)
    assert barred in clients.heard["audit"]
    assert barred not in clients.heard["clerk"]

    project.up(busy_shop(None))
    eventually(lambda: not clerk.is_connected)
    assert not (project.out / "creds" / "clerk.creds").exists()
    assert not admitted_anywhere(shop, old)
    project.up(busy_shop())
    assert clients.admits(project.login("clerk"))
    assert not admitted_anywhere(shop, old)
    assert not others_dropped(shop)


def test_revoked_credentials_stay_dead_and_a_rotation_ends_at_the_next_up(shop):
    project, clients = shop.project, shop.clients
    state = project.root / "older.json"
    project.pulumi("stack", "export", "--file", str(state))
    logins = [project.login("clerk")]
    clerk = clients.connect("clerk", logins[0])
    project.write_policy("what is checked out: [does not matter")
    for _ in range(2):
        project.provision("revoke", "clerk")
        logins.append(project.login("clerk"))
        assert [admitted_anywhere(shop, login) for login in logins[-2:]] == [False, True]
    assert not clerk.is_connected
    project.pulumi("refresh", "--preview-only", "--expect-no-changes", "--clear-pending-creates")

    project.pulumi("stack", "import", "--file", str(state))  # Worse than an older checkout: an older state too.
    project.up(busy_shop())
    assert project.login("clerk") == logins[-1]
    project.provision("rotate", "clerk", "--grace", "1s")
    logins.append(project.login("clerk"))
    assert [admitted_anywhere(shop, login) for login in logins] == [False, False, True, True]
    assert "still work" in project.notices("grace", code=1)[0]
    project.up()
    assert [admitted_anywhere(shop, login) for login in logins] == [False, False, False, True]
    assert not others_dropped(shop)


def test_another_stacks_credentials_are_refused(shop, local):
    local.up(busy_shop())
    assert not admitted_anywhere(shop, local.login("till"))
    assert admitted_anywhere(shop, shop.project.login("till"))


def test_drift_shows_in_the_preview_and_up_repairs_it(shop):
    project, issuer = shop.project, shop.issuer

    async def meddle(cluster):
        (live, *_) = await cluster.lookup(issuer.account_key("clerk").public)
        await cluster.push("clerk", issuer.account(AccountSpec(name="clerk"), int(time.time()), live))
        config = (await cluster.jetstream("stream.pay", "STREAM.INFO.pay"))["config"]
        await cluster.jetstream("stream.pay", "STREAM.UPDATE.pay", config | {"max_msg_size": 999})
        body = {
            "stream_name": "pay",
            "config": {"durable_name": "tap", "ack_policy": "explicit", "filter_subject": "x"},
        }
        await cluster.jetstream("stream.pay", "CONSUMER.CREATE.pay.tap", body)

    by_hand(shop, meddle)
    preview = project.pulumi("preview")
    for line in ("account clerk lacks", "stream pay has max_msg_size 999", "consumer tap of pay is not in the policy"):
        assert line in preview
    assert "2 to update" in preview
    assert "1 to update" in project.pulumi("refresh", "--preview-only")
    assert "account clerk lacks" in project.provision("verify", code=1)
    project.up()
    stored = len(shop.clients.heard["audit"])
    assert "no message was delivered or stored" in project.provision("verify")
    assert len(shop.clients.heard["audit"]) > stored
    assert set(dict(shop.clients.heard["audit"]).values()) == {EU, US, PAY}
    assert not others_dropped(shop)


def test_no_edit_and_no_destroy_loses_messages_unless_asked_to(shop):
    project, clients = shop.project, shop.clients
    before = [resource["urn"] for resource in project.resources()]
    assert "protected" in project.pulumi("destroy", "--yes", "--skip-preview", ok=False)
    assert sorted(resource["urn"] for resource in project.resources()) == sorted(before)
    policy = busy_shop(ONLY_EU, streams={"orders": {"subjects": ["orders.>"], "max_age": "1m"}, "pay": None})
    said = project.up(policy, ok=False)
    for name, fate in (("orders", "shortened"), ("pay", "removed")):
        assert f"is to be {fate}" in said
        assert f"add '{name}' to the list `discard` in Pulumi.prod.yaml" in said
    assert project.notices("drift") == ["none: every node that answers holds what was deployed"]
    clients.next_acknowledged("till", PAY)

    said = project.up(busy_shop(streams={"pay": None, "cash": {"subjects": ["pay.>"]}}), discard=["pay"])
    assert "1 deleted" in said
    assert clients.acknowledged["till"][clients.next_acknowledged("till", PAY)][1] == "cash"
    project.up(busy_shop(), discard=["cash"])
    project.configure(discard=None)


def test_a_subject_moves_between_streams_under_load(shop):
    """Into a new stream, by an `except`; then back, between streams that the reader has consumers in."""
    project, clients = shop.project, shop.clients
    us, eu = "orders.us.>", "orders.eu.>"
    for home, streams in (
        ("eu", {"orders": {"subjects": ["orders.>"], "except": [eu], "max_age": "1h"}, "eu": {"subjects": [eu]}}),
        ("orders", {"orders": {"subjects": ["orders.>"], "except": [us], "max_age": "1h"}, "eu": {"subjects": [us]}}),
    ):
        project.up(busy_shop(streams=streams))
        assert clients.acknowledged["till"][clients.next_acknowledged("till", EU)][1] == home
        for subject in (EU, US):
            clients.assert_delivered("till", "billing", subject)
    project.up(busy_shop(), discard=["eu"])
    project.configure(discard=None)


def test_after_a_change_of_imports_no_node_claims_a_queue_that_its_sidecar_has_left(shop):
    clients, consumer = shop.clients, plan_of(busy_shop()).consumers[0]
    wider = busy_shop(channels={"tips": {"subjects": ["pay.tips"], "subscribers": ["billing"]}})
    for policy in (wider, busy_shop()):
        shop.project.up(policy)

    async def claimed(cluster):
        pages = [await cluster.monitor(node, "ROUTEZ", subscriptions=True) for node in cluster.nodes]
        routes = [route for page in pages for route in page["routes"]]
        return {route["remote_name"] for route in routes if consumer.deliver in route.get("subscriptions_list", ())}

    assert len(eventually(lambda: by_hand(shop, claimed))) == 1
    clients.run(shop.billing.close())
    eventually(lambda: not by_hand(shop, claimed), timeout=20)
    shop.billing = clients.connect("billing", shop.project.login("billing"))
    clients.serve("billing", shop.billing, plan_of(busy_shop()))


def test_a_wrong_authority_is_named(shop):
    make_certificates(shop.project.root / "other")
    said = shop.project.up(ok=False, ca="../other/ca.pem")
    shop.project.configure(ca="../cluster/ca.pem")
    assert "give the CA that signed its certificate" in said
