"""`provision revoke SERVICE --stack NAME`."""

import argparse

from provision.cli.output import add_format
from provision.cli.rotate import change_keys


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("service")
    parser.add_argument("--stack", required=True, metavar="NAME")
    add_format(parser)


def run(args: argparse.Namespace) -> int:
    from provision.deploy.release import KeyChange

    return change_keys(KeyChange("revoke", args.service), args)
