"""`provision import PATH...`."""

import argparse
import sys

from provision.audit import load_setup
from provision.audit.draft import draft_policy
from provision.cli.output import add_format, print_json
from provision.formats.text import join_lines


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a config, nsc store, JWT, creds file or folder")
    parser.add_argument("--name", default="imported", help="the policy's name; default: imported")
    add_format(parser)


def run(args: argparse.Namespace) -> int:
    draft = draft_policy(load_setup(args.paths), args.name)
    if args.format == "json":
        print_json(draft)
    else:
        print(draft.policy, end="")
        if draft.not_carried:
            print(join_lines(["Not carried over:", *(f"  {each}" for each in draft.not_carried)]), file=sys.stderr)
    return 0
