"""Proves the rules of a file on a set-up."""

from collections.abc import Iterator

from msgspec.structs import replace

from provision.analysis import Access, Finding, Proof, Prover
from provision.audit.answers import SetupCauses
from provision.audit.setup import Remark, Setup
from provision.diagnostics import Span
from provision.plan import Account, Cohort, Plan
from provision.policy import read_rules


def prove_rules(path: str, setup: Setup, plan: Plan) -> tuple[Proof, ...]:
    names = {*setup.accounts, *setup.users, *(user.login_name for user in setup.users.values())}
    rules = read_rules(path, names)
    results = [Prover(SetupCauses(Access(part), setup), rules).proofs() for part in _islands(plan)]
    unknown = [remark for remark in setup.remarks if remark.hides_rights]
    if not setup.users:
        unknown.append(Remark("unknown-rights", Span(path), "the files describe no user", "add the server's config"))
    proofs = []
    for parts in zip(*results, strict=True):
        failures = [failure for part in parts for failure in part.failures]
        for remark in unknown[:1] if not failures else ():
            message = f"no user in these files breaks it, but it is not proved: {remark.cause}"
            failures.append(Finding(rule=parts[0].name, message=message, at=remark.at, fix=remark.fix))
        proofs.append(replace(parts[0], failures=tuple(failures)))
    return tuple(proofs)


def _islands(plan: Plan) -> Iterator[Plan]:
    """The parts that no import joins. One subject in two of them is two subjects, with no writer or flow in common."""
    linked: dict[str, set[str]] = {account.name: set() for account in plan.shared}
    for account in plan.shared:
        for claim in account.imports:
            linked[account.name].add(claim.account)
            linked[claim.account].add(account.name)
    island_of: dict[str, str] = {}
    for first in linked:
        waiting = [first]
        while waiting:
            if (name := waiting.pop()) not in island_of:
                island_of[name] = first
                waiting += linked[name]
    accounts: dict[str, list[Account]] = {first: [] for first in island_of.values()}
    cohorts: dict[str, list[Cohort]] = {first: [] for first in accounts}
    for account in plan.shared:
        accounts[island_of[account.name]].append(account)
    for cohort in plan.cohorts:
        cohorts[island_of[cohort.model.service.account]].append(cohort)
    yield from (Plan(plan.name, tuple(accounts[first]), tuple(cohorts[first])) for first in accounts)
    if not accounts:
        yield plan
