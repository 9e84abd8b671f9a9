"""The `provision` command. Each command is a module with `configure(parser)` and `run(args)`, imported when used."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from provision.diagnostics import BadInput, ProvisionError, printable

# Name: what it does, and an example.
COMMANDS = {
    "init": ("start a project: a small policy, its stacks and a test", "init my-platform"),
    "check": ("validate a policy, prove its rules and run its tests", "check policies/shop.yaml"),
    "can": ("say whether a service may use a subject, and why", "can policies/shop.yaml billing subscribe orders.new"),
    "who": ("list the services that may use a pattern", "who policies/shop.yaml publish 'orders.>'"),
    "diff": ("show the access that a change grants and removes", "diff main:policies/shop.yaml policies/shop.yaml"),
    "report": ("write one HTML page for a reviewer", "report policies/shop.yaml --out report.html"),
    "render": ("write JWTs, credentials and manifests, with no server", "render policies/shop.yaml --out out/shop"),
    "dev": ("run a local server with the policy applied", "dev policies/shop.yaml --out out/dev"),
    "verify": ("try every grant, refusal and leak on a real server", "verify policies/shop.yaml"),
    "status": ("show expiry, drift and subscriptions that nobody serves", "status --stack prod"),
    "rotate": ("issue new credentials; the old ones work for a while", "rotate billing --stack prod"),
    "revoke": ("issue new credentials; the old ones stop at once", "revoke billing --stack prod"),
    "audit": ("find the leaks in an existing NATS set-up", "audit nats-server.conf"),
    "import": ("draft a policy from an existing NATS set-up", "import nats-server.conf > policy.yaml"),
    "schema": ("print the JSON Schema of a policy, for editors", "schema > policy.schema.json"),
}
OUR_BUG, INTERRUPTED, PIPE_CLOSED = 4, 130, 141


def build_parser(wanted: Sequence[str]) -> argparse.ArgumentParser:
    """Only the wanted commands get their arguments, which keeps the others' imports out of the start-up."""
    parser = argparse.ArgumentParser(prog="provision", description="NATS access from one policy file.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (summary, example) in COMMANDS.items():
        if name in wanted:
            command = commands.add_parser(
                name,
                help=summary,
                description=f"{summary[0].upper()}{summary[1:]}.",
                epilog=f"example:\n  provision {example}",
                formatter_class=argparse.RawDescriptionHelpFormatter,
            )
            module = import_module(f"provision.cli.{'import_' if name == 'import' else name}")
            module.configure(command)
            command.set_defaults(run=module.run)
        elif not wanted:
            commands.add_parser(name, help=summary)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else argv
    # A policy becomes millions of small objects with no cycles; looking for some would double the time.
    gc.set_threshold(1_000_000)
    args = argparse.Namespace()
    try:
        args = build_parser([name for name in arguments[:1] if name in COMMANDS]).parse_args(arguments)
        code: int = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except KeyboardInterrupt:
        return INTERRUPTED
    except ProvisionError as error:
        _report(error, getattr(args, "format", "text"))
        return error.exit_code
    except Exception:
        import traceback

        traceback.print_exc()
        print("provision: this is a bug in nats-provision; please report it", file=sys.stderr)
        return OUR_BUG
    return code


def _report(error: ProvisionError, output_format: str) -> None:
    print(printable(str(error)), file=sys.stderr)
    if output_format == "json":
        from provision.cli.output import print_json

        print_json(
            {"ok": False, "errors": error.diagnostics if isinstance(error, BadInput) else [{"cause": str(error)}]}
        )
