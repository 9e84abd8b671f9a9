"""What a development server tells its user."""

from msgspec import Struct

from provision.analysis import Citation
from provision.policy import Action


class Event(Struct, frozen=True, tag_field="event", tag=str.lower):
    """`str` of one is its text."""


class Ready(Event, frozen=True):
    url: str

    def __str__(self) -> str:
        return f"ready {self.url}"


class Applied(Event, frozen=True):
    changes: tuple[str, ...]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        return "\n  ".join(
            ["applied the edit" if self.changes else "the edit changes no access", *self.changes, *self.notes]
        )


class Rejected(Event, frozen=True):
    reason: str

    def __str__(self) -> str:
        return f"{self.reason}\nthe edit was not applied; the server goes on with the last good policy"


class Denied(Event, frozen=True):
    service: str
    action: Action
    subject: str
    because: tuple[Citation, ...]

    def __str__(self) -> str:
        return "\n  ".join([f"denied: {self.service} {self.action} {self.subject}", *map(str, self.because)])


class LoginDenied(Event, frozen=True, tag="login_denied"):
    credentials: str

    def __str__(self) -> str:
        return f"denied: a login with no credentials, or with ones not in force here; use {self.credentials}"
