"""One account of a Plan, indexed for following messages into it and out of it."""

from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from provision.diagnostics import Span
from provision.plan import Account, Consumer, Import, Kind, Permission, Service, Stream
from provision.subjects import (
    EVERYTHING,
    Pattern,
    PatternIndex,
    SubjectSet,
    Term,
    Token,
    Transform,
    admitted,
    as_target,
    covers,
    matching,
    parse,
)


class Link(NamedTuple):
    importer: str
    claim: Import

    @property
    def places(self) -> tuple[Span, ...]:
        return (self.claim.at,) if self.claim.at else ()

    @property
    def renaming(self) -> Transform:
        """In the direction in which messages travel."""
        claim = self.claim
        return Transform.of(
            *((claim.local, claim.subject) if claim.kind == "service" else (claim.subject, claim.local))
        )


@lru_cache(maxsize=1 << 10)
def permitted(permission: Permission, *, subscribing: bool = False) -> SubjectSet:
    allow, denied = [parse(pattern) for pattern in permission.allow or (">",)], SubjectSet.of(*permission.deny)
    if subscribing:
        # A deny that covers an entry also refuses the subscription that would have widened it.
        allow = [p if p[-1] != "*" or _is_covered(p, denied) else admitted(p) for p in allow]
    return SubjectSet.of(*allow) - denied


def _is_covered(pattern: Pattern, subjects: SubjectSet) -> bool:
    return any(covers(term.pattern, pattern) for term in subjects.overlapping(pattern))


def _head(token: Token) -> str:
    return token if isinstance(token, str) and token != ">" else "*"


class _Mappings(NamedTuple):
    sources: SubjectSet
    by_source: PatternIndex[Transform]
    by_target: PatternIndex[Transform]


class Bus:
    """One account's subject space, with the ways into it and out of it."""

    def __init__(self, account: Account) -> None:
        self.account = account
        self.stored = {stream.name: stream for stream in account.streams}
        self.users: list[Service] = []
        self.consumers = list(account.consumers)
        self.imported: list[Import] = []  # By others, from this account.
        self._importer_names: list[str] = []
        self._importers: dict[Kind, PatternIndex[Link]] = {}

    @cached_property
    def _mappings(self) -> _Mappings:
        renamings = [Transform.of(mapping.source, mapping.target) for mapping in self.account.mappings]
        return _Mappings(
            SubjectSet([Term(each.source) for each in renamings]),
            PatternIndex((each.source, each) for each in renamings),
            PatternIndex((each.target, each) for each in renamings),
        )

    @cached_property
    def services(self) -> PatternIndex[Link]:
        name, claims = self.account.name, self.account.imports
        return PatternIndex([(parse(each.local), Link(name, each)) for each in claims if each.kind == "service"])

    @cached_property
    def streams(self) -> PatternIndex[Link]:
        name, claims = self.account.name, self.account.imports
        return PatternIndex([(as_target(each.local), Link(name, each)) for each in claims if each.kind == "stream"])

    def mapped(self, subjects: SubjectSet) -> SubjectSet:
        """The names that subjects get as they enter. Of overlapping mappings, each may be the one."""
        if not self.account.mappings:
            return subjects
        sources, by_source, _ = self._mappings
        near = matching(by_source, subjects)
        return SubjectSet.union([subjects - sources, *(each.image(subjects) for each in near)]) if near else subjects

    def unmapped(self, subjects: SubjectSet) -> SubjectSet:
        """The subjects that get these names as they enter."""
        if not self.account.mappings:
            return subjects
        sources, _, by_target = self._mappings
        return SubjectSet.union(
            [subjects - sources, *(each.preimage(subjects) for each in matching(by_target, subjects))]
        )

    @cached_property
    def anything(self) -> SubjectSet:
        return self.mapped(EVERYTHING)

    def published(self, wanted: SubjectSet) -> SubjectSet:
        """The part that its users can put on it. In someone else's set-up, users that we do not know of may exist."""
        if self.account.role == "foreign":
            return wanted
        if not (allowed := wanted & self._permitted) or not self.account.mappings:
            return allowed
        sources, _, by_target = self._mappings
        images = SubjectSet.union([each.image(EVERYTHING) for each in matching(by_target, allowed)])
        return (allowed - sources) | (allowed & images)

    @cached_property
    def _permitted(self) -> SubjectSet:
        return SubjectSet.union(permitted(user.publish) for user in self.users)

    def add_importer(self, name: str, claim: Import) -> None:
        self._importer_names.append(name)
        self.imported.append(claim)

    def imported_by(self) -> Iterator[Link]:
        """Made on demand, since a stream's are very many and seldom asked for."""
        return map(Link, self._importer_names, self.imported)

    def importers(self, kind: Kind, subjects: SubjectSet) -> Collection[Link]:
        """Others' imports of these subjects. A stream has very many, which are indexed only if one may match."""
        if not self.imported:
            return ()
        heads = self._imported_heads[kind]
        if "*" not in heads and all(
            (head := _head(term.pattern[0])) != "*" and head not in heads for term in subjects.terms
        ):
            return ()
        if kind not in self._importers:
            links = (link for link in self.imported_by() if link.claim.kind == kind)
            spelt = parse if kind == "stream" else as_target
            self._importers[kind] = PatternIndex((spelt(link.claim.subject), link) for link in links)
        return matching(self._importers[kind], subjects)

    @cached_property
    def _imported_heads(self) -> dict[Kind, set[str]]:
        heads = {(claim.kind, claim.subject.partition(".")[0]) for claim in self.imported}
        return {
            kind: {_head(as_target(head)[0]) for its, head in heads if its == kind} for kind in ("service", "stream")
        }

    @cached_property
    def pushers(self) -> PatternIndex[Consumer]:
        return PatternIndex((parse(consumer.deliver), consumer) for consumer in self.consumers)

    @cached_property
    def filters(self) -> dict[tuple[str, str], tuple[str, ...]]:
        """By stream and consumer."""
        return {(consumer.stream, consumer.name): consumer.filters for consumer in self.consumers}

    @cached_property
    def republishers(self) -> list[Stream]:
        return [stream for stream in self.account.streams if stream.republish]

    @cached_property
    def _listeners(self) -> PatternIndex[str]:
        return PatternIndex((parse(each), stream.name) for stream in self.account.streams for each in stream.listens)

    def listening(self, subjects: SubjectSet) -> list[Stream]:
        return [self.stored[name] for name in matching(self._listeners, subjects)] if self.stored else []
