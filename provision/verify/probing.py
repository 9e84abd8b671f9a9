"""Runs trials on a broker that nobody depends on: they leave messages in its streams."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar

from provision.broker import Progress
from provision.verify.attempts import Attempt, Trial
from provision.verify.bench import Bench
from provision.verify.consumers import Deliveries
from provision.verify.detours import try_detours
from provision.verify.reading import try_reading
from provision.verify.requests import try_requests
from provision.verify.writing import try_writing

T = TypeVar("T")

# Services that all hear each other are never connected all at once. That keeps time linear, and open files few.
_TRIALS_AT_ONCE = 120
_NO_LIMITS = {"max_age": 0, "max_bytes": -1, "max_msgs": -1}


def batches(items: Sequence[T], step: str, progress: Progress | None) -> Iterator[Sequence[T]]:
    for start in range(0, len(items), _TRIALS_AT_ONCE):
        yield items[start : start + _TRIALS_AT_ONCE]
        if progress:
            progress(step, min(start + _TRIALS_AT_ONCE, len(items)), len(items))


async def try_all(bench: Bench, trials: Sequence[Trial], progress: Progress | None = None) -> list[Attempt]:
    attempts: list[Attempt] = []
    for batch in batches(trials, "trying grants and refusals", progress):
        attempts += await try_writing(bench, [trial for trial in batch if trial.action == "publish"])
        attempts += await try_reading(bench, [trial for trial in batch if trial.action == "subscribe"])
        attempts += await try_requests(bench, batch)
        attempts += await try_detours(bench, batch)
        await bench.leave()
    return attempts


async def try_consumers(bench: Bench, trials: Sequence[Trial], progress: Progress | None = None) -> list[Attempt]:
    deliveries, attempts = Deliveries(bench, trials), list[Attempt]()
    await deliveries.stock()
    for batch in batches(deliveries.services, "reading from consumers", progress):
        for service in batch:
            attempts += await deliveries.collect(service)
            await bench.leave()
    return attempts


@asynccontextmanager
async def room_in_streams(bench: Bench) -> AsyncIterator[None]:
    """A stream that is declared small or short-lived would refuse or forget the probes."""
    limited = [s for s in bench.cast.stores.values() if s.stream.max_age or s.stream.max_bytes or s.stream.max_msgs]
    configs = [(store, (await bench.jetstream(store, "STREAM.INFO.{}")).get("config", {})) for store in limited]
    for store, config in configs:
        await bench.jetstream(store, "STREAM.UPDATE.{}", config | _NO_LIMITS)
    yield
    for store, config in configs:
        await bench.jetstream(store, "STREAM.UPDATE.{}", config)
