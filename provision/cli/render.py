"""`provision render POLICY --out DIR`."""

import argparse
from pathlib import Path

from provision.cli.output import add_format, print_json, print_text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", type=Path)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="its keys/ are made once, and then kept")
    add_format(parser)


def run(args: argparse.Namespace) -> int:
    from provision.api import load
    from provision.layout import render

    loaded = load(args.policy)
    loaded.require_passing()
    result = render(loaded.plan, args.out, may_fork=True)
    if args.format == "json":
        print_json({"ok": True, "written": result.written, "removed": result.removed, "unchanged": result.unchanged})
    else:
        counts = f"{len(result.written):,} written, {len(result.removed):,} removed, {result.unchanged:,} unchanged"
        print_text(f"{args.out}: {counts}")
    return 0
