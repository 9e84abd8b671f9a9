"""The example platform, with a real sidecar for every service."""

import pytest

from provision.diagnostics import Refused
from tests.support.cli import POLICIES
from tests.support.dapr import Platform, heard

SUBMITTED, FILLED = "sc.{}.trading.order.submitted", "sc.{}.trading.order.filled"


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    with Platform(tmp_path_factory.mktemp("virtufin"), (POLICIES / "virtufin.yaml").read_text()) as platform:
        platform.running = {name: platform.run(name) for name in platform.broker.plan.services}
        yield platform


@pytest.fixture
def running(platform):
    platform.settle(*platform.running)
    for each in platform.running.values():
        each.app.events.clear()
        each.app.handler = None
    return platform.running


def listeners(platform):
    platform.settle("live-executor", "simulated-executor", *platform.running)
    return {name: heard(each) for name, each in platform.running.items() if each.app.events}


@pytest.mark.parametrize("order_id", ["", ".ord-42"])
@pytest.mark.parametrize(
    ("scenario", "strategy", "executor"),
    [("LIVE", "live-strategy", "live-executor"), ("S7F3A9B", "paper-trader", "simulated-executor")],
)
def test_an_order_is_filled_by_its_own_executor_and_heard_by_risk(
    platform, running, scenario, strategy, executor, order_id
):
    for each in (running["live-executor"], running["simulated-executor"]):
        each.app.handler = lambda event, e=each: e.daprd.publish(event.subject.replace("submitted", "filled"))
    submitted, filled = SUBMITTED.format(scenario) + order_id, FILLED.format(scenario) + order_id
    running[strategy].daprd.publish(submitted, {"quantity": 1})
    readers = {name: [filled, submitted] for name in ("risk-engine", "position-service", "pnl-service", "dashboard")}
    assert listeners(platform) == {executor: [submitted], **readers}


def test_production_hears_real_prices_only(platform, running):
    real, replayed = "act.exchange.binance.trade.tape.BTCUSDT", "hyp.BACKTEST.exchange.binance.trade.tape.BTCUSDT"
    running["binance-connector"].daprd.publish(real)
    running["backtest-engine"].daprd.publish(replayed)
    found = listeners(platform)
    assert found.pop("research-strategy") == [real, replayed]
    assert found["live-strategy"] == [real] and all(subjects == [real] for subjects in found.values())


def test_a_paper_trader_cannot_submit_a_live_order(platform, running):
    with pytest.raises(Refused, match="paper-trader could not publish"):
        running["paper-trader"].daprd.publish(SUBMITTED.format("LIVE"))
    running["workmanager"].daprd.publish("workmanager.lifecycle")
    assert listeners(platform) == {"alerting": ["workmanager.lifecycle"]}


def test_a_refused_live_order_becomes_a_live_dead_letter(platform, running):
    running["live-executor"].app.handler = lambda _: "DROP"
    running["live-strategy"].daprd.publish(SUBMITTED.format("LIVE"))
    assert "simulated-executor" not in listeners(platform)
    assert platform.stored("live-dead") == {"sc.LIVE.trading.order.submitted-dead": 1}
    assert platform.stored("scenarios-dead") == {}
