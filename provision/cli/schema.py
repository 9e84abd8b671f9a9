"""`provision schema`."""

import argparse

from provision.cli.output import print_json
from provision.policy.schema import policy_schema


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("json",), default="json", help="it is always JSON")


def run(args: argparse.Namespace) -> int:
    print_json(policy_schema())
    return 0
