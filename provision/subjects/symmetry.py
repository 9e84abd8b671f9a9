"""Two ways to do work once: for patterns that never meet, and for tokens that no pattern tells apart."""

from collections.abc import Hashable, Iterable
from functools import lru_cache, partial

from provision.subjects.index import PatternIndex
from provision.subjects.pattern import Pattern, Token, meet

_FEW = 16


def token_kinds(tokens: Iterable[Token]) -> dict[str, Hashable]:
    """Two values are of one kind if neither is among these literals, and each of these sets has both or neither."""
    distinct = dict.fromkeys(tokens)
    kinds: dict[str, Hashable] = {}
    for number, values in enumerate(token for token in distinct if not isinstance(token, str)):
        kinds.update((value, (kinds.get(value), number)) for value in values)
    return kinds | {token: token for token in distinct if isinstance(token, str)}


def generalised(pattern: Pattern) -> Pattern:
    """With a `*` for each `{name}`."""
    return tuple(["*" if isinstance(token, str) and token[:1] == "{" else token for token in pattern])


def clusters(patterns: Iterable[Pattern]) -> list[tuple[Pattern, ...]]:
    """The smallest groups such that no pattern overlaps one of another group. The patterns are distinct."""
    by_head: dict[str, list[Pattern]] = {}
    leading_wildcards = []
    for pattern in patterns:
        head = pattern[0]
        if head == "*" or head == ">" or type(head) is not str:
            leading_wildcards.append(pattern)
        else:
            by_head.setdefault(head, []).append(pattern)
    groups: list[tuple[Pattern, ...]] = []
    for alike in map(tuple, by_head.values()):
        groups += _connected(alike) if len(alike) > 1 else (alike,)
    if len(leading_wildcards) > _FEW:
        return list(_connected((*leading_wildcards, *(pattern for group in groups for pattern in group))))
    for wild in leading_wildcards:
        apart, joined, meets = [], [wild], partial(meet, wild)
        for group in groups:
            if any(map(meets, group)):
                joined += group
            else:
                apart.append(group)
        groups = [*apart, tuple(joined)]
    return groups


@lru_cache(maxsize=1 << 12)
def _connected(patterns: tuple[Pattern, ...]) -> tuple[tuple[Pattern, ...], ...]:
    index, seen, groups = PatternIndex((pattern, pattern) for pattern in patterns), set[Pattern](), []
    for first in patterns:
        if first not in seen:
            seen.add(first)
            group = [first]
            for pattern in group:
                fresh = [other for other in index.overlapping(pattern) if other not in seen]
                seen.update(fresh)
                group += fresh
            groups.append(tuple(group))
    return tuple(groups)
