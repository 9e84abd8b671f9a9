"""A policy once it is read: one flat, valid whole. A pattern here may still hold `{name}` tokens."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct

from provision.policy.document import Place

Action = Literal["publish", "subscribe"]
ACTIONS: tuple[Action, Action] = ("publish", "subscribe")
Template = tuple[str, ...]
EVERYONE, OWNER = "everyone", "owner"
# Each list of a channel, and the action that it grants.
PARTS: dict[str, Action] = {
    "publishers": "publish",
    "subscribers": "subscribe",
    "requesters": "publish",
    "responders": "subscribe",
}


class Role(Struct, frozen=True):
    name: str
    description: str
    place: Place


class Channel(Struct, frozen=True, kw_only=True):
    name: str
    subjects: tuple[Template, ...]
    excepted: tuple[Template, ...]
    parts: dict[str, tuple[str, ...]]  # The names in each list of PARTS.
    description: str
    place: Place


class NoFlow(NamedTuple):
    source: tuple[Template, ...]
    target: tuple[Template, ...]
    ignoring: tuple[Template, ...]


class Rule(Struct, frozen=True, kw_only=True):
    """A guard or an invariant. It judges those who hold a name in `who` and none in `everyone_but`."""

    name: str
    kind: Literal["guard", "invariant"]
    who: tuple[str, ...]
    everyone_but: tuple[str, ...]
    never: dict[Action, tuple[Template, ...]]
    only: dict[Action, tuple[Template, ...]]
    single_writer: tuple[Template, ...] = ()
    no_flow: NoFlow | None = None
    description: str
    place: Place

    @property
    def uses_values(self) -> bool:
        """Whether `never` or `only` has a `{name}`, and so says something else of each service."""
        return any(placeholders(template) for each in (*self.never.values(), *self.only.values()) for template in each)


class Stream(Struct, frozen=True, kw_only=True):
    name: str
    subjects: tuple[Template, ...]
    excepted: tuple[Template, ...]
    max_age: float | None
    max_bytes: int | None
    max_msgs: int | None
    drop_old: bool
    dead_letters: bool
    description: str
    place: Place


class Subscription(Struct, frozen=True, kw_only=True):
    """It has no place, so that equal ones compare equal: `Service.subscription_place` finds it."""

    topic: Template
    written: str
    route: str | None
    handler_time: float | None
    retries: int | None
    dead_letter: Template | None


class Dapr(Struct, frozen=True, cache_hash=True):
    subscriptions: tuple[Subscription, ...]
    runtime_topics: bool


class Service(Struct, frozen=True, kw_only=True):
    name: str
    roles: tuple[str, ...]
    values: dict[str, str]  # Its `vars`, and `service`.
    dapr: Dapr | None
    acts_for: tuple[str, ...]
    description: str
    section: Place

    @property
    def place(self) -> Place:
        return self.section / self.name

    def subscription_place(self, number: int) -> Place:
        return self.place / "dapr" / "subscriptions" / number


class Example(Struct, frozen=True):
    """One line of `tests`."""

    service: str
    action: Action
    subject: str
    allowed: bool
    place: Place


class Policy(Struct, frozen=True, kw_only=True):
    name: str
    description: str
    subtree_star: bool  # Whether a last `*` covers the subtree in the main file, and so in a question.
    roles: dict[str, Role] = {}
    channels: dict[str, Channel] = {}
    rules: dict[str, Rule] = {}
    streams: dict[str, Stream] = {}
    services: dict[str, Service] = {}
    topics: dict[str, Place] = {}
    tests: list[Example] = []
    files: dict[str, bytes]  # The content of each file, the main one first.
    includes: dict[str, tuple[str, ...]]  # For each file, those that it names under `include`.

    def is_within(self, inner: str, outer: str) -> bool:
        """Whether the one file is the other, or is included by it at any depth."""
        seen: set[str] = set()
        level = {outer}
        while level and inner not in level:
            seen |= level
            level = {name for file in level for name in self.includes[file]} - seen
        return bool(level)


@lru_cache(maxsize=1 << 12)
def placeholders(template: Template) -> tuple[str, ...]:
    return tuple(dict.fromkeys(token[1:-1] for token in template if token[0] == "{"))


def fill(template: Template, values: Mapping[str, str]) -> Template | None:
    """The template with one service's values, or None if the service lacks one."""
    try:
        return tuple([values[token[1:-1]] if token[0] == "{" else token for token in template])
    except KeyError:
        return None
