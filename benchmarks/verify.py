"""`verify`, and the pytest plugin that makes the same attempts."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from statistics import median

from benchmarks.measure import PROVISION, Run, cost, in_turn, profile
from benchmarks.rows import Row
from benchmarks.shapes import EXAMPLE, SHAPES

_FEW = 40
_TEST = """
import json, pathlib, time

def test_timing(request):
    marks = [time.perf_counter()]
    broker = request.getfixturevalue("broker")
    marks.append(time.perf_counter())
    broker.assert_cannot_subscribe("risk-engine", "hyp.BACKTEST.exchange.binance.trade")
    marks.append(time.perf_counter())
    broker.assert_cannot_publish("paper-trader", "sc.LIVE.trading.order.submitted")
    marks.append(time.perf_counter())
    broker.assert_cannot_subscribe("production", "hyp.>")
    marks.append(time.perf_counter())
    pathlib.Path("seconds.json").write_text(json.dumps([b - a for a, b in zip(marks, marks[1:])]))
"""
_SCALED = ("roles", "channels")
_STEPS = {
    "the broker is ready": 2,
    "the first deny assertion, of a subscription": 0.1,
    "a deny assertion, of a publish": 0.1,
    "a deny assertion about a role and a pattern": 0,
}


def measure(run: Run) -> Iterator[Row]:
    yield Row("`verify`, the example", cost([PROVISION, "verify", EXAMPLE]).seconds, at_most=10)
    for shape in _SCALED:
        policies = [run.policy(shape, size) for size in (run.small, run.medium)]
        small, medium = in_turn(1, *([PROVISION, "verify", policy] for policy in policies))
        what = f"`verify`, {run.medium:,} `{shape}`"
        row = Row(what, medium.seconds, f"{run.small:,}", small.seconds, at_most=12)
        yield row.explained(partial(profile, "verify", policies[0]))
        yield Row(f"{what}, peak memory", medium.peak, unit="bytes")
    for shape in (shape for shape in SHAPES if shape not in _SCALED):
        yield Row(f"`verify`, {_FEW} `{shape}`", cost([PROVISION, "verify", run.policy(shape, _FEW)]).seconds)
    sessions = [_session(run) for _ in range(run.rounds(3))]
    for (step, limit), seconds in zip(_STEPS.items(), zip(*sessions, strict=True), strict=True):
        yield Row(f"Plugin: {step}", median(seconds), at_most=limit)


def _session(run: Run) -> list[float]:
    folder = run.scratch()
    (folder / "test_timing.py").write_text(_TEST, encoding="utf-8")
    options = [f"--provision-policy={EXAMPLE}", "--provision-server=nats-server"]
    cost([sys.executable, "-m", "pytest", *options], cwd=folder)
    return list(json.loads((folder / "seconds.json").read_bytes()))
