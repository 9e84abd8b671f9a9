"""Proves guards and invariants on what the services can really do. Each failure comes with a concrete subject."""

from collections.abc import Iterable, Iterator

from provision.analysis.causes import Causes
from provision.analysis.findings import Citation, Finding, Proof
from provision.analysis.flows import find_chain
from provision.diagnostics import listing
from provision.plan import Service
from provision.policy import ACTIONS, Action, Instances, Rule, RuleIndex, forbidden, model
from provision.subjects import is_literal

_MOST_CLASHES = 20


def state(rule: Rule) -> str:
    """The rule in a sentence."""

    def spelt(templates: Iterable[model.Template]) -> str:
        return ", ".join(".".join(template) for template in templates) or "nothing"

    who = ", ".join(rule.who) + (f" but {', '.join(rule.everyone_but)}" if rule.everyone_but else "")
    parts = [f"may never {action} {spelt(templates)}" for action, templates in rule.never.items()]
    parts += [f"may {action} only {spelt(templates)}" for action, templates in rule.only.items()]
    claims = [f"{who} {' and '.join(parts)}"] if parts else []
    if rule.single_writer:
        claims.append(f"each subject of {spelt(rule.single_writer)} has one writer at most")
    if flow := rule.no_flow:
        ignoring = f", ignoring {spelt(flow.ignoring)}" if flow.ignoring else ""
        claims.append(f"no chain of services carries {spelt(flow.source)} into {spelt(flow.target)}{ignoring}")
    return "; ".join(claims)


class Prover:
    def __init__(self, causes: Causes, rules: Iterable[Rule]) -> None:
        self.causes, self.access, self.rules = causes, causes.access, list(rules)
        grants = causes.grants
        self.instances = grants.instances if grants else Instances({"service": n} for n in self.access.plan.cohort_of)

    def proofs(self) -> list[Proof]:
        failures: dict[str, list[Finding]] = {rule.name: [] for rule in self.rules}
        for finding in self._limits():
            failures[finding.rule].append(finding)
        return [
            Proof(
                name=rule.name,
                kind=rule.kind,
                statement=state(rule),
                at=rule.place.key_span,
                failures=(*failures[rule.name], *self._single_writer(rule), *self._no_flow(rule)),
            )
            for rule in self.rules
        ]

    def _limits(self) -> Iterator[Finding]:
        """`never` and `only`. Callers that one gateway takes past a rule are reported together."""
        index = RuleIndex(self.rules)
        sharing: dict[tuple[str, Action, str, str], list[str]] = {}
        for cohort in self.access.plan.cohorts:
            service = cohort.model.service
            values = dict(service.values) or {"service": service.name}
            held = (self.access.of_cohort(cohort, action) for action in ACTIONS)
            for rule in index.judging(service.name, service.roles, within=held):
                for action in () if self._is_exempt(service, rule) else ACTIONS:
                    if wrong := forbidden(rule, action, values, self.access.own(service, action)):
                        yield self._broken(rule, action, cohort.names, wrong.example())
                    for gateway in self.access.gateways.get(service.name, ()):
                        if wrong := forbidden(rule, action, values, self.access.own(gateway, action)):
                            key = (rule.name, action, gateway.name, wrong.example())
                            sharing.setdefault(key, []).append(service.name)
        by_name = {rule.name: rule for rule in self.rules}
        for (name, action, gateway_name, subject), callers in sharing.items():
            yield self._shared(by_name[name], action, gateway_name, tuple(callers), subject)

    def _is_exempt(self, service: Service, rule: Rule) -> bool:
        """A gateway is judged through its callers, unless the rule names it or is beyond its own file's reach."""
        if not service.callers or service.name in rule.who or not (grants := self.causes.grants):
            return False
        declared_in = grants.policy.services[service.name].place.document.name
        return grants.policy.is_within(rule.place.document.name, declared_in)

    def _broken(self, rule: Rule, action: Action, services: tuple[str, ...], subject: str) -> Finding:
        alike = f", and {len(services) - 1} more services like it can do the same" if len(services) > 1 else ""
        return Finding(
            rule=rule.name,
            message=f"{services[0]} can {action} {subject}{alike}",
            at=rule.place.key_span,
            services=services,
            action=action,
            subject=subject,
            because=self.causes.allowing(services[0], action, subject),
        )

    def _shared(self, rule: Rule, action: Action, gateway: str, callers: tuple[str, ...], subject: str) -> Finding:
        plan = self.access.plan
        others = [plan.cohort_of[name].model.service for name in plan.cohort_of[gateway].model.service.callers]
        bringers = [other.name for other in others if subject in self.access.own(other, action)]
        held = f"holds that for {listing(bringers)}" if bringers else "is granted that itself"
        return Finding(
            rule=rule.name,
            message=f"{listing(callers)} can {action} {subject} through the gateway {gateway}, which {held}",
            at=rule.place.key_span,
            services=(*callers, gateway),
            action=action,
            subject=subject,
            because=self.causes.allowing(callers[0], action, subject),
            fix="give these services separate gateways, or their own sidecars",
        )

    def _single_writer(self, rule: Rule) -> list[Finding]:
        if not rule.single_writer:
            return []
        writers, gateways = self.access.holders("publish"), self.access.gateways
        clashes: dict[tuple[str, ...], str] = {}
        watched = list(writers.terms(self.instances.subjects(rule.single_writer)))
        # Two different concrete subjects cannot clash, so these need no search unless a wildcard is among them.
        all_concrete = all(is_literal(term.pattern) for term, _ in watched)
        for term, part in watched:
            for other, common in [(term, part)] if all_concrete else writers.terms(part):
                names = dict.fromkeys((*writers.names(term), *writers.names(other)))
                # A gateway and its only caller are one writer.
                for gateway in (gateway for name in list(names) for gateway in gateways.get(name, ())):
                    names.pop(gateway.name, None)
                if len(names) > 1:
                    clashes.setdefault(tuple(sorted(names)), common.example())
                    break
            if len(clashes) == _MOST_CLASHES:
                break
        return [
            Finding(
                rule=rule.name,
                message=f"{subject} has more than one writer: {listing(names)}",
                at=rule.place.key_span,
                services=names,
                action="publish",
                subject=subject,
                because=tuple(line for name in names[:2] for line in self.causes.allowing(name, "publish", subject)),
            )
            for names, subject in clashes.items()
        ]

    def _no_flow(self, rule: Rule) -> Iterator[Finding]:
        if not rule.no_flow:
            return
        source, target, ignored = map(self.instances.subjects, rule.no_flow)
        if not (chain := find_chain(self.access, source, target, ignored)):
            return
        last = chain[-1].service
        written = (self.access.of(last, "publish") & target).example()
        because: list[Citation] = []
        for hop in chain:
            sends, hears = ACTIONS[::-1] if hop.answered else ACTIONS
            because += self.causes.allowing(hop.sender, sends, hop.subject) if hop.sender else ()
            because += self.causes.allowing(hop.service, hears, hop.subject)
        steps = [f"{'the answer to ' if hop.answered else ''}{hop.subject} -> {hop.service}" for hop in chain]
        yield Finding(
            rule=rule.name,
            message=" -> ".join([*steps, written]),
            at=rule.place.key_span,
            services=tuple(hop.service for hop in chain),
            action="publish",
            subject=written,
            because=(*because, *self.causes.allowing(last, "publish", written)),
        )
