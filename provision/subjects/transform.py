"""Renaming of subjects, as imports, mappings and streams do it."""

import re
from functools import lru_cache

from provision.subjects.pattern import Pattern, Token, meet, parse
from provision.subjects.sets import SubjectSet, Term

_HAS_REFERENCE = re.compile(r"\$\d")


def _reference(token: str) -> int | None:
    return int(token[1:]) if token[:1] == "$" and token[1:].isdecimal() else None


def as_target(text: str) -> Pattern:
    """The subjects that a Transform with this target can give."""
    if "$" not in text or not _HAS_REFERENCE.search(text):
        return tuple(text.split("."))
    return tuple([token if _reference(token) is None else "*" for token in text.split(".")])


class Transform:
    """From a source pattern to a target.

    In the target, `$n` is the source's nth `*`, a bare `*` is the next one in order, and `>` is the source's tail.
    `$0` is a token that cannot be foretold, such as a partition number.
    """

    def __init__(self, source: str, target: str) -> None:
        self.source = parse(source)
        stars = [position for position, token in enumerate(self.source) if token == "*"]
        in_order = iter(stars)
        # Where each token of the target is copied from.
        self._origins: list[int | None] = []
        for token in target.split("."):
            number = _reference(token)
            origin = stars[number - 1] if number and number <= len(stars) else None
            self._origins.append(next(in_order, None) if token == "*" else origin)
        self.target = as_target(target)
        self._keeps_tail = self.source[-1] == ">" == self.target[-1]
        in_place = all(origin == at for at, origin in enumerate(self._origins) if self.target[at] == "*")
        self._is_identity = in_place and self.source == self.target

    @staticmethod
    @lru_cache(maxsize=1 << 13)
    def of(source: str, target: str) -> "Transform":
        return Transform(source, target)

    def image(self, subjects: SubjectSet) -> SubjectSet:
        """The new names of those subjects that match the source."""
        matched = subjects.within(self.source)
        return matched if self._is_identity or not matched else _image(self, matched)

    def _renamed(self, matched: SubjectSet) -> SubjectSet:
        terms = []
        for pattern, holes in matched.terms:
            renamed = self._forward(pattern)
            # A hole survives only if no dropped token offers a way round it.
            kept = [new for hole in holes if meet(pattern, self._backward(new := self._forward(hole)) or ()) == hole]
            terms.append(Term.of(renamed, kept))
        return SubjectSet(terms)

    def preimage(self, subjects: SubjectSet) -> SubjectSet:
        """The subjects that can be renamed into these."""
        matched = subjects.within(self.target)
        return matched if self._is_identity or not matched else _preimage(self, matched)

    def _restored(self, matched: SubjectSet) -> SubjectSet:
        terms = []
        for pattern, holes in matched.terms:
            if origin := self._backward(pattern):
                terms.append(Term.of(origin, [old for hole in holes if (old := self._certain_origin(hole))]))
        return SubjectSet(terms)

    def _forward(self, pattern: Pattern) -> Pattern:
        tokens = [
            t if origin is None else pattern[origin] for t, origin in zip(self.target, self._origins, strict=True)
        ]
        return (*tokens[:-1], *pattern[len(self.source) - 1 :]) if self._keeps_tail else tuple(tokens)

    def _backward(self, pattern: Pattern) -> Pattern | None:
        tokens: list[Token] = list(self.source)
        for token, origin in zip(pattern, self._origins, strict=False):
            if origin is not None:
                if not (both := meet((tokens[origin],), (token,))):
                    return None
                tokens[origin] = both[0]
        return (*tokens[:-1], *pattern[len(self.target) - 1 :]) if self._keeps_tail else tuple(tokens)

    def _certain_origin(self, hole: Pattern) -> Pattern | None:
        origin = self._backward(hole)
        return origin if origin and meet(self._forward(origin), hole) == self._forward(origin) else None


_image = lru_cache(maxsize=1 << 15)(Transform._renamed)
_preimage = lru_cache(maxsize=1 << 15)(Transform._restored)
