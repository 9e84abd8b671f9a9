"""A dead letter holds the message that failed, so whoever reads it must be able to read all that can land there."""

from collections.abc import Iterator

from provision.analysis.causes import Causes
from provision.analysis.findings import Finding
from provision.subjects import SubjectSet

NAME = "dead-letters-leak-nothing"
STATEMENT = "whoever reads a dead letter may read all that can land there"


def failures(causes: Causes) -> Iterator[Finding]:
    access = causes.access
    for cohort in access.plan.cohorts:
        service = cohort.model.service
        for subscription in service.sidecar.subscriptions if service.sidecar else ():
            if not (letter := subscription.dead_letter):
                continue
            readers = access.holders("subscribe").of(SubjectSet.of(letter))
            unfit = {
                name: hidden for name in readers if (hidden := subscription.receives - access.of(name, "subscribe"))
            }
            for name, hidden in list(unfit.items())[:1]:
                yield Finding(
                    rule=NAME,
                    message=f"{name} reads {letter}, where {service.name} puts failed messages such as "
                    f"{hidden.example()}, which {name} may not read",
                    at=causes.place_of(service.name),
                    services=tuple(unfit),
                    action="subscribe",
                    subject=letter,
                    because=causes.allowing(name, "subscribe", letter),
                    fix="use a dead letter that fewer services read, or split the subscription",
                )
