"""Cuts a draft down until the compiler takes it. Each step keeps as much as it can, and none widens access."""

from provision.api import CompiledPolicy
from provision.audit.draft.holdings import Holding
from provision.audit.draft.writer import Writer
from provision.compiler.fences import is_anchored
from provision.diagnostics import BadInput, Diagnostic, Span, listing
from provision.policy import ACTIONS, Action, Policy, read_policy
from provision.subjects import NOTHING, SubjectSet, Term, parse

_PATIENT_ROUNDS = 40  # After these, a service that still does not compile loses all of its access at once.


def settle(writer: Writer) -> str:
    """The text of a policy that passes `check`."""
    repairs, rounds = _Repairs(writer), 0
    while True:
        text = writer.text()
        policy = _read(text)
        try:
            CompiledPolicy(policy).require_passing()
        except BadInput as error:
            rounds += 1
            if not repairs.apply(policy, error.diagnostics, patient=rounds < _PATIENT_ROUNDS):
                raise
        else:
            return text


def _read(text: str) -> Policy:
    return read_policy("draft", lambda name: (name, text.encode()))


class _Repairs:
    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        terms = [term for holding in writer.holdings for each in holding.subjects.values() for term in each.terms]
        self.roots = sorted({str(term.pattern[0]) for term in terms} - {"*", ">"})
        self.stored_roots: set[str] = set()

    def apply(self, policy: Policy, faults: tuple[Diagnostic, ...], *, patient: bool) -> bool:
        """Whether anything changed."""
        writer, before, repaired = self.writer, len(self.writer.losses), set[int]()
        channels = {(each.place / "subjects").span: writer.channels[name] for name, each in policy.channels.items()}
        streams = sorted((each.place.key_span.line, name) for name, each in policy.streams.items())
        first_service = min((each.place.key_span.line for each in policy.services.values()), default=0)
        for fault in faults:
            holding = writer.holding_of.get(fault.cause.removeprefix("for ").split(maxsplit=1)[0].rstrip(","))
            stream = next((name for line, name in reversed(streams) if line <= fault.at.line < first_service), None)
            if stream and writer.streams.pop(stream, None):
                writer.losses.append((Span(stream), f"the stream {stream}, of which `check` says: {fault.cause}"))
            elif holding and id(holding) not in repaired:
                repaired.add(id(holding))
                self._repair(holding, channels.get(fault.at) if patient else None, fault)
        return len(writer.losses) > before

    def _repair(self, holding: Holding, channel: Term | None, fault: Diagnostic) -> None:
        if self._anchor(holding):
            return
        if holding.answers and "answer" in fault.cause:
            holding.answers = False
            self.writer.lose(holding, f"answering requests, since it {fault.cause.partition(' ')[2]}")
        elif not (channel and "stream" in fault.fix and self._store(channel, holding, fault)):
            self._drop(holding, channel, fault)

    def _anchor(self, holding: Holding) -> bool:
        """A wildcard for the first token also covers the broker's subjects. The tokens in use can stand for it."""
        in_use, changed = SubjectSet.of(*(each for root in self.roots for each in ((root,), (root, ">")))), False
        for action in ACTIONS:
            terms = holding.subjects[action].terms
            if wide := [term for term in terms if not all(map(is_anchored, (term.pattern, *term.holes)))]:
                narrowed = SubjectSet(wide) & in_use
                holding.subjects[action] = SubjectSet([term for term in terms if term not in wide]) | narrowed
                kept = f"subjects that start with {listing(self.roots)}" if narrowed else "nothing"
                self.writer.lose(holding, f"{action} {SubjectSet(wide)} as a whole; of it, it keeps {kept}")
                changed = True
        return changed

    def _store(self, channel: Term, holding: Holding, fault: Diagnostic) -> bool:
        root = str(channel.pattern[0])
        stored = SubjectSet.of(*(parse(each) for stream in self.writer.streams.values() for each in stream["subjects"]))
        if root not in self.roots or root in self.stored_roots or stored.within((root, ">")):
            return False
        self.stored_roots.add(root)
        name = self.writer.add_stream(root, [(root, ">"), (root,)], "1h")
        self.writer.lose(holding, f"{root}.> as unstored subjects: the stream {name} now keeps them for an hour")
        return True

    def _drop(self, holding: Holding, channel: Term | None, fault: Diagnostic) -> None:
        holders = [action for action in ACTIONS if channel in holding.subjects[action].terms]
        said: Action = "publish" if " publishes " in fault.cause.partition(",")[0] else "subscribe"
        for action in [said] if len(holders) > 1 else holders or ACTIONS:
            subjects = holding.subjects[action]
            lost = SubjectSet([channel]) if holders else subjects
            if lost:
                holding.subjects[action] = (
                    SubjectSet([t for t in subjects.terms if t != channel]) if holders else NOTHING
                )
                self.writer.lose(holding, f"{action} {lost}, of which `check` says: {fault.cause}")
