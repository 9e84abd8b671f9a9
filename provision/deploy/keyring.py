"""A stack's keys, as its state holds them, and how each run moves them on."""

import time

from msgspec import Struct
from msgspec.structs import replace

from provision.credentials import Generations, Ledger, new_seed
from provision.deploy.release import KeyChange, Release, Stage
from provision.diagnostics import ProvisionError, Refused, nearest

EVERY_SERVICE = "*"


class Keyring(Struct, frozen=True, kw_only=True):
    """With the two times, any machine signs the very same credentials and operator JWT."""

    seed: str
    ledger: Ledger = Ledger()
    dated: int  # When the operator's JWT last changed.
    issued: int  # When the services' credentials were last renewed.
    lifetime: int | None = None

    @staticmethod
    def new(release: Release) -> "Keyring":
        now = int(time.time())
        return Keyring(seed=new_seed(), dated=now, issued=now).advanced(release, now)

    @property
    def renewal_due(self) -> int | None:
        return self.issued + self.lifetime // 2 if self.lifetime else None

    def advanced(self, release: Release, now: int) -> "Keyring":
        if release.change:
            ledger = _changed(self.ledger, release, release.change, now)
        else:
            ledger = self.ledger.following(release.plan.cohort_of, now)
        lifetime = release.site.config.lifetime
        if lifetime and (not self.lifetime or lifetime < self.lifetime):
            # Credentials that are out already would outlive the new limit, perhaps for ever.
            ledger = ledger.expiring(set(self.ledger.services) & set(ledger.services), now + lifetime)
        renew = lifetime != self.lifetime or now >= (self.renewal_due or now + 1)
        dated = self.dated if ledger.operator_signer == self.ledger.operator_signer else max(now, self.dated + 1)
        return replace(self, ledger=ledger, dated=dated, issued=now if renew else self.issued, lifetime=lifetime)

    def __repr__(self) -> str:
        return "<Keyring>"


def check_change(ledger: Ledger, release: Release, change: KeyChange) -> None:
    """Raises what the deployment would, without starting it."""
    _changed(ledger, release, change, 0)


def _changed(ledger: Ledger, release: Release, change: KeyChange, now: int) -> Ledger:
    name, action, stack = change.account, change.action, release.site.stack
    running = release.plan.cohort_of.keys() - set(ledger.removed)
    if name not in running and (change.is_for_credentials or name not in ("", EVERY_SERVICE)):
        fix = nearest(name, running, "deploy it first, with `pulumi up`")
        raise ProvisionError(f"the stack {stack} runs no service {name!r}\n  fix: {fix}")
    if action == "rotate":
        return ledger.rotated(name, now + change.grace)
    if action == "revoke":
        return ledger.revoked(name)
    if name:
        accounts = running if name == EVERY_SERVICE else (name,)
        return ledger.updated({a: replace(ledger.of(a), signer=_staged(ledger.of(a).signer, action)) for a in accounts})
    if release.site.config.signing_key:
        raise ProvisionError(
            f"the stack {stack} uses an existing operator, whose keys are not ours to make\n"
            "  fix: add a signing key to that operator, set it as `signingKey`, and run `pulumi up`"
        )
    return ledger.with_operator_signer(_staged(ledger.operator_signer, action))


def _staged(keys: Generations, stage: Stage) -> Generations:
    """A stage that is done already changes nothing, so a command that was cut short can be run again."""
    if stage == "retire" and keys.newest > keys.current:
        raise Refused("the new signing key is announced, and not yet in use\n  fix: run the stage `switch` first")
    return {"announce": keys.announced, "switch": keys.switched, "retire": keys.retired}[stage]()
