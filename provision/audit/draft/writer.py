"""A policy that is being drafted: roles, channels and streams, which can still be cut down until they compile."""

import re
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from provision.audit.draft.holdings import Holding, Loss
from provision.audit.draft.yaml_text import dump
from provision.diagnostics import Span, listing
from provision.policy import ACTIONS, Action
from provision.policy.model import EVERYONE, OWNER
from provision.subjects import Malformed, Pattern, SubjectSet, Term, check_pattern, is_reserved, spell

_PARTS = {"publish": ("publishers", "requesters"), "subscribe": ("subscribers", "responders")}


class _Names:
    """Names that are safe in a path and a subject, and differ by more than letter case."""

    def __init__(self, *taken: str) -> None:
        self.taken = set(taken)
        self.numbers: dict[str, Iterator[int]] = {}

    def like(self, wanted: str) -> str:
        name = stem = re.sub(r"[^A-Za-z0-9_-]+", "-", wanted).strip("-_")[:56] or "all"
        while name.lower() in self.taken:
            name = f"{stem}-{next(self.numbers.setdefault(stem, count(2)))}"
        self.taken.add(name.lower())
        return name


class Writer:
    def __init__(self, name: str, holdings: list[Holding]) -> None:
        self.name, self.holdings = _Names().like(name), holdings
        self.changes = 0
        self._losses: list[Loss] = []
        self._stream_notes: dict[str, tuple[Loss, bool]] = {}
        self.streams: dict[str, dict[str, Any]] = {}
        self.channels: dict[str, Term] = {}  # As last written.
        names = _Names(EVERYONE, OWNER)
        self.services = {user.name: names.like(user.name) for holding in holdings for user in holding.users}
        self.holding_of = {self.services[user.name]: holding for holding in holdings for user in holding.users}
        firsts = [self.services[holding.users[0].name] for holding in holdings]
        self._holders = [names.like(f"like-{n}") if h.users[1:] else n for n, h in zip(firsts, holdings, strict=True)]
        for holding in holdings:
            for user in holding.users:
                if self.services[user.name] != user.name:
                    self._losses.append((user.at, f"the name {user.name}: the service is {self.services[user.name]}"))
            for action in ACTIONS:
                self._keep_what_can_be_spelt(holding, action)

    def lose(self, holding: Holding, what: str) -> None:
        user = holding.users[0]
        self.changes += 1
        self._losses.append((user.permissions.at or user.at, f"{listing(u.name for u in holding.users)}: {what}"))

    def _keep_what_can_be_spelt(self, holding: Holding, action: Action) -> None:
        kept = []
        for pattern, holes in holding.subjects[action].terms:
            # In a policy, no wildcard covers a reserved subject to begin with.
            term = Term(pattern, tuple(hole for hole in holes if not is_reserved(hole)))
            try:
                for each in (term.pattern, *term.holes):
                    check_pattern(spell(each))
                kept.append(term)
            except Malformed as error:
                self.lose(holding, f"{action} {term}, which {error.cause}")
        holding.subjects[action] = SubjectSet(kept)

    def add_stream(
        self, name: str, patterns: Iterable[Pattern], max_age: str | None, at: Span, note: str, *, wanted: bool
    ) -> None:
        """The note holds as long as the stream stays. A stream that is not `wanted` is only a means to compile."""
        name = _Names(*map(str.lower, self.streams)).like(name)
        self.streams[name] = {"subjects": list(map(spell, patterns))} | ({"max_age": max_age} if max_age else {})
        self._stream_notes[name] = (at, note), wanted
        self.changes += 1

    def remove_stream(self, name: str, cause: str) -> None:
        if self.streams.pop(name, None):
            (at, _), wanted = self._stream_notes.pop(name)
            self._losses += [(at, f"the stream {name}, of which `check` says: {cause}")] if wanted else []
            self.changes += 1

    @property
    def losses(self) -> list[Loss]:
        return [*self._losses, *(note for note, _ in self._stream_notes.values())]

    def text(self) -> str:
        roles = {
            holder: f"Had the same rights in {listing(dict.fromkeys(user.account for user in holding.users))}"
            for holder, holding in zip(self._holders, self.holdings, strict=True)
            if holding.users[1:]
        }
        services = {
            self.services[user.name]: {"roles": [holder]} if holder in roles else {}
            for holder, holding in zip(self._holders, self.holdings, strict=True)
            for user in holding.users
        }
        sections = {"roles": roles, "channels": self._channels(), "streams": self.streams}
        parts = [
            "version: 1\n" + dump({"name": self.name, "trailing_star": "token"}),
            *(dump({key: entries}) for key, entries in sections.items() if entries),
            dump({"services": services}),
        ]
        return "\n".join(parts)

    def _channels(self) -> dict[str, dict[str, list[str]]]:
        # A request needs both ends, so a subject counts as one only where the other end is there.
        asked = SubjectSet.union(each.subjects["publish"] for each in self.holdings if each.asks)
        answered = SubjectSet.union(each.subjects["subscribe"] for each in self.holdings if each.answers)
        parts: dict[Term, dict[str, list[str]]] = {}
        for holder, holding in zip(self._holders, self.holdings, strict=True):
            for action, takes_part, others in zip(
                ACTIONS, (holding.asks, holding.answers), (answered, asked), strict=True
            ):
                for term in holding.subjects[action].terms:
                    part = _PARTS[action][takes_part and bool(others.overlapping(term.pattern))]
                    parts.setdefault(term, {}).setdefault(part, []).append(holder)
        names, channels, self.channels = _Names(), {}, {}
        for term in sorted(parts, key=str):
            name = names.like("-".join(str(token) for token in term.pattern if token not in ("*", ">")))
            excepted = {"except": sorted(map(spell, term.holes))} if term.holes else {}
            channels[name] = {"subjects": [spell(term.pattern)], **excepted, **dict(sorted(parts[term].items()))}
            self.channels[name] = term
        return channels
