"""Respells a set of subjects for people to read. The subjects stay exactly the same."""

from collections.abc import Iterator
from functools import lru_cache

from provision.analysis.access import Access
from provision.diagnostics import listing
from provision.policy import Action
from provision.subjects import NOTHING, Pattern, SubjectSet, Term, Token, covers, maximal

_FOLD_FROM, _LARGE_GATEWAY = 4, 60


def tidy(subjects: SubjectSet) -> SubjectSet:
    """With no term that another covers, and no hole that a smaller set of values can say."""
    terms = SubjectSet(map(_close_holes, subjects.terms)).ordered()
    if len(terms.terms) < 2:
        return terms
    dropped: set[Term] = set()
    for term in terms.terms:
        wider = (o for o in terms.overlapping(term.pattern) if o is not term and covers(o.pattern, term.pattern))
        if any(other not in dropped and SubjectSet([term]) <= SubjectSet([other]) for other in wider):
            dropped.add(term)
    return SubjectSet(term for term in terms.terms if term not in dropped)


def fold(subjects: SubjectSet) -> SubjectSet:
    """Many patterns that differ in one token become one, with a set of values there."""
    plain = {term.pattern for term in subjects.terms if not term.holes}
    if len(plain) < _FOLD_FROM:
        return subjects
    for position in range(max(map(len, plain))):
        alike: dict[tuple[Pattern, Pattern], list[str]] = {}
        for pattern in plain:
            if len(pattern) > position and isinstance(token := pattern[position], str) and token not in "*>":
                alike.setdefault((pattern[:position], pattern[position + 1 :]), []).append(token)
        for (head, tail), values in alike.items():
            if len(values) >= _FOLD_FROM and not any(value[0] == "{" for value in values):
                plain.difference_update((*head, value, *tail) for value in values)
                plain.add((*head, frozenset(values), *tail))
    return SubjectSet([*map(Term, plain), *(term for term in subjects.terms if term.holes)]).ordered()


def compact_access(access: Access, name: str, action: Action) -> SubjectSet:
    """As `Access.of`, but a large gateway is folded: each of its callers would have a term for each of the others."""
    service = access.plan.cohort_of[name].model.service
    if not (gateways := [service] if service.callers else access.gateways.get(name)):
        return access.of(name, action)
    own = NOTHING if service.callers else access.own(service, action)
    return SubjectSet.union([own, *(_fold_if_large(access.own(each, action)) for each in gateways)])


@lru_cache(maxsize=64)
def _fold_if_large(subjects: SubjectSet) -> SubjectSet:
    return fold(subjects) if len(subjects.terms) > _LARGE_GATEWAY else subjects


def brief(subjects: SubjectSet, most: int | None = 6) -> str:
    """For a sentence. A term with holes is bracketed, since it has commas of its own."""
    many = len(subjects.terms) > 1
    terms = (f"[{spell_term(term)}]" if many and term.holes else spell_term(term) for term in subjects.terms)
    return listing(terms, most or len(subjects.terms))


def spell_term(term: Term, most: int = 8) -> str:
    """With up to `most` holes, and as many values of a set. It says how many it leaves out."""
    pattern, *holes = (
        ".".join(token if isinstance(token, str) else _spell_values(token, most) for token in each)
        for each in (term.pattern, *term.holes)
    )
    return f"{pattern} except {listing(holes, most)}" if holes else pattern


@lru_cache(maxsize=256)
def _spell_values(values: frozenset[str], most: int) -> str:
    shown = sorted(values) if len(values) <= most else [*sorted(values)[:2], f"+{len(values) - 2}…"]
    return f"({'|'.join(shown)})"


def _close_holes(term: Term) -> Term | None:
    if not term.holes:
        return term
    pattern = list(term.pattern)
    for position, values in enumerate(term.pattern):
        if not isinstance(values, str) and (cut := list(_cut_at(position, tuple(pattern), term.holes))):
            pattern[position] = _without(values, frozenset(cut))
    rest = Term.of(tuple(pattern), term.holes)
    return rest and Term(rest.pattern, tuple(maximal(rest.holes)))


def _cut_at(position: int, pattern: Pattern, holes: tuple[Pattern, ...]) -> Iterator[Token]:
    """The values at this position that a hole takes out, whatever the other tokens are."""
    for hole in holes:
        if covers(hole, (*pattern[:position], hole[position], *pattern[position + 1 :])):
            yield hole[position]


@lru_cache(maxsize=1 << 10)
def _without(values: frozenset[str], cut: frozenset[Token]) -> Token:
    left = values.difference(*({token} if isinstance(token, str) else token for token in cut))
    return left if len(left) > 1 else next(iter(left))
