"""The example policy on the real server."""

import json

import pytest

from provision.broker import Broker, Endpoint, LocalServer
from provision.layout import render, stored_issuer
from provision.plan import names
from tests.support.broker import Heard, as_sidecar, held, plan_at, started, store, synchronous
from tests.support.cli import POLICIES
from tests.support.programs import require

LIVE, PAPER, LAST = "sc.LIVE.trading.order.submitted", "sc.S1.trading.order.submitted", "sc.LIVE.trading.last"


@pytest.fixture(scope="module")
def plan():
    return plan_at(POLICIES / "virtufin.yaml")


@pytest.mark.parametrize("program", ["nats-server", "nats-server-2.14"])
@synchronous
async def test_a_publish_is_stored_once_and_delivered_once(plan, program):
    async with started(plan, program) as broker:
        clients = {name: await broker.connect(name) for name in plan.services}
        assert await broker.observe() == []  # With every account loaded, this covers their imports and mappings.
        plain = await Heard().listen(clients["risk-engine"], "sc.*.trading.>")
        _, sidecar = await as_sidecar(broker, "position-service")
        assert await store(clients["trading-engine"], PAPER, LIVE, LAST) == ["scenarios", "live", "live"]
        assert await store(clients["trading-engine"], "sc.S1.trading.last") == ["scenarios"]
        for heard in (plain, sidecar):
            await heard.up_to(LAST), await heard.up_to("sc.S1.trading.last")
            assert sorted(heard) == [LAST, LIVE, "sc.S1.trading.last", PAPER]
        assert await held(broker, "live") == {LIVE: 1, LAST: 1}

        alias = plan.services["position-service"].sidecar.subscriptions[0].alias
        answer = await clients["position-service"].request(f"{names.API}.CONSUMER.INFO.{alias}.{names.DAPR_DURABLE}")
        assert json.loads(answer.data)["config"]["filter_subject"] == "sc.*.trading.>"

        assert (await broker.apply()).changes == ()
        for client in clients.values():
            await client.flush()


@synchronous
async def test_the_rendered_config_boots_and_a_restart_keeps_all(plan, tmp_path):
    render(plan, tmp_path)
    with LocalServer(tmp_path / "run", require("nats-server")) as server:
        broker = Broker(Endpoint((server.start(tmp_path / "nats-server.conf"),)), stored_issuer(tmp_path), plan)
        await broker.connect("trading-engine")
        assert {change.kind for change in (await broker.apply()).changes} == {"stream", "consumer"}
        await store(await broker.connect("trading-engine"), LIVE)
        await broker.close()
        server.stop()
        broker.endpoint = Endpoint((server.start(tmp_path / "nats-server.conf"),))
        assert await broker.observe() == []
        _, heard = await as_sidecar(broker, "position-service")
        assert await heard.up_to(LIVE) == []
        await broker.close()
