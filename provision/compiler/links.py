"""Subjects that no stream stores, and requests: imports straight from one service's account to another's."""

from collections.abc import Mapping

from provision.compiler.draft import Draft
from provision.compiler.fences import (
    Unenforceable,
    disjoint_cover,
    is_anchored,
    require_anchored,
    spelt_out,
)
from provision.compiler.publishing import Outlet
from provision.compiler.storage import Storage
from provision.plan import Export, Import, names
from provision.policy import Grant
from provision.subjects import Pattern, PatternIndex, SubjectSet, covers, meet, parse, show, spell, widen

MOST_LINKS = 100_000


class Links:
    def __init__(
        self,
        outlets: Mapping[str, list[Outlet]],
        drafts: Mapping[str, Draft],
        grants: Mapping[str, Grant],
        storage: Storage,
    ) -> None:
        self.outlets, self.drafts, self.grants, self.storage = outlets, drafts, grants, storage
        self._index = PatternIndex((outlet.pattern, outlet) for each in outlets.values() for outlet in each)
        self._unmapped = {
            writer: PatternIndex((outlet.pattern, outlet.pattern) for outlet in each if not outlet.prefix)
            for writer, each in outlets.items()
            if each
        }
        self.count = 0

    def connect(self, reader: str, allow: list[Pattern]) -> SubjectSet:
        """Adds the imports by which the reader hears its writers, and returns all that can arrive by them."""
        grant = self.grants[reader]
        if grant.answers:
            self._accept_requests(reader, allow)
        wanted: dict[Outlet, list[Pattern]] = {}
        for pattern in allow:
            for outlet in self._index.overlapping(pattern):
                piece = meet(pattern, outlet.pattern) or ()
                if outlet.subjects & grant.subscribe.within(piece):
                    wanted.setdefault(outlet, []).append(piece)
        # What a service publishes under its own name reaches its own subscriptions with no import.
        arriving = [outlet.subjects for outlet in self.outlets[reader] if not outlet.prefix]
        unmapped: dict[str, list[SubjectSet]] = {}
        for outlet, pieces in wanted.items():
            if outlet.writer == reader and not outlet.prefix:
                continue
            for piece in disjoint_cover(spelt_out(pieces)):
                arriving.append(self._link(outlet, reader, require_anchored(piece)))
                if not outlet.prefix:
                    unmapped.setdefault(outlet.writer, []).append(arriving[-1] & grant.subscribe)
        for writer, flows in unmapped.items():
            self._check_once(writer, flows)
        return SubjectSet.union(arriving)

    def _link(self, outlet: Outlet, reader: str, piece: Pattern) -> SubjectSet:
        self.count += 1
        if self.count > MOST_LINKS:
            cause = f"takes the imports between services past {MOST_LINKS:,}: each reader needs one from each writer"
            raise Unenforceable(
                piece, cause, f"store these subjects, which needs one each: `{self.storage.entry_for(piece)}`"
            )
        flow, subject = outlet.subjects.within(piece), spell(piece)
        requests = flow & self.grants[outlet.writer].requests & self.grants[reader].answers
        if not requests:
            self.drafts[reader].take("stream", outlet.writer, outlet.prefix + subject, subject)
        elif plain := (flow & self.grants[reader].subscribe) - requests:
            raise Unenforceable(
                piece,
                f"hears {show(piece)} from {outlet.writer} by one import, yet may answer {requests.example()} "
                f"and not {plain.example()}",
                "keep the requests under a prefix that no channel with `publishers` covers",
            )
        else:
            self.drafts[outlet.writer].take("service", reader, f"{names.ASKED}.{subject}", outlet.prefix + subject)
        return flow

    def _accept_requests(self, reader: str, allow: list[Pattern]) -> None:
        draft, answers = self.drafts[reader], self.grants[reader].answers
        draft.exports.add(Export("service", f"{names.ASKED}.>"))
        draft.publish.allow.append(names.ANSWERS)
        # A subject is mapped only once, so a reply subject under this prefix would pass by any sink that it names.
        sunk = [parse(mapping.source) for mapping in draft.mappings if mapping.target.startswith(names.SINK)]
        asked = [pattern for pattern in allow if answers.within(pattern)]
        for pattern in disjoint_cover(spelt_out(widen(p) if is_anchored(widen(p)) else p for p in asked)):
            for outlet in self.outlets[reader]:
                if not outlet.prefix and meet(outlet.pattern, pattern):
                    cause = f"answers requests on {show(pattern)} and publishes part of {show(outlet.pattern)}"
                    fix = "move the requests to a prefix that this service does not publish to"
                    raise Unenforceable(pattern, f"{cause}, so it would pass on the requests that it gets", fix)
            if any(meet(pattern, source) for source in sunk):
                require_anchored(pattern)
            draft.map(spell(pattern), f"{names.ASKED}.", "")

    def _check_once(self, writer: str, flows: list[SubjectSet]) -> None:
        index = PatternIndex((term.pattern, number) for number, flow in enumerate(flows) for term in flow.terms)
        near = ((n, m) for n, flow in enumerate(flows) for term in flow.terms for m in index.overlapping(term.pattern))
        for one, other in near:
            if one < other and (twice := flows[one] & flows[other]):
                patterns = [outlet.pattern for outlet in self.outlets[writer] if twice.within(outlet.pattern)]
                raise Unenforceable(
                    twice.terms[0].pattern,
                    f"would hear {twice.example()} twice: {writer} publishes {' and '.join(map(show, patterns))}",
                    f"store these subjects: `{self.storage.entry_for(*patterns)}`",
                )

    def check_no_cycle(self, reader: str) -> None:
        """The server drops an import, silently, if it leads back through accounts that export what they import."""
        for link in self.drafts[reader].imports:
            if (
                link.account in self._unmapped
                and link.kind == "stream"
                and self._leads_back(link.account, parse(link.local), {reader})
            ):
                pattern = parse(link.local)
                raise Unenforceable(
                    pattern,
                    f"reads {link.local} from {link.account}, which both reads it and publishes a part of it; "
                    "NATS takes that for a cycle of imports",
                    f"store these subjects: `{self.storage.entry_for(pattern)}`",
                )

    def _leads_back(self, account: str, pattern: Pattern, visited: set[str]) -> bool:
        exported = self._unmapped[account].overlapping(pattern) if account in self._unmapped else ()
        if not any(covers(other, pattern) for other in exported):
            return False
        onward: list[Import] = [i for i in self.drafts[account].imports if i.kind == "stream"]
        visited.update([account] if any(meet(pattern, parse(link.local)) for link in onward) else [])
        return any(
            link.account in visited
            or self._leads_back(link.account, local if covers(pattern, local) else pattern, visited)
            for link in onward
            if meet(pattern, local := parse(link.local))
        )
