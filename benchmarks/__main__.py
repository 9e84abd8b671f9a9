"""Runs the sections, prints their figures, and rewrites them in docs/performance.md."""

import argparse
import compileall
import shutil
import signal
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

import provision
from benchmarks import page
from benchmarks.measure import Run

# Each is a module with `measure(run)`, and needs these programs.
SECTIONS = {
    "example": (),
    "check": (),
    "render": ("nsc",),
    "audit": (),
    "verify": ("nats-server",),
    "deploy": ("nats-server", "pulumi", "pulumi-language-yaml"),
    "messages": ("nats-server", "nats"),
    "layouts": ("nats-server", "nats"),
    "dapr": ("nats-server", "daprd"),
    "fleet": ("nats-server",),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"default: all of {', '.join(SECTIONS)}")
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it works; writes no docs")
    args = parser.parse_args()
    chosen = args.sections or list(SECTIONS)
    if unknown := [name for name in chosen if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}; choose from {', '.join(SECTIONS)}")
    if missing := {program for name in chosen for program in SECTIONS[name] if not shutil.which(program)}:
        parser.error(f"not on PATH: {', '.join(sorted(missing))}; `make bench` builds what is missing")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that every server is stopped.
    # As an install does. Where Python is told to write no bytecode, every command would compile itself.
    compileall.compile_dir(Path(provision.__file__).parent, quiet=1)
    machine = "" if args.quick else page.machine()
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        for name in chosen:
            began, rows = time.monotonic(), []
            for row in import_module(f"benchmarks.{name}").measure(Run(Path(folder), args.quick)):
                print(f"{time.monotonic() - began:4.0f} s", *filter(None, row.cells()), sep="  ", file=sys.stderr)
                rows.append(row)
            print(f"## {name}\n\n{page.table(rows)}\n", flush=True)
            if not args.quick:
                page.publish(name, page.Section(machine, round(time.monotonic() - began), rows), list(SECTIONS))


if __name__ == "__main__":
    main()
