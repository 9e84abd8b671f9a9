"""The broker's configuration as frozen records. Subjects are spelt as NATS spells them; times are in seconds."""

from typing import Literal

from msgspec import Struct

from provision.diagnostics import Span
from provision.subjects import NOTHING, SubjectSet

Kind = Literal["service", "stream"]


class Permission(Struct, frozen=True):
    """With NATS's meaning: an empty `allow` admits everything, and `deny` wins."""

    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()


class Export(Struct, frozen=True, order=True):
    """Private: an importer needs an activation token."""

    kind: Kind
    subject: str


class Import(Struct, frozen=True, gc=False):
    """A `service` import carries messages from `local` to the exporter's `subject`, a `stream` import the other way."""

    kind: Kind
    account: str
    subject: str
    local: str
    at: Span | None = None  # Only a set-up that was read from someone else's files has places.


class Mapping(Struct, frozen=True, gc=False):
    """In `target`, wildcards follow `subjects.Transform`. Where sources overlap, the server picks any one."""

    source: str
    target: str
    at: Span | None = None


class Source(Struct, frozen=True):
    """Another stream whose messages are copied in, through `consumer` if it is in another account."""

    account: str
    stream: str
    consumer: str | None = None
    deliver: str | None = None


class Stream(Struct, frozen=True, kw_only=True):
    name: str
    listens: tuple[str, ...] = ()
    transform: Mapping | None = None
    republish: Mapping | None = None
    sources: tuple[Source, ...] = ()
    subjects: SubjectSet = NOTHING  # What it is declared to store, under the stored names.
    holds: SubjectSet = NOTHING  # The part of that which can be there. Analysis proves that writers keep to it.
    max_age: float | None = None
    max_bytes: int | None = None
    max_msgs: int | None = None
    drop_old: bool = False
    deduplicates: bool = True
    idle_consumer_life: float | None = None  # How long a consumer that a client made outlives its client.
    notice: str | None = None  # The one message that a directory stream holds, published to `listens[0]`.


class Consumer(Struct, frozen=True, kw_only=True):
    """A durable push consumer that starts at new messages."""

    account: str
    stream: str
    name: str
    service: str
    topic: str | None  # None if it feeds a gateway's own stream, and is then acked by flow control.
    filters: tuple[str, ...]
    deliver: str
    group: str | None = None
    ack_wait: float | None = None
    max_ack_pending: int | None = None


class Account(Struct, frozen=True, kw_only=True):
    """`role` is `service` for the account that a service logs in to. Nobody but the provisioner enters the others."""

    name: str
    role: Literal["service", "stream", "directory", "relay", "foreign"]
    exports: tuple[Export, ...] = ()
    imports: tuple[Import, ...] = ()
    mappings: tuple[Mapping, ...] = ()
    streams: tuple[Stream, ...] = ()
    # For a set-up that was read from files: whether it may have more streams, and the consumers that no service owns.
    unlisted_streams: bool = False
    consumers: tuple[Consumer, ...] = ()
    # On one server, what a service import brings is not exported again. A hop to another server loses that mark.
    on_one_server: bool = False

    @property
    def has_jetstream(self) -> bool:
        return self.unlisted_streams or bool(self.streams)


class Subscription(Struct, frozen=True, kw_only=True):
    alias: str  # Stable while the topic is, and safe in a file name, a subject and a Kubernetes name.
    topic: str
    route: str | None  # None if the application declares the subscription in its code.
    dead_letter: str | None
    receives: SubjectSet  # The granted part of the topic.


class Sidecar(Struct, frozen=True, kw_only=True):
    subscriptions: tuple[Subscription, ...] = ()
    runtime_topics: bool = False
    retries: int = 0
    retry_delay: float = 0
    runtime_timing: tuple[float, int] | None = None  # `ack_wait` and `max_ack_pending` of the consumers that it makes.


class Service(Struct, frozen=True, kw_only=True):
    """One user of the broker. `publish` and `subscribe` are its permissions; the `may_` sets are what it is granted."""

    name: str
    account: str
    publish: Permission
    subscribe: Permission
    may_publish: SubjectSet
    may_subscribe: SubjectSet
    may_request: SubjectSet = NOTHING  # Within `may_publish`.
    may_answer: SubjectSet = NOTHING  # Within `may_subscribe`.
    unheard: SubjectSet = NOTHING  # What `subscribe` admits, and a deny for a queue group still stops.
    roles: frozenset[str] = frozenset()
    values: tuple[tuple[str, str], ...] = ()  # For `{name}` in a rule, `service` included.
    sidecar: Sidecar | None = None
    callers: tuple[str, ...] = ()  # The services that it acts for, if it is a gateway.
    at: Span | None = None
