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
    fill,
)
from provision.policy.rules import RuleIndex, own_subjects
from provision.subjects import PatternIndex, SubjectSet, Term, parse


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


class Grants:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.instances = Instances(service.values for service in policy.services.values())
        self.rules = RuleIndex(policy.rules.values())
        self._using_values = RuleIndex(rule for rule in policy.rules.values() if rule.uses_values)
        self._guards = RuleIndex(rule for rule in policy.rules.values() if rule.kind == "guard")
        self._channel_subjects: dict[str, SubjectSet] = {}
        self._granted: dict[str, Grant] = {}
        self._shared: dict[tuple[str, ...], Grant] = {}
        self._offered = cache(lambda name: _gathered(self._offers_to(name)))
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

    def guards(self, service: Service, within: Iterable[SubjectSet] | None = None) -> list[Rule]:
        """A gateway is never trimmed: guards reach it through its callers. `within` is as for `RuleIndex.judging`."""
        if within is not None and self._guards.narrows and service.name not in self.callers:
            return self._guards.judging(service.name, service.roles, within)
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
            service = self.policy.services[name]
            shares = [self._share(service, each) for each in self._names_of(service)]
            shares += self._own_share(service), *map(self.of, self.callers.get(name, ()))
            self._granted[name] = Grant(*[SubjectSet.union(sets).ordered() for sets in zip(*shares, strict=True)])
        return self._granted[name]

    def _share(self, service: Service, name: str) -> Grant:
        """What it keeps of the offers to one of its names, which is the same for all with these guards."""
        offered = self._offered(name)
        guards = self.guards(service, within=(offered.publish, offered.subscribe))
        if not (share := self._shared.get(key := (name, *[guard.name for guard in guards]))):
            share = _kept(offered, guards, service.values)
            if not any(guard.uses_values for guard in guards):
                self._shared[key] = share
        return share

    def _own_share(self, service: Service) -> Grant:
        offered = _gathered(self._own_offers(service))
        return _kept(offered, self.guards(service, within=(offered.publish, offered.subscribe)), service.values)


def _gathered(offers: Iterable[Offer]) -> Grant:
    offered: dict[str, list[SubjectSet]] = {part: [] for part in PARTS}
    for offer in offers:
        offered[offer.part].append(offer.subjects)
    published, read, requests, answers = map(SubjectSet.union, offered.values())
    return Grant(published | requests, read | answers, requests, answers)


def _kept(offered: Grant, guards: list[Rule], values: Mapping[str, str]) -> Grant:
    kept = []
    for subjects, action in zip(offered, PARTS.values(), strict=True):
        if subjects and guards:
            subjects -= SubjectSet.union(own_subjects(g, g.never[action], values) for g in guards if action in g.never)
            for guard in (guard for guard in guards if action in guard.only):
                subjects &= own_subjects(guard, guard.only[action], values)
        kept.append(subjects)
    return Grant(*kept)
