"""The `provision` command. Each command is a module with `configure(parser)` and `run(args)`, imported when used."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from typing import Any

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
UNREACHABLE, OUR_BUG, INTERRUPTED, PIPE_CLOSED = 3, 4, 130, 141
_OVERVIEW = """\
To begin: provision init my-platform
For a command's options and an example: provision COMMAND --help

Exit codes: 0 fine, 1 the answer is no, 2 bad input, 3 a server or program fails, 4 a bug in nats-provision."""


class _Show(argparse.Action):
    """`--version` and `--completion`, which import what they need only when they are given."""

    def __call__(self, parser: argparse.ArgumentParser, _: object, shell: Any, option: str | None = None) -> None:
        if shell:
            from argcomplete.shell_integration import shellcode

            print(shellcode(["provision"], shell=shell))
        else:
            from importlib.metadata import version

            print(f"provision {version('nats-provision')}")
        parser.exit()


def build_parser(wanted: Sequence[str]) -> argparse.ArgumentParser:
    """Only the wanted commands get their arguments, which keeps the others' imports out of the start-up."""
    parser = argparse.ArgumentParser(
        prog="provision",
        description="NATS access from one policy file.",
        epilog=_OVERVIEW,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Show, nargs=0, help="print the version")
    parser.add_argument(
        "--completion", action=_Show, choices=("bash", "zsh", "fish"), help="print the script that completes commands"
    )
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND", required=True)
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
    # A policy becomes millions of small objects with no cycles; looking for some would double the time.
    gc.set_threshold(1_000_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):  # JSON, XML and a drafted policy are UTF-8 in any locale.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        try:
            return _run(sys.argv[1:] if argv is None else argv)
        finally:
            sys.stdout.flush()
            gc.freeze()  # Nor is it worth a last look for them as Python exits.
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return PIPE_CLOSED
    except OSError as error:  # A full disk, a missing permission.
        print(f"provision: {error}", file=sys.stderr)
        _discard_output()
        return UNREACHABLE
    except Exception:
        import traceback

        traceback.print_exc()
        print("provision: this is a bug in nats-provision; please report it", file=sys.stderr)
        return OUR_BUG


def _discard_output() -> None:
    """Python would try the failed write again as it exits, and complain."""
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _run(arguments: Sequence[str]) -> int:
    from provision.diagnostics import BadInput, ProvisionError, printable

    if "_ARGCOMPLETE" in os.environ:
        from provision.cli.completion import complete

        complete(build_parser([name for name in os.environ["COMP_LINE"].split()[1:2] if name in COMMANDS]))
    args = argparse.Namespace(format="text")
    try:
        args = _parse(arguments)
        code: int = args.run(args)
    except ProvisionError as error:
        print(printable(str(error)), file=sys.stderr)
        if getattr(args, "format", None) == "json":
            from provision.cli.output import print_json

            errors = error.diagnostics if isinstance(error, BadInput) else [{"cause": str(error)}]
            print_json({"ok": False, "errors": errors})
        return error.exit_code
    return code


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    from provision.diagnostics import ProvisionError, nearest

    if not arguments or arguments[0] == "help":
        arguments = [*arguments[1:2], "--help"]
    name = arguments[0]
    if name not in COMMANDS and not name.startswith("-"):
        raise ProvisionError(f"provision: {name!r} is not a command; {nearest(name, COMMANDS, 'see provision --help')}")
    for argument in arguments:
        if any("\udc80" <= char <= "\udcff" for char in argument):
            fix = "use a UTF-8 locale, such as LC_ALL=C.UTF-8, or rename the file"
            raise ProvisionError(f"provision: {os.fsencode(argument)!r} is not text in this locale\n  fix: {fix}")
    return build_parser([name] if name in COMMANDS else []).parse_args(arguments)
