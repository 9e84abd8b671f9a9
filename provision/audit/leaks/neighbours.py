"""Finds the other user that makes a hole a leak: one who sends what comes through it, or hears what goes through."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from provision.analysis.bus import Bus, Link
from provision.analysis.routes import Reach, Routes
from provision.audit.rights import granted, messages, rights_of
from provision.audit.setup import Setup, User
from provision.diagnostics import Span
from provision.policy import Action
from provision.subjects import Pattern, PatternIndex, SubjectSet, Term, Transform

_MOST_STREAM_HOPS = 3


class Witness(NamedTuple):
    """One message. `ours` is its subject for the user under audit, and `theirs` for the other end."""

    ours: str
    theirs: str
    user: User | None
    stream: str | None = None  # The stream that is the other end, if no user is.
    through: tuple[Span, ...] = ()


class _Holders:
    """Who in one account holds what, for one action. Users that name their subjects make the better examples."""

    def __init__(self, users: list[User], bus: Bus, action: Action) -> None:
        self.users: dict[Term, list[User]] = {}
        for user in sorted(users, key=lambda user: not rights_of(user.permissions, action).allow):
            subjects = granted(user.permissions, action)
            for term in messages(
                bus.unmapped(subjects) if action == "publish" and bus.account.mappings else subjects
            ).terms:
                self.users.setdefault(term, []).append(user)
        self._index = PatternIndex((term.pattern, term) for term in self.users)
        self._near: dict[Pattern, list[Term]] = {}

    def other(self, user: User, subjects: SubjectSet, *, named: bool) -> tuple[User, str] | None:
        for wanted in subjects.terms:
            if wanted.pattern not in self._near:
                near = self._index.overlapping(wanted.pattern)
                self._near[wanted.pattern] = sorted(near, key=lambda term: term.pattern[0] in ("*", ">"))
            for term in self._near[wanted.pattern]:
                if named and term.pattern[0] in ("*", ">") and wanted.pattern[0] in ("*", ">"):
                    break
                other = next((each for each in self.users[term][:2] if each is not user), None)
                if other and (common := messages(SubjectSet([term]) & SubjectSet([wanted]))):
                    return other, common.example()
        return None


class Neighbours:
    """With `named`, it takes only a subject that one side or the other spells out, and not just any of `>`."""

    def __init__(self, setup: Setup, routes: Routes) -> None:
        self.setup, self.routes = setup, routes
        self._holders: dict[tuple[str, Action], _Holders] = {}

    def _of(self, account: str, action: Action) -> _Holders:
        if (account, action) not in self._holders:
            users = self.setup.members.get(account, [])
            self._holders[account, action] = _Holders(users, self.routes.buses[account], action)
        return self._holders[account, action]

    def writer(
        self, user: User, wanted: SubjectSet, origins: Iterable[Reach] | None = None, *, named: bool = False
    ) -> Witness | None:
        """Another user whose message has a wanted name in this user's account, and is among the `origins`."""
        buses = self.routes.buses
        for origin in self._published(self.routes.heard(buses[user.account], wanted) if origins is None else origins):
            if found := self._of(origin.account, "publish").other(user, origin.subjects, named=named):
                other, sent = found
                names = (each & wanted for each in self._arriving(buses[origin.account], sent, buses[user.account]))
                return Witness(
                    next((each.example() for each in names if each), sent), sent, other, None, origin.through
                )
        return None

    def _arriving(self, source: Bus, sent: str, target: Bus) -> Iterator[SubjectSet]:
        """The names of one message in one account. The many other accounts that may import it are left alone."""
        for reach in self.routes.spread(source, source.mapped(SubjectSet.of(sent)), "core", exported=False):
            if reach.account == target.account.name:
                yield reach.subjects
            for claim in target.account.imports:
                if claim.kind == "stream" and claim.account == reach.account:
                    yield Link(target.account.name, claim).renaming.image(reach.subjects)

    def listener(self, user: User, sent: SubjectSet, *, mapped: bool = True, named: bool = False) -> Witness | None:
        """Another user who hears what is sent under one of these names, or else a stream that stores it."""
        bus = self.routes.buses[user.account]
        reaches = list(self.routes.spread(bus, bus.mapped(sent) if mapped else sent, "core"))
        for reach in sorted(reaches, key=lambda reach: reach.stream is not None):
            subjects = messages(reach.subjects)
            if reach.stream and subjects:
                other, heard = None, subjects.example()
            elif found := self._of(reach.account, "subscribe").other(user, subjects, named=named):
                other, heard = found
            else:
                continue
            if reach.account == user.account and not (reach.stream or reach.through or bus.account.mappings):
                return Witness(heard, heard, other)  # Nothing on its way renames it.
            at_source = self._sources(reach._replace(subjects=SubjectSet.of(heard)))
            ours = (origin.subjects & sent for origin in at_source if origin.account == user.account)
            return Witness(
                next((each.example() for each in ours if each), heard), heard, other, reach.stream, reach.through
            )
        return None

    def subscriber(self, user: User, subject: str) -> User | None:
        """Another user of the same account who may subscribe to it."""
        found = self._of(user.account, "subscribe").other(user, SubjectSet.of(subject), named=False)
        return found[0] if found else None

    def _sources(self, reach: Reach) -> Iterator[Reach]:
        """Where the messages come from that are on a bus or in a stream."""
        bus, subjects = self.routes.buses[reach.account], reach.subjects
        if stream := bus.stored.get(reach.stream or ""):
            if stream.transform:
                transform = Transform.of(stream.transform.source, stream.transform.target)
                subjects = transform.preimage(subjects) | (subjects - SubjectSet.of(transform.source))
            subjects &= SubjectSet.of(*stream.listens)
        return self.routes.heard(bus, subjects)

    def _published(self, origins: Iterable[Reach], hops: int = 0) -> Iterator[Reach]:
        """The origins, with each stream followed back to where a client publishes."""
        for origin in origins:
            if not origin.stream:
                yield origin
            elif hops < _MOST_STREAM_HOPS:
                yield from self._published(self._sources(origin), hops + 1)
