"""Follows messages through a Plan as the server would, with no regard to what the policy meant.

A message counts under each name that it has on its way. Stored messages are followed up to their stream and again
from it, so the cost is the sum of writers and readers, not their product.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from provision.diagnostics import Span
from provision.plan import Account, Consumer, Import, Permission, Plan, Service, Stream
from provision.subjects import EVERYTHING, PatternIndex, SubjectSet, Transform, admitted, is_reserved, parse

Route = Literal["core", "reply", "consumer", "sourcing", "api"]
_MOST_HOPS = 8
# Requests that hand out a stream's messages, or make something that does.
_READING_API = (
    "CONSUMER.CREATE.{}",
    "CONSUMER.CREATE.{}.>",
    "CONSUMER.DURABLE.CREATE.{}.>",
    "CONSUMER.MSG.NEXT.{}.*",
    "DIRECT.GET.{}",
    "DIRECT.GET.{}.>",
    "STREAM.MSG.GET.{}",
    "STREAM.SNAPSHOT.{}",
    "STREAM.CREATE.*",
    "STREAM.UPDATE.*",
)
# Those among them that let the client choose a subject to which the server then publishes.
_STEERING_API = tuple(request for request in _READING_API if "CREATE" in request or "UPDATE" in request)


class Reach(NamedTuple):
    """Subjects that a service really gets to, under the names that they have in `account` or in its `stream`."""

    subjects: SubjectSet
    route: Route
    account: str
    stream: str | None = None
    consumer: Consumer | None = None
    through: tuple[Span, ...] = ()  # The imports on the way, where they have places.


class _Link(NamedTuple):
    importer: str
    claim: Import

    @property
    def places(self) -> tuple[Span, ...]:
        return (self.claim.at,) if self.claim.at else ()


def permitted(permission: Permission, *, subscribing: bool = False) -> SubjectSet:
    allow = [parse(pattern) for pattern in permission.allow or (">",)]
    return SubjectSet.of(*(map(admitted, allow) if subscribing else allow)) - SubjectSet.of(*permission.deny)


def _matching(index: PatternIndex[_Link], subjects: SubjectSet) -> Iterable[_Link]:
    return {link: None for term in subjects.terms for link in index.overlapping(term.pattern)}


class _Bus:
    """One account's subject space, with the ways into it and out of it."""

    def __init__(self, account: Account) -> None:
        self.account = account
        self.users: list[Service] = []
        self.consumers: list[Consumer] = []
        self.imported_by: list[_Link] = []
        self._mappings = [Transform.of(mapping.source, mapping.target) for mapping in account.mappings]
        self._by_source = PatternIndex((mapping.source, mapping) for mapping in self._mappings)
        self._by_target = PatternIndex((mapping.target, mapping) for mapping in self._mappings)
        self._mapped = SubjectSet.of(*(mapping.source for mapping in self._mappings))
        own = [_Link(account.name, claim) for claim in account.imports]
        self.services = PatternIndex((parse(k.claim.local), k) for k in own if k.claim.kind == "service")
        self.streams = PatternIndex((parse(k.claim.local), k) for k in own if k.claim.kind == "stream")

    def mapped(self, subjects: SubjectSet) -> SubjectSet:
        """The names that subjects get as they enter. Of overlapping mappings, each may be the one."""
        near = {mapping: None for term in subjects.terms for mapping in self._by_source.overlapping(term.pattern)}
        return SubjectSet.union([subjects - self._mapped, *(m.image(subjects) for m in near)]) if near else subjects

    def unmapped(self, subjects: SubjectSet) -> SubjectSet:
        """The subjects that get these names as they enter."""
        near = {mapping: None for term in subjects.terms for mapping in self._by_target.overlapping(term.pattern)}
        return SubjectSet.union([subjects - self._mapped, *(mapping.preimage(subjects) for mapping in near)])

    @cached_property
    def anything(self) -> SubjectSet:
        return self.mapped(EVERYTHING)

    @cached_property
    def published(self) -> SubjectSet:
        """What its users can put on it. In someone else's set-up, users that we do not know of may exist."""
        if self.account.role == "foreign":
            return EVERYTHING
        return SubjectSet.union(permitted(user.publish) for user in self.users) & self.anything

    @cached_property
    def readers(self) -> PatternIndex[_Link]:
        return PatternIndex((parse(k.claim.subject), k) for k in self.imported_by if k.claim.kind == "stream")

    @cached_property
    def requesters(self) -> PatternIndex[_Link]:
        return PatternIndex((parse(k.claim.subject), k) for k in self.imported_by if k.claim.kind == "service")

    @cached_property
    def pushers(self) -> PatternIndex[Consumer]:
        return PatternIndex((parse(consumer.deliver), consumer) for consumer in self.consumers)

    def stream(self, name: str) -> Stream | None:
        return next((stream for stream in self.account.streams if stream.name == name), None)


