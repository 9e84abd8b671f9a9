"""Changes a deployed stack's keys, and says what is done and what is left to do."""

import os
from pathlib import Path

from msgspec import Struct

from provision.deploy.keyring import EVERY_SERVICE
from provision.deploy.release import KeyChange
from provision.deploy.stack import DeployedStack
from provision.deploy.status import moment, next_stage

_DONE = {"switch": "the new signing key of {} is announced", "retire": "the new signing key of {} is in use"}


class Changed(Struct, frozen=True):
    ok: bool
    done: str
    next: str
    creds: str | None
    warnings: list[str]


def change_keys(name: str, change: KeyChange, root: Path = Path()) -> Changed:
    stack = DeployedStack(name, root)
    _ = stack.endpoint  # With no server to tell, a revocation would only seem to be made.
    warnings = stack.change_keys(change)
    out, ledger, account = os.path.normpath(stack.environment.out), stack.environment.keyring.ledger, change.account
    if change.is_for_credentials:
        creds, end = f"{out}/creds/{account}.creds", ledger.of(account).grace_until
        fate = f"work until the first `pulumi up` after {moment(end)}" if end else "are revoked"
        done = f"{account} has new credentials in {creds}; the old ones {fate}"
        return Changed(True, done, f"restart {account} with the new ones", creds, warnings)
    if account:
        owner, handing = "every service" if account == EVERY_SERVICE else account, f"hand out {out}/creds/"
        stage = next_stage(
            ledger.of(next(iter(stack.release.plan.cohort_of)) if account == EVERY_SERVICE else account).signer
        )
        steps = {
            "switch": "run the stage `switch`",
            "retire": f"{handing}, then run the stage `retire`",
            None: "nothing",
        }
    else:
        owner, stage = "the operator", next_stage(ledger.operator_signer)
        restart = "" if stack.release.site.config.local else f"restart each node with {out}/trust.conf, "
        steps = {"switch": f"{restart}run the stage `switch`", "retire": "run the stage `retire`"}
        steps[None] = f"{restart}which ends the trust in the old key" if restart else "nothing"
    done = _DONE.get(stage or "", "{} has one signing key, and the earlier ones are retired").format(owner)
    return Changed(True, done, steps[stage], None, warnings)
