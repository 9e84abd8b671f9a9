"""`provision rotate SERVICE --stack NAME`, and the stages of a signing key's rotation."""

import argparse
import sys
from typing import TYPE_CHECKING

from provision.cli.output import add_format, print_json, print_text
from provision.diagnostics import ProvisionError, printable

if TYPE_CHECKING:
    from provision.deploy.release import KeyChange

_STAGES = ("announce", "switch", "retire")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("service", nargs="?")
    parser.add_argument("--stack", required=True, metavar="NAME")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--grace", type=_duration, metavar="TIME", help="how long the old ones work; default: 24h")
    what.add_argument(
        "--signing-key", choices=_STAGES, help="a stage for the service's signing key, or for every service's"
    )
    what.add_argument("--operator-key", choices=_STAGES, help="a stage for the operator's signing key")
    add_format(parser)


def _duration(text: str) -> float:
    from provision.policy.units import parse_duration
    from provision.subjects import Malformed

    try:
        return parse_duration(text)
    except Malformed as error:
        raise argparse.ArgumentTypeError(f"{text!r} {error.cause}; {error.fix}") from None


def run(args: argparse.Namespace) -> int:
    from provision.deploy.keyring import EVERY_SERVICE
    from provision.deploy.release import KeyChange

    if args.operator_key and args.service:
        raise ProvisionError("the operator's key belongs to no service\n  fix: leave the service out")
    if args.operator_key:
        return change_keys(KeyChange(args.operator_key), args)
    if args.signing_key:
        return change_keys(KeyChange(args.signing_key, args.service or EVERY_SERVICE), args)
    if not args.service:
        raise ProvisionError(
            "there is nothing to rotate\n  fix: name a service, or give --signing-key or --operator-key"
        )
    return change_keys(KeyChange("rotate", args.service, round(args.grace or 86400)), args)


def change_keys(change: "KeyChange", args: argparse.Namespace) -> int:
    from provision.deploy.rotation import change_keys

    result = change_keys(args.stack, change)
    for warning in result.warnings:
        print(printable(f"warning: {warning}"), file=sys.stderr)
    if args.format == "json":
        print_json(result)
    else:
        print_text(f"{result.done}\nnext: {result.next}")
    return 0
