"""Answers "who has any of these subjects?" in time that follows the answer, not the number of services."""

from collections.abc import Iterable, Iterator

from provision.plan import Cohort
from provision.subjects import Pattern, PatternIndex, SubjectSet, Term


class Holders:
    """A term that holds a service's own values is spelt out for the twins only once a question comes near it."""

    def __init__(self, held: Iterable[tuple[Cohort, SubjectSet]]) -> None:
        self._groups: dict[Term, list[tuple[str, ...]]] = {}
        self._families: dict[Pattern, list[tuple[Cohort, Term]]] = {}
        self._spelt: dict[Pattern, PatternIndex[Term]] = {}
        for cohort, subjects in held:
            everyone = cohort.names
            for term in subjects.terms:
                if cohort.varies(term):
                    family = tuple(["*" if token in cohort.own_values else token for token in term.pattern])
                    self._families.setdefault(family, []).append((cohort, term))
                else:
                    self._groups.setdefault(term, []).append(everyone)
        self._shared = PatternIndex((term.pattern, term) for term in self._groups)
        self._by_family = PatternIndex((family, family) for family in self._families)

    def _spell(self, family: Pattern) -> PatternIndex[Term]:
        if family not in self._spelt:
            terms = [(term.renamed(c.renaming(name)), name) for c, term in self._families[family] for name in c.names]
            for term, name in terms:
                self._groups.setdefault(term, []).append((name,))
            self._spelt[family] = PatternIndex((term.pattern, term) for term, _ in terms)
        return self._spelt[family]

    def everything(self) -> SubjectSet:
        for family in self._families:
            self._spell(family)
        return SubjectSet(self._groups)

    def terms(self, subjects: SubjectSet) -> Iterator[tuple[Term, SubjectSet]]:
        """Each held term that has some of the subjects, with those."""
        near: dict[Term, None] = {}
        for asked, _ in subjects.terms:
            for index in (self._shared, *map(self._spell, self._by_family.overlapping(asked))):
                near.update(dict.fromkeys(index.overlapping(asked)))
        for term in near:
            if common := (SubjectSet([term]) & subjects if term.holes else subjects.within(term.pattern)):
                yield term, common

    def groups(self, term: Term) -> list[tuple[str, ...]]:
        """Those who hold a term that `terms` gave. The services of a group are of one cohort."""
        return self._groups[term]

    def names(self, term: Term) -> Iterator[str]:
        return (name for group in self._groups[term] for name in group)

    def of(self, subjects: SubjectSet) -> list[str]:
        return sorted({name for term, _ in self.terms(subjects) for name in self.names(term)})
