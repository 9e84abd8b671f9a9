"""A set of subjects is a union of terms, and a term is one pattern minus others."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import NamedTuple, TypeVar, cast

from provision.diagnostics import ProvisionError, listing
from provision.subjects.index import SCAN_UP_TO, PatternIndex
from provision.subjects.pattern import Pattern, Token, covers, is_reserved, meet, parse, renamed, show
from provision.subjects.witness import find_member, ordered_values

# Taking away terms that have holes of their own is exponential at worst. Real policies need tens of steps.
MOST_STEPS = 20_000
_FEW_HOLES = 32
T = TypeVar("T")


class TooComplex(ProvisionError):
    def __init__(self, pattern: Pattern) -> None:
        self.cause = (
            f"the patterns that overlap {show(pattern)} exclude parts of each other in too many ways to decide "
            f"(over {MOST_STEPS:,} steps)"
        )
        self.fix = "give these channels distinct prefixes, or use `except` less"
        super().__init__(f"{self.cause}\n  fix: {self.fix}")


class Term(NamedTuple):
    """Never empty, and every hole lies inside the pattern. `Term.of` keeps both true."""

    pattern: Pattern
    holes: tuple[Pattern, ...] = ()

    @staticmethod
    def of(pattern: Pattern, holes: Iterable[Pattern]) -> "Term | None":
        return _term(pattern, tuple(holes))

    def example(self) -> str:
        return _example(self)

    def renamed(self, names: Mapping[str, str]) -> "Term":
        """With literal tokens exchanged. The names must be a permutation that keeps every set of values whole."""
        holes = self.holes and tuple([renamed(hole, names) for hole in self.holes])
        return Term(renamed(self.pattern, names), holes)

    @property
    def tokens(self) -> tuple[Token, ...]:
        return (*self.pattern, *chain(*self.holes)) if self.holes else self.pattern

    def __str__(self) -> str:
        holes = listing(sorted(map(show, self.holes)))
        return f"{show(self.pattern)} except {holes}" if holes else show(self.pattern)


@lru_cache(maxsize=1 << 15)
def _term(pattern: Pattern, holes: tuple[Pattern, ...]) -> Term | None:
    inside = {part: None for hole in holes if (part := meet(pattern, hole))}
    if inside and (pattern in inside or find_member(pattern, list(inside)) is None):
        return None
    return Term(pattern, tuple(inside))


def _holes_near(holes: tuple[Pattern, ...], pattern: Pattern) -> tuple[Pattern, ...]:
    """Those that overlap the pattern, and maybe others."""
    return holes if len(holes) <= _FEW_HOLES else tuple(_hole_index(_Holes(holes)).overlapping(pattern))


class _Holes(NamedTuple):
    """A key that is as quick for thousands of holes as for one."""

    patterns: tuple[Pattern, ...]

    def __hash__(self) -> int:
        return id(self.patterns)


@lru_cache(maxsize=64)
def _hole_index(holes: _Holes) -> PatternIndex[Pattern]:
    return PatternIndex((hole, hole) for hole in holes.patterns)


@lru_cache(maxsize=1 << 14)
def _example(term: Term) -> str:
    return ".".join(find_member(term.pattern, term.holes) or ())


class SubjectSet:
    """Immutable. `==` compares the terms as written; `<=` both ways compares the subjects."""

    __slots__ = ("_hash", "_index", "terms")

    def __init__(self, terms: Iterable[Term | None] = ()) -> None:
        self.terms: tuple[Term, ...] = tuple(dict.fromkeys(filter(None, terms)))
        self._index: PatternIndex[tuple[Pattern, ...]] | None = None
        self._hash: int | None = None

    @staticmethod
    @lru_cache(maxsize=1 << 12)
    def of(*patterns: str | Pattern) -> "SubjectSet":
        return SubjectSet([Term(parse(pattern) if isinstance(pattern, str) else pattern) for pattern in patterns])

    @staticmethod
    def union(sets: Iterable["SubjectSet"]) -> "SubjectSet":
        filled = [one for one in sets if one.terms]
        if len(filled) < 2:
            return filled[0] if filled else NOTHING
        return SubjectSet([term for one in filled for term in one.terms])

    def overlapping(self, pattern: Pattern) -> list[Term]:
        """The terms whose pattern overlaps this one, holes aside."""
        return [term for term in self._near(pattern) if meet(term.pattern, pattern)]

    def _near(self, pattern: Pattern) -> Sequence[Term]:
        if len(self.terms) <= SCAN_UP_TO:
            return self.terms
        if self._index is None:
            self._index = PatternIndex(self.terms)
        return cast("list[Term]", self._index.near(pattern))  # The entries are the terms themselves.

    def within(self, pattern: Pattern) -> "SubjectSet":
        return _gather(self._meets(pattern, ()))

    def _meets(self, pattern: Pattern, holes: tuple[Pattern, ...]) -> list[Term | None]:
        found = []
        for other, its in self._near(pattern):
            if both := meet(other, pattern):
                found.append(_term(both, _holes_near(holes, both) + _holes_near(its, both) if holes or its else ()))
        return found

    def _rest_of(self, term: Term) -> list[Term]:
        near = self._near(term.pattern)
        if term in near:
            return []
        pattern = term.pattern
        others = [(other, holes and _holes_near(holes, pattern)) for other, holes in near if meet(other, pattern)]
        return _subtract(term, others) if others else [term]

    def __or__(self, other: "SubjectSet") -> "SubjectSet":
        return SubjectSet(self.terms + other.terms) if self.terms and other.terms else self or other

    def __and__(self, other: "SubjectSet") -> "SubjectSet":
        if not self.terms or not other.terms:
            return NOTHING
        small, large = (self, other) if len(self.terms) <= len(other.terms) else (other, self)
        return _gather([part for term in small.terms for part in large._meets(*term)])

    def __sub__(self, other: "SubjectSet") -> "SubjectSet":
        if not other.terms or not self.terms:
            return self
        return _gather([part for term in self.terms for part in other._rest_of(term)])

    def __le__(self, other: "SubjectSet") -> bool:
        return not any(map(other._rest_of, self.terms))

    def meets(self, other: "SubjectSet") -> bool:
        """Whether they share a subject. It stops at the first."""
        pairs = ((mine, theirs) for theirs in other.terms for mine in self._near(theirs.pattern))
        return any(any(_single(mine)._meets(*theirs)) for mine, theirs in pairs if meet(mine[0], theirs[0]))

    def __contains__(self, subject: str) -> bool:
        return any(self._meets(parse(subject), ()))

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SubjectSet) and self.terms == other.terms

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(self.terms)
        return self._hash

    def example(self) -> str:
        """A member of the set, which must not be empty."""
        return self.terms[0].example()

    def ordered(self) -> "SubjectSet":
        """With its terms in a fixed order, so that a reordered policy gives an equal set."""
        if not self.terms:
            return self
        return _gather([term for _, term in sorted(map(_in_order, self.terms), key=itemgetter(0))])

    def unreserved(self) -> "SubjectSet":
        """Without the terms that name the broker's own subjects."""
        return _gather([term for term in self.terms if not is_reserved(term.pattern)])

    def renamed(self, names: Mapping[str, str]) -> "SubjectSet":
        return SubjectSet([term.renamed(names) for term in self.terms]) if names and self.terms else self

    def __str__(self) -> str:
        return "; ".join(map(str, self.terms)) or "nothing"

    def __repr__(self) -> str:
        return f"<SubjectSet {self}>"


