"""What a service may subscribe to, and its share of each stream's copies."""

from collections.abc import Iterable
from functools import cached_property

from provision.compiler.draft import Draft
from provision.compiler.fences import (
    Unenforceable,
    allow_and_deny,
    deniable,
    disjoint_cover,
    entry,
    is_anchored,
    require_anchored,
    reserved_parts,
    spelt_out,
)
from provision.compiler.storage import Storage
from provision.plan import names
from provision.subjects import Pattern, SubjectSet, admitted, maximal, meet, show, spell, widen

_NEVER_HEARD = tuple(f"{prefix}.>" for prefix in ("$SYS", names.DOOR, names.LANE, names.CHECKPOINT, names.SINK))


class Reading:
    """One service's subscribe grant, as the patterns that the broker is given."""

    def __init__(self, granted: SubjectSet, storage: Storage) -> None:
        self.granted, self.storage = granted, storage

    @cached_property
    def _permission(self) -> tuple[list[Pattern], list[Pattern]]:
        return allow_and_deny(self.granted)

    @property
    def allow(self) -> list[Pattern]:
        return self._permission[0]

    def shares(self, patterns: Iterable[Pattern]) -> dict[str, list[Pattern]]:
        """For each stream, patterns that do not overlap and that cover the granted part of these in it."""
        found: dict[str, list[Pattern]] = {}
        for pattern in patterns:
            for stream in self.storage.storing(self.granted.within(pattern)):
                found.setdefault(stream, []).append(widen(pattern))
        return {stream: disjoint_cover(share) for stream, share in found.items()}

    def add_to(self, draft: Draft, unstored_arrivals: SubjectSet, barred: list[Pattern]) -> None:
        # A wildcard in place of a set of values serves any number of services. Only where it leaks are they listed:
        # in the permission if that is enough, else in the imports too.
        imported = allow = self.allow
        for listed_in_imports in (False, True, True):
            shares, permitted = self.shares(imported), maximal(map(widen, allow))
            stored = (SubjectSet.of(*share) & self.storage.holds[stream] for stream, share in shares.items())
            deny = [*map(require_anchored, self._permission[1]), *self._precautions(permitted, barred)]
            heard = SubjectSet.union([*stored, unstored_arrivals]) & SubjectSet.of(*map(admitted, permitted))
            leak = heard - self.granted
            deny += [pattern for pattern in deniable(leak, self.granted) if is_anchored(pattern)]
            if not (leak := leak - SubjectSet.of(*deny)):
                break
            loose = [p for p in self.allow if widen(p) != p and leak.within(admitted(widen(p)))]
            if not loose:
                break
            allow = [*(pattern for pattern in allow if pattern not in loose), *spelt_out(loose)]
            imported = allow if listed_in_imports else imported
        if leak:
            raise self._too_wide(leak)
        draft.subscribe.add("", permitted, maximal(deny))
        for stream, share in shares.items():
            for subject in map(spell, share):
                draft.take("stream", names.stream_account(stream), f"{names.COPY}.{subject}", subject)

    def _precautions(self, permitted: list[Pattern], barred: list[Pattern]) -> list[Pattern]:
        """Denials that make the permissions a fence of their own, wherever they cost nothing that is granted."""
        deeper = [(*pattern, ">") for pattern in permitted if pattern[-1] == "*"]
        guarded = [pattern for pattern in barred if any(meet(pattern, admitted(other)) for other in permitted)]
        harmless = [p for p in (*deeper, *guarded) if is_anchored(p) and not self.granted.within(p)]
        return harmless + [part for pattern in permitted for part in reserved_parts(admitted(pattern), _NEVER_HEARD)]

    def _too_wide(self, leak: SubjectSet) -> Unenforceable:
        culprits = [pattern for pattern in self.allow if leak.within(admitted(widen(pattern)))]
        cover = disjoint_cover(map(widen, self.allow))
        wider = next((pattern for pattern in cover if leak.within(pattern)), admitted(culprits[0]))
        patterns = " and ".join(show(pattern) for pattern in self.allow if meet(pattern, wider))
        return Unenforceable(
            culprits[0],
            f"subscribes to {patterns}, which NATS cannot deliver once each without admitting {leak.example()} too",
            f"grant `{entry('subjects', wider)}` in their place, or narrow them until they do not overlap",
        )

    def filters(self, topic: Pattern) -> dict[str, list[Pattern]]:
        """For each stream, the filters of a consumer that gets exactly the granted part of the topic."""
        near = maximal(term.pattern for term in self.granted.overlapping(topic))
        pieces = [meet(pattern, topic) or () for pattern in near]
        filters = self.shares(pieces)
        for stream in filters:
            if self._excess(stream, filters[stream]):
                filters[stream] = self.shares(spelt_out(pieces))[stream]
            if excess := self._excess(stream, filters[stream]):
                unwanted = [term.pattern for term in excess.terms]
                raise Unenforceable(
                    filters[stream][0],
                    f"reads {' and '.join(map(show, filters[stream]))} from stream {stream!r} through Dapr, "
                    f"and a consumer's filters cannot leave out {excess}",
                    f"subscribe to narrower topics; or add `{entry('except', *unwanted)}` to that stream, "
                    "and store those subjects in another",
                )
            for pattern in filters[stream]:
                if not (is_anchored(pattern) or self.storage.holds[stream] <= self.granted):
                    require_anchored(pattern)  # It would also match what is stored under the door's name.
        return filters

    def _excess(self, stream: str, filters: list[Pattern]) -> SubjectSet:
        return (SubjectSet.of(*filters) & self.storage.holds[stream]) - self.granted
