"""`provision diff OLD NEW`."""

import argparse
from collections.abc import Iterator

import msgspec

from provision.analysis import Citation, Finding
from provision.analysis.tidy import spell_term
from provision.api import load
from provision.cli.output import add_format, print_json
from provision.diagnostics import Span, listing
from provision.diff import SECTIONS, Diff
from provision.diff.records import MOST_NAMES
from provision.diff.revisions import split_revision
from provision.formats.text import join_lines
from provision.subjects import SubjectSet

_MOST_VALUES = 1_000
_MARKS = {"weakened": "!", "gained": "+", "lost": "-"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", help="a path, or REV:path for the policy at a Git revision")
    parser.add_argument("new", help="likewise")
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="print every service and line that has a part in a change"
    )
    add_format(parser, "markdown", "sarif")


def run(args: argparse.Namespace) -> int:
    old, new = (load(*split_revision(source)) for source in (args.old, args.new))
    diff = old.diff(new)
    if args.format == "json":
        print_json(msgspec.to_builtins(diff, enc_hook=_spelt))
    elif args.format == "markdown":
        from provision.formats.markdown import markdown

        print(markdown("diff", diff=diff, headings=SECTIONS))
    elif args.format == "sarif":
        from provision.formats.sarif import sarif

        _, revision = split_revision(args.new)
        paths = {name: name.removeprefix(f"{revision}:") if revision else name for name in new.policy.files}
        print(sarif(_findings(diff, paths), SECTIONS))
    else:
        print(join_lines(_text(diff, verbose=args.verbose)))
    return 0 if diff.ok else 1


def _spelt(subjects: SubjectSet) -> list[str]:
    return [spell_term(term, _MOST_VALUES) for term in subjects.terms]


def _text(diff: Diff, *, verbose: bool) -> Iterator[str]:
    for section, changes in diff.sections.items():
        yield SECTIONS[section]
        for change in changes:
            yield f"  {'!' if change.loses_data else _MARKS.get(section, '*')} {change.message}"
            if change.example and section != "stored":
                yield f"      for example {change.example}"
            if change.cause:
                yield f"      {change.at}: {change.cause}"
            if verbose:
                yield from (f"      {citation}" for citation in change.because)
                yield from [f"      services: {', '.join(change.services)}"] if change.services[MOST_NAMES:] else ()
        yield ""
    for verb, names in (("added", diff.added_services), ("removed", diff.removed_services)):
        if names:
            yield from (f"Services {verb}: {listing(names, len(names) if verbose else MOST_NAMES)}", "")
    yield f"{diff.summary}."


def _findings(diff: Diff, paths: dict[str, str]) -> Iterator[Finding]:
    """`paths` has the new policy's files. A line of the old one has no place in the checkout."""

    def placed(at: Span) -> Span:
        return Span(paths[at.file], at.line, at.column)

    for section, changes in diff.sections.items():
        for change in changes:
            grave, warns = section in ("weakened", "gained"), change.loses_data or section == "orphaned"
            details = (change.message, change.example and f"for example {change.example}", change.cause)
            yield Finding(
                rule=section,
                severity="error" if grave else "warning" if warns else "note",
                message="; ".join(filter(None, details)),
                at=placed(change.at),
                services=change.services,
                action=change.action,
                subject=change.example,
                because=tuple(Citation(placed(each.at), each.text) for each in change.because if each.at.file in paths),
            )
