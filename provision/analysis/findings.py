"""The answers of the analysis, as records that every output format reads."""

from typing import Literal

from msgspec import Struct

from provision.diagnostics import Span
from provision.policy import Action


class Citation(Struct, frozen=True):
    """A line that has a part in an answer."""

    at: Span
    text: str

    def __str__(self) -> str:
        return f"{self.at}: {self.text}"


class Finding(Struct, frozen=True, kw_only=True):
    """`rule` is the name of a guard or invariant, or the id of a built-in check."""

    rule: str
    severity: Literal["error", "warning", "note"] = "error"
    message: str
    at: Span
    services: tuple[str, ...] = ()  # The first is the one in the example. For `no_flow`, the chain in order.
    action: Action | None = None
    subject: str | None = None
    because: tuple[Citation, ...] = ()
    fix: str | None = None

    def __str__(self) -> str:
        lines = [f"{self.at}: {self.severity}: {self.rule}: {self.message}", *map(str, self.because)]
        return "\n  ".join([*lines, f"fix: {self.fix}"] if self.fix else lines)


class Proof(Struct, frozen=True, kw_only=True):
    """One claim about every subject and every route. It holds if it has no failures."""

    name: str
    kind: Literal["guard", "invariant", "built-in", "test"]
    statement: str
    at: Span
    failures: tuple[Finding, ...] = ()

    @property
    def holds(self) -> bool:
        return not self.failures


class Verdict(Struct, frozen=True, kw_only=True):
    """True when allowed. For a pattern, that means all of it."""

    service: str
    action: Action
    subject: str
    allowed: bool
    because: tuple[Citation, ...] = ()

    def __bool__(self) -> bool:
        return self.allowed


class Holder(Struct, frozen=True, kw_only=True):
    """A service that may use all of a pattern, or the part that `subjects` spells."""

    service: str
    whole: bool
    subjects: str
    example: str
    because: tuple[Citation, ...] = ()
