"""What a broker should hold. It has no secret, and `msgspec.json` can store it."""

from functools import cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from provision.credentials import AccountSpec, account_specs
from provision.layout.jetstream import ConsumerSpec, StreamSpec, consumer_specs, stream_specs
from provision.plan import Plan, names
from provision.subjects import SubjectSet, Term, instances, parse, spell

Terms = tuple[tuple[str, tuple[str, ...]], ...]  # Patterns, each with its holes.


class Desired(Struct, frozen=True, omit_defaults=True):
    """The whole of a Plan, or a part of it that can be observed and applied alone.

    A `stream` part is one stream with its account, and only ever adds to that account's sinks. The `access` part is
    all the rest, consumers included, and takes away the sinks that are no longer needed. Apply it after the streams.
    An `account` part is one service's account and nothing else, which is all that a change of its keys needs.
    """

    part: Literal["all", "stream", "access", "account"] = "all"
    accounts: tuple[AccountSpec, ...] = ()
    streams: tuple[StreamSpec, ...] = ()
    consumers: tuple[ConsumerSpec, ...] = ()
    reads: dict[str, Terms] = {}  # What each service is granted. It tells a backlog from what was taken away.

    @staticmethod
    def of(plan: Plan, *, replicas: int = 1, storage: int | None = None) -> "Desired":
        """`storage` limits each account that has streams, in bytes over all replicas."""
        spelt = cache(_spelt)
        return Desired(
            accounts=tuple(account_specs(plan, storage)),
            streams=tuple(stream_specs(plan, replicas)),
            consumers=tuple(consumer_specs(plan)),
            reads={name: spelt(service.may_subscribe) for name, service in plan.services.items()},
        )

    def stream(self, name: str) -> "Desired":
        account = names.stream_account(name)
        accounts = tuple(each for each in self.accounts if each.name == account)
        return Desired("stream", accounts, tuple(each for each in self.streams if each.account == account))

    def account(self, service: str) -> "Desired":
        return Desired("account", tuple(each for each in self.accounts if each.name == service))

    @property
    def is_one_account(self) -> bool:
        return self.part in ("stream", "account")

    def access(self) -> "Desired":
        streams = tuple(each for each in self.streams if not is_stream_account(each.account))
        return replace(self, part="access", streams=streams)

    def removal(self) -> "Desired":
        """The same part with nothing in it. Applying that deletes its streams and suspends its accounts."""
        own = self.accounts if self.part == "stream" else ()
        return Desired(self.part, tuple(AccountSpec(name=each.name, suspended=True) for each in own))

    def readable(self, service: str) -> SubjectSet:
        terms = self.reads.get(service, ())
        return SubjectSet([Term.of(parse(pattern), map(parse, holes)) for pattern, holes in terms])


def is_stream_account(account: str) -> bool:
    return account.startswith(names.stream_account(""))


def is_service_account(account: str) -> bool:
    return "." not in account


def gateway_of(account: str) -> str | None:
    """The gateway whose relay this account is, if it is one."""
    prefix = names.relay_account("")
    return account.removeprefix(prefix) if account.startswith(prefix) else None


def _spelt(subjects: SubjectSet) -> Terms:
    """A set of values, such as any declared service, becomes `*`, as it does in an import."""
    return tuple(
        (spell(pattern), tuple(spell(each) for hole in holes for each in instances(hole)))
        for pattern, holes in subjects.terms
    )
