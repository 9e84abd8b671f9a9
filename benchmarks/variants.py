"""Our output with a part taken away, to show what that part costs. None of these is safe to deploy."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from provision.plan import Account, Export, Import, Permission, Plan, names

_STREAM, _ORDERS = names.stream_account("orders"), "orders.>"


def _with(plan: Plan, name: str, **fields: Any) -> Plan:
    """With these fields of one account replaced."""

    def edited(accounts: tuple[Account, ...]) -> tuple[Account, ...]:
        return tuple(replace(each, **fields) if each.name == name else each for each in accounts)

    cohorts = (replace(each, model=each.model._replace(accounts=edited(each.model.accounts))) for each in plan.cohorts)
    return Plan(plan.name, edited(plan.shared), tuple(cohorts))


def _with_imports(plan: Plan, name: str, prefix: str, edit: Callable[[Import], Import]) -> Plan:
    imports = (edit(each) if each.subject.startswith(prefix) else each for each in plan.accounts[name].imports)
    return _with(plan, name, imports=tuple(imports))


def _with_stream(plan: Plan, **fields: Any) -> Plan:
    return _with(plan, _STREAM, streams=(replace(plan.streams["orders"], **fields),))


def no_permissions(plan: Plan) -> Plan:
    cohorts = []
    for cohort in plan.cohorts:
        service = replace(cohort.model.service, publish=Permission(), subscribe=Permission())
        cohorts.append(replace(cohort, model=cohort.model._replace(service=service)))
    return replace(plan, cohorts=tuple(cohorts))


def no_door(plan: Plan) -> Plan:
    plan = _with(plan, _STREAM, exports=(*plan.accounts[_STREAM].exports, Export("service", _ORDERS)))
    plan = _with_stream(plan, listens=(_ORDERS,), transform=None)
    return _with_imports(plan, "till", names.DOOR, lambda each: replace(each, subject=each.local))


def no_copies(plan: Plan) -> Plan:
    return _with_stream(plan, republish=None)


def bare(plan: Plan) -> Plan:
    """The least that two accounts can have between them: an import under one name, and no permission."""
    plan = _with(plan, "screen", mappings=(), exports=(Export("service", "quotes.>"),))
    plan = _with_imports(plan, "till", names.ASKED, lambda each: replace(each, subject=each.local))
    plan = _with(plan, "talker", mappings=(), exports=(Export("stream", "chat.>"), Export("stream", "ticks.>")))
    plan = _with_imports(plan, "screen", names.LANE, lambda each: replace(each, subject=each.local))
    plan = _with_imports(plan, "billing", names.DELIVER, lambda each: replace(each, local=each.subject))
    return no_permissions(no_copies(no_door(plan)))
