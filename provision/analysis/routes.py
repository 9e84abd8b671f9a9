"""Follows messages through a Plan as the server would, with no regard to what the policy meant.

A message counts under each name that it has on its way. Stored messages are followed up to their stream and again
from it, so the cost is the sum of writers and readers, not their product.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from provision.analysis.bus import Bus, permitted
from provision.analysis.jetstream_api import API, Request, requests_in
from provision.diagnostics import Span
from provision.plan import Consumer, Plan, Service, Stream
from provision.subjects import EVERYTHING, NOTHING, SubjectSet, Transform, is_reserved, matching, parse

Route = Literal["core", "reply", "consumer", "sourcing", "api"]
_MOST_HOPS = 8
_BUCKETS = SubjectSet.of("$KV.>", "$O.>")  # Only a stream that is named after its bucket stores these.


class Reach(NamedTuple):
    """Subjects that a service really gets to, under the names that they have in `account` or in its `stream`."""

    subjects: SubjectSet
    route: Route
    account: str
    stream: str | None = None
    consumer: Consumer | None = None
    through: tuple[Span, ...] = ()  # The imports on the way, where they have places.


class Routes:
    """It reads the first member of each cohort: a twin's routes are the same, renamed."""

    def __init__(self, plan: Plan) -> None:
        models = [cohort.model for cohort in plan.cohorts]
        self.buses = {a.name: Bus(a) for a in (*plan.shared, *(a for model in models for a in model.accounts))}
        # Many services send the same subjects through the same import.
        self._sent, self._imported = lru_cache(1 << 13)(self._follow_sent), lru_cache(1 << 13)(self._trace_imported)
        for bus in self.buses.values():
            for claim in bus.account.imports:
                if claim.account in self.buses:
                    self.buses[claim.account].add_importer(bus.account.name, claim)
        for model in models:
            self.buses[model.service.account].users.append(model.service)
            for consumer in model.consumers:
                self.buses[consumer.account].consumers.append(consumer)

    def stream(self, account: str, name: str) -> Stream | None:
        return self.buses[account].stored.get(name) if account in self.buses else None

    def reach(self, service: Service, part: Bus | None = None) -> tuple[list[Reach], list[Reach]]:
        """Where the service can write, and what it can read. A queue group reads what a plain subscription does.

        `part` is a slice of its account to start from. Another slice may then get an answer, or listen for one.
        """
        bus = part or self.buses[service.account]
        writes = list(self.spread(bus, bus.anything & permitted(service.publish), "core"))
        if part or self._is_answered(bus, writes):
            # An answer goes to any reply subject, whatever the permissions say.
            known = {(reach.subjects, reach.account, reach.stream) for reach in writes}
            replies = (reach for reach in self.spread(bus, bus.anything, "reply") if self._is_beyond(reach, bus))
            writes += [reach for reach in replies if (reach.subjects, reach.account, reach.stream) not in known]
        listens = permitted(service.subscribe, subscribing=True) - service.unheard
        reads = list(self.heard(bus, listens))
        for reach in list(writes):
            if not reach.stream and self.buses.get(reach.account, bus).account.has_jetstream:
                self._use_api(reach, writes, reads if part or listens else [])
        return writes, reads

    def _is_answered(self, bus: Bus, writes: list[Reach]) -> bool:
        """Of our own Plans the worst is assumed. Of someone else's set-up, only the server's answers are known."""
        return any(map(self.server_answers, writes)) if bus.account.role == "foreign" else len(writes) > 1

    def server_answers(self, write: Reach) -> bool:
        has_api = self.buses[write.account].account.has_jetstream
        return write.stream is not None or (has_api and bool(write.subjects.within(API)))

    def _is_beyond(self, reach: Reach, bus: Bus) -> bool:
        """Whether another service can be there to get it."""
        return reach.stream is not None or reach.account != bus.account.name or bus.account.role == "foreign"

    def _use_api(self, reach: Reach, writes: list[Reach], reads: list[Reach]) -> None:
        bus, steers, seen = self.buses[reach.account], False, set()
        for request in requests_in(reach.subjects, bus.stored, unlisted=bus.account.unlisted_streams):
            steers = steers or request.steers
            if (same := (request.use, request.stream, request.consumer, request.filter)) not in seen:
                seen.add(same)
                reads += self.handed_out(bus, request, reach.through)
        if steers:
            # A consumer delivers past permissions and mappings.
            spread = self.spread(bus, EVERYTHING, "api", reach.through)
            writes += [further for further in spread if self._is_beyond(further, bus)]

    def handed_out(
        self, bus: Bus, request: Request, through: tuple[Span, ...] = (), among: SubjectSet = EVERYTHING
    ) -> Iterator[Reach]:
        """The messages that a request to the JetStream API can get."""
        filters = bus.filters.get((request.stream, request.consumer or "")) if request.use == "pull" else None
        wanted = among & SubjectSet.of(*filters or (request.filter or ">",))
        if request.use == "stream":
            # A stream can be made to store all that arrives, and to copy every other stream.
            yield from (heard._replace(route="sourcing") for heard in self.heard(bus, wanted))
            streams = bus.account.streams
        elif listed := bus.stored.get(request.stream):
            streams = (listed,)
        else:
            yield from (heard._replace(route="api") for heard in self.heard(bus, wanted - _BUCKETS))
            streams = ()
        for held in (held for stream in streams for held in self._content(bus, stream, "api", through)):
            if subjects := held.subjects & wanted:
                yield held._replace(subjects=subjects)

    def spread(
        self,
        bus: Bus,
        subjects: SubjectSet,
        route: Route,
        through: tuple[Span, ...] = (),
        hops: int = 0,
        *,
        exported: bool = True,
    ) -> Iterator[Reach]:
        if not subjects or hops > _MOST_HOPS:
            return
        yield from self._arrive(bus, subjects, route, through, hops)
        for link in matching(bus.services, subjects):
            sent = link.renaming.image(subjects)
            yield from self._sent(link.claim.account, sent, route, through + link.places, hops + 1)
        for link in bus.importers("stream", subjects) if exported else ():
            if heard := link.renaming.image(subjects):
                yield from self._arrive(self.buses[link.importer], heard, route, through + link.places, hops + 1)

    def _follow_sent(
        self, account: str, subjects: SubjectSet, route: Route, through: tuple[Span, ...], hops: int
    ) -> tuple[Reach, ...]:
        if not (bus := self.buses.get(account)):
            return ()
        return tuple(
            self.spread(bus, bus.mapped(subjects), route, through, hops, exported=not bus.account.on_one_server)
        )

    def _trace_imported(self, account: str, wanted: SubjectSet, through: tuple[Span, ...]) -> tuple[Reach, ...]:
        if not (bus := self.buses.get(account)):
            return ()
        return tuple(self._origins(bus, wanted, through, imported=not bus.account.on_one_server))

    def _arrive(
        self, bus: Bus, subjects: SubjectSet, route: Route, through: tuple[Span, ...], hops: int
    ) -> Iterator[Reach]:
        yield Reach(subjects, route, bus.account.name, through=through)
        for stream in bus.listening(subjects):
            stored = subjects & SubjectSet.of(*stream.listens)
            if stored and stream.transform:
                transform = Transform.of(stream.transform.source, stream.transform.target)
                stored = transform.image(stored) | (stored - SubjectSet.of(transform.source))
            if stored:
                yield Reach(stored, route, bus.account.name, stream.name, through=through)
            if stored and stream.republish and not is_reserved(parse(stream.republish.target)):
                copies = Transform.of(stream.republish.source, stream.republish.target).image(stored)
                yield from self.spread(bus, copies, route, through, hops + 1)

    def heard(self, bus: Bus, wanted: SubjectSet) -> Iterator[Reach]:
        yield from self._origins(bus, wanted, ())
        for link in matching(bus.streams, wanted):
            yield from self._imported(link.claim.account, link.renaming.preimage(wanted), link.places)

    def _origins(
        self, bus: Bus, wanted: SubjectSet, through: tuple[Span, ...], hops: int = 0, *, imported: bool = True
    ) -> Iterator[Reach]:
        """What can appear on a bus under the wanted names, by the names that it had before."""
        if not wanted or hops > _MOST_HOPS:
            return
        name = bus.account.name
        if published := bus.published(wanted):
            yield Reach(bus.unmapped(published), "core", name, through=through)
        for stream in bus.republishers:
            if stream.republish:
                copied = Transform.of(stream.republish.source, stream.republish.target).preimage(wanted)
                if copied := copied & stream.holds:
                    yield Reach(copied, "core", name, stream.name, through=through)
        for consumer in matching(bus.pushers, wanted) if bus.consumers else ():
            if consumer.deliver in wanted and (pushing := bus.stored.get(consumer.stream)):
                filtered = pushing.holds & SubjectSet.of(*consumer.filters or (">",))
                yield Reach(filtered, "consumer", name, pushing.name, consumer, through)
        arriving = bus.unmapped(wanted) if imported and bus.imported else NOTHING
        for link in bus.importers("service", arriving):
            sent = link.renaming.preimage(arriving)
            yield from self._origins(self.buses[link.importer], sent, through + link.places, hops + 1)

    def _content(
        self, bus: Bus, stream: Stream, route: Route, through: tuple[Span, ...], hops: int = 0
    ) -> Iterator[Reach]:
        yield Reach(stream.holds, route, bus.account.name, stream.name, through=through)
        for source in stream.sources:
            # A source that is read through a consumer arrives by an import, and is found there.
            if source.consumer is None and hops < _MOST_HOPS and (other := self.stream(source.account, source.stream)):
                yield from self._content(self.buses[source.account], other, "sourcing", through, hops + 1)
