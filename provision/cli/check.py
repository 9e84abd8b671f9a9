"""`provision check POLICY`."""

import argparse
from collections.abc import Iterator

from provision.analysis import Finding
from provision.analysis.check import CheckResult
from provision.api import load
from provision.cli.output import add_format, print_json
from provision.diagnostics import BadInput
from provision.formats.text import by_rule, count, finding_lines, join_lines

_MOST_PROOFS, _MOST_OF_A_KIND, _MOST_FAILED_TESTS = 20, 5, 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy")
    parser.add_argument("--strict", action="store_true", help="exit 1 on a warning, too")
    parser.add_argument("-v", "--verbose", action="store_true", help="print every proof, warning and note in full")
    add_format(parser, "markdown", "sarif", "junit")


def run(args: argparse.Namespace) -> int:
    try:
        result = load(args.policy).check(strict=args.strict)
    except BadInput as error:
        if args.format == "sarif":
            from provision.formats.sarif import sarif

            print(sarif(Finding(rule="bad-input", message=d.cause, at=d.at, fix=d.fix) for d in error.diagnostics))
        raise
    if args.format == "json":
        print_json(result)
    elif args.format == "text":
        print(join_lines(_text(result, verbose=args.verbose)))
    else:
        print({"markdown": _markdown, "sarif": _sarif, "junit": _junit}[args.format](result))
    return 0 if result.ok else 1


def _text(result: CheckResult, *, verbose: bool) -> Iterator[str]:
    """What matters most comes last, where a terminal leaves it in view."""
    rules = [proof for proof in result.proofs if verbose or proof.kind != "test"]
    shown = [proof for number, proof in enumerate(rules) if verbose or number < _MOST_PROOFS or not proof.holds]
    for proof in shown:
        claim = proof.statement if proof.kind == "test" else f"{proof.name}: {proof.statement}"
        yield f"{'proved' if proof.holds else 'FAILS '}  {claim}"
    if len(shown) < len(rules):
        yield f"proved  {count(len(rules) - len(shown), 'more rule')}; --verbose lists them"
    for findings in (result.notes, result.warnings, result.failures):
        for kind, alike in by_rule(findings).items():
            yield ""
            most = len(alike) if verbose else _most_shown(alike)
            for finding in alike[:most]:
                yield from finding_lines(finding)[: None if verbose or finding.severity != "note" else 1]
            if alike[most:]:
                yield f"and {len(alike) - most:,} more of the kind {kind}; --verbose lists them"
    yield ""
    yield f"{result.policy} {'passes' if result.ok else 'FAILS'}: {_summary(result)}"


def _most_shown(alike: list[Finding]) -> int:
    """One wrong line can fail thousands of tests, which would bury the rules that it breaks."""
    if alike[0].severity != "error":
        return _MOST_OF_A_KIND
    return _MOST_FAILED_TESTS if alike[0].rule == "tests" else len(alike)


def _summary(result: CheckResult) -> str:
    parts = []
    for noun, verb in (("rule", "proved"), ("test", "passed")):
        if proofs := [proof for proof in result.proofs if (proof.kind == "test") == (noun == "test")]:
            held = sum(proof.holds for proof in proofs)
            parts.append(f"{f'{held:,} of ' if held < len(proofs) else ''}{count(len(proofs), noun)} {verb}")
    return ", ".join([*parts, count(len(result.warnings), "warning")])


def _markdown(result: CheckResult) -> str:
    from provision.formats.markdown import markdown

    return markdown("check", result=result, summary=_summary(result))


def _sarif(result: CheckResult) -> str:
    from provision.formats.sarif import sarif

    rules = {proof.name: proof.statement for proof in result.proofs if proof.kind != "test"}
    return sarif([*result.failures, *result.warnings, *result.notes], rules)


def _junit(result: CheckResult) -> str:
    from provision.formats.junit import Outcome, junit

    outcomes = []
    for proof in result.proofs:
        lines = [line for failure in proof.failures for line in finding_lines(failure)]
        outcomes.append(Outcome(f"{result.policy}.{proof.kind}", proof.name, lines, proof.at))
    if result.strict:
        lines = [line for warning in result.warnings for line in finding_lines(warning)]
        outcomes.append(Outcome(f"{result.policy}.built-in", "no-warnings", lines))
    return junit(result.policy, outcomes)
