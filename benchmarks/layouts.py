"""What each part of a message's path costs the server."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from benchmarks import variants
from benchmarks.load import POLICY, Load
from benchmarks.measure import Run
from benchmarks.messages import OPEN, Kind, medians, open_load, our_load
from benchmarks.rows import Row
from benchmarks.sites import plan_of
from provision.plan import Plan

_MANY_LANES = 50


def _many_lanes(run: Run) -> Plan:
    """The till reads these too, so each has a lane, and a publish that matches none is tried against them all."""
    subjects = ", ".join(f"feed{number:02}.>" for number in range(_MANY_LANES))
    feeds = f"feeds: {{subjects: [{subjects}], publishers: [till], subscribers: [till]}}"
    policy = POLICY.replace("channels:", f"channels:\n  {feeds}")
    return plan_of(policy.replace("streams:", f"streams:\n  feeds: {{subjects: [{subjects}]}}"), run.scratch())


def measure(run: Run) -> Iterator[Row]:
    plan = plan_of(POLICY, run.scratch())
    lanes = {"our output": plan, f"beside {_MANY_LANES} lanes": _many_lanes(run)}
    publishing = lanes | {
        "through a lane": plan_of(POLICY.replace("[billing]", "[billing, till]"), run.scratch()),
        "no door": variants.no_door(plan),
        "no republishing": variants.no_copies(plan),
        "a bare import": variants.bare(plan),
    }
    yield from _compare(run, "Core publish", Load.core, lanes | {"no permissions": variants.no_permissions(plan)})
    yield from _compare(run, "Pipelined publish", Load.pipelined, publishing)
    delivering = {"our output": plan, "a bare import": variants.bare(plan)}
    yield from _compare(run, "Push delivery", Load.delivery, delivering, first=Load.pipelined)


def _compare(run: Run, work: str, kind: Kind, plans: dict[str, Plan], first: Kind | None = None) -> Iterator[Row]:
    kinds = ({"first": first} if first else {}) | {work: partial(Load.server_time, kind=kind)}
    with ExitStack() as stack:
        loads = [stack.enter_context(our_load(run, plan)) for plan in plans.values()]
        loads.append(stack.enter_context(open_load(run, plans["our output"])))
        *ours, theirs = medians(run.rounds(3), loads, kinds)[work]
    for name, seconds in zip(plans, ours, strict=True):
        yield Row(f"{work}, {name}", seconds, OPEN, theirs)
