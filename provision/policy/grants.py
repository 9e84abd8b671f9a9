"""What each service is granted: the channels that name it, less the guards that judge it."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from provision.diagnostics import BadInput
from provision.policy.instances import Instances
from provision.policy.model import (
    EVERYONE,
    OWNER,
    PARTS,
    Action,
    Channel,
    Policy,
    Rule,
    Service,
    Template,
    fill,
    placeholders,
)
from provision.subjects import NOTHING, PatternIndex, SubjectSet, Term, parse

_FEW_RULES = 4


class Grant(NamedTuple):
    publish: SubjectSet
    subscribe: SubjectSet
    requests: SubjectSet
    answers: SubjectSet


class Offer(NamedTuple):
    """What one name in one list of one channel gives a service, before any guard."""

    channel: Channel
    part: str
    name: str
    subjects: SubjectSet


class _Limit(NamedTuple):
    action: Action
    only: bool
    subjects: SubjectSet


class RuleIndex:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self._by_name: dict[str, list[Rule]] = {}
        self._blanket: list[Rule] = []  # For everyone, and about the same subjects for each.
        for rule in rules:
            if EVERYONE in rule.who and rule.never and not rule.only and not rule.uses_values:
                self._blanket.append(rule)
            else:
                for name in rule.who if rule.never or rule.only else ():
                    self._by_name.setdefault(name, []).append(rule)
        self._by_subject = PatternIndex(
            (template, rule) for rule in self._blanket for templates in rule.never.values() for template in templates
        )

    def judging(self, service: str, roles: Iterable[str], within: Iterable[SubjectSet] | None = None) -> list[Rule]:
        """The `never` and `only` rules for a service, in order of name.

        With `within`, a rule may be left out if it uses no `{name}` and forbids none of those subjects. That keeps
        the work linear where each team has a rule for everyone else.
        """
        held, blanket = {service, EVERYONE, *roles}, self._blanket
        if not blanket and not self._by_name:
            return []
        if len(blanket) > _FEW_RULES and within is not None:
            patterns = (term.pattern for subjects in within for term in subjects.terms)
            blanket = [rule for pattern in patterns for rule in self._by_subject.overlapping(pattern)]
        found = {rule.name: rule for name in held for rule in self._by_name.get(name, ())}
        found |= {rule.name: rule for rule in blanket}
        return [rule for _, rule in sorted(found.items()) if held.isdisjoint(rule.everyone_but)]


def forbidden(rule: Rule, action: Action, values: Mapping[str, str], subjects: SubjectSet) -> SubjectSet:
    """The part of `subjects` that the rule does not let a service with these values have."""
    found = subjects & own_subjects(rule, rule.never.get(action, ()), values)
    return found | (subjects - own_subjects(rule, rule.only[action], values)) if action in rule.only else found


def own_subjects(rule: Rule, templates: tuple[Template, ...], values: Mapping[str, str]) -> SubjectSet:
    for key in (key for template in templates for key in placeholders(template) if key not in values):
        cause = f"{rule.kind} {rule.name!r} judges {values['service']}, which has no value for {{{key}}}"
        raise BadInput(rule.place.fault(cause, f"add `{key}` to that service's `vars`, or leave it out of `who`"))
    return SubjectSet.of(*(fill(template, values) or () for template in templates))


class Grants:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.instances = Instances(service.values for service in policy.services.values())
        self.rules = RuleIndex(policy.rules.values())
        self._using_values = RuleIndex(rule for rule in policy.rules.values() if rule.uses_values)
        self._guards = RuleIndex(rule for rule in policy.rules.values() if rule.kind == "guard")
        self._channel_subjects: dict[str, SubjectSet] = {}
        self._granted: dict[str, Grant] = {}
        self._shared: dict[tuple[str, tuple[_Limit, ...]], Grant] = {}
        self._fixed_limits: dict[str, list[_Limit]] = {}
        self._indexed, self._covering = cache(self._index_offers), lru_cache(1 << 16)(self._find_offers)
        self._guards_of: dict[str, list[Rule]] = {}
        self._listed: dict[str, list[tuple[Channel, str]]] = {}
        for _, channel in sorted(policy.channels.items()):
            for part, names in channel.parts.items():
                for name in dict.fromkeys(names):
                    self._listed.setdefault(name, []).append((channel, part))

    def subjects_of(self, channel: Channel) -> SubjectSet:
        """Every declared instance."""
        if channel.name not in self._channel_subjects:
            subjects = self.instances.subjects(channel.subjects) - self.instances.subjects(channel.excepted)
            self._channel_subjects[channel.name] = subjects
        return self._channel_subjects[channel.name]

    @cached_property
    def stored(self) -> dict[str, SubjectSet]:
        """What each stream is declared to store."""
        streams = sorted(self.policy.streams.items())
        return {
            n: self.instances.subjects(sorted(s.subjects)) - self.instances.subjects(s.excepted) for n, s in streams
        }

    @cached_property
    def holders(self) -> dict[str, list[str]]:
        """The services that hold each role."""
        holders: dict[str, list[str]] = {role: [] for role in self.policy.roles}
        for service in self.policy.services.values():
            for role in service.roles:
                holders[role].append(service.name)
        return holders

    def named(self, name: str) -> list[str]:
        """The services that a role, a service's name or `everyone` stands for."""
        return list(self.policy.services) if name == EVERYONE else self.holders.get(name, [name])

    @cached_property
    def callers(self) -> dict[str, tuple[str, ...]]:
        """For each gateway, the services that it acts for."""
        gateways = {name: service for name, service in self.policy.services.items() if service.acts_for}
        callers = {}
        for name, gateway in gateways.items():
            for number, other in enumerate(gateway.acts_for):
                if other in gateways and other not in self.policy.roles:
                    cause = f"{other} is a gateway itself, and no gateway acts for one"
                    raise BadInput((gateway.place / "acts_for" / number).fault(cause, "list its callers instead"))
            named = {caller for other in gateway.acts_for for caller in self.named(other)}
            callers[name] = tuple(sorted(named - gateways.keys()))
        return {name: services for name, services in callers.items() if services}

    def offers(self, service: Service) -> Iterator[Offer]:
        for name in self._names_of(service):
            yield from self._offers_to(name)
        yield from self._own_offers(service)

    def offers_of(self, service: Service, action: Action, subject: str) -> Iterator[Offer]:
        """Those of `offers` that give it this subject."""
        for name in self._names_of(service):
            yield from self._covering(name, action, subject)
        yield from (o for o in self._own_offers(service) if PARTS[o.part] == action and subject in o.subjects)

    def _names_of(self, service: Service) -> list[str]:
        return [n for n in dict.fromkeys((*sorted(service.roles), service.name, EVERYONE)) if n in self._listed]

    def _index_offers(self, name: str) -> PatternIndex[Offer]:
        return PatternIndex((term.pattern, offer) for offer in self._offers_to(name) for term in offer.subjects.terms)

    def _find_offers(self, name: str, action: Action, subject: str) -> list[Offer]:
        near = {id(offer): offer for offer in self._indexed(name).overlapping(parse(subject))}
        return [offer for offer in near.values() if PARTS[offer.part] == action and subject in offer.subjects]

    def _offers_to(self, name: str) -> Iterator[Offer]:
        return (Offer(channel, part, name, self.subjects_of(channel)) for channel, part in self._listed.get(name, ()))

    def _own_offers(self, service: Service) -> Iterator[Offer]:
        for channel, part in self._listed.get(OWNER, ()):
            if own := [pattern for template in channel.subjects if (pattern := fill(template, service.values))]:
                subjects = SubjectSet(map(Term, own))
                if channel.excepted:
                    subjects -= self.instances.subjects(fill(t, service.values) or t for t in channel.excepted)
                yield Offer(channel, part, OWNER, subjects)

    def guards(self, service: Service) -> list[Rule]:
        """A gateway is never trimmed: guards reach it through its callers."""
        if (name := service.name) not in self._guards_of:
            self._guards_of[name] = [] if name in self.callers else self._guards.judging(name, service.roles)
        return self._guards_of[name]

    def require_values(self, service: Service) -> None:
        """Raises `BadInput` if a rule that judges the service uses a value that it lacks."""
        for rule in () if service.name in self.callers else self._using_values.judging(service.name, service.roles):
            for templates in (*rule.never.values(), *rule.only.values()):
                own_subjects(rule, templates, service.values)

    def of(self, name: str) -> Grant:
        if name not in self._granted:
            shares = self._shares(self.policy.services[name])
            shares += map(self.of, self.callers.get(name, ()))
            self._granted[name] = Grant(*[SubjectSet.union(sets).ordered() for sets in zip(*shares, strict=True)])
        return self._granted[name]

    def _shares(self, service: Service) -> list[Grant]:
        """What it keeps of the offers to each of its names. That of a role is the same for all with these guards."""
        limits = tuple([limit for guard in self.guards(service) for limit in self._limits(guard, service.values)])
        shares = [_kept(self._own_offers(service), limits)]
        for name in self._names_of(service):
            if not (share := self._shared.get((name, limits))):
                share = self._shared[name, limits] = _kept(self._offers_to(name), limits)
            shares.append(share)
        return shares

    def _limits(self, guard: Rule, values: Mapping[str, str]) -> list[_Limit]:
        if guard.name in self._fixed_limits:
            return self._fixed_limits[guard.name]
        limits = [
            _Limit(action, only, own_subjects(guard, templates, values))
            for only, by_action in ((False, guard.never), (True, guard.only))
            for action, templates in by_action.items()
        ]
        if not guard.uses_values:
            self._fixed_limits[guard.name] = limits
        return limits


def _kept(offers: Iterable[Offer], limits: tuple[_Limit, ...]) -> Grant:
    offered: dict[str, list[SubjectSet]] = {}
    for offer in offers:
        offered.setdefault(offer.part, []).append(offer.subjects)
    kept = dict.fromkeys(PARTS, NOTHING)
    for part, sets in offered.items():
        subjects = SubjectSet.union(sets)
        for action, only, limit in limits:
            if action == PARTS[part]:
                subjects = subjects & limit if only else subjects - limit
        kept[part] = subjects
    requests, answers = kept["requesters"], kept["responders"]
    return Grant(kept["publishers"] | requests, kept["subscribers"] | answers, requests, answers)
