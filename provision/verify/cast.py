"""Who writes, reads and stores a subject. The cost of each answer does not grow with the services."""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from provision.analysis.bus import permitted
from provision.analysis.holders import Holders
from provision.credentials import SYSTEM
from provision.plan import Plan, Service, Stream, names
from provision.subjects import PatternIndex, SubjectSet, Term, is_reserved, parse


class Party(NamedTuple):
    """A service with its own credentials, or the admin of an account."""

    name: str
    admin: bool = False

    def __str__(self) -> str:
        return f"the admin of {self.name}" if self.admin else self.name


class Store(NamedTuple):
    account: str
    stream: Stream

    @property
    def admin(self) -> Party:
        return Party(self.account, admin=True)

    def door(self, subject: str) -> str:
        return f"{names.DOOR}.{subject}" if self.stream.transform else subject


def covers(granted: SubjectSet, subject: str) -> bool:
    """No wildcard in a policy covers a reserved subject."""
    return subject in granted and not is_reserved(parse(subject))


_permitted = lru_cache(maxsize=256)(permitted)


def is_barred(service: Service, subject: str) -> bool:
    """Whether the permissions are to refuse a subscription. Where they are not, no import is to carry the subject."""
    return subject not in _permitted(service.subscribe, subscribing=True)


class Cast:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.stores = {
            stream.name: Store(account.name, stream)
            for account in plan.shared
            for stream in account.streams
            if account.role == "stream" and stream.subjects
        }
        self._stored = PatternIndex(
            (term.pattern, name) for name, store in self.stores.items() for term in store.stream.subjects.terms
        )
        self.writers = self._holding("may_publish")
        self.readers = self._holding("may_subscribe")
        self.requesters = self._holding("may_request")
        self.responders = self._holding("may_answer")

    def _holding(self, grant: str) -> Callable[[str], list[str]]:
        """For a subject, two services that hold it with their own credentials. One of them is not the one on trial."""
        held = attrgetter(grant)
        holders = Holders((cohort, held(cohort.model.service)) for cohort in self.plan.cohorts)

        def everyone(subject: str) -> Iterator[str]:
            seen = set()
            for term, _ in holders.terms(SubjectSet.of(subject).unreserved()):
                for name in holders.names(term):
                    if name not in seen:
                        seen.add(name)
                        yield name

        return cache(lambda subject: list(islice(everyone(subject), 2)))

    def near(self, subject: str) -> list[str]:
        """The streams that store the subject, or would but for their `except`."""
        return list(dict.fromkeys(self._stored.overlapping(parse(subject))))

    def examples(self, term: Term) -> list[str]:
        """A subject of the term for each stream that holds part of it, and one that none holds."""
        whole = SubjectSet([term])
        held = [self.stores[name].stream.holds for name in dict.fromkeys(self._stored.overlapping(term.pattern))]
        parts = [*(whole & subjects for subjects in held), whole - SubjectSet.union(held)]
        return [part.example() for part in parts if part]

    def store(self, subject: str) -> Store | None:
        near = (self.stores[name] for name in self.near(subject))
        return next((store for store in near if covers(store.stream.holds, subject)), None)

    def admin_of(self, service: str) -> Party:
        return Party(self.plan.services[service].account, admin=True)

    def other_reader(self, subject: str, service: str) -> Party | None:
        return next((Party(name) for name in self.readers(subject) if name != service), None)

    def sender(self, subject: str, reader: str) -> Party:
        """The most telling source of a message that `reader` should or should not hear."""
        if writers := self.writers(subject):
            return Party(writers[0])
        if store := self.store(subject):
            return store.admin
        # Nobody can send it. From inside the reader's account, it meets the one fence that is left: the permissions.
        service = self.plan.services[reader]
        if covers(service.may_subscribe, subject) or is_barred(service, subject):
            return self.admin_of(reader)
        others = (self.admin_of(name) for name in self.plan.services if name != reader)
        return next(others, Party(SYSTEM, admin=True))
