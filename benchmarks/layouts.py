"""What each part of the path to a stream costs: our output with one part changed. None of these is safe to deploy."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

from msgspec.structs import replace

from benchmarks.load import POLICY, Load
from benchmarks.measure import Run
from benchmarks.messages import OPEN, Kind, medians, open_load, our_load
from benchmarks.rows import Row
from benchmarks.sites import plan_of
from provision.plan import Account, Export, Permission, Plan, names

_STREAM, _ORDERS = names.stream_account("orders"), "orders.>"
_MANY_LANES = 50


def _with(plan: Plan, name: str, **fields: Any) -> Plan:
    """With these fields of one account replaced. A service's permissions become open, to fit whatever they are."""

    def edited(accounts: tuple[Account, ...]) -> tuple[Account, ...]:
        return tuple(replace(each, **fields) if each.name == name else each for each in accounts)

    cohorts = []
    for cohort in plan.cohorts:
        service = cohort.model.service
        if service.name == name:
            service = replace(service, publish=Permission((">",)), subscribe=Permission((">",)))
        model = cohort.model._replace(service=service, accounts=edited(cohort.model.accounts))
        cohorts.append(replace(cohort, model=model))
    return Plan(plan.name, edited(plan.shared), tuple(cohorts))


def _with_stream(plan: Plan, **fields: Any) -> Plan:
    return _with(plan, _STREAM, streams=(replace(plan.streams["orders"], **fields),))


def _with_import(plan: Plan, **fields: str) -> Plan:
    imports = (replace(each, **fields) if each.account == _STREAM else each for each in plan.accounts["till"].imports)
    return _with(plan, "till", imports=tuple(imports))


def _no_lane(plan: Plan) -> Plan:
    return _with(_with_import(plan, local=_ORDERS), "till", mappings=())


def _no_door(plan: Plan) -> Plan:
    plan = _with(plan, _STREAM, exports=(*plan.accounts[_STREAM].exports, Export("service", _ORDERS)))
    return _with_import(_with_stream(plan, listens=(_ORDERS,), transform=None), subject=_ORDERS)


def _no_copies(plan: Plan) -> Plan:
    return _with_stream(plan, republish=None)


def _no_renaming(plan: Plan) -> Plan:
    imports = plan.accounts["billing"].imports
    kept = (replace(each, local=each.subject) if each.subject.startswith(names.DELIVER) else each for each in imports)
    return _with(plan, "billing", imports=tuple(kept))


def _many_lanes(run: Run) -> Plan:
    """The server tries a publish against each mapping in turn, and these all come first."""
    subjects = ", ".join(f"feed{number:02}.>" for number in range(_MANY_LANES - 1))
    policy = POLICY.replace("channels:", f"channels:\n  feeds: {{subjects: [{subjects}], publishers: [till]}}")
    return plan_of(policy.replace("streams:", f"streams:\n  feeds: {{subjects: [{subjects}]}}"), run.scratch())


def measure(run: Run) -> Iterator[Row]:
    plan = plan_of(POLICY, run.scratch())
    lanes = {"our output": plan, f"{_MANY_LANES} lanes": _many_lanes(run)}
    publishing = lanes | {
        "no lane": _no_lane(plan),
        "no door": _no_door(plan),
        "no republishing": _no_copies(plan),
        "none of the three: a bare import": _no_copies(_no_door(_no_lane(plan))),
    }
    delivering = {"our output": plan, "the deliver subject not renamed": _no_renaming(plan)}
    yield from _compare(run, "Core publish", Load.core, lanes | {"no lane in the account": _no_lane(plan)})
    yield from _compare(
        run, "Core publish through a lane", partial(Load.core, subject="chat.new"), {"our output": plan}
    )
    yield from _compare(run, "Pipelined publish", Load.pipelined, publishing)
    yield from _compare(run, "Push delivery", Load.delivery, delivering, first=Load.pipelined)


def _compare(run: Run, work: str, kind: Kind, plans: dict[str, Plan], first: Kind | None = None) -> Iterator[Row]:
    kinds = ({"first": first} if first else {}) | {work: partial(Load.server_time, kind=kind)}
    with ExitStack() as stack:
        loads = [stack.enter_context(our_load(run, plan)) for plan in plans.values()]
        loads.append(stack.enter_context(open_load(run, plans["our output"])))
        *ours, theirs = medians(run.rounds(3), loads, kinds)[work]
    for name, seconds in zip(plans, ours, strict=True):
        yield Row(f"{work}, {name}", seconds, OPEN, theirs)
