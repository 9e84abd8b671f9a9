"""What one `pulumi up` is to deploy. The state keeps it whole, so that later commands need no working copy."""

import os
from functools import cached_property
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from provision.api import CompiledPolicy
from provision.broker import Desired
from provision.deploy.config import fault
from provision.deploy.settings import Config
from provision.diagnostics import BadInput, nearest
from provision.plan import Cohort, Member, Plan
from provision.policy import read_policy
from provision.policy.files import from_disk
from provision.policy.model import EVERYONE

Stage = Literal["announce", "switch", "retire"]


class KeyChange(Struct, frozen=True, omit_defaults=True):
    """What `rotate` or `revoke` asks for. `account` is empty for the operator, and `*` for every service."""

    action: Literal["rotate", "revoke"] | Stage
    account: str = ""
    grace: int = 0

    @property
    def is_for_credentials(self) -> bool:
        return self.action in ("rotate", "revoke")


class Site(Struct, frozen=True):
    """Where a release goes."""

    stack: str
    config: Config
    ca: str | None = None


class Release(Struct, frozen=True, dict=True):
    site: Site
    files: dict[str, bytes]  # The policy's, by the paths that were asked for.
    change: KeyChange | None = None

    @staticmethod
    def read(site: Site) -> "Release":
        """From the working copy. Raises BadInput or Refused unless the policy passes `check`."""
        files = {}

        def fetch(path: str) -> tuple[str, bytes]:
            name, files[path] = from_disk(path)
            return name, files[path]

        compiled = CompiledPolicy(read_policy(os.path.normpath(site.config.policy), fetch)).require_passing()
        release = Release(site, files)
        vars(release)["compiled"] = compiled
        _ = release.plan
        return release

    @cached_property
    def compiled(self) -> CompiledPolicy:
        path = os.path.normpath(self.site.config.policy)
        return CompiledPolicy(read_policy(path, lambda name: (name, self.files[name])))

    @cached_property
    def plan(self) -> Plan:
        """Of the services that run here."""
        return running_plan(self.compiled, self.site)

    @cached_property
    def running(self) -> CompiledPolicy:
        """The policy as `verify` needs it, with the tests of the services that are here along with their gateways."""
        whole = self.compiled
        if self.plan is whole.plan:
            return whole
        tests = [test for test in whole.policy.tests if self.runs(test.service)]
        running = CompiledPolicy(replace(whole.policy, tests=tests), self.plan)
        running.proofs = whole.proofs  # What holds of all holds of some.
        return running

    def runs(self, service: str) -> bool:
        gateways = (gateway.name for gateway in self.compiled.access.gateways.get(service, ()))
        return all(name in self.plan.cohort_of for name in (service, *gateways))

    @cached_property
    def desired(self) -> Desired:
        config = self.site.config
        return Desired.of(self.plan, replicas=config.replicas, storage=config.storage_bytes)


def running_plan(compiled: CompiledPolicy, site: Site) -> Plan:
    """Cut out of the whole policy's Plan. Compiling fewer services could shrink an `except`, and so add access."""
    plan, known = compiled.plan, {EVERYONE, *compiled.policy.roles, *compiled.policy.services}
    if unknown := set(site.config.services) - known:
        cause = "`services` names {!r}, which is no service or role of the policy"
        raise BadInput(*(fault(site.stack, cause.format(n), nearest(n, known, "remove it")) for n in unknown))
    running = {service for name in site.config.services for service in compiled.grants.named(name)}
    if not (absent := plan.cohort_of.keys() - running):
        return plan

    def alone(member: Member) -> Cohort:
        accounts = [replace(a, imports=tuple(i for i in a.imports if i.account not in absent)) for a in member.accounts]
        return Cohort(member._replace(accounts=tuple(accounts)))

    cohorts = tuple(alone(member) for name, member in plan.members.items() if name in running)
    used = {entry.account for cohort in cohorts for account in cohort.model.accounts for entry in account.imports}
    shared = tuple(account for account in plan.shared if account.role == "stream" or account.name in used)
    return Plan(plan.name, shared, cohorts)
