"""The access matrix. Its size follows the kinds of service and of subject, not their numbers."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache, reduce
from typing import Literal, NamedTuple

from provision.analysis.tidy import brief, compact_access, fold, tidy
from provision.api import CompiledPolicy
from provision.diagnostics import listing
from provision.plan import Cohort
from provision.policy import ACTIONS, PARTS, Action
from provision.policy.model import Channel
from provision.subjects import Pattern, PatternIndex, SubjectSet, Term, generalised, join, spell

_MOST_COLUMNS, _MOST_SINGLE_ROWS = 26, 40
Share = Literal["all", "part", "none"]


class Family(NamedTuple):
    """A column: one channel or, where those are too many, all whose subjects start alike."""

    name: str
    subjects: SubjectSet
    label: str  # Its subjects, in short.
    question: str  # A pattern to search for.
    description: str = ""


class Mark(NamedTuple):
    share: Share
    guarded: bool  # A guard takes away a part of what the channels grant.


class Row(NamedTuple):
    """One service or, in a large policy, all with the same roles and the same marks."""

    names: list[str]
    roles: list[str]
    marks: dict[tuple[int, Action], Mark]  # By the number of the family.
    access: dict[Action, str]  # That of the first service.


class Shares:
    """Finds how much of each of some sets of subjects a service has."""

    def __init__(self, sets: Iterable[SubjectSet]) -> None:
        self.sets = list(sets)
        self._index = PatternIndex((t.pattern, number) for number, each in enumerate(self.sets) for t in each.terms)
        self._touched = lru_cache(1 << 15)(self._find_touched)

    def of(self, held: SubjectSet) -> dict[int, Share]:
        touched = sorted({number for term in held.terms for number in self._touched(term)})
        return {number: "all" if self.sets[number] <= held else "part" for number in touched}

    def _find_touched(self, term: Term) -> list[int]:
        near, subjects = dict.fromkeys(self._index.overlapping(term.pattern)), SubjectSet([term])
        return [number for number in near if self.sets[number].meets(subjects)]


def families(loaded: CompiledPolicy) -> list[Family]:
    grants = loaded.grants
    channels = [channel for channel in loaded.policy.channels.values() if grants.subjects_of(channel)]
    if len(channels) <= _MOST_COLUMNS:
        return [_of_channel(channel, grants.subjects_of(channel)) for channel in channels]
    terms = [term for channel in channels for term in grants.subjects_of(channel).terms]

    def start(pattern: Pattern, depth: int) -> str:
        return spell(pattern if len(pattern) <= depth else (*pattern[:depth], ">"))

    depth = next((d for d in range(6, 1, -1) if len({start(t.pattern, d) for t in terms}) <= _MOST_COLUMNS), 1)
    sizes = Counter(start(term.pattern, depth) for term in terms)
    kept = dict(sizes.most_common(_MOST_COLUMNS if len(sizes) <= _MOST_COLUMNS else _MOST_COLUMNS - 1))
    groups: dict[str, list[Term]] = {name: [] for name in sorted(kept)}
    for term in terms:
        groups.setdefault(name if (name := start(term.pattern, depth)) in kept else "the rest", []).append(term)
    return [_of_terms(SubjectSet(members), None if name in kept else name) for name, members in groups.items()]


def _of_terms(subjects: SubjectSet, name: str | None) -> Family:
    cover = spell(reduce(join, (term.pattern for term in subjects.terms)))
    return Family(name or cover, subjects, brief(fold(subjects), 2), cover)


def _of_channel(channel: Channel, subjects: SubjectSet) -> Family:
    question = spell(generalised(channel.subjects[0]))
    label = listing((".".join(template) for template in channel.subjects), 2)
    return Family(channel.name, subjects, label, question, channel.description)


def rows(loaded: CompiledPolicy, columns: list[Family]) -> list[Row]:
    shares, found = Shares(family.subjects for family in columns), dict[object, Row]()
    few = len(loaded.policy.services) <= _MOST_SINGLE_ROWS
    for cohort in loaded.plan.cohorts:
        marks, roles = _marks(loaded, cohort, shares), sorted(cohort.model.service.roles)
        likeness = (*roles, frozenset(marks.items()))
        for name in cohort.names:
            if (key := name if few else likeness) not in found:
                access = {
                    action: brief(fold(tidy(compact_access(loaded.access, name, action))), 30) for action in ACTIONS
                }
                found[key] = Row([], roles, marks, access)
            found[key].names.append(name)
    order = {name: number for number, name in enumerate(loaded.policy.services)}
    return sorted(found.values(), key=lambda row: min(map(order.__getitem__, row.names)))


def _marks(loaded: CompiledPolicy, cohort: Cohort, shares: Shares) -> dict[tuple[int, Action], Mark]:
    service = loaded.policy.services[cohort.model.service.name]
    marks: dict[tuple[int, Action], Mark] = {}
    offers = list(loaded.grants.offers(service))
    for action in ACTIONS:
        held = compact_access(loaded.access, cohort.model.service.name, action)
        offered = {term for offer in offers if PARTS[offer.part] == action for term in offer.subjects.terms}
        has, cut = shares.of(held), shares.of(SubjectSet(offered.difference(held.terms)) - held)
        marks |= {(number, action): Mark(has.get(number, "none"), number in cut) for number in {*has, *cut}}
    return marks
