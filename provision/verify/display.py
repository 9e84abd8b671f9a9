"""A verification as a table, as JSON and as JUnit."""

from collections import Counter
from collections.abc import Iterator

import msgspec

from provision.diagnostics import listing
from provision.formats.junit import Outcome, junit
from provision.formats.text import count, join_lines
from provision.policy import ACTIONS
from provision.verify.attempts import Attempt, Check, Verification

_MOST_FAILURES = 5


def as_text(verification: Verification, *, everything: bool = False) -> str:
    groups = verification.by_check()
    width = max(len(_title(check)) for check in groups)
    lines = [f"{'':4}  {'check':{width}}  {'tried':>6}  claim"]
    for check, attempts in groups.items():
        failed = [attempt for attempt in attempts if not attempt.ok]
        lines.append(f"{'FAIL' if failed else 'ok':4}  {_title(check):{width}}  {len(attempts):6,}  {check.statement}")
        if everything:
            details = [_line(attempt) for attempt in attempts]
        elif failed:
            details = [_line(attempt) for attempt in failed[:_MOST_FAILURES]]
            details += [f"and {len(failed) - len(details):,} more; --all lists them"] * (len(failed) > len(details))
        else:
            details = list(_summary(attempts)) if check.kind in ("invariant", "guard", "plan") else []
        lines += [f"{'':8}{detail}" for detail in details]
    total, failures = count(len(verification.attempts), "attempt"), len(verification.failures)
    verdict = f"{failures:,} of {total} FAILED" if failures else f"all {total} went as the policy says"
    harmless = "; no message was delivered or stored" if verification.deployed else ""
    return join_lines([*lines, "", f"{verification.policy}: {verdict}{harmless}"])


def _title(check: Check) -> str:
    return f"{check.kind} {check.name}" if check.kind in ("invariant", "guard", "leak") else check.name


def _line(attempt: Attempt) -> str:
    place = f"{attempt.at}: " if attempt.at else ""
    claim = f"{'' if attempt.ok else 'expected that '}{attempt.claim}: " if attempt.service else ""
    return f"{place}{claim}{attempt.evidence}"


def _summary(attempts: list[Attempt]) -> Iterator[str]:
    """For each action: who tried what, and one attempt in full."""
    yield from (attempt.saw for attempt in attempts if not attempt.action)
    for action in ACTIONS:
        if tried := [attempt for attempt in attempts if attempt.action == action]:
            subjects = [subject for subject, _ in Counter(str(each.subject) for each in tried).most_common()]
            services = dict.fromkeys(str(each.service) for each in tried)
            shown = next(each for each in reversed(tried) if each.subject == subjects[0])
            yield f"tried to {action} {listing(subjects, 2)}, as {listing(services, 3)}"
            yield f"  {shown.service}, {shown.subject}: {shown.saw}"
            yield f"  control: {shown.control}"


def as_json(verification: Verification) -> dict[str, object]:
    checks = [
        msgspec.structs.asdict(check) | {"ok": all(each.ok for each in attempts), "attempts": list(_bare(attempts))}
        for check, attempts in verification.by_check().items()
    ]
    return {
        "ok": bool(verification),
        "policy": verification.policy,
        "deployed": verification.deployed,
        "tried": len(verification.attempts),
        "failed": len(verification.failures),
        "checks": checks,
    }


def _bare(attempts: list[Attempt]) -> Iterator[dict[str, object]]:
    for attempt in attempts:
        yield {key: value for key, value in msgspec.structs.asdict(attempt).items() if key != "check"}


def as_junit(verification: Verification) -> str:
    """One test case for each claim, however many ways it was tried in."""
    claims: dict[tuple[Check, str], list[Attempt]] = {}
    for check, attempts in verification.by_check().items():
        for attempt in attempts:
            claims.setdefault((check, attempt.claim), []).append(attempt)
    outcomes = (
        Outcome(
            f"{verification.policy}.{check.name}", claim, [a.evidence for a in its if not a.ok], its[0].at or check.at
        )
        for (check, claim), its in claims.items()
    )
    return junit(verification.policy, outcomes)
