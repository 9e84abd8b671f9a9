"""`provision status --stack NAME`."""

import argparse
import time

from provision.cli.output import add_format, print_json, print_text
from provision.cli.running import run_until_stopped


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stack", required=True, metavar="NAME")
    add_format(parser)


def run(args: argparse.Namespace) -> int:
    from provision.deploy.stack import DeployedStack
    from provision.deploy.status import read_status

    stack = DeployedStack(args.stack)
    status = run_until_stopped(read_status(stack.release, stack.environment, stack.endpoint, int(time.time())))
    if args.format == "json":
        print_json(status)
    else:
        print_text(
            f"{status.stack}: policy {status.policy}, {status.services:,} services, {len(status.nodes)} nodes up"
        )
        for notice in status.notices:
            fix = f"\n  fix: {notice.fix}" if notice.fix else ""
            print_text(f"{'ok  ' if notice.ok else 'FAIL'} {notice.kind}: {notice.text}{fix}")
    return 0 if status.ok else 1
