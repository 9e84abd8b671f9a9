"""`provision who POLICY ACTION PATTERN`."""

import argparse
from collections.abc import Iterator

from provision.analysis import Holder
from provision.cli.output import add_format, print_json
from provision.cli.source import SOURCE_HELP, load_questions
from provision.formats.text import count, join_lines
from provision.policy import ACTIONS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", help=SOURCE_HELP)
    parser.add_argument("action", choices=ACTIONS)
    parser.add_argument("pattern", help="a subject or a pattern; quote `*` and `>` for the shell")
    add_format(parser)


def run(args: argparse.Namespace) -> int:
    holders = load_questions(args.policy).who(args.action, args.pattern)
    if args.format == "json":
        print_json({"action": args.action, "pattern": args.pattern, "services": holders})
    else:
        total = f"{count(len(holders), 'service') if holders else 'no service'} can {args.action} {args.pattern}"
        total += ", or a part of it" if not all(holder.whole for holder in holders) else ""
        print(join_lines([*(line for holder in holders for line in _lines(holder)), total]))
    return 0


def _lines(holder: Holder) -> Iterator[str]:
    yield holder.service if holder.whole else f"{holder.service}: only {holder.subjects}"
    yield from (f"  {citation}" for citation in holder.because)
