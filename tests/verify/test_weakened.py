"""`verify` fails when a fence is gone, and is never fooled by silence."""

import os

import pytest
from msgspec.structs import replace

import provision
from provision.broker import Broker
from provision.cases import Case
from provision.credentials import Issuer, new_seed
from provision.plan import Permission
from provision.verify import verify, verify_broker
from provision.verify.bench import Bench
from tests.support.broker import ask, started, synchronous
from tests.support.programs import require
from tests.support.random_policy import random_policy, write_policy
from tests.verify.tampering import HYP_IMPORT, LIVE_IMPORT, importing, tamper

ANY_SUBSCRIPTION = "trader", lambda account: replace(account, subscribe=Permission((">",)))
ANY_PUBLISH = "research", lambda account: replace(account, publish=Permission((">",)))
NO_SINK = "stream.scenarios", lambda account: replace(account, mappings=())
NO_IMPORTS = "feed", lambda account: replace(account, imports=())
TWICE = "research", importing("stream", "stream.live", "_COPY.sc.LIVE.>", "sc.LIVE.>")


@pytest.mark.parametrize(
    ("edits", "check", "saw"),
    [
        pytest.param([HYP_IMPORT], "plan", "should not have the stream import of _COPY.hyp.>", id="an-import"),
        pytest.param([ANY_SUBSCRIPTION], "no-hyp", "admitted the subscription", id="a-subscribe-permission"),
        pytest.param([HYP_IMPORT, ANY_SUBSCRIPTION], "no-hyp", "it heard research", id="both-read-fences"),
        pytest.param([ANY_PUBLISH], "live-is-elevated", "admitted the publish", id="a-publish-permission"),
        pytest.param([LIVE_IMPORT], "L5", "stream live stored the answer", id="an-import-into-live"),
        pytest.param([LIVE_IMPORT, ANY_PUBLISH], "live-is-elevated", "stream live stored it", id="both-write-fences"),
        pytest.param([NO_SINK], "grants", "in stream scenarios as sc.LIVE.orders.x", id="the-sink"),
        pytest.param([NO_IMPORTS], "grants", "it was stored nowhere", id="a-grant-that-is-lost"),
        pytest.param([NO_IMPORTS], "deny-by-default", "the control did not flow", id="a-refusal-with-no-control"),
        pytest.param([TWICE], "grants", "2 copies", id="a-second-copy"),
    ],
)
@synchronous
async def test_a_weakened_fence_fails(exchange, monkeypatch, edits, check, saw):
    monkeypatch.setattr("provision.verify.consumers.PATIENCE", 1)
    async with started(exchange.plan) as broker:
        await tamper(broker, *edits)
        verification = await verify_broker(exchange, broker)
    assert not verification
    assert any(each.check.name == check and saw in each.saw for each in verification.failures), verification.failures
    assert any(each.check.name == "plan" for each in verification.failures)


@synchronous
async def test_the_same_broker_passes_untouched_and_keeps_its_limits(exchange):
    async with started(exchange.plan) as broker:
        assert (await verify_broker(exchange, broker)).failures == []
        assert (await ask(broker, "stream.status", "STREAM.INFO.status"))["config"]["max_msgs"] == 1


@synchronous
async def test_a_widened_consumer_fails(exchange):
    (consumer,) = exchange.plan.consumers
    wider = Case(service="trader", action="subscribe", subject="act.secret", allowed=False, at=None)
    async with started(exchange.plan) as broker:
        config = (await ask(broker, consumer.account, f"CONSUMER.INFO.market.{consumer.name}"))["config"]
        body = {"stream_name": "market", "config": config | {"filter_subjects": ["act.>"]}}
        assert "error" not in await ask(broker, consumer.account, f"CONSUMER.CREATE.market.{consumer.name}", body)
        failures = (await verify_broker(exchange, broker, [wider])).failures
    assert "one of its consumers delivered it" in [each.saw for each in failures]


@synchronous
async def test_a_server_that_dies_is_no_pass(exchange, monkeypatch):
    async with started(exchange.plan) as broker:
        settle = Bench.settle

        async def dying(bench, *arguments):
            broker.server.stop(at_once=True)
            return await settle(bench, *arguments)

        monkeypatch.setattr(Bench, "settle", dying)
        with pytest.raises(provision.Unreachable, match="nothing is shown") as caught:
            await verify_broker(exchange, broker)
    assert caught.value.exit_code == 3


@synchronous
async def test_a_failed_login_is_no_pass(exchange):
    async with started(exchange.plan) as broker:
        await tamper(broker, ("idle", lambda account: replace(account, suspended=True)))
        for issuer in (broker.issuer, Issuer(new_seed())):
            with pytest.raises(provision.Unreachable):
                await verify_broker(exchange, Broker(broker.endpoint, issuer, exchange.plan))


@synchronous
async def test_it_raises_no_false_alarm_on_random_policies(tmp_path):
    seeds, verified = range(int(os.environ.get("PROVISION_VERIFY_SEEDS", "12"))), 0
    for seed in seeds:
        try:
            compiled = provision.load(write_policy(tmp_path, random_policy(seed))).require_passing()
        except provision.BadInput:
            continue
        assert (await verify(compiled, program=require("nats-server"))).failures == [], seed
        verified += 1
    assert verified > len(seeds) / 2
