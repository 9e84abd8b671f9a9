"""One pattern: a tuple of tokens.

A token is a literal, `*` (any one token), a last `>` (one or more), or a set of two or more literals. The set stands
for "any declared service" and the like, so a pattern over ten thousand services is still one pattern.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import product
from math import prod

Token = str | frozenset[str]
Pattern = tuple[Token, ...]


@lru_cache(maxsize=1 << 15)
def parse(text: str) -> Pattern:
    return tuple(text.split("."))


def spell(pattern: Pattern) -> str:
    """The pattern as NATS writes it. A set has no spelling there, so it becomes `*`."""
    return ".".join([token if isinstance(token, str) else "*" for token in pattern])


def renamed(pattern: Pattern, names: Mapping[str, str]) -> Pattern:
    """With some literal tokens replaced by others."""
    return tuple(map(names.get, pattern, pattern))  # type: ignore[arg-type]  # A set is no key, and so stays.


def respell(text: str, names: Mapping[str, str]) -> str:
    """As `renamed`, for a pattern as it is spelt."""
    for name in names:
        if name in text:
            tokens = text.split(".")
            return ".".join(map(names.get, tokens, tokens))
    return text


@lru_cache(maxsize=1 << 14)
def show(pattern: Pattern) -> str:
    """The pattern for people: a set is written `(a|b|c|…)`."""
    return ".".join([token if isinstance(token, str) else _show_set(token) for token in pattern])


@lru_cache(maxsize=256)
def _show_set(values: frozenset[str]) -> str:
    return f"({'|'.join(sorted(values)[:3])}{'|…' if len(values) > 3 else ''})"


def widen(pattern: Pattern) -> Pattern:
    """The narrowest pattern that NATS can spell and that covers this one."""
    return tuple([token if isinstance(token, str) else "*" for token in pattern])


def admitted(allowed: Pattern) -> Pattern:
    """What a subscribe permission really lets through: the server takes a subscription's `>` for a last `*`."""
    return (*allowed[:-1], ">") if allowed[-1] == "*" else allowed


def count_instances(pattern: Pattern) -> int:
    return prod(len(token) for token in pattern if not isinstance(token, str))


def instances(pattern: Pattern) -> Iterator[Pattern]:
    """The patterns without sets that together equal this one."""
    return product(*[(token,) if isinstance(token, str) else sorted(token) for token in pattern])


def is_literal(pattern: Pattern) -> bool:
    return all(isinstance(token, str) and token not in ("*", ">") for token in pattern)


def is_reserved(pattern: Pattern) -> bool:
    """Subjects that start with `$` or `_` belong to the broker."""
    return isinstance(pattern[0], str) and pattern[0].startswith(("$", "_"))


@lru_cache(maxsize=1 << 12)
def common_values(left: frozenset[str], right: frozenset[str]) -> frozenset[str]:
    """Cached, and an operand is returned where it can be, so that large sets keep comparing by identity."""
    both = left & right
    return left if len(both) == len(left) else right if len(both) == len(right) else both


@lru_cache(maxsize=1 << 15)
def meet(left: Pattern, right: Pattern) -> Pattern | None:
    """The subjects that match both, or None if there are none."""
    both: list[Token] = []
    for a, b in zip(left, right, strict=False):
        if a is b or a == b:
            both.append(a)
        elif a == ">":
            return (*both, *right[len(both) :])
        elif b == ">":
            return (*both, *left[len(both) :])
        elif a == "*":
            both.append(b)
        elif b == "*":
            both.append(a)
        elif isinstance(a, str):
            if isinstance(b, str) or a not in b:
                return None
            both.append(a)
        elif isinstance(b, str):
            if b not in a:
                return None
            both.append(b)
        elif values := common_values(a, b):
            both.append(values if len(values) > 1 else next(iter(values)))
        else:
            return None
    return tuple(both) if len(left) == len(right) else None


def covers(outer: Pattern, inner: Pattern) -> bool:
    return meet(inner, outer) == inner


def join(left: Pattern, right: Pattern) -> Pattern:
    """The narrowest pattern without sets that covers both."""
    tokens = [a if a == b else ">" if ">" in (a, b) else "*" for a, b in zip(widen(left), widen(right), strict=False)]
    if len(left) != len(right):
        tokens[-1] = ">"
    return tuple(tokens)
