"""The commands that only read a policy, on large ones."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measure import PROVISION, Command, Run, cost, in_turn, profile, python
from benchmarks.rows import Row, memory
from benchmarks.shapes import ALIKE, SHAPES

_LOAD = "import yaml; [yaml.load(open(path, 'rb'), yaml.CSafeLoader) for path in sys.argv[1:]]"
_ASKED = {"roles": ("risk-engine", "sc.LIVE.>"), "channels": ("service-1", "domain1.>")}


def measure(run: Run) -> Iterator[Row]:
    for shape in SHAPES:
        yield from _shape(run, shape)
    for shape, (service, subject) in _ASKED.items():
        yield from _other_commands(run, run.policy(shape, run.large), f"{run.large:,} `{shape}`", service, subject)


def _shape(run: Run, shape: str) -> Iterator[Row]:
    def pair(size: int) -> tuple[Path, Path]:
        return run.policy(shape, size), run.policy(shape, size, edited=True)

    medium, large, what = run.policy(shape, run.medium), pair(run.large), f"{run.large:,} `{shape}`"
    rounds = run.rounds(3 if shape in ALIKE else 1)
    load, check, smaller = in_turn(
        rounds,
        _load(large[0]),
        [PROVISION, "check", large[0]],
        [PROVISION, "check", medium],
    )
    sample = large if shape in ALIKE else pair(3 * run.small)  # The profiler is slow.
    row = Row(f"`check`, {what}", check.seconds, "`yaml.load`", load.seconds, at_most=1)
    yield row.explained(partial(profile, "check", sample[0]))
    yield Row(f"`check`, {what}", check.seconds, f"{run.medium:,}", smaller.seconds, at_most=11)
    yield memory(f"`check`, {what}", check.peak)
    (diff,) = in_turn(rounds, [PROVISION, "diff", *large], codes=(1,))  # Access widens.
    row = Row(f"`diff`, {what}", diff.seconds, "`yaml.load`", load.seconds, at_most=2)
    yield row.explained(partial(profile, "diff", *sample))
    yield memory(f"`diff`, {what}", diff.peak)


def _load(policy: Path) -> Command:
    return python(_LOAD, policy, *policy.with_suffix("").glob("*.yaml"))


def _other_commands(run: Run, policy: Path, what: str, service: str, subject: str) -> Iterator[Row]:
    commands: dict[str, Command] = {
        "`can`": [PROVISION, "can", policy, service, "subscribe", subject],
        "`who`": [PROVISION, "who", policy, "publish", subject],
        "`report`": [PROVISION, "report", policy, "--out", run.scratch() / "report.html"],
        "Python API: `load` and `check`": python(
            "import provision; assert provision.load(sys.argv[1]).check().ok", policy
        ),
    }
    for name, command in commands.items():
        seconds, peak = cost(command, codes=(0, 1) if name == "`can`" else (0,))
        yield Row(f"{name}, {what}", seconds)
        yield memory(f"{name}, {what}", peak)
