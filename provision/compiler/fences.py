"""Turns sets of subjects into the few shapes that a broker can enforce, or says why one cannot be."""

from collections.abc import Iterable
from itertools import chain

from provision.subjects import (
    Pattern,
    PatternIndex,
    SubjectSet,
    count_instances,
    instances,
    join,
    maximal,
    meet,
    parse,
    show,
    spell,
)

MOST_INSTANCES = 20_000


class Unenforceable(Exception):
    """The grant of one service has no exact form on the broker. `pattern` leads to the channel to point at."""

    def __init__(self, pattern: Pattern, cause: str, fix: str) -> None:
        super().__init__(cause)
        self.pattern, self.cause, self.fix = pattern, cause, fix


def entry(key: str, *patterns: Pattern) -> str:
    """A policy entry, ready to paste."""
    quoted = ", ".join(f'"{spell(pattern)}"' for pattern in patterns)
    return f"{key}: [{quoted}]"


def allow_and_deny(granted: SubjectSet) -> tuple[list[Pattern], list[Pattern]]:
    """NATS permissions are some patterns less some others, with no way to give part of a denied one back."""
    allow = maximal(term.pattern for term in granted.terms)
    if not any(term.holes for term in granted.terms):
        return allow, []
    excess = SubjectSet.of(*allow) - granted
    deny = deniable(excess, granted)
    if left := excess - SubjectSet.of(*deny):
        hole = left.terms[0].pattern
        regranted = [term.pattern for term in granted.within(hole).terms]
        raise Unenforceable(
            regranted[0],
            f"is kept from {show(hole)} but granted {show(regranted[0])} inside it, and in NATS a deny always wins",
            f"drop the `except` that covers {show(hole)} and list the wanted subjects in its place, "
            f"or give the inner grant up with `{entry('except', *regranted)}`",
        )
    return allow, deny


def deniable(unwanted: SubjectSet, granted: SubjectSet) -> list[Pattern]:
    """The patterns of `unwanted` that can be denied whole."""
    return spelt_out(term.pattern for term in unwanted.terms if not granted.within(term.pattern))


def spelt_out(patterns: Iterable[Pattern]) -> list[Pattern]:
    """With each set of values replaced by its members."""
    patterns = list(patterns)
    for pattern in patterns:
        if count_instances(pattern) > MOST_INSTANCES:
            cause = f"would need each of the {count_instances(pattern):,} instances of {show(pattern)} listed"
            raise Unenforceable(pattern, cause, f"grant the wildcard instead: `{entry('subjects', pattern)}`")
    return maximal(chain.from_iterable(map(instances, patterns)))


def first_overlap(patterns: list[Pattern]) -> tuple[Pattern, Pattern] | None:
    index = PatternIndex((pattern, pattern) for pattern in patterns)
    return next(((p, other) for p in patterns for other in index.overlapping(p) if other is not p), None)


def disjoint_cover(patterns: Iterable[Pattern]) -> list[Pattern]:
    """Overlapping patterns become one wider one: a message that matched two imports would come twice."""
    cover = maximal(patterns)
    while len(cover) > 1:
        index = PatternIndex((pattern, pattern) for pattern in cover)
        wider = [join(p, other) for p in cover for other in index.overlapping(p)[:2] if other is not p]
        if not wider:
            break
        cover = maximal(cover + wider)
    return cover


def is_anchored(pattern: Pattern) -> bool:
    """Whether it stays clear of inboxes, acks and lanes, all of which have two fixed or random tokens first."""
    return pattern == ("*",) or any(token not in ("*", ">") for token in pattern[:2])


def require_anchored(pattern: Pattern) -> Pattern:
    if not is_anchored(pattern):
        raise Unenforceable(
            pattern,
            f"would have {show(pattern)} routed as a whole, which also matches the broker's own subjects",
            "name a literal token in the first or second place, in the channel or in the stream",
        )
    return pattern


def reserved_parts(pattern: Pattern, reserved: Iterable[str]) -> list[Pattern]:
    """The parts of a pattern with a leading wildcard that fall among the broker's own subjects."""
    return [part for text in reserved if (part := meet(pattern, parse(text)))] if pattern[0] in ("*", ">") else []
