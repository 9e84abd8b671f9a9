"""Timing commands, and the sizes and files that a run works with."""

import pstats
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import shapes

Command = Sequence[str | Path]

PROVISION = Path(sysconfig.get_path("scripts"), "provision")
PATIENCE = 900
_LAUNCH = Path(__file__).with_name("launch.py")


class Cost(NamedTuple):
    seconds: float
    peak: float  # Resident bytes of the largest process.


class Run(NamedTuple):
    folder: Path
    quick: bool

    @property
    def small(self) -> int:
        return 20 if self.quick else 100

    @property
    def medium(self) -> int:
        return 40 if self.quick else 1_000

    @property
    def large(self) -> int:
        return 80 if self.quick else 10_000

    def rounds(self, wanted: int) -> int:
        return 1 if self.quick else wanted

    def scratch(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def policy(self, shape: str, size: int, *, edited: bool = False) -> Path:
        path = self.folder / f"{shape}-{size}{'-edited' * edited}.yaml"
        if not path.exists():
            data = shapes.SHAPES[shape](size)
            shapes.write(shapes.with_one_change(data) if edited else data, path)
        return path


def cost(
    command: Command, *, codes: Collection[int] = (0,), cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> Cost:
    """A command that fails has no cost: it stops the run."""
    launch = [sys.executable, "-SI", _LAUNCH, *command]
    done = subprocess.run(launch, capture_output=True, text=True, cwd=cwd, env=env, timeout=PATIENCE)
    if done.returncode or int(done.stdout.split()[0]) not in codes:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return Cost(*map(float, done.stdout.split()[1:]))


def python(code: str, *arguments: str | Path) -> Command:
    return [sys.executable, "-c", f"import sys\n{code}", *arguments]


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def typical(costs: Iterable[Cost]) -> Cost:
    seconds, peaks = zip(*costs, strict=True)
    return Cost(median(seconds), max(peaks))


def in_turn(rounds: int, *commands: Command, codes: Collection[int] = (0,)) -> list[Cost]:
    """The commands take turns, so that a slow minute of the machine falls on all of them."""
    turns = [[cost(command, codes=codes) for command in commands] for _ in range(rounds)]
    return [typical(costs) for costs in zip(*turns, strict=True)]


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the benchmark's server or client is stuck")
        time.sleep(0.01)


def profile(*arguments: str | Path) -> str:
    """Where `provision` spends its time with these arguments: the largest shares, by package."""
    with tempfile.NamedTemporaryFile() as file:
        cost([sys.executable, "-m", "cProfile", "-o", file.name, PROVISION, *arguments], codes=(0, 1))
        entries = pstats.Stats(file.name).stats  # type: ignore[attr-defined]
    shares: Counter[str] = Counter()
    for (path, _, _), (_, _, own, _, callers) in entries.items():
        if path == "~":  # A function in C counts for those who call it.
            for (caller, _, _), (_, _, seconds, _) in callers.items():
                shares[_package(caller)] += seconds
        else:
            shares[_package(path)] += own
    return ", ".join(f"{name} {seconds / shares.total():.0%}" for name, seconds in shares.most_common(5))


def _package(path: str) -> str:
    if found := re.search(r"/(provision/\w+)", path) or re.search(r"/site-packages/(\w+)", path):
        return f"`{found[1].replace('/', '.')}`"
    return "imports" if "importlib" in path else "templates" if path.endswith(".j2") else "the standard library"
