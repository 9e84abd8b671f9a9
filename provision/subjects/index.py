"""Finds the patterns that overlap a given one, without looking at the rest."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from provision.subjects.pattern import Pattern, covers, meet, show

T = TypeVar("T")
SCAN_UP_TO = 8  # To try this many entries is quicker than to sort them out.


class _Node:
    """The numbers of the entries that start alike. They are sorted out by their next token when that is first asked."""

    __slots__ = ("children", "numbers")

    def __init__(self, numbers: list[int]) -> None:
        self.numbers = numbers
        self.children: dict[str | None, _Node] | None = None  # The key None has the entries that end here.


class PatternIndex(Generic[T]):
    """A token trie that grows only where it is asked. Answers come in the order in which the entries were given."""

    __slots__ = ("_entries", "_root")

    def __init__(self, entries: Iterable[tuple[Pattern, T]]) -> None:
        self._entries = list(entries)
        self._root: _Node | None = None

    def __bool__(self) -> bool:
        return bool(self._entries)

    def overlapping(self, pattern: Pattern) -> list[T]:
        return [value for key, value in self.near(pattern) if meet(key, pattern)]

    def near(self, pattern: Pattern) -> list[tuple[Pattern, T]]:
        """The entries that overlap, and maybe some that do not."""
        entries = self._entries
        if len(entries) <= SCAN_UP_TO:
            return entries
        self._root = self._root or _Node(list(range(len(entries))))
        found: list[int] = []
        nodes = [(self._root, 0)]
        for node, depth in nodes:
            token = pattern[depth] if depth < len(pattern) else None
            if len(node.numbers) <= SCAN_UP_TO or token == ">":
                found += node.numbers
                continue
            children = node.children or self._sort_out(node, depth)
            if token is None:
                found += children[None].numbers if None in children else ()
                continue
            if ">" in children:
                found += children[">"].numbers
            if type(token) is not str or token == "*":
                nodes += [(child, depth + 1) for key, child in children.items() if key is not None and key != ">"]
                continue
            if token in children:
                nodes.append((children[token], depth + 1))
            if "*" in children:
                nodes.append((children["*"], depth + 1))
        found.sort()
        return [entries[number] for number in found]

    def _sort_out(self, node: _Node, depth: int) -> dict[str | None, _Node]:
        groups: dict[str | None, list[int]] = {}
        entries = self._entries
        for number in node.numbers:
            pattern = entries[number][0]
            token = pattern[depth] if depth < len(pattern) else None
            groups.setdefault("*" if isinstance(token, frozenset) else token, []).append(number)
        node.children = {token: _Node(numbers) for token, numbers in groups.items()}
        return node.children


def maximal(patterns: Iterable[Pattern]) -> list[Pattern]:
    """The patterns that no other one covers, in a fixed order."""
    distinct = list(set(patterns))
    if len(distinct) < 2:
        return distinct
    distinct.sort(key=show)
    index = PatternIndex((pattern, pattern) for pattern in distinct)
    return [p for p in distinct if not any(other is not p and covers(other, p) for other, _ in index.near(p))]
