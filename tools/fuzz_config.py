"""Fuzzes the config reader: every input must give values or a diagnostic, quickly, and never show a password.

python tools/fuzz_config.py --seconds 600 --keep /tmp/found
python tools/fuzz_config.py --seconds 60 --server nats-server    # also: it must accept what `nats-server -t` does
"""

import argparse
import random
import resource
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

from provision.audit import load_setup
from provision.diagnostics import ProvisionError

SAMPLES = Path(__file__).parents[1] / "tests" / "audit" / "configs"
SECRET = "hunter2"  # Every password of the samples holds it.
MOST_MEMORY = 1 << 30
MOST_SECONDS = 2
PIECES = [
    *"{}[]():=,;#$\"'\\\n\r\t .*>-/",
    *("//", "\\x", "\\x41", "\n)\n", "(\n", "\x00", "\ufeff", "\u00a0", "\u201c", "\u0663", "$1", "$0", "$9", "9" * 30),
    *("include ", "include fuzz.conf\n", "1kb", "1.5", "2020-01-01T00:00:00Z", "true", "[]", "{}", '""', "$PATH"),
    *("{{wildcard(1)}}", "{{partition(3,1)}}", "{{split(1,-)}}", "allow", "deny", "users", "to", "prefix", "$JS.>"),
]


def mutate(chance: random.Random, samples: list[str]) -> str:
    text = chance.choice(samples)
    for _ in range(chance.choice((1, 1, 1, 2, 3, 8))):
        start = chance.randrange(len(text) + 1)
        end = start + chance.choice((0, 0, 1, 1, 3, 20))
        donor = chance.choice(samples)
        cut = chance.randrange(len(donor))
        piece = chance.choice((*chance.choices(PIECES, k=4), "", donor[cut : cut + chance.randrange(80)]))
        text = text[:start] + piece * chance.choice((*[1] * 30, 2, 5000)) + text[end:]
    return text


def fault(path: Path, server: str | None) -> str | None:
    started = time.process_time()
    try:
        load_setup([path]).audit()
    except ProvisionError as error:
        if SECRET in str(error):
            return f"shows a password: {error}"
        if server and subprocess.run([server, "-t", "-c", path], capture_output=True, cwd=path.parent).returncode == 0:
            return f"refuses what the server accepts: {error}"
    except Exception:
        return traceback.format_exc(limit=-2)
    return "is slow" if time.process_time() - started > MOST_SECONDS else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--server", help="a nats-server program to compare with; it only checks, and never listens")
    parser.add_argument("--keep", type=Path, help="a folder for the inputs that fail")
    args = parser.parse_args()
    # Go reserves far more address space than it uses, so the cap is on data.
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    samples = [path.read_text() for path in sorted(SAMPLES.glob("*.conf"))]
    chance, deadline, tried, failed = random.Random(args.seed), time.monotonic() + args.seconds, 0, 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fuzz.conf"
        while time.monotonic() < deadline:
            tried += 1
            path.write_bytes(mutate(chance, samples).encode())
            if found := fault(path, args.server):
                failed += 1
                print(f"input {tried} {found}", flush=True)
                if args.keep:
                    args.keep.mkdir(parents=True, exist_ok=True)
                    (args.keep / f"{args.seed}-{tried}.conf").write_bytes(path.read_bytes())
    print(f"{tried} inputs, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
