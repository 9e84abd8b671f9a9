"""Where a service's publishes go.

A mapping puts a publish in a *lane*, `_OUT._n.<subject>`, and the lane's imports lead to the streams. The server picks
any one of overlapping mappings, so each lane carries all of its subjects to all of their destinations: once, whichever
is picked. A subject that no stream stores leaves through an *outlet*, from which its readers import it. The server
tries every publish against each mapping of the account, so a whole pattern that meets no other has none.

The answer to a publish goes to any reply subject that the client names, past its permissions. So whatever is cut out
of a pattern is stopped by a mapping to the sink, too.
"""

from collections.abc import Mapping
from typing import NamedTuple
from zlib import crc32

from provision.compiler.draft import Draft
from provision.compiler.fences import (
    Unenforceable,
    allow_and_deny,
    disjoint_cover,
    entry,
    first_overlap,
    require_anchored,
    reserved_parts,
    spelt_out,
)
from provision.compiler.storage import Storage
from provision.plan import Export, names
from provision.policy import Grant
from provision.subjects import Pattern, PatternIndex, SubjectSet, admitted, meet, renamed, show, spell, widen

_NEVER_PUBLISHED = ("$JS.>", "$SYS.>", names.INBOX, f"{names.ASKED}.>", f"{names.CHECKPOINT}.>", f"{names.SINK}.>")


class Outlet(NamedTuple):
    prefix: str  # Its lane, or "" if the subjects keep their names.
    pattern: Pattern
    subjects: SubjectSet  # The granted ones that can leave here.
    writer: str = ""

    def renamed(self, names: Mapping[str, str]) -> "Outlet":
        return Outlet(self.prefix, renamed(self.pattern, names), self.subjects.renamed(names))


def route_publishes(draft: Draft, grant: Grant, storage: Storage) -> list[Outlet]:
    return _Router(draft, grant, storage).outlets if grant.publish else []


