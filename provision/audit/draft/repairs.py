"""Cuts a draft down until the compiler takes it. Each step keeps as much as it can, and none widens access."""

import re

from provision.api import CompiledPolicy
from provision.audit.draft.holdings import Holding
from provision.audit.draft.writer import Writer
from provision.compiler.fences import is_anchored
from provision.diagnostics import BadInput, Diagnostic, listing
from provision.policy import ACTIONS, Action, Policy, read_policy
from provision.subjects import NOTHING, SubjectSet, Term, is_literal, parse

_ABOUT_A_STREAM = re.compile(r"streams? '([\w-]+)'")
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
        single = (term.pattern for term in terms if is_literal(term.pattern) and not term.pattern[1:])
        self.in_use = SubjectSet.of(*((root, ">") for root in self.roots), *single)
        self.stored_roots: set[str] = set()

    def apply(self, policy: Policy, faults: tuple[Diagnostic, ...], *, patient: bool) -> bool:
        """Whether anything changed."""
        writer, before, repaired = self.writer, self.writer.changes, set[int]()
        channels = {(each.place / "subjects").span: writer.channels[name] for name, each in policy.channels.items()}
        for fault in faults:
            if streams := _ABOUT_A_STREAM.match(fault.cause):
                writer.remove_stream(streams[1], fault.cause)
            elif holding := writer.holding_of.get(fault.cause.removeprefix("for ").split()[0].rstrip(",")):
                if id(holding) not in repaired:
                    self._repair(holding, channels.get(fault.at) if patient else None, fault)
                repaired.add(id(holding))
            else:
                for name in list(writer.streams):
                    writer.remove_stream(name, fault.cause)
        return writer.changes > before

    def _repair(self, holding: Holding, channel: Term | None, fault: Diagnostic) -> None:
        if self._anchor(holding):
            return
        if holding.answers and "answer" in fault.cause:
            holding.answers = False
            self.writer.lose(holding, f"answering requests, since it {fault.cause.partition(' ')[2]}")
        elif not (channel and "stream" in fault.fix and self._store(channel, holding)):
            self._drop(holding, channel, fault)

    def _anchor(self, holding: Holding) -> bool:
        """A wildcard for the first token also covers the broker's subjects. The tokens in use can stand for it."""
        changed = False
        for action in ACTIONS:
            terms = holding.subjects[action].terms
            if wide := [term for term in terms if not all(map(is_anchored, (term.pattern, *term.holes)))]:
                narrowed = SubjectSet(wide) & self.in_use
                holding.subjects[action] = SubjectSet([term for term in terms if term not in wide]) | narrowed
                kept = f"the subjects under {listing(self.roots)}" if narrowed else "nothing"
                self.writer.lose(holding, f"{action} {SubjectSet(wide)} as a whole; of it, it keeps {kept}")
                changed = True
        return changed

    def _store(self, channel: Term, holding: Holding) -> bool:
        root = str(channel.pattern[0])
        stored = SubjectSet.of(*(parse(each) for stream in self.writer.streams.values() for each in stream["subjects"]))
        if root not in self.roots or root in self.stored_roots or stored.within((root, ">")):
            return False
        self.stored_roots.add(root)
        note = f"{root}.> as unstored subjects: a stream now keeps them for an hour, as they need one to be routed"
        self.writer.add_stream(root, [(root, ">"), (root,)], "1h", holding.users[0].at, note, wanted=False)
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
