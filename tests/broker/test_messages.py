"""No edit loses, replays or leaks stored messages."""

import json

import pytest

from provision.broker import Discard
from provision.diagnostics import Refused
from tests.support.broker import Heard, as_sidecar, ask, held, plan_of, shop, started, store, synchronous, until

EU, BOTH = ["orders.eu.>"], ["orders.eu.>", "orders.us.>"]
SPLIT = {"orders": {"subjects": ["orders.>"], "except": EU, "max_age": "1h"}, "eu": {"subjects": EU}}


@pytest.mark.parametrize(
    ("policy", "name", "harm"),
    [
        pytest.param(shop(streams={"orders": {"subjects": ["orders.>"], "max_age": "1m"}}), "orders", "shortened"),
        pytest.param(shop(streams={"orders": None, "other": {"subjects": ["orders.>"]}}), "orders", "removed"),
        pytest.param(shop(topics=()), "billing", "unread", id="subscription-dropped"),
        pytest.param(shop(topics=["orders.us.>"]), "billing", "unread", id="subscription-narrowed"),
    ],
)
@synchronous
async def test_a_loss_is_refused_until_it_is_asked_for(policy, name, harm):
    async with started(shop()) as broker:
        await store(await broker.connect("till"), "orders.eu.1")
        with pytest.raises(Refused, match=rf"(?s){harm}.*on purpose.*'{name}'.*nothing was changed"):
            await broker.apply(plan_of(policy))
        assert await broker.observe() == []
        outcome = await broker.apply(plan_of(policy), discard=Discard([name]))
        assert any(harm in note for note in outcome.notes)


@synchronous
async def test_a_subject_moves_only_once_its_backlog_is_read():
    async with started(shop(topics=EU)) as broker:
        till, moved = await broker.connect("till", reconnect=True), plan_of(shop(topics=EU, streams=SPLIT))
        await store(till, "orders.eu.1")
        with pytest.raises(Refused, match="unread"):
            await broker.apply(moved)
        _, heard = await as_sidecar(broker, "billing", reconnect=True)
        await broker.apply(moved)
        assert await store(await broker.connect("till"), "orders.eu.2") == ["eu"]
        assert await heard.up_to("orders.eu.2") == ["orders.eu.1"]


@pytest.mark.parametrize("program", ["nats-server", "nats-server-2.14"])
@synchronous
async def test_a_narrowed_consumer_stops_redelivering_what_it_lost_and_keeps_the_rest(program):
    async with started(shop(BOTH), program) as broker:
        till = await broker.connect("till")
        client, heard = await as_sidecar(broker, "billing", ack=False)
        await store(till, "orders.us.1", "orders.eu.1")
        assert await heard.up_to("orders.eu.1") == ["orders.us.1"]
        await client.close()
        await broker.apply(plan_of(shop(EU)))
        _, heard = await as_sidecar(broker, "billing", ack=False)
        await store(till, "orders.us.2", "orders.eu.2")
        assert await heard.up_to("orders.eu.2") == ["orders.eu.1"]
        info = await ask(broker, "stream.orders", f"CONSUMER.INFO.orders.{broker.plan.consumers[0].name}")
        assert info["num_ack_pending"] == 2


@pytest.mark.parametrize(
    ("before", "after"),
    [
        pytest.param(shop(EU), shop(BOTH), id="wider-grant"),
        pytest.param(shop(topics=EU), shop(), id="wider-topic"),
        pytest.param(shop(EU), shop(["orders.us.>"]), id="other-grant"),
    ],
)
@synchronous
async def test_a_wider_subscription_replays_nothing(before, after):
    async with started(before) as broker:
        till = await broker.connect("till")
        await store(till, "orders.us.old")
        await broker.apply(plan_of(after))
        await store(till, "orders.us.new")
        _, heard = await as_sidecar(broker, "billing")
        assert await heard.up_to("orders.us.new") == []


@synchronous
async def test_an_edited_topic_takes_over_the_backlog_or_is_refused():
    async with started(shop(topics=EU)) as broker:
        till = await broker.connect("till")
        await store(till, "orders.eu.1", "orders.eu.fr.1")
        await broker.apply(plan_of(shop(topics=["orders.eu.*", "orders.eu.*.>"])))
        await store(till, "orders.us.old")
        with pytest.raises(Refused, match="unread"):
            await broker.apply(plan_of(shop()))
        _, heard = await as_sidecar(broker, "billing")
        await until(lambda: sorted(heard) == ["orders.eu.1", "orders.eu.fr.1"])


@synchronous
async def test_a_filter_that_stays_wide_does_not_deliver_what_the_stream_once_took():
    guard = {"no-eu": {"who": ["billing"], "never": {"subscribe": EU}}}
    async with started(shop()) as broker:
        await store(await broker.connect("till"), "orders.eu.1")
        await broker.apply(plan_of(shop(streams=SPLIT, guards=guard)))
        await store(await broker.connect("till"), "orders.us.1")
        _, heard = await as_sidecar(broker, "billing")
        assert await heard.up_to("orders.us.1") == []


@pytest.mark.parametrize("program", ["nats-server", "nats-server-2.14"])
@synchronous
async def test_what_a_gateway_loses_is_purged_from_its_copy(program):
    def policy(reads):
        return shop(reads, services={"billing": {"dapr": {"runtime_topics": True}}})

    async def replay(broker):
        client = await broker.connect("billing")
        inbox = client.new_inbox()
        heard = await Heard().listen(client, inbox)
        body = {"stream_name": "inbox", "config": {"deliver_subject": inbox, "ack_policy": "none"}}
        assert b"error" not in (await client.request("_API.CONSUMER.CREATE.inbox", json.dumps(body).encode(), 10)).data
        return heard

    async with started(policy(BOTH), program) as broker:
        till = await broker.connect("till")
        await store(till, "orders.us.1", "orders.eu.1")
        assert await (await replay(broker)).up_to("orders.eu.1") == ["orders.us.1"]
        await broker.apply(plan_of(policy(EU)))
        await store(till, "orders.us.2", "orders.eu.2")
        assert await (await replay(broker)).up_to("orders.eu.2") == ["orders.eu.1"]
        assert await held(broker, "inbox", "relay.billing") == {"orders.eu.1": 1, "orders.eu.2": 1}
        await broker.apply(plan_of(shop(topics=())))
