"""Changes consumers without losing their place.

Each starts at a sequence of its own, not at "new", because only such a consumer can be moved in one step later.
"""

from collections import defaultdict

from provision.broker.cluster import Cluster
from provision.broker.live import LiveConsumer, filters_of
from provision.broker.survey import UNSETTLED_LABEL
from provision.broker.vetting import Vetting, refresh, subjects_of
from provision.layout.jetstream import Config, ConsumerSpec
from provision.plan import names
from provision.subjects import Pattern, SubjectSet, maximal, meet, parse, spell

Change = tuple[ConsumerSpec, LiveConsumer]

_NO_CONSUMER = 10014
_FIXED = ("ack_policy", "deliver_subject", "deliver_group", "replay_policy")
_MATCHES_NOTHING = f"{names.SINK}.none"  # No filter at all would match everything.


class ConsumerChanges:
    def __init__(self, vetting: Vetting) -> None:
        self.vetting = vetting
        self.cluster: Cluster = vetting.cluster
        self.unfinished: list[Change] = []  # Those that may lack their final filters.
        self._had: dict[str | None, list[LiveConsumer]] = defaultdict(list)
        for stream in vetting.found.live.streams.values():
            for consumer in stream.consumers.values():
                self._had[consumer.service].append(consumer)

    async def create(self, spec: ConsumerSpec) -> None:
        """A service that reads this stream already can reach the new consumer at once, so it gains nothing yet."""
        if not (start := self.vetting.starts.get((spec.stream, spec.name))):
            start = (await self.cluster.jetstream(spec.account, f"STREAM.INFO.{spec.stream}"))["state"]["last_seq"] + 1
        near = [each for each in self._had[spec.service] if each.stream == spec.stream]
        filters = self._held_already(spec, near) if near else filters_of(spec.config)
        info = await self._write(spec, spec.config | {"filter_subjects": filters or [_MATCHES_NOTHING]}, start)
        self.unfinished.append((spec, LiveConsumer(spec.account, info, [])))

    async def narrow(self, change: Change) -> None:
        """Takes away what is no longer granted. A subject that moves between streams is read from both meanwhile."""
        spec, live = change
        wanted, readable = subjects_of(spec), self.vetting.found.desired.readable(spec.service)
        old = {each: SubjectSet.of(each) for each in filters_of(live.config)}
        leaving = [each for each, subjects in old.items() if subjects <= readable and not subjects & wanted]
        await self._update(spec, live, sorted(leaving + self._held_already(spec, [live])) or [_MATCHES_NOTHING])
        self.unfinished.append(change)

    def _held_already(self, spec: ConsumerSpec, before: list[LiveConsumer]) -> list[str]:
        """The wanted filters, cut down to what the service was being delivered."""
        had = SubjectSet.union(each.subjects for each in (*before, *self._had[spec.service]))
        filters: list[Pattern] = []
        for new in map(parse, filters_of(spec.config)):
            parts = [term.pattern for each in before for term in each.subjects.within(new).terms]
            for part in [new] if SubjectSet.of(new) <= had else maximal(parts):
                if not any(meet(part, other) for other in filters):  # The server refuses filters that overlap.
                    filters.append(part)
        return sorted(map(spell, filters))

    async def finish(self, change: Change) -> None:
        spec, live = change
        if filters_of(live.config) != filters_of(spec.config):
            await self._update(spec, live, filters_of(spec.config))

    async def catch_up(self, spec: ConsumerSpec) -> None:
        """Spares a new consumer what those that it replaces have delivered since it was made."""
        start = min(each.position for each in self.vetting.heirs[spec.stream, spec.name]) + 1
        if start > self.vetting.starts[spec.stream, spec.name]:
            info = await self.cluster.jetstream(spec.account, f"CONSUMER.INFO.{spec.stream}.{spec.name}")
            if info["delivered"]["stream_seq"] < start:
                await self._reset(spec, start)

    async def delete(self, live: LiveConsumer) -> None:
        if live.info.get("push_bound"):
            await refresh(self.cluster, live)
        await self._remove(live)
        live.deleted = True

    async def _update(self, spec: ConsumerSpec, live: LiveConsumer, filters: list[str]) -> None:
        await refresh(self.cluster, live)
        config, old = {**spec.config, "filter_subjects": filters}, live.config
        skip_to = self.vetting.starts.get((spec.stream, spec.name), 0)
        if not (start := old.get("opt_start_seq")) or any(old.get(key) != config.get(key) for key in _FIXED):
            await self._remove(live)
            live.info = await self._write(spec, config, max(skip_to, live.position + 1))
            return
        if skip_to > live.position + 1:
            await self._reset(spec, skip_to)
        if UNSETTLED_LABEL in old.get("metadata", ()) or not live.subjects <= SubjectSet.of(*filters):
            # Redelivery ignores the filters. The label makes the next run finish this, should this one be cut short.
            live.info = await self._write(
                spec, config | {"metadata": spec.config["metadata"] | {UNSETTLED_LABEL: "1"}}, start
            )
            await refresh(self.cluster, live)
            if live.info["num_ack_pending"]:
                await self._reset(spec, live.position + 1)
        live.info = await self._write(spec, config, start)

    async def _write(self, spec: ConsumerSpec, config: Config, start: int) -> Config:
        config = config | {"deliver_policy": "by_start_sequence", "opt_start_seq": start}
        body = {"stream_name": spec.stream, "config": config}
        return await self.cluster.jetstream(spec.account, f"CONSUMER.CREATE.{spec.stream}.{spec.name}", body)

    async def _remove(self, live: LiveConsumer) -> None:
        await self.cluster.jetstream(live.account, f"CONSUMER.DELETE.{live.stream}.{live.name}", allow=_NO_CONSUMER)

    async def _reset(self, spec: ConsumerSpec, start: int) -> None:
        await self.cluster.jetstream(spec.account, f"CONSUMER.RESET.{spec.stream}.{spec.name}", {"seq": start})