class _Router:
    def __init__(self, draft: Draft, grant: Grant, storage: Storage) -> None:
        self.draft, self.granted, self.storage = draft, grant.publish, storage
        allow, deny = allow_and_deny(self.granted)
        self.denied = SubjectSet.of(*deny)
        self.outlets: list[Outlet] = []
        self.lanes: list[Pattern] = []
        self._lane_numbers: set[int] = set()
        allow = spelt_out(allow)
        stored = spelt_out(piece for pattern in allow for _, piece in self._stored_pieces(pattern))
        stored_lanes = SubjectSet.of(*stored)
        unstored = [pattern for pattern in allow if self.granted.within(pattern) - stored_lanes]
        heard = [admitted(widen(term.pattern)) for term in grant.subscribe.terms]
        # Requests arrive by imports that may be joined into wider ones, and must not go on into a stream.
        heard += disjoint_cover(pattern for pattern in heard if grant.answers.overlapping(pattern))
        others = PatternIndex((pattern, pattern) for pattern in (*stored, *unstored, *heard))
        for lane in stored:
            self._add_stored(lane, alone=len(others.overlapping(lane)) == 1 and lane[0] not in ("*", ">"))
        if unstored:
            self._add_unstored(unstored, stored_lanes, grant.subscribe)

    def _holes(self, pattern: Pattern) -> list[Pattern]:
        return [term.pattern for term in self.denied.within(pattern).terms]

    def _stored_pieces(self, pattern: Pattern) -> list[tuple[str, Pattern]]:
        pieces = [(stream, meet(pattern, stored) or ()) for stream, stored in self.storage.overlapping(pattern)]
        return [(stream, p) for stream, p in pieces if self.storage.declared[stream].within(p) - self.denied]

    def _add_lane(self, lane: Pattern) -> str:
        # Numbered by its pattern, so that a lane, and what others import from it, outlasts changes to the rest.
        number = crc32(self.draft.impersonal(spell(lane)).encode())
        while number in self._lane_numbers:
            number += 1
        self._lane_numbers.add(number)
        prefix = f"{names.LANE}._{number}."
        self.lanes.append(require_anchored(lane))
        self.draft.map(spell(lane), "", prefix)
        self.draft.publish.add(prefix, [lane], self._holes(lane) + reserved_parts(lane, _NEVER_PUBLISHED[:3]))
        return prefix

    def _add_stored(self, lane: Pattern, *, alone: bool) -> None:
        by_stream: dict[str, list[Pattern]] = {}
        for stream, piece in self._stored_pieces(lane):
            by_stream.setdefault(stream, []).append(piece)
        holes, rest = self._holes(lane), self.granted.within(lane) - self.storage.everything
        # With no lane, an answer that is aimed at a hole would be stored under some other subject of the pattern.
        if alone and not holes and not rest:
            self.draft.publish.add(prefix := "", [lane], ())
        else:
            prefix = self._add_lane(lane)
        cuts_a_stream = any(self.storage.declared[stream].within(hole) for stream in by_stream for hole in holes)
        source = self._add_checkpoint(prefix, lane, holes) if cuts_a_stream else prefix
        for stream, pieces in by_stream.items():
            doors = spelt_out(pieces)
            if pair := first_overlap(doors):
                raise Unenforceable(
                    lane,
                    f"publishes {show(lane)}, which would enter stream {stream!r} twice: "
                    f"as {show(pair[0])} and as {show(pair[1])}",
                    "give one of those two patterns a stream of its own, and `except` it from this one",
                )
            for door in map(spell, doors):
                self.draft.take("service", names.stream_account(stream), f"{names.DOOR}.{door}", source + door)
        if rest:
            self._add_lane_outlets(prefix, lane, rest)

    def _add_checkpoint(self, prefix: str, lane: Pattern, holes: list[Pattern]) -> str:
        """A second hop, since a mapping to the sink beside the lane's own would win only by chance."""
        checkpoint = prefix.replace(names.LANE, names.CHECKPOINT)
        self.draft.exports.add(Export("service", f"{names.CHECKPOINT}.>"))
        self.draft.take("service", self.draft.name, checkpoint + spell(lane), prefix + spell(lane))
        for hole in holes:
            self.draft.map(spell(hole), checkpoint, f"{names.SINK}.")
        return checkpoint

    def _add_lane_outlets(self, prefix: str, lane: Pattern, unstored: SubjectSet) -> None:
        """For the part of a lane that a stream excepts and no other stores."""
        patterns = spelt_out(term.pattern for term in unstored.terms)
        if not SubjectSet.of(*patterns) <= unstored or first_overlap(patterns):
            raise Unenforceable(
                lane,
                f"publishes {show(lane)}, whose unstored part ({unstored}) cannot be told from the rest by patterns",
                f"store that part too, in a stream with `{entry('subjects', *patterns)}`",
            )
        for pattern in patterns:
            self._add_outlet(prefix, pattern, SubjectSet.of(pattern))

    def _add_unstored(self, patterns: list[Pattern], stored_lanes: SubjectSet, read: SubjectSet) -> None:
        """A pattern keeps its name where it can, which is fastest, and must where it has holes or stored parts."""
        kept = dict.fromkeys(p for p in patterns if self._holes(p) or stored_lanes.overlapping(p))
        index = PatternIndex((pattern, pattern) for pattern in patterns)
        for pattern in [pattern for pattern in patterns if pattern not in kept]:
            # The server takes two accounts that export and import one subject for a cycle.
            if read.overlapping(pattern) or any(other in kept for other in index.overlapping(pattern)):
                self._add_outlet(self._add_lane(pattern), pattern, SubjectSet.of(pattern))
            else:
                kept[pattern] = None
        mapped = SubjectSet.of(*self.lanes)
        for pattern in kept:
            holes = [require_anchored(hole) for hole in self._holes(pattern)]
            self.draft.publish.add("", [pattern], holes + reserved_parts(pattern, _NEVER_PUBLISHED))
            for hole in holes:
                self.draft.map(spell(hole), "", f"{names.SINK}.")
            self._add_outlet("", pattern, self.granted.within(pattern) - mapped)

    def _add_outlet(self, prefix: str, pattern: Pattern, subjects: SubjectSet) -> None:
        self.outlets.append(Outlet(prefix, pattern, subjects))
        self.draft.exports.add(Export("stream", f"{names.LANE}.>" if prefix else spell(pattern)))
