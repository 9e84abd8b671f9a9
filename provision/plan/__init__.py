"""The Plan: the broker's whole configuration, frozen and free of secrets."""

from functools import cached_property

from msgspec import Struct

from provision.plan.cohort import Cohort, Member
from provision.plan.records import (
    Account,
    Consumer,
    Export,
    Import,
    Kind,
    Mapping,
    Permission,
    Service,
    Sidecar,
    Source,
    Stream,
    Subscription,
)

__all__ = [
    "Account",
    "Cohort",
    "Consumer",
    "Export",
    "Import",
    "Kind",
    "Mapping",
    "Member",
    "Permission",
    "Plan",
    "Service",
    "Sidecar",
    "Source",
    "Stream",
    "Subscription",
]


class Plan(Struct, frozen=True, dict=True):
    """`shared` and `cohorts` are the compact form that proofs read. The properties spell out every service."""

    name: str
    shared: tuple[Account, ...]
    cohorts: tuple[Cohort, ...]

    @cached_property
    def cohort_of(self) -> dict[str, Cohort]:
        return {name: cohort for cohort in self.cohorts for name in cohort.names}

    @cached_property
    def members(self) -> dict[str, Member]:
        spelt = {member.service.name: member for cohort in self.cohorts for member in cohort.members()}
        return dict(sorted(spelt.items()))

    @cached_property
    def services(self) -> dict[str, Service]:
        return {name: member.service for name, member in self.members.items()}

    @cached_property
    def accounts(self) -> dict[str, Account]:
        own = (account for member in self.members.values() for account in member.accounts)
        return {account.name: account for account in (*self.shared, *own)}

    @cached_property
    def consumers(self) -> tuple[Consumer, ...]:
        return tuple(consumer for member in self.members.values() for consumer in member.consumers)

    @cached_property
    def streams(self) -> dict[str, Stream]:
        """The policy's streams. Each is the last stream of the account that `names.stream_account` names."""
        return {account.streams[-1].name: account.streams[-1] for account in self.shared if account.role == "stream"}
