"""The look at the broker that comes before any change: it vets the whole release, and settles the keys."""

import asyncio
import time

from msgspec import Struct
from msgspec.structs import replace

from provision.broker import Desired, Difference, rehearse
from provision.deploy.environment import Environment
from provision.deploy.keyring import Keyring
from provision.deploy.release import Release
from provision.diagnostics import Refused, listing


class Rehearsal(Struct, frozen=True):
    keyring: Keyring  # As it must be stored before the broker is touched.
    differences: tuple[Difference, ...] = ()
    notes: tuple[str, ...] = ()


def to_apply(release: Release) -> Desired:
    """New credentials touch one account, so that nothing else that is amiss can stand in a revocation's way."""
    change = release.change
    return release.desired.account(change.account) if change and change.is_for_credentials else release.desired


def rehearse_release(release: Release, stored: Keyring) -> Rehearsal:
    """Raises Refused if messages would be lost, and Unreachable if the broker cannot be changed."""
    keyring = stored.advanced(release, int(time.time()))
    if release.change and not release.change.is_for_credentials and keyring.ledger != stored.ledger:
        _require_settled(release, Environment(release.site, stored))
    environment = Environment(release.site, keyring)
    issuer = environment.issuer
    if not (endpoint := environment.endpoint):
        return Rehearsal(keyring)
    outcome = asyncio.run(rehearse(endpoint, issuer, to_apply(release), environment.discard))
    return Rehearsal(replace(keyring, ledger=outcome.ledger), outcome.changes, outcome.notes)


def _require_settled(release: Release, before: Environment) -> None:
    """A stage of a rotation is safe only if every node has taken the one before."""
    if endpoint := before.endpoint:
        outcome = asyncio.run(rehearse(endpoint, before.issuer, release.desired, before.discard))
        if outcome.absent_nodes:
            raise Refused("a node is down, and might miss the new key\n  fix: bring it back first")
        if outcome.changes:
            raise Refused(
                f"the broker departs from the last deployment: {listing(map(str, outcome.changes), 2)}\n"
                "  fix: run `pulumi up` first"
            )
