"""Answers about the example policy, where starting up is most of the work."""

from collections.abc import Iterator
from functools import partial
from statistics import median

import provision
from benchmarks.measure import PROVISION, Command, Run, in_turn, profile, python, timed
from benchmarks.rows import Row
from benchmarks.shapes import EXAMPLE

_QUESTION = ("risk-engine", "subscribe", "act.exchange.binance.orderbook.update.BTCUSDT")
_PATTERN = ("publish", "sc.LIVE.>")


def measure(run: Run) -> Iterator[Row]:
    targeted: dict[str, Command] = {"check": (), "can": _QUESTION, "who": _PATTERN}
    others: dict[str, Command] = {"diff": (EXAMPLE,), "report": ("--out", run.scratch() / "report.html")}
    commands: dict[str, Command] = {name: (name, EXAMPLE, *rest) for name, rest in (targeted | others).items()}
    bare, api, *costs = in_turn(
        run.rounds(9),
        python("import yaml, msgspec, argparse"),
        python("import provision; assert provision.load(sys.argv[1]).check().ok", EXAMPLE),
        *([PROVISION, *arguments] for arguments in commands.values()),
    )
    for (name, arguments), cost in zip(commands.items(), costs, strict=True):
        row = Row(f"`{name}`, the example", cost.seconds, "bare Python", bare.seconds, at_most=3 * (name in targeted))
        yield row.explained(partial(profile, *arguments))
    yield Row("Python API: start, `load` and `check`", api.seconds, "bare Python", bare.seconds)
    for name, arguments in (("can", _QUESTION), ("who", _PATTERN)):
        calls = (partial(getattr(provision.load(EXAMPLE), name), *arguments) for _ in range(run.rounds(5)))
        yield Row(f"Python API: the first `{name}` of a loaded policy", median(map(timed, calls)))
