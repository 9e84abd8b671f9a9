"""`can` and `who`."""

from provision.analysis.causes import Causes
from provision.analysis.findings import Citation, Holder, Verdict
from provision.diagnostics import BadInput, Diagnostic, Span, nearest
from provision.policy import ACTIONS, Action
from provision.subjects import NOTHING, Malformed, SubjectSet, check_pattern, is_reserved, parse

QUESTION = Span("question")


class Questions:
    """`at` is where a question comes from, such as a row of a table, for the error if it is malformed."""

    def __init__(self, causes: Causes) -> None:
        self.causes, self.access = causes, causes.access

    def allows(self, service: str, action: Action, subject: str, at: Span = QUESTION) -> bool:
        asked = self.asked(action, subject, at)
        if service not in (services := self.access.plan.cohort_of):
            raise BadInput(Diagnostic(at, f"there is no service {service!r}", nearest(service, services, "declare it")))
        return bool(asked) and asked <= self.access.of(service, action)

    def can(self, service: str, action: Action, subject: str, at: Span = QUESTION) -> Verdict:
        allowed, asked = self.allows(service, action, subject, at), self.asked(action, subject, at)
        if allowed:
            because = self.causes.allowing(service, action, asked.example())
        elif not asked:
            because = (Citation(at, "subjects that start with `$` or `_` are reserved, and no grant covers them"),)
        else:
            access = self.access.of(service, action)
            because = self.causes.denying(service, action, (missing := (asked - access).example()))
            if part := asked & access:
                text = f"{service} may {action} a part ({part}), but not {missing}"
                because = (Citation(self.causes.place_of(service), text), *because)
        return Verdict(service=service, action=action, subject=subject, allowed=allowed, because=because)

    def who(self, action: Action, pattern: str) -> list[Holder]:
        asked, found = self.asked(action, pattern), []
        for name in self.access.holders(action).of(asked):
            part = self.access.of(name, action) & asked
            example = part.example()
            because = self.causes.allowing(name, action, example)
            found.append(
                Holder(service=name, whole=asked <= part, subjects=str(part), example=example, because=because)
            )
        return found

    def asked(self, action: Action, text: str, at: Span = QUESTION) -> SubjectSet:
        """The subjects that a question is about. None of them is reserved."""
        if action not in ACTIONS:
            raise BadInput(Diagnostic(at, f"{action!r} is not an action", "write `publish` or `subscribe`"))
        try:
            check_pattern(text)
        except Malformed as error:
            raise BadInput(Diagnostic(at, f"the subject {text[:200]!r} {error.cause}", error.fix)) from None
        pattern, grants = parse(text), self.causes.grants
        if pattern[-1] == "*" and grants and grants.policy.subtree_star:
            pattern = (*pattern[:-1], ">")
        return NOTHING if grants and is_reserved(pattern) else SubjectSet.of(pattern)
