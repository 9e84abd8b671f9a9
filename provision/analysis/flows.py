"""Searches for a chain of services that carries one set of subjects into another."""

from collections import deque
from typing import NamedTuple

from provision.analysis.access import Access
from provision.analysis.holders import Holders
from provision.subjects import SubjectSet, Term


class Hop(NamedTuple):
    """`service` hears `subject`, or the answer to its own request on it, from `sender`."""

    service: str
    subject: str
    sender: str | None
    answered: bool = False


def find_chain(access: Access, source: SubjectSet, target: SubjectSet, ignored: SubjectSet) -> list[Hop]:
    """A shortest chain, whose last service can publish into the target; empty if there is none.

    It assumes the worst of every service: that all it reads can come out in all it writes.
    """
    plan = access.plan
    readers = access.holders("subscribe")
    requesters = Holders((cohort, cohort.model.service.may_request) for cohort in plan.cohorts)
    ends = set(access.holders("publish").of(target))
    hops: dict[str, Hop] = {}
    queue: deque[str] = deque()
    followed: set[tuple[bool, Term]] = set()
    taken: set[tuple[bool, Term]] = set()

    def carry(subjects: SubjectSet, sender: str | None, answered: bool) -> None:
        fresh = SubjectSet([term for term in subjects.terms if (answered, term) not in followed])
        followed.update((answered, term) for term in fresh.terms)
        holders = requesters if answered else readers
        for term, common in holders.terms(fresh - ignored if sender else fresh):
            if (answered, term) not in taken:
                taken.add((answered, term))
                subject = common.example()
                newcomers = [name for name in holders.names(term) if name not in hops]
                hops.update((name, Hop(name, subject, sender, answered)) for name in newcomers)
                queue.extend(newcomers)

    if ends:
        carry(source, None, answered=False)
    while queue:
        name = queue.popleft()
        if name in ends:
            chain = [hops[name]]
            while chain[0].sender:
                chain.insert(0, hops[chain[0].sender])
            return chain
        cohort = plan.cohort_of[name]
        carry(access.of(name, "publish"), name, answered=False)
        if answers := cohort.model.service.may_answer:
            carry(answers.renamed(cohort.renaming(name)), name, answered=True)
    return []
