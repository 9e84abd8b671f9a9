"""A dead letter holds the message that failed, so whoever reads it must be able to read all that can land there."""

from collections.abc import Iterator
from functools import cache

from provision.analysis.access import Access
from provision.analysis.causes import Causes
from provision.analysis.findings import Finding
from provision.plan import Cohort, Subscription
from provision.subjects import SubjectSet, Term

NAME = "dead-letters-leak-nothing"
STATEMENT = "whoever reads a dead letter may read all that can land there"


def failures(causes: Causes) -> Iterator[Finding]:
    readers = _Readers(causes.access)
    for cohort in causes.access.plan.cohorts:
        sidecar = cohort.model.service.sidecar
        for subscription in sidecar.subscriptions if sidecar else ():
            for name, letter, receives in _letters(cohort, subscription):
                if unfit := readers.unfit(letter, receives):
                    reader, hidden = next(iter(unfit.items()))
                    yield Finding(
                        rule=NAME,
                        message=f"{reader} reads {letter.example()}, where {name} puts failed messages such as "
                        f"{hidden.example()}, which {reader} may not read",
                        at=causes.place_of(name),
                        services=tuple(unfit),
                        action="subscribe",
                        subject=letter.example(),
                        because=causes.allowing(reader, "subscribe", letter.example()),
                        fix="use a dead letter that fewer services read, or split the subscription",
                    )
                    break


def _letters(cohort: Cohort, subscription: Subscription) -> Iterator[tuple[str, SubjectSet, SubjectSet]]:
    """Twins can differ in who else shares their values, so each is judged where its own are used."""
    if subscription.dead_letter:
        letter, receives = SubjectSet.of(subscription.dead_letter), subscription.receives
        varies = any(map(cohort.varies, letter.terms + receives.terms))
        for name in cohort.names if varies else cohort.names[:1]:
            renaming = cohort.renaming(name)
            yield name, letter.renamed(renaming), receives.renamed(renaming)


class _Readers:
    def __init__(self, access: Access) -> None:
        self.access = access
        self._unfit_holders, self._alike = cache(self._find_unfit), cache(self._read_by_all)

    def unfit(self, letter: SubjectSet, receives: SubjectSet) -> dict[str, SubjectSet]:
        """The readers of the letter, each with what it may not read."""
        terms = self.access.holders("subscribe").terms(letter)
        return dict(sorted({n: s for term, _ in terms for n, s in self._unfit_holders(term, receives).items()}.items()))

    def _find_unfit(self, term: Term, receives: SubjectSet) -> dict[str, SubjectSet]:
        groups = self.access.holders("subscribe").groups(term)
        doubtful = (name for group in groups if not receives <= self._alike(group[0]) for name in group)
        return {name: hidden for name in doubtful if (hidden := receives - self.access.of(name, "subscribe"))}

    def _read_by_all(self, member: str) -> SubjectSet:
        cohort = self.access.plan.cohort_of[member]
        return SubjectSet([t for t in self.access.of_cohort(cohort, "subscribe").terms if not cohort.varies(t)])
