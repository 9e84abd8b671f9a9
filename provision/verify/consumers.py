"""Reads as a sidecar does: from the consumers that were made for a service, or from a gateway's copy."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec
from nats.aio.msg import Msg

from provision.diagnostics import listing
from provision.formats.text import count
from provision.plan import Consumer, Service, names
from provision.subjects import SubjectSet
from provision.verify.attempts import CONSUMERS, Attempt, Trial
from provision.verify.bench import Bench, Control
from provision.verify.seat import PATIENCE, Seat

_SENT_AT_ONCE = 50  # Each may need a connection.


class Deliveries:
    """Stocks the streams once for all services, while they are empty, so that no backlog grows with the services."""

    def __init__(self, bench: Bench, trials: Iterable[Trial]) -> None:
        self.bench = bench
        self.last: dict[Consumer, str] = {}  # A subject that each consumer is to get after all else.
        self.denied: dict[str, list[Trial]] = {}
        self.flowed: dict[str, str | None] = {}
        self.markers: dict[str, bytes] = {}
        for consumer in bench.plan.consumers:
            if matching := SubjectSet.of(*consumer.filters) & bench.cast.stores[consumer.stream].stream.holds:
                self.last[consumer] = matching.example()
        self.services = list(dict.fromkeys(consumer.service for consumer in self.last))
        for trial in trials:
            is_stored_read = trial.action == "subscribe" and bench.cast.store(trial.subject)
            if not trial.allowed and is_stored_read and bench.plan.members[trial.login].consumers:
                self.denied.setdefault(trial.login, []).append(trial)

    async def stock(self) -> None:
        unwanted = {trial.subject: name for name, trials in self.denied.items() for trial in trials}
        await self._send(unwanted)
        self.markers = await self._send({subject: consumer.service for consumer, subject in self.last.items()})

    async def _send(self, readers: dict[str, str]) -> dict[str, bytes]:
        bench, subjects, payloads = self.bench, list(readers), {}
        for start in range(0, len(subjects), _SENT_AT_ONCE):
            stores = await bench.watch(some := subjects[start : start + _SENT_AT_ONCE])
            controls = [Control(subject, bench.cast.sender(subject, readers[subject])) for subject in some]
            for control in controls:
                await bench.send(control)
            await bench.settle(stores)
            for control in controls:
                self.flowed[control.subject], payloads[control.subject] = bench.flowed(control), control.payload
            await bench.leave()
        return payloads

    async def collect(self, name: str) -> list[Attempt]:
        service, consumers = self.bench.plan.services[name], self.bench.plan.members[name].consumers
        ends = [(consumer, self.last[consumer]) for consumer in consumers if consumer in self.last]
        wanted = [(_deliver_subject(each), self.markers[subject]) for each, subject in ends if self.flowed[subject]]
        came = await _receive(await self.bench.service(name), wanted)
        heard = [message.subject for _, message in came]
        attempts = []
        for consumer, subject in ends:
            copies = sum((at, m.data) == (_deliver_subject(consumer), self.markers[subject]) for at, m in came)
            saw = f"{consumer.name} of {consumer.stream} delivered it {count(copies, 'time')}"
            attempts.append(Trial(CONSUMERS, name, name, "subscribe", subject, True).result(copies == 1, saw))
        for trial in self.denied.get(name, ()):
            saw = f"{'one' if trial.subject in heard else 'none'} of its consumers delivered it"
            attempts.append(trial.result(trial.subject not in heard, saw, self.flowed[trial.subject]))
        return attempts + _strays(service, heard)


def _deliver_subject(consumer: Consumer) -> str:
    """Where the service hears the consumer. One that feeds a gateway's copy is heard through a consumer of that."""
    return f"{names.DELIVER}.{consumer.deliver.rpartition('.')[2]}" if consumer.topic else "_INBOX.copy"


def _strays(service: Service, heard: Sequence[str]) -> list[Attempt]:
    if strays := [subject for subject in dict.fromkeys(heard) if subject not in service.may_subscribe]:
        trial = Trial(CONSUMERS, service.name, service.name, "subscribe", strays[0], False)
        return [trial.result(False, f"its consumers delivered {listing(strays)}")]
    return []


async def _receive(seat: Seat, wanted: Sequence[tuple[str, bytes]]) -> list[tuple[str, Msg]]:
    """All that is delivered up to the wanted messages, each with the subject that it was delivered on."""
    came: list[tuple[str, Msg]] = []
    awaited, done = set(wanted), asyncio.Event()

    async def listen(deliver: str) -> None:
        async def take(message: Msg) -> None:
            came.append((deliver, message))
            await message.ack()
            awaited.discard((deliver, message.data))
            if not awaited:
                done.set()

        is_copy = not deliver.startswith(names.DELIVER)
        await seat.client.subscribe(deliver, "" if is_copy else names.DAPR_DURABLE, cb=take)
        if is_copy:
            config = {"deliver_subject": deliver, "deliver_policy": "all", "ack_policy": "explicit"}
            request = msgspec.json.encode({"stream_name": names.RELAY_STREAM, "config": config})
            await seat.call(f"{names.API}.CONSUMER.CREATE.{names.RELAY_STREAM}", request)

    for deliver in dict(wanted):
        await listen(deliver)
    seat.unsent = True
    await seat.sync()
    if awaited and not seat.errors:
        with suppress(TimeoutError):
            await asyncio.wait_for(done.wait(), PATIENCE)
        await seat.sync()
    return came
