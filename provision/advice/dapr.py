"""Notes on subscriptions and gateways."""

from collections.abc import Iterator

from provision.analysis import Citation, Finding
from provision.analysis.access import granted
from provision.analysis.tidy import brief, fold, spell_term, tidy
from provision.diagnostics import listing
from provision.plan import Cohort, Plan
from provision.policy import ACTIONS, Grants
from provision.policy.document import Place
from provision.policy.model import fill
from provision.subjects import SubjectSet

_MOST_SPELLINGS = 8


def subscriptions(grants: Grants, plan: Plan) -> Iterator[Finding]:
    respelt: dict[str, tuple[str, Place]] = {}
    trimmed: dict[tuple[str, SubjectSet], tuple[Place, list[Cohort]]] = {}
    for cohort in plan.cohorts:
        service, sidecar = grants.policy.services[cohort.model.service.name], cohort.model.service.sidecar
        if not service.dapr or not sidecar:
            continue
        receives = {each.topic: each.receives for each in sidecar.subscriptions}
        for number, declared in enumerate(service.dapr.subscriptions):
            place = service.subscription_place(number) / "topic"
            topic = ".".join(fill(declared.topic, service.values) or ())
            if (spelling := ".".join(declared.topic)) != declared.written:
                respelt.setdefault(spelling, (declared.written, place))
            if not SubjectSet.of(topic) <= receives[topic]:
                trimmed.setdefault((topic, receives[topic]), (place, []))[1].append(cohort)
        if sidecar.runtime_topics:
            yield Finding(
                rule="runtime-topics",
                severity="note",
                message=f"{service.name} subscribes at run time, where Dapr has no durable: its replicas each get "
                "every message and do not share the work, and a restart misses some",
                at=(service.place / "dapr" / "runtime_topics").span,
                services=cohort.names,
                fix="if it cannot bear that, declare its `subscriptions` instead",
            )
    for (topic, part), (place, cohorts) in trimmed.items():
        names = tuple(name for cohort in cohorts for name in cohort.names)
        yield Finding(
            rule="trimmed-subscription",
            severity="note",
            message=f"of {topic}, {listing(names, 3)} will get only the granted part: {brief(tidy(part))}",
            at=place.span,
            services=names,
            action="subscribe",
        )
    if respelt:
        lines = sorted((place.span, f"{old} is {new} in code") for new, (old, place) in respelt.items())
        yield Finding(
            rule="topic-spelling",
            severity="note",
            message="Dapr compares topics as text, so application code must write a last `*` as `>`: "
            + listing(sorted(respelt), _MOST_SPELLINGS),
            at=lines[0][0],
            because=tuple(Citation(*line) for line in lines),
        )


def gateways(grants: Grants, plan: Plan) -> Iterator[Finding]:
    """What each caller can do only because it shares a gateway."""
    for name, callers in grants.callers.items():
        at, gateway = (grants.policy.services[name].place / "acts_for").span, plan.cohort_of[name].model.service
        shared = {action: fold(tidy(granted(gateway, action))) for action in ACTIONS}
        alike: dict[tuple[SubjectSet, ...], list[str]] = {}
        for caller in callers:
            own = plan.cohort_of[caller].model.service
            alike.setdefault(tuple(tidy(shared[a] - granted(own, a)) for a in ACTIONS), []).append(caller)
        for gains, names in alike.items():
            if parts := [(action, subjects) for action, subjects in zip(ACTIONS, gains, strict=True) if subjects]:
                gist = "; and ".join(f"{action} {brief(subjects)}" for action, subjects in parts)
                yield Finding(
                    rule="shared-gateway",
                    severity="note",
                    message=f"by sharing {name}, {listing(names)} can also {gist}",
                    at=at,
                    services=tuple(names),
                    because=tuple(Citation(at, f"{a} {spell_term(t, 100)}") for a, each in parts for t in each.terms),
                )
