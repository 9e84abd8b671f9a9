"""Compiles a grant in parts that share no subject. A part is compiled once, however many services have it.

What is done for one pattern depends only on the patterns that overlap it, as the broker is given them. A part that
holds a service's own values is another service's part, renamed, if the policy does not tell those values apart.
"""

from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from provision.compiler.draft import Draft
from provision.compiler.fences import disjoint_cover, first_overlap
from provision.compiler.publishing import Outlet, route_publishes
from provision.compiler.storage import Storage
from provision.compiler.subscribing import Reading
from provision.policy import Grant
from provision.subjects import (
    NOTHING,
    Pattern,
    SubjectSet,
    Term,
    admitted,
    clusters,
    generalised,
    meet,
    renamed,
    widen,
)

_Use = Literal["publish", "subscribe", "answer", "barred"]
_Entry = tuple[_Use, Term]


class Part(NamedTuple):
    draft: Draft
    outlets: list[Outlet]
    linked: SubjectSet  # What it reads, if other services' accounts may be the source. That is left to be done.
    joined: list[Pattern]  # The extents of those imports that are not of one pattern.

    def renamed(self, names: Mapping[str, str]) -> "Part":
        outlets = [outlet.renamed(names) for outlet in self.outlets]
        return Part(self.draft.renamed(names), outlets, self.linked.renamed(names), self.joined)


class _Model(NamedTuple):
    part: Part
    values: tuple[str, ...]
    foreign: set[str]  # Its other tokens, among which it may list other services' values.


@lru_cache(maxsize=1 << 14)
def _extent(pattern: Pattern, reading: bool) -> Pattern:
    """All that the broker's form of the pattern may match, whatever a `{name}` in it stands for."""
    wide = widen(generalised(pattern))
    return admitted(wide) if reading else wide


class Parts:
    def __init__(self, storage: Storage, kinds: Mapping[str, Hashable]) -> None:
        self.storage, self.kinds = storage, kinds
        self._common: dict[tuple[_Entry, ...], Part] = {}
        self._models: dict[Hashable, _Model] = {}

    def of(self, grant: Grant, barred: list[Pattern], placeholders: Mapping[str, str]) -> list[Part]:
        """`placeholders` has the `{name}` of each of the service's own values."""
        entries: dict[Pattern, list[_Entry]] = {}
        uses: tuple[tuple[_Use, SubjectSet], ...]
        uses = ("publish", grant.publish), ("subscribe", grant.subscribe), ("answer", grant.answers)
        personal, own = set[Pattern](), placeholders.keys()
        for use, subjects in uses:
            for term in subjects.terms:
                if not own.isdisjoint(term.tokens):
                    term = term.renamed(placeholders)
                    personal.add(_extent(term.pattern, use != "publish"))
                entries.setdefault(_extent(term.pattern, use != "publish"), []).append((use, term))
        groups = clusters(entries)
        while True:
            parts = []
            for group in groups:
                held = (*entries[group[0]],) if len(group) == 1 else (*(e for each in group for e in entries[each]),)
                near = barred and [each for each in barred if any(meet(each, pattern) for pattern in group)]
                if near:
                    held += tuple([("barred", Term(renamed(each, placeholders))) for each in near])
                if not personal.isdisjoint(group) or (near and not all(map(own.isdisjoint, near))):
                    parts.append(self._personal(held, placeholders))
                else:
                    parts.append(self._common.get(held) or self._common.setdefault(held, self._compile(held, {})))
            # A joined import can reach into another part, and then the two are one.
            if not (joined := [pattern for part in parts for pattern in part.joined if pattern not in entries]):
                return parts
            entries |= {pattern: [] for pattern in joined}
            if len(merged := clusters(entries)) == len(groups):
                return parts
            groups = merged

    def _personal(self, entries: tuple[_Entry, ...], placeholders: Mapping[str, str]) -> Part:
        values = tuple(placeholders)
        key = (entries, *placeholders.values(), *map(self.kinds.get, values))
        model = self._models.get(key)
        if model and model.foreign.isdisjoint(values):
            return model.part.renamed(dict(zip(model.values, values, strict=True)))
        part = self._compile(entries, placeholders)
        self._models[key] = _Model(part, values, part.draft.tokens().difference(values))
        return part

    def _compile(self, entries: tuple[_Entry, ...], placeholders: Mapping[str, str]) -> Part:
        terms: dict[_Use, list[Term]] = {"publish": [], "subscribe": [], "answer": [], "barred": []}
        values = {placeholder: value for value, placeholder in placeholders.items()}
        for use, term in entries:
            terms[use].append(term.renamed(values) if values else term)
        written, read, answered = (SubjectSet(terms[use]).ordered() for use in ("publish", "subscribe", "answer"))
        draft = Draft("", placeholders)
        outlets = route_publishes(draft, Grant(written, read, NOTHING, answered), self.storage)
        if not read:
            return Part(draft, outlets, NOTHING, [])
        reading = Reading(read, self.storage)
        linked = (read - self.storage.everything) | answered
        if not (is_linked := bool(outlets or linked)):
            reading.add_to(draft, NOTHING, [term.pattern for term in terms["barred"]])
        extents = {_extent(term.pattern, True) for use, term in entries if use == "subscribe"}
        joined = set()
        if first_overlap(list(extents)):
            imported = [pattern for share in reading.shares(reading.allow).values() for pattern in share]
            imported += disjoint_cover(_extent(each, True) for each in reading.allow if linked.overlapping(each))
            joined = {_extent(renamed(pattern, placeholders), True) for pattern in imported} - extents
        return Part(draft, outlets, read if is_linked else NOTHING, sorted(joined))
