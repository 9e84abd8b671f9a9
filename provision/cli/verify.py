"""`provision verify POLICY`, and `provision verify --stack NAME`."""

import argparse
import os
from typing import TYPE_CHECKING

from provision.cli.output import add_format, print_json
from provision.cli.progress import progress_printer
from provision.cli.running import run_until_stopped
from provision.diagnostics import ProvisionError, Refused, Unreachable

if TYPE_CHECKING:
    from provision.verify import Verification


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", nargs="?", help="with --stack, the default is the policy that was deployed")
    parser.add_argument("--stack", metavar="NAME", help="check this deployed environment; no message is stored there")
    parser.add_argument("--cases", metavar="FILE", help="a table with the columns service, action, subject, expected")
    parser.add_argument(
        "--dapr", action="store_true", help="also pass a message through a real sidecar per subscription"
    )
    parser.add_argument("--server", default="nats-server", metavar="PROGRAM", help="the nats-server to run")
    parser.add_argument("--all", action="store_true", help="list every attempt")
    add_format(parser, "junit")


def run(args: argparse.Namespace) -> int:
    from provision.api import load
    from provision.cases import read_cases
    from provision.verify import verify

    if args.stack:
        return _verify_stack(args)
    if not args.policy:
        raise ProvisionError("there is nothing to verify\n  fix: name a policy, or a deployment with --stack NAME")
    compiled = load(args.policy)
    cases = read_cases(args.cases, compiled.questions).cases if args.cases else ()
    os.environ.setdefault("GOGC", "50")  # With Go's default, the server needs a fifth more memory.
    verifying = verify(compiled, cases, dapr=args.dapr, program=args.server, progress=progress_printer())
    return _show(run_until_stopped(verifying), args)


def _verify_stack(args: argparse.Namespace) -> int:
    from provision.broker import observe
    from provision.cases import read_cases
    from provision.deploy.stack import DeployedStack
    from provision.verify import verify_deployed

    if args.dapr:
        raise ProvisionError("--dapr passes real messages, so it is not for a deployment\n  fix: leave out --stack")
    stack = DeployedStack(args.stack)
    release = stack.with_policy(args.policy) if args.policy else stack.release
    rows = read_cases(args.cases, release.compiled.questions).cases if args.cases else ()
    cases = [case for case in rows if release.runs(case.service)]
    broker = (stack.endpoint, stack.environment.issuer)
    verifying = verify_deployed(release.running, *broker, cases, desired=release.desired, progress=progress_printer())
    try:
        return _show(run_until_stopped(verifying), args)
    except Unreachable as error:  # Drift can break a login, and is then the better answer.
        if drift := run_until_stopped(observe(*broker, release.desired)):
            lines = "\n  ".join(map(str, drift))
            raise Refused(f"the broker departs from the policy:\n  {lines}\n  fix: run `pulumi up`") from error
        raise


def _show(verification: "Verification", args: argparse.Namespace) -> int:
    from provision.verify.display import as_json, as_junit, as_text

    if args.format == "json":
        print_json(as_json(verification))
    else:
        print(as_junit(verification) if args.format == "junit" else as_text(verification, everything=args.all))
    return 0 if verification else 1
