"""Message rates on our output, beside one open account."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from statistics import median

from benchmarks import variants
from benchmarks.load import POLICY, Load
from benchmarks.measure import Run
from benchmarks.rows import Row
from benchmarks.sites import open_account, plan_of, rendered
from provision.layout.jetstream import consumer_specs
from provision.plan import Plan, names

OPEN = "one open account"
_LEAST = "a bare import gives {:.2f}x"
Kind = Callable[[Load], float]
_KINDS: dict[str, tuple[Kind, float]] = {
    "Core publish": (Load.core, 0.95),
    "Core publish by a service that has a lane": (partial(Load.core, writer="talker"), 0.95),
    "Core publish through that lane": (partial(Load.core, subject="chat.new", writer="talker"), 0.95),
    "Request and reply": (Load.requests, 0.9),
    "JetStream publish, one at a time": (Load.one_at_a_time, 0.8),
    "JetStream publish, pipelined": (Load.pipelined, 0),
    "Push delivery with acks": (Load.delivery, 0),
}


@contextmanager
def our_load(run: Run, plan: Plan) -> Iterator[Load]:
    (consumer,) = plan.consumers
    link = next(each for each in plan.accounts["billing"].imports if each.subject.startswith(names.DELIVER))
    with rendered(plan, run.scratch()) as site:
        yield Load(site, link.local.replace("*", consumer.deliver.rpartition(".")[2]), _scale(run))


@contextmanager
def open_load(run: Run, plan: Plan) -> Iterator[Load]:
    """With a consumer just like ours."""
    (consumer,) = consumer_specs(plan)
    with open_account(run.scratch(), consumer.config) as site:
        yield Load(site, consumer.config["deliver_subject"], _scale(run))


def _scale(run: Run) -> float:
    return 0.01 if run.quick else 1


def medians(rounds: int, loads: Sequence[Load], kinds: Mapping[str, Kind]) -> dict[str, list[float]]:
    """For each kind, the median on each server. The servers take turns, and no one of them always goes first."""
    taken: dict[str, dict[Load, list[float]]] = {kind: {load: [] for load in loads} for kind in kinds}
    for number in range(rounds):
        for kind, send in kinds.items():
            for load in loads[:: -1 if number % 2 else 1]:
                taken[kind][load].append(send(load))
    return {kind: list(map(median, by_load.values())) for kind, by_load in taken.items()}


def measure(run: Run) -> Iterator[Row]:
    plan = plan_of(POLICY, run.scratch())
    with our_load(run, plan) as ours, our_load(run, variants.bare(plan)) as bare, open_load(run, plan) as plain:
        found = medians(run.rounds(7), [ours, bare, plain], {kind: send for kind, (send, _) in _KINDS.items()})
    for kind, (mine, barest, theirs) in found.items():
        row = Row(kind, mine, OPEN, theirs, "rate", at_least=_KINDS[kind][1])
        yield row.explained(partial(_LEAST.format, barest / theirs))
