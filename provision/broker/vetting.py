"""Decides, before anything is changed, whether a change would lose messages, and where each consumer goes on from.

A backlog that its service may no longer read never stands in the way. One that it may read does, unless discarded.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct

from provision.broker import stored
from provision.broker.cluster import Cluster, each
from provision.broker.desired import is_stream_account
from provision.broker.live import LiveConsumer, LiveStream, filters_of
from provision.broker.survey import Survey
from provision.diagnostics import Refused
from provision.layout.jetstream import Config, ConsumerSpec
from provision.subjects import EVERYTHING, NOTHING, SubjectSet

EVERY_NAME = "*"
_DRAIN_SECONDS = 3  # Under load something is always in flight, so a consumer that is being served gets time to ack.
Place = tuple[str, str]  # A stream and a consumer's name.


class Discard(Struct, frozen=True):
    """The streams whose messages, and the services whose backlogs, may be lost. `*` stands for all."""

    names: Collection[str] = ()
    how: str = "pass discard=Discard([{name!r}])"  # How the user adds a name, for the refusal's message.

    def covers(self, name: str) -> bool:
        return name in self.names or EVERY_NAME in self.names


class Vetting:
    def __init__(self, cluster: Cluster, found: Survey, discard: Discard) -> None:
        self.cluster, self.found, self.discard = cluster, found, discard
        self.starts: dict[Place, int] = {}  # The sequence that a consumer starts at, or skips to.
        self.heirs: dict[Place, list[LiveConsumer]] = {}  # The consumers that a new one takes over from.
        self.notes: list[str] = []
        self._refusals: list[str] = []
        self._deadline = 0.0
        self._wanted: dict[str | None, list[ConsumerSpec]] = defaultdict(list)
        self._leaving: dict[tuple[str, str | None], list[LiveConsumer]] = defaultdict(list)
        for spec in found.desired.consumers:
            self._wanted[spec.service].append(spec)
        for consumer in found.removed_consumers:
            self._leaving[consumer.stream, consumer.service].append(consumer)

    async def before(self) -> None:
        """Raises Refused with every reason."""
        self._deadline = time.monotonic() + _DRAIN_SECONDS
        for stream in self.found.removed_streams:
            self._vet_stream(stream, "removed")
        for spec, live in self.found.streams:
            if live and (limits := _tightened(live.config, spec.config)):
                self._vet_stream(live, f"shortened ({', '.join(limits)})")
        await each(self.found.consumers, self._place)
        await each(self._losses(), self._vet_loss)
        self._refuse("nothing was changed")

    def moves(self) -> list[tuple[LiveConsumer, SubjectSet]]:
        """Each consumer with the subjects that it loses, and that its service will read from another stream."""
        found = []
        ending = [live for stream in self.found.removed_streams for live in stream.consumers.values() if live.service]
        for consumer, lost in (*self._losses(), *((live, live.subjects) for live in ending)):
            wanted = self._wanted[consumer.service]
            lost -= SubjectSet.union(subjects_of(spec) for spec in wanted if spec.stream == consumer.stream)
            elsewhere = SubjectSet.union(subjects_of(spec) for spec in wanted if spec.stream != consumer.stream)
            if not consumer.deleted and (moved := lost & elsewhere):
                found.append((consumer, moved))
        return found

    async def drain(self, state: str) -> None:
        """Until its old stream is fenced, or its publishers are switched, a subject that moves still arrives there."""
        self._deadline = time.monotonic() + _DRAIN_SECONDS

        async def vet_move(move: tuple[LiveConsumer, SubjectSet]) -> None:
            consumer, moved = move
            stream = await self.cluster.jetstream(consumer.account, f"STREAM.INFO.{consumer.stream}")
            await refresh(self.cluster, consumer)
            await self._vet_backlog(consumer, moved, stream["state"]["last_seq"])

        await each(self.moves(), vet_move)
        self._refuse(state)

    async def before_deleting(self) -> None:
        """A stream that was empty when it was vetted has taken messages until its publishers were switched."""

        async def vet_again(stream: LiveStream) -> None:
            if is_stream_account(stream.account) and not self.discard.covers(name := stream.config["name"]):
                stream.state = (await self.cluster.jetstream(stream.account, f"STREAM.INFO.{name}"))["state"]
                self._vet_stream(stream, "removed")

        await each(self.found.removed_streams, vet_again)
        self._refuse("access is as the new policy says, but these messages came while the change was being made")

    def _refuse(self, state: str) -> None:
        if self._refusals:
            raise Refused("\n".join([*sorted(set(self._refusals)), state]))

    def _object(self, name: str, harm: str, otherwise: str) -> None:
        if self.discard.covers(name):
            self.notes.append(f"as asked: {harm}")
        else:
            self._refusals.append(
                f"{harm}\n  fix: {otherwise}; or, to do it on purpose, {self.discard.how.format(name=name)}"
            )

    def _vet_stream(self, stream: LiveStream, fate: str) -> None:
        name, held = stream.config["name"], stream.state["messages"]
        if held and is_stream_account(stream.account):
            self._object(name, f"the stream {name} holds {held:,} messages, and is to be {fate}", "leave it as it was")

    def _last(self, account: str, stream: str) -> int:
        live = self.found.live.streams.get((account, stream))
        return live.state["last_seq"] if live else 0

    async def _place(self, change: tuple[ConsumerSpec, LiveConsumer | None]) -> None:
        """A consumer goes on from where it was, unless that would hand it old messages that it never had a claim to."""
        spec, live = change
        place, subjects, last = (spec.stream, spec.name), subjects_of(spec), self._last(spec.account, spec.stream)
        before = [live] if live else [c for c in self._leaving[spec.stream, spec.service] if c.subjects & subjects]
        if not before:
            return
        owed = subjects & before[0].subjects & self.found.desired.readable(spec.service)
        must_skip = len(before) > 1 or await stored.first(self.cluster, before[0], subjects - owed, last)
        if not live:
            self.heirs[place] = before
            self.starts[place] = (last if must_skip else before[0].position) + 1
        elif must_skip:
            self.starts[place] = last + 1
            await self._vet_backlog(live, owed, last)

    def _losses(self) -> list[tuple[LiveConsumer, SubjectSet]]:
        """Each consumer that loses subjects, with those of them that its service may still read."""
        kept = [(live, subjects_of(spec)) for spec, live in self.found.consumers if live]
        return [
            (live, lost & (self.found.desired.readable(live.service) if live.service else EVERYTHING))
            for live, subjects in (*kept, *((live, NOTHING) for live in self.found.removed_consumers))
            if (lost := live.subjects - subjects)
        ]

    async def _vet_loss(self, loss: tuple[LiveConsumer, SubjectSet]) -> None:
        consumer, lost = loss
        if consumer.backlog and consumer.service and not lost:
            self.notes.append(f"{consumer.service} lost access to subjects of {consumer.stream} while it had a backlog")
        siblings = self.found.live.streams[consumer.account, consumer.stream].consumers
        for spec in self._wanted[consumer.service]:
            if spec.stream == consumer.stream and spec.name != consumer.name:
                # A run that was cut short may have made the heir already.
                made = siblings.get(spec.name)
                start = made.config.get("opt_start_seq") if made else self.starts.get((spec.stream, spec.name))
                if start and (taken := lost & (made.subjects if made else subjects_of(spec))):
                    await self._vet_backlog(consumer, taken, start - 1)
                    lost -= taken
        await self._vet_backlog(consumer, lost, self._last(consumer.account, consumer.stream))

    async def _vet_backlog(self, consumer: LiveConsumer, subjects: SubjectSet, up_to: int) -> None:
        if feeds_a_relay(consumer.config):  # A gateway's copy makes no promise to be whole.
            return
        owner = consumer.service or consumer.name
        while consumer.backlog and (subject := await stored.first(self.cluster, consumer, subjects, up_to)):
            if self.discard.covers(owner) or not consumer.info.get("push_bound") or time.monotonic() > self._deadline:
                harm = (
                    f"{owner} has up to {consumer.backlog:,} unread messages in the stream {consumer.stream}, "
                    f"such as {subject}, and this change skips them"
                )
                going = any(consumer is each.consumers.get(consumer.name) for each in self.found.removed_streams)
                name = consumer.stream if going and self.discard.covers(consumer.stream) else owner
                self._object(name, harm, "let it read them under the old policy first")
                return
            await asyncio.sleep(0.05)
            await refresh(self.cluster, consumer)


def subjects_of(spec: ConsumerSpec) -> SubjectSet:
    return SubjectSet.of(*filters_of(spec.config))


def feeds_a_relay(config: Config) -> bool:
    return bool(config["ack_policy"] == "flow_control")


async def refresh(cluster: Cluster, consumer: LiveConsumer) -> None:
    consumer.info = await cluster.jetstream(consumer.account, f"CONSUMER.INFO.{consumer.stream}.{consumer.name}")


def _tightened(old: Config, new: Config) -> list[str]:
    def limit(config: Config, key: str) -> float:
        return config[key] if config.get(key, 0) > 0 else float("inf")

    return [key for key in ("max_age", "max_bytes", "max_msgs") if limit(new, key) < limit(old, key)]
