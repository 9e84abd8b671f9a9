"""The `cannot_` tests of one policy that the other does not keep up. Each is an invariant for one subject."""

from collections.abc import Iterator
from typing import Literal

from provision.analysis import Citation
from provision.diff.pairs import Side
from provision.diff.records import Change
from provision.policy import forbidden
from provision.policy.model import Example
from provision.subjects import SubjectSet


def changes(strict: Side, loose: Side, direction: Literal["weakened", "strengthened"]) -> Iterator[Change]:
    """For `strengthened`, `strict` is the new policy."""
    is_removed = direction == "weakened"
    settled = {(test.service, test.action, test.subject) for test in loose.policy.tests if not test.allowed}
    for test in strict.policy.tests:
        if test.allowed or (claim := (test.service, test.action, test.subject)) in settled:
            continue
        settled.add(claim)
        if test.service not in loose.services or _shows_as_access(test, strict, loose) or _is_implied(test, loose):
            continue
        yield Change(
            message=f"a test {'no longer' if is_removed else 'now'} demands that "
            f"{test.service} cannot {test.action} {test.subject}",
            at=loose.place_of(test.service) if is_removed else test.place.span,
            services=(test.service,),
            action=test.action,
            subjects=SubjectSet.of(test.subject),
            cause="it is removed, and no invariant demands the same" if is_removed else "it is new",
            because=(Citation(test.place.span, f"cannot_{test.action} lists it"),),
            rule=f"{test.service} cannot {test.action} {test.subject}",
        )


def _shows_as_access(test: Example, strict: Side, loose: Side) -> bool:
    had, has = (test.subject in side.rights(test.service, test.action) for side in (strict, loose))
    return has and not had


def _is_implied(test: Example, side: Side) -> bool:
    """Invariants judge a gateway only through its callers."""
    service, subject = side.services[test.service], SubjectSet.of(test.subject)
    rules = () if service.name in side.grants.callers else side.grants.rules.judging(service.name, service.roles)
    return any(forbidden(rule, test.action, service.values, subject) for rule in rules if rule.kind == "invariant")
