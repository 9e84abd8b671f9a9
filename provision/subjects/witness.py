"""Finds a subject that one pattern matches and some others do not, or shows that there is none.

There is no end of tokens, so a `*` is best filled with one that no other pattern names: if that subject is matched,
every other choice is too. Only sets of values need a search.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count

from provision.subjects.pattern import Pattern, Token, common_values


def find_member(pattern: Pattern, holes: Sequence[Pattern]) -> tuple[str, ...] | None:
    """The shortest such subject. Every hole must lie inside the pattern."""
    if pattern[-1] != ">":
        return _fill(pattern, holes, ())
    closed_lengths = {len(hole) for hole in holes if hole[-1] != ">"}
    # One length past each closed hole is enough: a longer subject escapes nothing more.
    for length in sorted({len(pattern), *(length + 1 for length in closed_lengths)}):
        fitting = [fitted for hole in holes if (fitted := _at_length(hole, length))]
        if found := _fill(_at_length(pattern, length), fitting, ()):
            return found
    return None


def _at_length(pattern: Pattern, length: int) -> Pattern:
    if pattern[-1] == ">" and len(pattern) <= length:
        return pattern[:-1] + ("*",) * (length - len(pattern) + 1)
    return pattern if len(pattern) == length else ()


def _fill(pattern: Pattern, holes: Sequence[Pattern], chosen: tuple[str, ...]) -> tuple[str, ...] | None:
    for position in range(len(chosen), len(pattern)):
        token = pattern[position]
        if not isinstance(token, str):
            return _search_values(pattern, holes, chosen, token)
        if token == "*":
            token = _unnamed([hole[position] for hole in holes])
            holes = [hole for hole in holes if hole[position] == "*"]
        chosen += (token,)
    return None if holes else chosen


def _search_values(
    pattern: Pattern, holes: Sequence[Pattern], chosen: tuple[str, ...], values: frozenset[str]
) -> tuple[str, ...] | None:
    position = len(chosen)
    if any(hole[position:] == pattern[position:] for hole in holes):
        return None
    by_token: dict[Token, list[Pattern]] = {}
    for hole in holes:
        by_token.setdefault(hole[position], []).append(hole)
    sets = [token for token in by_token if not isinstance(token, str)]
    for value in _candidates(values, sets, by_token):
        matching = [*by_token.get(value, ()), *(hole for token in sets if value in token for hole in by_token[token])]
        if found := _fill(pattern, matching, (*chosen, value)):
            return found
    return None


def _unnamed(tokens: Sequence[Token]) -> str:
    names = (f"x{number or ''}" for number in count())
    return next(name for name in names if not any(name == t if isinstance(t, str) else name in t for t in tokens))


def _candidates(values: frozenset[str], sets: list[frozenset[str]], named: dict[Token, list[Pattern]]) -> Iterator[str]:
    """One value for each way in which the holes can treat a value."""
    regions = [values]
    for other in sets:
        regions = [part for region in regions for part in (common_values(region, other), _less(region, other)) if part]
    for region in regions:
        ordered = ordered_values(region)
        unnamed = next((value for value in ordered if value not in named), None)
        yield from ordered if unnamed is None else (unnamed,)


@lru_cache(maxsize=1 << 10)
def _less(values: frozenset[str], other: frozenset[str]) -> frozenset[str]:
    return values - other


@lru_cache(maxsize=1 << 10)
def ordered_values(values: frozenset[str]) -> tuple[str, ...]:
    return tuple(sorted(values))
