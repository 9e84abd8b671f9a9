"""`pulumi up` of a `local` stack, beside an empty program."""

import os
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Cost, Run, cost, typical
from benchmarks.rows import Row, memory
from benchmarks.shapes import EXAMPLE
from provision.broker import LocalServer, free_port
from provision.deploy.scaffold import PROGRAM, stack_files


class _Stack:
    """With a private home and a file for its state, so that Pulumi contacts nothing."""

    def __init__(self, folder: Path, policy: Path | None) -> None:
        self.home, self.server = folder / "stacks", LocalServer(folder / "out" / "local")
        files = stack_files(str(policy)) if policy else {"Pulumi.yaml": "name: empty\nruntime: yaml\n"}
        (self.home / PROGRAM).parent.mkdir(parents=True)
        (folder / "out").mkdir()
        for path, text in files.items():
            (self.home / path).write_text(text, encoding="utf-8")
        self._environment = {
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
            "HOME": str(folder),
            "PULUMI_BACKEND_URL": (folder / "out").as_uri(),
            "PULUMI_CONFIG_PASSPHRASE": "",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            "PULUMI_SKIP_UPDATE_CHECK": "true",
        }
        self._pulumi("stack", "init", "local")
        if policy:
            (self.home / PROGRAM).chmod(0o755)
            self._pulumi("config", "set", "--type", "int", "port", str(free_port()))

    def _pulumi(self, *arguments: str) -> Cost:
        return cost(["pulumi", *arguments, "--non-interactive"], cwd=self.home, env=self._environment)

    def up(self, *options: str) -> Cost:
        return self._pulumi("up", "--yes", "--skip-preview", *options)


def measure(run: Run) -> Iterator[Row]:
    empty = _Stack(run.scratch(), None)
    empty.up()

    def deploy(policy: Path, rounds: int) -> tuple[Cost, Cost, Cost]:
        """The first `up`, one that changes nothing, and the empty program's."""
        stack = _Stack(run.scratch(), policy)
        try:
            first = stack.up()
            again, nothing = zip(*((stack.up("--expect-no-changes"), empty.up()) for _ in range(rounds)), strict=True)
        finally:
            stack.server.stop(at_once=True)
        return first, typical(again), typical(nothing)

    first, again, nothing = deploy(EXAMPLE, run.rounds(3))
    yield Row("First `up`, the example", first.seconds)
    yield Row("`up` with no change, the example", again.seconds, "an empty program", nothing.seconds, at_most=5)
    for shape in ("roles", "channels"):
        small, _, _ = deploy(run.policy(shape, run.small), 1)
        first, again, nothing = deploy(run.policy(shape, run.medium), 1)
        what = f"{run.medium:,} `{shape}`"
        yield Row(f"First `up`, {what}", first.seconds, f"{run.small:,}", small.seconds, at_most=12)
        yield Row(f"`up` with no change, {what}", again.seconds, "an empty program", nothing.seconds, at_most=12)
        yield memory(f"`up`, {what}", max(first.peak, again.peak))
