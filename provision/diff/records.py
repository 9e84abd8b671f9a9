"""A diff, as records that every output format reads."""

from typing import Literal

from msgspec import Struct

from provision.analysis import Citation
from provision.diagnostics import Span, listing
from provision.formats.text import count
from provision.policy import Action
from provision.subjects import NOTHING, SubjectSet

Right = Literal["publish", "subscribe", "request", "answer"]
MOST_NAMES = 20
# Each list of a Diff, gravest first, with its heading.
SECTIONS = {
    "weakened": "Guards and invariants weakened",
    "gained": "Access gained",
    "lost": "Access lost",
    "orphaned": "Topics that lose their last writer or reader",
    "stored": "Stored data",
    "strengthened": "Guards and invariants strengthened",
}


def name_services(names: tuple[str, ...]) -> str:
    """All of them, or the first few of a crowd."""
    return listing(names, MOST_NAMES if len(names) <= MOST_NAMES else 3)


class Change(Struct, frozen=True, kw_only=True):
    """In `subjects`, `{name}` is each service's own value. `example` and `because` are for the first service."""

    message: str
    at: Span  # Always in the new policy.
    services: tuple[str, ...] = ()
    action: Action | None = None
    right: Right | None = None  # A request is a publish that gets its answer; to answer, a service subscribes.
    answers_only: bool = False  # The service has `action` both before and after.
    subjects: SubjectSet = NOTHING
    example: str | None = None
    cause: str | None = None
    because: tuple[Citation, ...] = ()
    rule: str | None = None
    stream: str | None = None
    loses_data: bool = False


class Diff(Struct, frozen=True, kw_only=True):
    """True if anything changes. It is `ok` unless access widens, or a rule or a `cannot_` test weakens."""

    old: str
    new: str
    ok: bool
    weakened: tuple[Change, ...]
    gained: tuple[Change, ...]
    lost: tuple[Change, ...]
    orphaned: tuple[Change, ...]
    stored: tuple[Change, ...]
    strengthened: tuple[Change, ...]
    added_services: tuple[str, ...]
    removed_services: tuple[str, ...]

    def __bool__(self) -> bool:
        return bool(self.sections or self.added_services or self.removed_services)

    @property
    def sections(self) -> dict[str, tuple[Change, ...]]:
        """The lists that are not empty."""
        return {name: changes for name in SECTIONS if (changes := getattr(self, name))}

    @property
    def summary(self) -> str:
        if not self:
            return "No change in access, rules or stored data"
        alarms = []
        if self.weakened:
            alarms.append(f"weakens {count(len({change.rule for change in self.weakened}), 'rule')}")
        if self.gained:
            gainers = {name for change in self.gained for name in change.services}
            alarms.append(f"widens the access of {count(len(gainers), 'service')}")
        alarms = alarms or ["widens no access", "weakens no rule"]
        loss = ", and can lose stored messages" if any(change.loses_data for change in self.stored) else ""
        return f"This change {' and '.join(alarms)}{loss}"
