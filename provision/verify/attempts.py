"""What is to be tried, and what came of it."""

from typing import Literal, get_args

from msgspec import Struct

from provision.diagnostics import Span
from provision.policy import Action

Kind = Literal["invariant", "guard", "test", "case", "access", "leak", "dapr", "plan"]


class Check(Struct, frozen=True):
    """A claim that attempts are evidence for."""

    kind: Kind
    name: str
    statement: str
    at: Span | None = None


GRANTS = Check("access", "grants", "each grant works; a message is stored once and delivered once, to its sender too")
ADMITTED = Check("access", "grants", "the permissions admit each grant")
DEFAULT_DENY = Check("access", "deny-by-default", "what no channel grants to a service is refused")
REQUESTS = Check("access", "request-reply", "a responder answers each request once, and can do nothing else")
CONSUMERS = Check("access", "consumers", "a sidecar's consumers deliver what is granted, once, and nothing else")
SIDECARS = Check("dapr", "sidecars", "a real sidecar delivers a message for each declared subscription")
PLAN = Check("plan", "plan", "every node holds the accounts, streams and consumers of the policy, and no others")
DEEP_TOPICS = Check("leak", "L1", "a grant of a subtree reaches topics at any depth")
WIDER_WILDCARD = Check("leak", "L2", "a grant that ends in `*` admits nothing deeper")
OWN_CONSUMER = Check("leak", "L3", "no service reads a stream through the JetStream API")
EAVESDROPPING = Check("leak", "L4", "no service hears another's inbox")
REPLY_SUBJECT = Check("leak", "L5", "a reply subject makes nobody write for a service")
DELIVER_SUBJECT = Check("leak", "L6", "a consumer's deliver subject makes nobody write for a service")
NO_GRANT = Check("leak", "L7", "a service with no grant can log in, and do nothing")


class Attempt(Struct, frozen=True, kw_only=True):
    """`control` says what showed that the message could flow. Without one, a refusal is not `ok`."""

    check: Check
    ok: bool
    saw: str
    service: str | None = None
    action: Action | None = None
    subject: str | None = None
    expected: Literal["allow", "deny"] | None = None
    through: str | None = None  # The gateway whose credentials were used.
    control: str | None = None
    at: Span | None = None

    @property
    def claim(self) -> str:
        if not self.service:
            return self.check.statement
        through = f" through {self.through}" if self.through else ""
        return f"{self.service} {'can' if self.expected == 'allow' else 'cannot'} {self.action} {self.subject}{through}"

    @property
    def evidence(self) -> str:
        return f"{self.saw}; control: {self.control}" if self.control else self.saw


class Trial(Struct, frozen=True):
    """One concrete subject to try. `login` is the service itself, or a gateway that acts for it."""

    check: Check
    service: str
    login: str
    action: Action
    subject: str
    allowed: bool
    at: Span | None = None

    def result(self, ok: bool, saw: str, control: str | None = None, check: Check | None = None) -> Attempt:
        return Attempt(
            check=check or self.check,
            ok=ok and (self.allowed or control is not None),
            saw=saw if self.allowed or control or not ok else f"{saw}, but the control did not flow either",
            service=self.service,
            action=self.action,
            subject=self.subject,
            expected="allow" if self.allowed else "deny",
            through=self.login if self.login != self.service else None,
            control=control,
            at=self.at,
        )


class Verification(Struct, frozen=True, kw_only=True):
    """True when every attempt went as the policy says."""

    policy: str
    deployed: bool
    attempts: tuple[Attempt, ...]

    @property
    def failures(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if not attempt.ok]

    def by_check(self) -> dict[Check, list[Attempt]]:
        kinds = get_args(Kind)
        groups: dict[Check, list[Attempt]] = {}
        for attempt in self.attempts:
            groups.setdefault(attempt.check, []).append(attempt)
        return {check: groups[check] for check in sorted(groups, key=lambda c: (kinds.index(c.kind), c.name))}

    def __bool__(self) -> bool:
        return not self.failures
