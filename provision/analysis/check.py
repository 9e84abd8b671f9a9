"""Everything that `check` proves about a policy."""

from collections.abc import Iterator

from msgspec import Struct

from provision.analysis import conformity, dead_letters
from provision.analysis.causes import Causes
from provision.analysis.findings import Finding, Proof
from provision.analysis.proofs import Prover
from provision.analysis.questions import Questions
from provision.diagnostics import Span
from provision.policy import Policy


class CheckResult(Struct, frozen=True, kw_only=True):
    """True when every proof holds. Warnings count against that only if it is `strict`, and notes never."""

    policy: str
    ok: bool
    proofs: tuple[Proof, ...]
    warnings: tuple[Finding, ...] = ()
    notes: tuple[Finding, ...] = ()
    strict: bool = False

    @property
    def failures(self) -> list[Finding]:
        return [failure for proof in self.proofs for failure in proof.failures]

    def __bool__(self) -> bool:
        return self.ok


def prove_policy(policy: Policy, causes: Causes) -> tuple[Proof, ...]:
    whole_file = Span(next(iter(policy.files)))
    built_in = (
        (conformity.NAME, conformity.STATEMENT, conformity.Conformity(causes).failures()),
        (dead_letters.NAME, dead_letters.STATEMENT, dead_letters.failures(causes)),
    )
    return (
        *Prover(causes, policy.rules.values()).proofs(),
        *(
            Proof(name=name, kind="built-in", statement=statement, at=whole_file, failures=tuple(failures))
            for name, statement, failures in built_in
        ),
        *_run_tests(policy, Questions(causes)),
    )


def _run_tests(policy: Policy, questions: Questions) -> Iterator[Proof]:
    for test in policy.tests:
        statement = f"{test.service} {'can' if test.allowed else 'cannot'} {test.action} {test.subject}"
        at, failures = test.place.span, []
        if questions.allows(test.service, test.action, test.subject) != test.allowed:
            failure = Finding(
                rule="tests",
                message=f"expected that {statement}, but it {'cannot' if test.allowed else 'can'}",
                at=at,
                services=(test.service,),
                action=test.action,
                subject=test.subject,
                because=questions.can(test.service, test.action, test.subject).because,
            )
            failures.append(failure)
        yield Proof(name=statement, kind="test", statement=statement, at=at, failures=tuple(failures))
