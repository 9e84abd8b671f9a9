"""Which generation of each key is in force. The ledger holds no secret; with the seed, it gives every key."""

from collections.abc import Collection, Iterable

from msgspec import Struct
from msgspec.structs import replace


class Generations(Struct, frozen=True, omit_defaults=True):
    """Keys from `oldest` to `newest` are trusted, and `current` is the one in use.

    A rotation is `announced`, `switched`, `retired`, with each stage deployed before the next.
    """

    oldest: int = 0
    current: int = 0
    newest: int = 0

    @property
    def trusted(self) -> range:
        return range(self.oldest, self.newest + 1)

    def announced(self) -> "Generations":
        return replace(self, newest=self.current + 1)

    def switched(self) -> "Generations":
        return replace(self, current=self.newest)

    def retired(self) -> "Generations":
        return replace(self, oldest=self.current)

    def caught_up(self, in_force: Collection[int]) -> "Generations":
        """No earlier than what a broker trusts, so that a key that was retired there stays so."""
        oldest = max(self.oldest, min(in_force, default=0))
        return Generations(oldest, max(self.current, oldest), max([self.newest, *in_force]))


class Lineage(Struct, frozen=True, omit_defaults=True):
    """The keys of one account. User keys before `user.oldest` are revoked."""

    signer: Generations = Generations()
    user: Generations = Generations()
    grace_until: int | None = None  # When the user keys before the current one are due to be revoked.

    def rotated(self, grace_until: int) -> "Lineage":
        return replace(self, user=self.user.announced().switched(), grace_until=grace_until)

    def revoked(self) -> "Lineage":
        return replace(self, user=self.user.announced().switched().retired(), grace_until=None)


_FIRST = Lineage()


class Ledger(Struct, frozen=True, omit_defaults=True):
    operator_signer: Generations = Generations()
    accounts: dict[str, Lineage] = {}  # Only those past their first keys. An entry outlives its account.
    services: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()

    def of(self, account: str) -> Lineage:
        return self.accounts.get(account, _FIRST)

    def updated(self, lineages: dict[str, Lineage]) -> "Ledger":
        return replace(self, accounts=dict(sorted((self.accounts | lineages).items()))) if lineages else self

    def rotated(self, service: str, grace_until: int) -> "Ledger":
        """New credentials. The first deployment after `grace_until` revokes the old ones."""
        return self.updated({service: self.of(service).rotated(grace_until)})

    def expiring(self, services: Iterable[str], deadline: int) -> "Ledger":
        """New credentials for each. A grace period that is running ends no later than it would have."""
        lineages = {name: self.of(name) for name in services}
        return self.updated(
            {name: each.rotated(min(deadline, each.grace_until or deadline)) for name, each in lineages.items()}
        )

    def revoked(self, service: str) -> "Ledger":
        """New credentials, with all earlier ones revoked."""
        return self.updated({service: self.of(service).revoked()})

    def with_signer(self, account: str, signer: Generations) -> "Ledger":
        return self.updated({account: replace(self.of(account), signer=signer)})

    def with_operator_signer(self, signer: Generations) -> "Ledger":
        return replace(self, operator_signer=signer)

    def following(self, services: Iterable[str], now: int) -> "Ledger":
        """With grace periods that are over ended, and the credentials of services that have left revoked."""
        present = set(services)
        left = set(self.services) - present
        due = {
            name: replace(lineage, user=lineage.user.retired(), grace_until=None)
            for name, lineage in self.accounts.items()
            if lineage.grace_until is not None and lineage.grace_until <= now
        }
        ledger = self.updated(due | {name: self.of(name).revoked() for name in left})
        return replace(ledger, services=tuple(sorted(present)), removed=tuple(sorted({*self.removed, *left} - present)))