def matching(index: PatternIndex[T], subjects: SubjectSet) -> Collection[T]:
    """The entries that overlap any of its terms, holes aside, each once."""
    if not index or not subjects.terms:
        return ()
    return {found: None for term in subjects.terms for found in index.overlapping(term.pattern)}


@lru_cache(maxsize=1 << 14)
def _in_order(term: Term) -> tuple[tuple[object, ...], Term]:
    """`show` has only the first values of a set, so the rest break a tie."""
    term = Term(term.pattern, tuple(sorted(term.holes, key=show))) if term.holes else term
    sets = [ordered_values(token) for token in term.tokens if not isinstance(token, str)]
    return (" ".join(map(show, (term.pattern, *term.holes))), *sets), term


def _gather(terms: Sequence[Term | None]) -> SubjectSet:
    return SubjectSet(terms) if len(terms) > 1 else _single(terms[0]) if terms else NOTHING


@lru_cache(maxsize=1 << 15)
def _single(term: Term | None) -> SubjectSet:
    """Most results are one term that was met before. Sharing them saves memory, and each is hashed only once."""
    return SubjectSet([term])


def _subtract(term: Term, others: list[tuple[Pattern, tuple[Pattern, ...]]]) -> list[Term]:
    whole = [pattern for pattern, holes in others if not holes]
    rest = _term(term.pattern, (*term.holes, *whole)) if whole else term
    if rest is None or len(whole) == len(others):
        return [rest] if rest else []
    pieces, steps = [rest], 0
    # Covering terms go first: they leave only their holes to be looked at.
    for pattern, holes in sorted((o for o in others if o[1]), key=lambda o: not covers(o[0], term.pattern)):
        kept: dict[Term | None, None] = {}
        for piece in pieces:
            if not meet(piece.pattern, pattern):
                kept[piece] = None
                continue
            steps += 1 + len(holes) + len(piece.holes) * len(holes) // 16
            if steps > MOST_STEPS:
                raise TooComplex(term.pattern)
            kept[_term(piece.pattern, (*piece.holes, pattern))] = None
            for hole in holes:
                if part := meet(piece.pattern, hole):
                    kept[_term(part, piece.holes)] = None
        pieces = [piece for piece in kept if piece]
    return pieces


NOTHING = SubjectSet()
EVERYTHING = SubjectSet.of(">")
