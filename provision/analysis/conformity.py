"""Proves that the Plan does what the policy grants, no more and no less. A failure here is a fault of the compiler."""

from collections.abc import Iterator

from provision.analysis.causes import Causes, describe
from provision.analysis.findings import Finding
from provision.plan import Cohort, Service
from provision.policy import ACTIONS, Action
from provision.subjects import PatternIndex, SubjectSet

NAME = "broker-matches-policy"
STATEMENT = "by every route, the accounts, imports and consumers give each service exactly what it is granted"
_Fault = tuple[Action, SubjectSet, str]


class Conformity:
    def __init__(self, causes: Causes) -> None:
        self.causes, self.access = causes, causes.access
        self.streams = self.access.plan.streams
        self._stored = PatternIndex((term.pattern, s.name) for s in self.streams.values() for term in s.subjects.terms)

    def failures(self) -> Iterator[Finding]:
        for cohort in self.access.plan.cohorts:
            service = cohort.model.service
            for action, subjects, what in (*self._beyond(service), *self._short(service), *self._consumers(cohort)):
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

    def _beyond(self, service: Service) -> Iterator[_Fault]:
        for action in ACTIONS:
            for reach in self.access.standing(service, action).excess:
                yield action, reach.subjects, f"is not granted {{}}, yet can {action} {describe(reach)}"
        for reach in self.access.standing(service, "publish").reach:
            stream = reach.stream and self.access.routes.stream(reach.account, reach.stream)
            if stream and (astray := reach.subjects - stream.holds):
                yield "publish", astray, f"can store {{}} in stream {stream.name!r}, where it does not belong"

    def _short(self, service: Service) -> Iterator[_Fault]:
        for action, may in zip(ACTIONS, (service.may_publish, service.may_subscribe), strict=True):
            reached: dict[str | None, list[SubjectSet]] = {}
            for reach in self.access.standing(service, action).reach:
                if reach.route == "core":
                    reached.setdefault(reach.stream, []).append(reach.subjects)
            for name in self._near(may):
                if missed := ((may & self.streams[name].holds) - SubjectSet.union(reached.get(name, ()))).unreserved():
                    yield action, missed, f"is granted {{}}, yet cannot {action} it in stream {name!r}"

    def _consumers(self, cohort: Cohort) -> Iterator[_Fault]:
        service = cohort.model.service
        pushed = [reach for reach in self.access.standing(service, "subscribe").reach if reach.consumer]
        for subscription in service.sidecar.subscriptions if service.sidecar else ():
            got = SubjectSet.union(r.subjects for r in pushed if r.consumer and r.consumer.topic == subscription.topic)
            due = SubjectSet.union(
                subscription.receives & self.streams[n].holds for n in self._near(subscription.receives)
            )
            if wrong := got - subscription.receives:
                yield "subscribe", wrong, f"gets {{}} on its subscription to {subscription.topic}"
            if missed := due - got:
                yield "subscribe", missed, f"misses {{}} on its subscription to {subscription.topic}"

    def _near(self, subjects: SubjectSet) -> dict[str, None]:
        return {name: None for term in subjects.terms for name in self._stored.overlapping(term.pattern)}