class Routes:
    """It reads the first member of each cohort: a twin's routes are the same, renamed."""

    def __init__(self, plan: Plan) -> None:
        models = [cohort.model for cohort in plan.cohorts]
        self._buses = {a.name: _Bus(a) for a in (*plan.shared, *(a for model in models for a in model.accounts))}
        for bus in self._buses.values():
            for claim in bus.account.imports:
                if claim.account in self._buses:
                    self._buses[claim.account].imported_by.append(_Link(bus.account.name, claim))
        for model in models:
            self._buses[model.service.account].users.append(model.service)
            for consumer in model.consumers:
                self._buses[consumer.account].consumers.append(consumer)

    def stream(self, account: str, name: str) -> Stream | None:
        return self._buses[account].stream(name) if account in self._buses else None

    def reach(self, service: Service) -> tuple[list[Reach], list[Reach]]:
        """Where the service can write, and what it can read. A queue group reads what a plain subscription does."""
        bus = self._buses[service.account]
        writes = list(self._spread(bus, bus.anything & permitted(service.publish), "core"))
        if len(writes) > 1:
            # Something answers it, and an answer goes to any reply subject, whatever the permissions say.
            writes += [reach for reach in self._spread(bus, bus.anything, "reply") if self._is_beyond(reach, bus)]
        reads = list(self._heard(bus, permitted(service.subscribe, subscribing=True)))
        for reach in list(writes):
            if not reach.stream and self._buses[reach.account].account.streams:
                self._use_api(reach, writes, reads)
        return writes, reads

    def _is_beyond(self, reach: Reach, bus: _Bus) -> bool:
        return reach.stream is not None or reach.account != bus.account.name

    def _use_api(self, reach: Reach, writes: list[Reach], reads: list[Reach]) -> None:
        requests = reach.subjects.within(parse("$JS.API.>"))
        if not requests:
            return
        bus, steers = self._buses[reach.account], False
        for stream in bus.account.streams:
            usable = [r for r in _READING_API if requests.within(parse(f"$JS.API.{r.format(stream.name)}"))]
            if usable:
                reads += self._content(bus, stream, "api", reach.through)
            steers = steers or any(request in _STEERING_API for request in usable)
        if steers:
            # A consumer delivers past permissions and mappings, and a stream can be made to store all that arrives.
            spread = self._spread(bus, EVERYTHING, "api", reach.through)
            writes += [further for further in spread if self._is_beyond(further, bus)]
            reads += [heard._replace(route="sourcing") for heard in self._heard(bus, EVERYTHING)]

    def _spread(
        self, bus: _Bus, subjects: SubjectSet, route: Route, through: tuple[Span, ...] = (), hops: int = 0
    ) -> Iterator[Reach]:
        if not subjects or hops > _MOST_HOPS:
            return
        yield from self._arrive(bus, subjects, route, through, hops)
        for link in _matching(bus.services, subjects):
            if target := self._buses.get(link.claim.account):
                sent = target.mapped(Transform.of(link.claim.local, link.claim.subject).image(subjects))
                yield from self._spread(target, sent, route, through + link.places, hops + 1)
        for link in _matching(bus.readers, subjects):
            if heard := Transform.of(link.claim.subject, link.claim.local).image(subjects):
                yield from self._arrive(self._buses[link.importer], heard, route, through + link.places, hops + 1)

    def _arrive(
        self, bus: _Bus, subjects: SubjectSet, route: Route, through: tuple[Span, ...], hops: int
    ) -> Iterator[Reach]:
        yield Reach(subjects, route, bus.account.name, through=through)
        for stream in bus.account.streams:
            stored = subjects & SubjectSet.of(*stream.listens)
            if stored and stream.transform:
                transform = Transform.of(stream.transform.source, stream.transform.target)
                stored = transform.image(stored) | (stored - SubjectSet.of(transform.source))
            if stored:
                yield Reach(stored, route, bus.account.name, stream.name, through=through)
            if stored and stream.republish and not is_reserved(parse(stream.republish.target)):
                copies = Transform.of(stream.republish.source, stream.republish.target).image(stored)
                yield from self._spread(bus, copies, route, through, hops + 1)

    def _heard(self, bus: _Bus, wanted: SubjectSet) -> Iterator[Reach]:
        yield from self._origins(bus, wanted, ())
        for link in _matching(bus.streams, wanted):
            if source := self._buses.get(link.claim.account):
                there = Transform.of(link.claim.subject, link.claim.local).preimage(wanted)
                yield from self._origins(source, there, link.places)

    def _origins(self, bus: _Bus, wanted: SubjectSet, through: tuple[Span, ...], hops: int = 0) -> Iterator[Reach]:
        """What can appear on a bus under the wanted names, by the names that it had before."""
        if not wanted or hops > _MOST_HOPS:
            return
        name = bus.account.name
        if published := wanted & bus.published:
            yield Reach(bus.unmapped(published), "core", name, through=through)
        for stream in bus.account.streams:
            if stream.republish:
                copied = Transform.of(stream.republish.source, stream.republish.target).preimage(wanted)
                if copied := copied & stream.holds:
                    yield Reach(copied, "core", name, stream.name, through=through)
        for consumer in {c: None for term in wanted.terms for c in bus.pushers.overlapping(term.pattern)}:
            if consumer.deliver in wanted and (pushing := bus.stream(consumer.stream)):
                filtered = pushing.holds & SubjectSet.of(*consumer.filters or (">",))
                yield Reach(filtered, "consumer", name, pushing.name, consumer, through)
        arriving = bus.unmapped(wanted)
        for link in _matching(bus.requesters, arriving):
            sent = Transform.of(link.claim.local, link.claim.subject).preimage(arriving)
            yield from self._origins(self._buses[link.importer], sent, through + link.places, hops + 1)

    def _content(
        self, bus: _Bus, stream: Stream, route: Route, through: tuple[Span, ...], hops: int = 0
    ) -> Iterator[Reach]:
        yield Reach(stream.holds, route, bus.account.name, stream.name, through=through)
        for source in stream.sources:
            # A source that is read through a consumer arrives by an import, and is found there.
            if source.consumer is None and hops < _MOST_HOPS and (other := self.stream(source.account, source.stream)):
                yield from self._content(self._buses[source.account], other, "sourcing", through, hops + 1)
