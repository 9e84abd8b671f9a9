"""`provision dev POLICY --out DIR`."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from provision.cli.output import add_format
from provision.cli.progress import progress_printer
from provision.cli.running import run_until_stopped
from provision.diagnostics import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="keeps the keys, the data and creds/")
    parser.add_argument("--port", type=_port, metavar="N", help="0 for any; default: 4222 if it is free, or else any")
    parser.add_argument(
        "--discard",
        action="append",
        default=[],
        metavar="NAME",
        help="let an edit lose this stream's messages or this service's backlog; '*' for all",
    )
    add_format(parser)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port; give a number from 0 to 65535")
    return int(text)


def run(args: argparse.Namespace) -> int:
    from provision.dev import serve
    from provision.dev.events import Event, Ready

    def tell(event: Event) -> None:
        if args.format == "json":
            print(msgspec.json.encode(event).decode(), flush=True)
        else:
            print(printable(str(event)), file=sys.stdout if isinstance(event, Ready) else sys.stderr, flush=True)

    serving = serve(args.policy, args.out, tell, port=args.port, discard=args.discard, progress=progress_printer())
    with suppress(KeyboardInterrupt):
        run_until_stopped(serving)
    return 0
