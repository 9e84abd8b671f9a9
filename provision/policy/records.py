"""A policy file as it is written. The validation and the JSON Schema both come from these records."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

Several = tuple[str, ...] | str  # One item may stand for a list of one.
Patterns = Annotated[
    Several, Meta(description="Subject patterns. `{name}` is `service` or a key of a service's `vars`.")
]
Names = Annotated[Several, Meta(description="Roles or services, or `everyone`. In a channel, also `owner`.")]
Subjects = Annotated[Several, Meta(description="Concrete subjects, with no wildcard.")]
Duration = Annotated[str, Meta(description="A number and a unit (ms, s, m, h, d, w), such as `90s` or `1h30m`.")]
TrailingStar = Annotated[
    Literal["subtree", "token"],
    Meta(description="What a last `*` covers: the whole subtree, or one token as in NATS."),
]


class Record(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Channel(Record, frozen=True, kw_only=True):
    """Who may use some subjects. Channels are the only source of access."""

    subjects: Patterns
    except_: Patterns = field(default=(), name="except")
    publishers: Names = ()
    subscribers: Names = ()
    requesters: Names = ()
    responders: Names = ()
    description: str = ""
    trailing_star: TrailingStar | UnsetType = UNSET


class Actions(Record, frozen=True, kw_only=True):
    """Patterns for one action or both."""

    publish: Patterns | UnsetType = UNSET
    subscribe: Patterns | UnsetType = UNSET


class Guard(Record, frozen=True, kw_only=True):
    """Takes access away, whatever a channel says, and is then proved on the result."""

    who: Names | UnsetType = UNSET
    everyone_but: Names | UnsetType = UNSET
    never: Actions | UnsetType = UNSET
    only: Actions | UnsetType = UNSET
    description: str = ""
    trailing_star: TrailingStar | UnsetType = UNSET


class NoFlow(Record, frozen=True, kw_only=True):
    """No chain of services carries one set of subjects into another."""

    from_: Patterns = field(name="from")
    to: Patterns
    ignoring: Patterns = ()


class Invariant(Guard, frozen=True, kw_only=True):
    """Removes nothing: it holds, or `check` fails."""

    single_writer: Patterns | UnsetType = UNSET
    no_flow: NoFlow | UnsetType = UNSET


class Stream(Record, frozen=True, kw_only=True):
    """What is stored. With no limit, a message is kept until someone removes it."""

    subjects: Patterns
    except_: Patterns = field(default=(), name="except")
    max_age: Duration | UnsetType = UNSET
    max_bytes: Annotated[str | int, Meta(description="A size, such as `500MB` or `10GiB`.")] | UnsetType = UNSET
    max_msgs: Annotated[int, Meta(ge=1, le=1 << 62)] | UnsetType = UNSET
    when_full: Literal["refuse", "drop_old"] = "refuse"
    dead_letters: bool = False
    description: str = ""
    trailing_star: TrailingStar | UnsetType = UNSET


class Subscription(Record, frozen=True, kw_only=True):
    """A durable Dapr subscription. Leave `route` out if the application subscribes in its code."""

    topic: str
    route: str | UnsetType = UNSET
    handler_time: Duration | UnsetType = UNSET
    retries: Annotated[int, Meta(ge=0, le=100)] | UnsetType = UNSET
    dead_letter: str | UnsetType = UNSET
    trailing_star: TrailingStar | UnsetType = UNSET


class Dapr(Record, frozen=True, kw_only=True):
    """The service runs beside a Dapr sidecar."""

    subscriptions: tuple[Subscription, ...] | Subscription = ()
    runtime_topics: bool = False


class Service(Record, frozen=True, kw_only=True):
    """One user of the broker, with its own account and credentials."""

    roles: Several = ()
    vars: dict[str, str] = {}
    dapr: Dapr | UnsetType = UNSET
    acts_for: Names = ()
    description: str = ""


class Tests(Record, frozen=True, kw_only=True):
    """Examples for one service, run by `check` on the model and by `verify` on a server."""

    can_publish: Subjects = ()
    cannot_publish: Subjects = ()
    can_subscribe: Subjects = ()
    cannot_subscribe: Subjects = ()


class PolicyFile(Record, frozen=True, kw_only=True):
    """A nats-provision policy. The main file needs `version`, `name` and `services`; an included one needs none."""

    version: Literal[1] | UnsetType = UNSET
    name: str | UnsetType = UNSET
    description: str = ""
    trailing_star: TrailingStar | UnsetType = UNSET
    include: Annotated[Several, Meta(description="More policy files, relative to this one.")] = ()
    roles: Annotated[dict[str, str] | Several, Meta(description="Each role, with what it is for.")] = ()
    channels: dict[str, Channel] = {}
    guards: dict[str, Guard] = {}
    streams: dict[str, Stream] = {}
    services: dict[str, Service] | UnsetType = UNSET
    invariants: dict[str, Invariant] = {}
    topics: Annotated[Several, Meta(description="Real topics. A pattern that matches none is a warning.")] = ()
    tests: dict[str, Tests] = {}


def as_tuple(value: tuple[str, ...] | str) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value
