"""Finds the patterns that overlap a given one, without looking at the rest."""

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from provision.subjects.pattern import Pattern, Token, covers, meet, show

T = TypeVar("T")
_Node = dict[str | None, Any]  # The key None holds the numbers of the entries that end at this node.
_GROUP_UP_TO = 32  # Below this, grouping by the first token is quicker than a trie.


class PatternIndex(Generic[T]):
    """A token trie. Answers come in the order in which the entries were given."""

    __slots__ = ("_by_head", "_entries", "_root")

    def __init__(self, entries: Iterable[tuple[Pattern, T]]) -> None:
        self._entries = list(entries)
        self._by_head: dict[Token, list[tuple[Pattern, T]]] | None = None
        self._root: _Node | None = None

    def overlapping(self, pattern: Pattern) -> list[T]:
        return [value for key, value in self.near(pattern) if meet(key, pattern)]

    def near(self, pattern: Pattern) -> list[tuple[Pattern, T]]:
        """The entries that overlap, and maybe some that do not."""
        entries, head = self._entries, pattern[0]
        if len(entries) > _GROUP_UP_TO:
            return [entries[number] for number in sorted(self._search(pattern))]
        if len(entries) < 2 or not _is_plain(head):
            return entries
        by_head = self._by_head or self._group()
        return by_head.get(head) or by_head["*"]

    def _group(self) -> dict[Token, list[tuple[Pattern, T]]]:
        by_head: dict[Token, list[tuple[Pattern, T]]] = {"*": []}
        self._by_head = by_head
        for entry in self._entries:
            head = entry[0][0]
            if not _is_plain(head):
                for group in by_head.values():
                    group.append(entry)
            elif head in by_head:
                by_head[head].append(entry)
            else:
                by_head[head] = [*by_head["*"], entry]
        return by_head

    def _search(self, pattern: Pattern) -> list[int]:
        found: list[int] = []
        nodes = [self._root or self._build()]
        for token in pattern:
            if token == ">":
                while nodes := _children(nodes):
                    found += [number for node in nodes for number in node.get(None, ())]
                break
            found += [number for node in nodes if ">" in node for number in node[">"][None]]
            if isinstance(token, str) and token != "*":
                nodes = [node[key] for node in nodes for key in (token, "*") if key in node]
            else:
                nodes = [child for node in nodes for key, child in node.items() if key is not None and key != ">"]
        return found + [number for node in nodes for number in node.get(None, ())]

    def _build(self) -> _Node:
        self._root = {}
        for number, (pattern, _) in enumerate(self._entries):
            node = self._root
            for token in pattern:
                node = node.setdefault(token if isinstance(token, str) else "*", {})
            node.setdefault(None, []).append(number)
        return self._root


def _is_plain(token: Token) -> bool:
    return type(token) is str and token != "*" and token != ">"


def _children(nodes: list[_Node]) -> list[_Node]:
    return [child for node in nodes for key, child in node.items() if key is not None]


def maximal(patterns: Iterable[Pattern]) -> list[Pattern]:
    """The patterns that no other one covers, in a fixed order."""
    distinct = sorted(set(patterns), key=show)
    if len(distinct) < 2:
        return distinct
    index = PatternIndex((pattern, pattern) for pattern in distinct)
    return [p for p in distinct if not any(other is not p and covers(other, p) for other in index.overlapping(p))]
