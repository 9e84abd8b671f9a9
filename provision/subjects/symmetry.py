"""Two ways to do work once: for patterns that never meet, and for tokens that no pattern tells apart."""

from collections.abc import Hashable, Iterable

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


def clusters(patterns: Iterable[Pattern], depth: int = 0) -> list[tuple[Pattern, ...]]:
    """The smallest groups such that no pattern overlaps one of another group.

    The patterns are distinct, and start with the same `depth` literals.
    """
    by_token: dict[Token, list[Pattern]] = {}
    wildcards = []
    for pattern in patterns:
        token = pattern[depth] if depth < len(pattern) else ""
        if token == "*" or token == ">" or type(token) is not str:
            wildcards.append(pattern)
        else:
            by_token.setdefault(token, []).append(pattern)
    if len(wildcards) > _FEW:
        return _connected([*wildcards, *(pattern for alike in by_token.values() for pattern in alike)])
    groups: list[tuple[Pattern, ...]] = []
    for alike in by_token.values():
        groups += clusters(alike, depth + 1) if len(alike) > 1 else (tuple(alike),)
    for wild in wildcards:
        apart, joined = [], [wild]
        for group in groups:
            for pattern in group:
                if meet(wild, pattern):
                    joined += group
                    break
            else:
                apart.append(group)
        groups = [*apart, tuple(joined)]
    return groups


def _connected(patterns: list[Pattern]) -> list[tuple[Pattern, ...]]:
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
    return groups
