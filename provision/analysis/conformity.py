"""Proves that the Plan does what the policy grants, no more and no less. A failure here is a fault of the compiler."""

from collections.abc import Iterator

from provision.analysis.causes import Causes, describe
from provision.analysis.findings import Finding
from provision.analysis.gaps import Fault
from provision.plan import Service
from provision.policy import ACTIONS
from provision.subjects import SubjectSet

NAME = "broker-matches-policy"
STATEMENT = "by every route, the accounts, imports and consumers give each service exactly what it is granted"


class Conformity:
    def __init__(self, causes: Causes) -> None:
        self.causes, self.access, self.gaps = causes, causes.access, causes.access.gaps

    def failures(self) -> Iterator[Finding]:
        for cohort in self.access.plan.cohorts:
            service = cohort.model.service
            for action, subjects, what in (*self._routes(service), *self._consumers(service)):
                subject = subjects.example()
                yield Finding(
                    rule=NAME,
                    message=f"{service.name} {what.format(subject)}",
                    at=self.causes.place_of(service.name),
                    services=cohort.names,
                    action=action,
                    subject=subject,
                    fix="this is a fault in nats-provision; please report it with the policy",
                )

    def _routes(self, service: Service) -> Iterator[Fault]:
        if self.access.is_exact(service):
            return
        standings = {action: self.access.standing(service, action) for action in ACTIONS}
        for action, standing in standings.items():
            for reach in standing.excess:
                yield action, reach.subjects, f"is not granted {{}}, yet can {action} {describe(reach)}"
        yield from self.gaps.of(service, {action: standing.reach for action, standing in standings.items()})

    def _consumers(self, service: Service) -> Iterator[Fault]:
        for subscription in service.sidecar.subscriptions if service.sidecar else ():
            pushed, receives = self.access.pushed(service), subscription.receives
            got = SubjectSet.union(r.subjects for r in pushed if r.consumer and r.consumer.topic == subscription.topic)
            due = SubjectSet.union(receives & self.gaps.streams[n].holds for n in self.gaps.streams_near(receives))
            if wrong := got - receives:
                yield "subscribe", wrong, f"gets {{}} on its subscription to {subscription.topic}"
            if missed := due - got:
                yield "subscribe", missed, f"misses {{}} on its subscription to {subscription.topic}"
