"""`render` from nothing and after one change, beside nsc."""

import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import provision
from benchmarks.measure import PROVISION, Run, cost, profile, python, typical
from benchmarks.nsc import Store
from benchmarks.rows import Row, memory
from benchmarks.shapes import ALIKE, SHAPES

_SAMPLE = 13  # `roles` repeats this many kinds of service.
_API = """
import pathlib, provision, provision.layout
provision.layout.render(provision.load(sys.argv[1]).require_passing().plan, pathlib.Path(sys.argv[2]))
"""


def measure(run: Run) -> Iterator[Row]:
    for shape in SHAPES:
        yield from _shape(run, shape, targets=shape == "roles")
    api = cost(python(_API, run.policy("roles", run.medium), run.scratch()))
    yield Row(f"Python API: `load` and `render`, {run.medium:,} `roles`", api.seconds)
    for shape in (*ALIKE, "channels"):
        out, what = run.scratch(), f"`render`, {run.large:,} `{shape}`"
        first, second = (
            cost([PROVISION, "render", run.policy(shape, run.large, edited=edited), "--out", out])
            for edited in (False, True)
        )
        shutil.rmtree(out)
        yield Row(what, first.seconds)
        yield memory(what, max(first.peak, second.peak))


def _shape(run: Run, shape: str, *, targets: bool) -> Iterator[Row]:
    policies = [run.policy(shape, run.medium, edited=edited) for edited in (False, True)]
    firsts, seconds = [], []
    for _ in range(run.rounds(5 if targets else 1)):
        out = run.scratch()
        firsts.append(cost([PROVISION, "render", policies[0], "--out", out]))
        before = _modified(out)
        seconds.append(cost([PROVISION, "render", policies[1], "--out", out]))
        written = len(_modified(out) - before)
    full, changed, what = typical(firsts).seconds, typical(seconds).seconds, f"`render`, {run.medium:,} `{shape}`"

    @cache
    def where() -> str:
        return profile("render", policies[0], "--out", run.scratch())

    plan = provision.load(policies[0]).plan
    order = list(SHAPES[shape](run.medium)["services"])[::-1]
    services, sample = [plan.services[name] for name in order], _SAMPLE if targets and not run.quick else 3
    store = Store(run.scratch(), plan)
    each = store.seconds_each(services[:sample])
    yield Row(what, full, "nsc", each * run.medium, at_least=150 * targets, speed_up=True).explained(where)
    if targets:
        cheapest = Store(run.scratch(), plan).seconds_each_in_one_account(services[: 8 * sample]) * run.medium
        yield Row(what, full, "nsc, one account", cheapest, at_least=5, speed_up=True).explained(where)
        for number in range(run.small):
            store.add_account(f"filler-{number}")
        later = store.seconds_each(services[sample : 2 * sample])
        yield Row(f"nsc, a service, {run.small:,} accounts later", later, "at first", each)
    row = Row(f"{what}, one changed", changed, "from nothing", full, at_most=targets / 3)
    yield row.explained(lambda: profile("render", policies[0], "--out", out))
    yield Row(f"{what}, one changed: files written", written, unit="count")


def _modified(folder: Path) -> set[tuple[Path, int]]:
    return {(path, path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}
