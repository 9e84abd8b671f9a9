"""`provision report POLICY --out FILE`."""

import argparse
from pathlib import Path

from provision.cli.output import add_format, print_json
from provision.diagnostics import BadInput, Diagnostic, Span


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", help="a path, or REV:path for the policy at a Git revision")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="written even if the policy fails")
    parser.add_argument("--against", metavar="OLD", help="also show the diff from this path or REV:path")
    add_format(parser)


def run(args: argparse.Namespace) -> int:
    from provision.api import load
    from provision.diff.revisions import split_revision
    from provision.formats.text import one_line
    from provision.report import policy_hash, render_report

    new = load(*split_revision(args.policy))
    old = load(*split_revision(args.against)) if args.against else None
    result, diff = new.check(), old.diff(new) if old else None
    at = Span(str(args.out))
    if args.out.resolve() in {Path(name).resolve() for side in (new, old or new) for name in side.policy.files}:
        raise BadInput(Diagnostic(at, "this is a file of the policy", "give --out another name, such as report.html"))
    page = render_report(new, result, diff)
    try:
        args.out.parent.mkdir(parents=True, exist_ok=True)
        args.out.write_text(page, encoding="utf-8")
    except OSError as error:
        raise BadInput(Diagnostic(at, f"cannot write it: {error.strerror}", "give --out another file")) from None
    if args.format == "json":
        print_json({"ok": result.ok, "file": at.file, "sha256": policy_hash(new.policy)})
    else:
        print(one_line(f"wrote {at}: {result.policy} {'passes' if result.ok else 'FAILS'}"))
    return 0 if result.ok else 1
