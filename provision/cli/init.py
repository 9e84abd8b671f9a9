"""`provision init DIR`."""

import argparse
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

from provision.cli.output import add_format, print_json, print_text

# What the next commands need, and how to get it.
_PROGRAMS = {
    "nats-server": "https://github.com/nats-io/nats-server/releases (2.14 or later)",
    "pulumi": "https://www.pulumi.com/docs/install/",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="made if it is missing; no file in it is overwritten")
    add_format(parser)


def run(args: argparse.Namespace) -> int:
    from provision.starter import POLICY, start_project

    written = start_project(args.folder)
    steps = {
        f"cd {shlex.quote(str(args.folder))}": "",
        f"provision check {POLICY}": "proves the rules",
        f"provision verify {POLICY}": "tries them on a throw-away server",
        "pytest": "runs the example test",
        "export PULUMI_CONFIG_PASSPHRASE=": "empty for the local stack, and for no other",
        "pulumi -C stacks stack select --create local": "",
        "pulumi -C stacks up --stack local --yes": "starts a server, and writes out/local/creds/",
        "provision verify --stack local": "checks that server",
    }
    missing = {program: source for program, source in _PROGRAMS.items() if not shutil.which(program)}
    missing |= {} if find_spec("pytest") else {"pytest": "pip install pytest"}
    if args.format == "json":
        print_json({"ok": True, "written": written, "next": list(steps), "missing": missing})
        return 0
    lines = [f"wrote {args.folder / path}" for path in written] or [f"{args.folder} has every file already"]
    lines += ["", "Next:", *(f"  {step:43} # {why}" if why else f"  {step}" for step, why in steps.items())]
    if missing:
        lines += ["", "Not installed yet:", *(f"  {program}: {source}" for program, source in missing.items())]
    print_text("\n".join(lines))
    return 0
