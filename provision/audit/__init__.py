"""Audits a NATS set-up that this tool did not make, from its files alone. Nothing here opens a connection."""

import os
import time
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from provision.analysis import Finding, Holder, Proof, Questions, Verdict
from provision.analysis.routes import Routes
from provision.audit.answers import OwnMessages, SetupCauses
from provision.audit.hygiene import find_warnings
from provision.audit.leaks import Leak, find_leaks
from provision.audit.lift import lift, lift_accounts, with_true_contents
from provision.audit.rules import prove_rules
from provision.audit.setup import Remark, Setup
from provision.audit.sources import read_setup
from provision.plan import Plan
from provision.policy import Action

__all__ = ["AuditResult", "Leak", "LoadedSetup", "load_setup"]


class AuditResult(Struct, frozen=True, kw_only=True):
    """True when there is no leak and every rule is proved. It is `complete` if the files give all users' rights."""

    ok: bool
    complete: bool
    accounts: int
    users: int
    leaks: tuple[Finding, ...]
    warnings: tuple[Finding, ...]
    proofs: tuple[Proof, ...]

    @property
    def failures(self) -> list[Finding]:
        return [failure for proof in self.proofs for failure in proof.failures]

    def __bool__(self) -> bool:
        return self.ok


class LoadedSetup:
    """It answers `can` and `who` as a loaded policy does, with users in the place of services."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.accounts = lift_accounts(setup)

    @cached_property
    def plan(self) -> Plan:
        return with_true_contents(lift(self.accounts, self.setup.users.values()))

    @cached_property
    def questions(self) -> Questions:
        return Questions(SetupCauses(OwnMessages(self.plan), self.setup))

    @property
    def unknowns(self) -> list[Remark]:
        """Why an answer may not be the whole truth."""
        return [remark for remark in self.setup.remarks if remark.hides_rights]

    def can(self, user: str, action: Action, subject: str) -> Verdict:
        return self.questions.can(user, action, subject)

    def who(self, action: Action, pattern: str) -> list[Holder]:
        return self.questions.who(action, pattern)

    def audit(self, rules: str | os.PathLike[str] | None = None) -> AuditResult:
        setup = self.setup
        proofs = prove_rules(os.fspath(rules), setup, self.plan) if rules else ()
        # Routes ask who is in an account only if nobody else can be.
        known = (user for user in setup.users.values() if setup.accounts[user.account].is_rendered)
        found = [*find_leaks(setup, Routes(lift(self.accounts, known))), *find_warnings(setup, self.accounts)]
        found = sorted(dict.fromkeys(found), key=lambda finding: finding.at)  # Each node of a cluster repeats some.
        leaks = tuple(finding for finding in found if finding.severity == "error")
        return AuditResult(
            ok=not leaks and all(proof.holds for proof in proofs),
            complete=bool(setup.users) and not self.unknowns,
            accounts=len(setup.accounts),
            users=len(setup.users),
            leaks=leaks,
            warnings=tuple(finding for finding in found if finding.severity != "error"),
            proofs=proofs,
        )


def load_setup(paths: Iterable[str | os.PathLike[str]]) -> LoadedSetup:
    """Reads config files, nsc stores, JWTs, creds, streams and Dapr components, or folders of them."""
    return LoadedSetup(read_setup(map(Path, paths), time.time()))
