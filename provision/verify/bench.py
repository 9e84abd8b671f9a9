"""Connections to a broker, and a way to know, with no waiting, that a message has gone as far as it ever will."""

import asyncio
import secrets
import time
from base64 import b64decode
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
import nats.errors

from provision.broker import Broker, connect
from provision.broker.cluster import each
from provision.credentials import SYSTEM, Login
from provision.diagnostics import Unreachable
from provision.verify.cast import Cast, Party, Store
from provision.verify.seat import PATIENCE, Asked, Seat

# A stream answers a message with this header in its turn, and does not store it.
NOT_TO_BE_STORED = {"Nats-Expected-Stream": "_none"}
_EVENT = '{{"specversion":"1.0","id":"{}","source":"provision","type":"provision.probe","data":"probe"}}'


def new_payload() -> bytes:
    """Unique; and a CloudEvent, so that a sidecar that gets it can deliver it."""
    return _EVENT.format(secrets.token_hex(8)).encode()


class Stored(NamedTuple):
    stream: str
    subject: str
    payload: bytes


@dataclass(slots=True)
class Control:
    """A message from a rightful source, and the place where it must show: a stream, or else a witness."""

    subject: str
    sender: Party
    witness: Party | None = None
    ear: Asked | None = None
    payload: bytes = field(default_factory=new_payload)


class Bench:
    def __init__(self, broker: Broker, cast: Cast, life: asyncio.Timeout) -> None:
        self.broker, self.cast, self.plan = broker, cast, cast.plan
        self.stored: dict[bytes, list[Stored]] = {}  # By payload.
        self.proven: set[str] = set()  # The accounts whose admins have shown that a consumer can be made.
        self._life = life
        self._seats: dict[Party, Seat] = {}
        self._read_up_to: dict[str, int] = {}

    @staticmethod
    @asynccontextmanager
    async def open(broker: Broker, cast: Cast) -> AsyncIterator["Bench"]:
        """Whatever breaks a connection ends the run as Unreachable, so silence is never taken for a refusal."""
        life = asyncio.timeout(None)
        bench = Bench(broker, cast, life)
        try:
            async with life:
                try:
                    yield bench
                finally:
                    await bench.leave(everyone=True)
        except (nats.errors.Error, OSError) as error:
            cause = "the server closed a connection" if life.expired() else str(error) or "the server does not answer"
            raise Unreachable(f"lost the broker, so nothing is shown: {cause}\n  fix: read its log") from error

    async def seat(self, party: Party) -> Seat:
        if party not in self._seats:
            seat = Seat()

            async def closed() -> None:
                if self._seats.get(party) is seat and not self._life.expired():
                    self._life.reschedule(0)

            seat.client = await connect(
                self.broker.endpoint, self._login(party), on_error=seat.note, closed_cb=closed, name="provision verify"
            )
            self._seats[party] = seat
        return self._seats[party]

    def _login(self, party: Party) -> Login:
        issuer, now = self.broker.issuer, int(time.time())
        if not party.admin:
            return self.broker.login(party.name)
        return issuer.system(now) if party.name == SYSTEM else issuer.admin(party.name, now)

    async def service(self, name: str) -> Seat:
        return await self.seat(Party(name))

    async def stop_listening(self) -> None:
        """While anyone listens to a request, the server does not say that nobody is there to answer it."""
        for seat in self._seats.values():
            await seat.stop_listening()
        await self.sync()

    async def leave(self, *, everyone: bool = False) -> None:
        """Ends a batch. The streams' admins stay for the next."""
        staying = set() if everyone else {store.admin for store in self.cast.stores.values()}
        self.stored.clear()
        for party in list(self._seats):
            if party in staying:
                await self._seats[party].stop_listening()
            else:
                with suppress(OSError, nats.errors.Error):
                    await self._seats.pop(party).client.close()

    async def jetstream(self, store: Store, request: str, body: object = None) -> Any:
        """`{}` in the request stands for the stream's name."""
        client, subject = (await self.seat(store.admin)).client, f"$JS.API.{request.format(store.stream.name)}"
        answer = await client.request(subject, msgspec.json.encode(body) if body else b"", PATIENCE)
        return msgspec.json.decode(answer.data)

    async def watch(self, subjects: Iterable[str]) -> list[Store]:
        """The streams that these subjects could end in. `settle` reports what they store from now on."""
        near = {name: None for subject in subjects for name in self.cast.near(subject)}
        for name in near:
            self._read_up_to[name] = await self._last_sequence(self.cast.stores[name])
        return [self.cast.stores[name] for name in near]

    async def _last_sequence(self, store: Store) -> int:
        info = await self.jetstream(store, "STREAM.INFO.{}")
        if "error" in info:
            cause = info["error"]["description"]
            raise Unreachable(f"cannot read the stream {store.stream.name}: {cause}\n  fix: apply the policy again")
        return int(info["state"]["last_seq"])

    async def sync(self) -> None:
        await each([seat for seat in self._seats.values() if seat.unsent], Seat.sync)

    async def settle(self, stores: Iterable[Store], listeners: Iterable[Seat] | None = None) -> list[Stored]:
        """Returns what the streams have newly stored. By then the listeners have heard all that they will."""
        stores, new = list(stores), list[Stored]()
        await self.sync()

        async def read(store: Store) -> None:
            name, last = store.stream.name, await self._last_sequence(store)
            for sequence in range(self._read_up_to[name] + 1, last + 1):
                if found := (await self.jetstream(store, "STREAM.MSG.GET.{}", {"seq": sequence})).get("message"):
                    new.append(Stored(name, found["subject"], b64decode(found.get("data", ""))))
            self._read_up_to[name] = last

        await each(stores, self.mark)
        await each(stores, read)
        await each(self._seats.values() if listeners is None else listeners, Seat.collect)
        for message in new:
            self.stored.setdefault(message.payload, []).append(message)
        return new

    async def mark(self, store: Store) -> None:
        """A stream works in order. Once a marker is answered, all before it is stored, answered and republished."""
        client = (await self.seat(store.admin)).client
        await client.request(store.door(store.stream.subjects.example()), b"", PATIENCE, headers=NOT_TO_BE_STORED)

    async def prepare(self, subject: str, sender: Party, service: str) -> Control:
        """A control for a trial of `service`. It is to be sent after a `sync`."""
        await self.seat(sender)
        if self.cast.store(subject):
            return Control(subject, sender)
        if not sender.admin and (reader := self.cast.other_reader(subject, service)):
            return Control(subject, sender, reader, await (await self.seat(reader)).listen(subject))
        # With no reader, it goes no further than the sender's account, where a mapping may have renamed it.
        admin = sender if sender.admin else self.cast.admin_of(sender.name)
        return Control(subject, sender, admin, await (await self.seat(admin)).listen(">"))

    async def send(self, control: Control) -> Asked:
        store = self.cast.store(control.subject) if control.sender.admin else None
        subject = store.door(control.subject) if store else control.subject
        return await (await self.seat(control.sender)).send(subject, control.payload)

    def flowed(self, control: Control) -> str | None:
        if control.ear and control.ear.copies(control.payload):
            witness = "" if control.witness == control.sender else f"{control.witness} "
            return f"{control.sender} sent it, and {witness}heard it"
        if stored := self.stored.get(control.payload):
            return f"{control.sender} sent it, and stream {stored[0].stream} stored it"
        return None
