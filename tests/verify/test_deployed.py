"""The deployed mode finds what is wrong, and disturbs nothing, even where every fence is gone."""

import asyncio

import pytest
from msgspec.structs import replace

import provision
from provision.plan import Permission
from provision.verify import verify_deployed
from provision.verify.display import as_text
from tests.support.broker import Heard, as_sidecar, ask, started, store, synchronous
from tests.support.cli import POLICIES
from tests.verify.tampering import HYP_IMPORT, LIVE_IMPORT, tamper


def unrestricted(account):
    return replace(account, publish=Permission((">",)), subscribe=Permission((">",)))


@pytest.mark.parametrize("program", ["nats-server", "nats-server-2.14"])
@pytest.mark.parametrize("broken", [False, True], ids=["intact", "no-permissions"])
@synchronous
async def test_nothing_is_delivered_or_stored(exchange, program, broken):
    async with started(exchange.plan, program) as broker:
        if broken:
            await tamper(broker, HYP_IMPORT, LIVE_IMPORT, *((name, unrestricted) for name in exchange.plan.services))
        taps = [await broker.admin(name) for name, each in exchange.plan.accounts.items() if each.role != "directory"]
        everything = [await tap.subscribe(">") for tap in taps]
        for tap in taps * 2:
            await tap.flush()

        verification = await verify_deployed(exchange, broker.endpoint, broker.issuer)

        async def heard():
            for tap in taps * 2:
                await tap.flush()
            messages = [await each.next_msg() for each in everything for _ in range(each.pending_msgs)]
            return {message.subject for message in messages}

        assert await heard() == set()
        for name in exchange.plan.streams:
            assert (await ask(broker, f"stream.{name}", f"STREAM.INFO.{name}"))["state"]["last_seq"] == 0
        await store(await broker.connect("trader"), "sc.LIVE.orders.new")
        assert {"_IN._.sc.LIVE.orders.new", "sc.LIVE.orders.new"} <= await heard()

    failed = {each.check.name for each in verification.failures}
    assert failed >= {"no-hyp", "live-is-elevated", "L7", "plan"} if broken else not failed


@synchronous
async def test_live_readers_lose_no_message(exchange):
    async with started(exchange.plan) as broker:
        _, sidecar = await as_sidecar(broker, "trader")
        group = await Heard().listen(await broker.connect("trader"), "act.exchange.>", "workers")
        feed, sent = await broker.connect("feed"), 0
        verifying = asyncio.ensure_future(verify_deployed(exchange, broker.endpoint, broker.issuer))
        while not verifying.done():
            await store(feed, "act.exchange.x")
            sent += 1
        await store(feed, "act.exchange.last")
        assert await verifying and sent > 10
        for heard in (sidecar, group):
            assert await heard.up_to("act.exchange.last") == ["act.exchange.x"] * sent


@synchronous
async def test_the_table_names_each_rule_with_what_was_tried():
    compiled = provision.load(POLICIES / "virtufin.yaml")
    async with started(compiled.plan) as broker:
        text = as_text(await verify_deployed(compiled, broker.endpoint, broker.issuer))
    for rule in compiled.policy.rules.values():
        assert f"ok    {rule.kind} {rule.name} " in text
    assert "tried to subscribe hyp.x.exchange.x, as binance-connector" in text
    assert "control: admitted for paper-trader" in text and "tried to publish sc.LIVE." in text
    assert "stored once" not in text
    assert text.endswith("no message was delivered or stored")
