"""`provision audit PATH... [--rules FILE]`."""

import argparse
from collections.abc import Iterator

from provision.analysis import Finding
from provision.audit import AuditResult, Leak, load_setup
from provision.cli.output import add_format, print_json
from provision.formats.text import by_rule, count, finding_lines, join_lines

_MOST_IN_FULL, _MOST_IN_SHORT = 3, 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a config, nsc store, JWT, creds file or folder")
    parser.add_argument("--rules", metavar="FILE", help="invariants to prove, whose `who` names users or accounts")
    parser.add_argument("-v", "--verbose", action="store_true", help="print every finding in full")
    add_format(parser, "sarif")


def run(args: argparse.Namespace) -> int:
    result = load_setup(args.paths).audit(args.rules)
    if args.format == "json":
        print_json(result)
    elif args.format == "sarif":
        from provision.formats.sarif import sarif

        rules = {proof.name: proof.statement for proof in result.proofs}
        print(sarif([*result.leaks, *result.failures, *result.warnings], rules))
    else:
        print(join_lines(_text(result, verbose=args.verbose)))
    return 0 if result.ok else 1


def _text(result: AuditResult, *, verbose: bool) -> Iterator[str]:
    """What matters most comes last, where a terminal leaves it in view."""
    for findings in (result.warnings, result.leaks, result.failures):
        for alike in by_rule(findings).values():
            yield from _one_kind(alike, len(alike) if verbose else _MOST_IN_FULL)
    for proof in result.proofs:
        yield f"{'proved' if proof.holds else 'FAILS '}  {proof.name}: {proof.statement}"
    if any(isinstance(leak, Leak) for leak in result.leaks):
        yield "The commands send real messages to $NATS_URL: run them on a copy of the server."
    found = f"{count(len(result.leaks), 'leak') if result.leaks else 'no leak found'}"
    scope = f"{count(result.users, 'user')} in {count(result.accounts, 'account')}"
    yield f"{scope}: {found}, {count(len(result.warnings), 'warning')}"
    if not result.complete:
        yield "Some rights cannot be known from these files, so this is no proof."


def _one_kind(alike: list[Finding], in_full: int) -> Iterator[str]:
    for finding in alike[:in_full]:
        yield from finding_lines(finding)
        if isinstance(finding, Leak):
            yield from ("  reproduce:", *(f"    {command}" for command in finding.reproduce))
        yield ""
    if rest := alike[in_full:]:
        yield from (finding_lines(finding)[0] for finding in rest[:_MOST_IN_SHORT])
        more = f"and {len(rest) - _MOST_IN_SHORT:,} more; " if rest[_MOST_IN_SHORT:] else ""
        yield from (f"{more}--verbose prints each {alike[0].rule} in full", "")
