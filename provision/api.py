"""The Python API: the answers of the commands, as records."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from provision.analysis import Access, Causes, Holder, Proof, Questions, Verdict
from provision.analysis.check import CheckResult, prove_policy
from provision.compiler import compile_plan
from provision.diagnostics import Refused
from provision.plan import Plan
from provision.policy import Action, Grants, Policy, read_policy

if TYPE_CHECKING:
    from provision.diff import Diff


@contextmanager
def _collector_paused() -> Iterator[None]:
    """This work makes millions of objects and next to no garbage cycles, so a search for those is wasted."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class CompiledPolicy:
    """A valid policy and its Plan. Its rules may still fail: `check` says."""

    def __init__(self, policy: Policy, plan: Plan | None = None) -> None:
        """`plan` is for a part of the policy's own Plan, such as the services that one stack runs."""
        self.policy = policy
        self.grants = Grants(policy)
        self.plan = plan or compile_plan(self.grants)
        self.access = Access(self.plan)
        self.causes = Causes(self.access, self.grants)
        self.questions = Questions(self.causes)

    def can(self, service: str, action: Action, subject: str) -> Verdict:
        """Whether the service may publish or subscribe to the subject, and the lines that decide it."""
        return self.questions.can(service, action, subject)

    @_collector_paused()
    def who(self, action: Action, pattern: str) -> list[Holder]:
        """The services that may use any part of the pattern."""
        return self.questions.who(action, pattern)

    @cached_property
    @_collector_paused()
    def proofs(self) -> tuple[Proof, ...]:
        return prove_policy(self.policy, self.causes)

    @_collector_paused()
    def check(self, *, strict: bool = False) -> CheckResult:
        """Proves every guard and invariant, and runs the policy's tests. If `strict`, a warning fails it too."""
        from provision.advice import advise

        findings = advise(self.grants, self.plan)
        warnings = tuple(finding for finding in findings if finding.severity == "warning")
        notes = tuple(finding for finding in findings if finding.severity == "note")
        ok = all(proof.holds for proof in self.proofs) and not (strict and warnings)
        return CheckResult(
            policy=self.policy.name, ok=ok, proofs=self.proofs, warnings=warnings, notes=notes, strict=strict
        )

    @_collector_paused()
    def diff(self, new: "CompiledPolicy | str | os.PathLike[str]") -> "Diff":
        """What changes from this policy to the new one."""
        from provision.diff import compare

        return compare(self.causes, (new if isinstance(new, CompiledPolicy) else load(new)).causes)

    def require_passing(self) -> "CompiledPolicy":
        """Raises `Refused`, with each failure, unless `check` passes."""
        if failures := [str(failure) for proof in self.proofs for failure in proof.failures]:
            raise Refused("\n".join([*failures, f"policy {self.policy.name!r} fails `check`; nothing was changed"]))
        return self


@_collector_paused()
def load(path: str | os.PathLike[str], revision: str | None = None) -> CompiledPolicy:
    """Reads and compiles a policy, from the disk or from a Git revision. Raises `BadInput` with every fault."""
    if revision is None:
        return CompiledPolicy(read_policy(os.fspath(path)))
    from provision.diff.revisions import read_revision

    return CompiledPolicy(read_revision(os.fspath(path), revision))
