"""Brings a broker to what a Plan says. Each run starts from what is there, so running again repairs any kill."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from itertools import groupby
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from provision.broker import stored
from provision.broker.cluster import Cluster, each
from provision.broker.connection import Endpoint
from provision.broker.consumers import ConsumerChanges
from provision.broker.desired import Desired, gateway_of, is_service_account, is_stream_account
from provision.broker.live import LiveStream
from provision.broker.queues import end_queue_subscriptions
from provision.broker.survey import NOTICE_LABEL, Difference, Survey, notice_label, survey, with_live_sinks
from provision.broker.vetting import Discard, Vetting, feeds_a_relay
from provision.broker.waves import waves
from provision.credentials import AccountSpec, Issuer, Ledger, jwt
from provision.diagnostics import Unreachable
from provision.layout.jetstream import StreamSpec
from provision.plan import Mapping, Plan, names
from provision.progress import Progress
from provision.subjects import spell

T = TypeVar("T")

KEEP_ALL = Discard()
_MOST_ROUNDS = 5
_NAME_IN_USE, _NO_STREAM = 10058, 10059


class Outcome(Struct, frozen=True):
    changes: tuple[Difference, ...]  # What was put right; empty if nothing was touched.
    ledger: Ledger  # Keep it, and issue credentials from it: it knows of removals and revocations.
    notes: tuple[str, ...] = ()
    absent_nodes: int = 0


async def observe(endpoint: Endpoint, issuer: Issuer, wanted: Plan | Desired) -> list[Difference]:
    """How any node departs from the Plan. It changes nothing, and publishes nothing that a service could receive."""
    async with Cluster.open(endpoint, issuer) as cluster:
        return (await survey(cluster, _desired(wanted))).differences


async def rehearse(endpoint: Endpoint, issuer: Issuer, desired: Desired, discard: Discard = KEEP_ALL) -> Outcome:
    """What `apply` would return or refuse. It changes nothing."""
    async with Cluster.open(endpoint, issuer) as cluster:
        found = await survey(cluster, desired)
        vetting = Vetting(cluster, found, discard)
        await vetting.before()
        return _outcome(cluster, found, found.differences, vetting.notes)


async def apply(
    endpoint: Endpoint,
    issuer: Issuer,
    wanted: Plan | Desired,
    *,
    discard: Discard = KEEP_ALL,
    progress: Progress | None = None,
) -> Outcome:
    """Returns once every node has been read back and agrees. Raises Refused if messages would be lost."""
    desired, notes = _desired(wanted), []
    async with Cluster.open(endpoint, issuer) as cluster:
        found = await survey(cluster, desired)
        changes = tuple(found.differences)
        # A later round mends what a race broke, such as the imports of a service that logged in during a push.
        for _ in range(_MOST_ROUNDS):
            if not found.differences:
                break
            vetting = Vetting(cluster, found, discard)
            await vetting.before()
            await _Round(cluster, found, vetting, progress).run()
            notes += vetting.notes
            pushed = {spec.name for spec in found.accounts}
            importers = {spec.name for spec in desired.accounts if any(one.account in pushed for one in spec.imports)}
            found = await survey(cluster, desired, pushed | importers)
        if found.differences:
            left = "\n  ".join(map(str, found.differences[:10]))
            raise Unreachable(f"the broker still differs from the policy:\n  {left}\n  fix: read the servers' logs")
        return _outcome(cluster, found, changes, notes)


def _outcome(cluster: Cluster, found: Survey, changes: Sequence[Difference], notes: list[str]) -> Outcome:
    if absent := found.live.absent_nodes:
        notes = [*notes, f"{absent} of the cluster's nodes are down, and will catch up when they return"]
    return Outcome(tuple(changes), cluster.issuer.ledger, tuple(dict.fromkeys(notes)), absent)


def _desired(wanted: Plan | Desired) -> Desired:
    return Desired.of(wanted) if isinstance(wanted, Plan) else wanted


class _Round:
    def __init__(self, cluster: Cluster, found: Survey, vetting: Vetting, progress: Progress | None) -> None:
        self.cluster, self.found, self.vetting, self.progress = cluster, found, vetting, progress
        self.consumers = ConsumerChanges(vetting)
        self.services = [spec for spec in found.accounts if is_service_account(spec.name)]
        self.shared = [spec for spec in found.accounts if not is_service_account(spec.name)]
        fresh = [spec for spec, live in found.consumers if not live]
        self.heirs = [spec for spec in fresh if (spec.stream, spec.name) in vetting.heirs]
        self.fresh = [spec for spec in fresh if (spec.stream, spec.name) not in vetting.heirs]
        self.paused: list[AccountSpec] = []
        self._pushed: dict[str, str] = {}

    async def run(self) -> None:
        unseen = [
            spec
            for spec in self.shared
            if is_stream_account(spec.name) and not spec.suspended and not self.found.account(spec.name).active
        ]
        if unseen:
            # A server shows an account's streams only once it has the account, and they may be on its disk already.
            await self._step("opening streams' accounts", unseen, self._push)
            await each([spec.name for spec in unseen], self.cluster.admin)
            return
        await self._close()
        await self._prepare()
        await self._drain_moves()
        await self._switch_services()
        await self._open()
        await self._clear_away()

    async def _close(self) -> None:
        """From here on each stream is fenced as both policies demand, and consumers deliver what both allow."""
        await self._step("suspending services", [spec for spec in self.services if spec.suspended], self._push)
        shared = [with_live_sinks(spec, self.found.account(spec.name)) for spec in self.shared if not spec.suspended]
        await self._step("fencing streams", [spec for spec in shared if is_stream_account(spec.name)], self._push)
        await self._step("replacing consumers", self.heirs, self.consumers.create)
        edited = [(spec, live) for spec, live in self.found.consumers if live]
        await self._step("narrowing consumers", edited, self.consumers.narrow)
        readable = self.found.desired.readable
        barred = [live for live in self.found.removed_consumers if not live.subjects <= readable(live.service or "")]
        await self._step("deleting consumers", barred, self.consumers.delete)
        await self._step("purging gateways' copies", self.found.stale_relays, self._purge)
        await self._step("pushing accounts", [spec for spec in shared if not is_stream_account(spec.name)], self._push)

    async def _prepare(self) -> None:
        """Makes what the new accounts will import, and gives no access yet."""
        await self._write_streams("writing streams", lambda account: not gateway_of(account))
        own = [spec for spec in self.fresh if not feeds_a_relay(spec.config)]
        await self._step("creating consumers", own, self.consumers.create)

    async def _drain_moves(self) -> None:
        """A reader may lose its way to the old stream when it is switched. So that stream stops taking them first."""
        leaving: dict[str, set[str]] = defaultdict(set)
        for consumer, moved in self.vetting.moves():
            leaving[consumer.account].update(spell(term.pattern) for term in moved.terms)
        staying = {spec.name: spec for spec in self.found.desired.accounts if is_stream_account(spec.name)}
        self.paused = [staying[name] for name in leaving if name in staying]

        async def pause(name: str) -> None:
            # Streams' accounts differ in their mappings alone, so any will do for one that has left the policy.
            spec = staying.get(name) or replace(next(iter(staying.values())), name=name, mappings=())
            sinks = [Mapping(f"{names.DOOR}.{each}", f"{names.SINK}.{each}") for each in sorted(leaving[name])]
            await self._push(
                with_live_sinks(replace(spec, mappings=(*spec.mappings, *sinks)), self.found.account(name))
            )

        await self._step("pausing subjects that move", list(leaving), pause)
        await self.vetting.drain("no service was switched, and those subjects take no messages until the next run")

    async def _switch_services(self) -> None:
        staying = [spec for spec in self.services if not spec.suspended]
        live = {spec.name: self.found.account(spec.name).claims for spec in staying}
        # A server stalls on an import from an account that it does not have. So such exporters come first, closed.
        needed = {entry.account for spec in staying if live[spec.name] for entry in spec.imports}
        closed = [replace(spec, suspended=True, imports=()) for spec in staying if not live[spec.name]]
        await self._step("announcing services", [spec for spec in closed if spec.name in needed], self._push)
        for wave in waves(staying, live):
            await self._step("pushing services", wave, self._push)

    async def _open(self) -> None:
        relayed = [spec for spec in self.fresh if feeds_a_relay(spec.config)]
        await self._step("starting gateways' copies", relayed, self.consumers.create)
        await self._write_streams("writing gateways' streams", lambda account: bool(gateway_of(account)))
        fenced = [spec for spec in self.shared if with_live_sinks(spec, self.found.account(spec.name)) is not spec]
        await self._step("removing old fences", list(dict.fromkeys(fenced + self.paused)), self._push)
        await self.vetting.drain("access is as the new policy says, but these came while their subject was being moved")
        await self.vetting.before_deleting()
        await self._step("widening consumers", self.consumers.unfinished, self.consumers.finish)

    async def _clear_away(self) -> None:
        unused = [live for live in self.found.removed_consumers if not live.deleted]
        await self._step("deleting consumers", unused, self.consumers.delete)
        await each(self.heirs, self.consumers.catch_up)
        await self._step("deleting streams", self.found.removed_streams, self._delete)
        await self._step("suspending accounts", [spec for spec in self.shared if spec.suspended], self._push)

    async def _step(self, title: str, items: Sequence[T], work: Callable[[T], Awaitable[object]]) -> None:
        done = 0

        async def counted(item: T) -> None:
            nonlocal done
            await work(item)
            done += 1
            if self.progress:
                self.progress(title, done, len(items))

        await each(items, counted)

    async def _push(self, spec: AccountSpec) -> None:
        issuer, account, now = self.cluster.issuer, self.found.account(spec.name), int(time.time())
        previous = self._pushed.get(spec.name, account.token)
        if previous and is_service_account(spec.name):
            previous = await end_queue_subscriptions(self.cluster, spec.name, previous, issuer.account_claims(spec))
        token = issuer.account(spec, now, previous)
        if token == previous:
            if account.fault:  # A server sets an account up again only for a JWT that it has not seen.
                claims = jwt.decode(token)
                token = jwt.sign(claims, issuer.signing_key, max(now, claims["iat"] + 1))
            elif set(account.tokens) == {token}:
                return
        if spec.suspended:
            await self.cluster.leave(spec.name)
        await self.cluster.push(spec.name, token)
        self._pushed[spec.name] = token

    async def _write_streams(self, title: str, chosen: Callable[[str], bool]) -> None:
        async def write_all(changes: list[tuple[StreamSpec, LiveStream | None]]) -> None:
            for spec, live in changes:  # In order: a stream's source in the same account comes before it.
                await self._write_stream(spec, live)
            if not is_stream_account(spec.account):  # There can be thousands.
                await self.cluster.leave(spec.account)

        by_account = groupby(self.found.streams, lambda change: change[0].account)
        await self._step(title, [list(changes) for account, changes in by_account if chosen(account)], write_all)

    async def _write_stream(self, spec: StreamSpec, live: LiveStream | None) -> None:
        config = spec.config
        if spec.notice:
            label = notice_label(spec.notice, live.state["last_seq"] + 1 if live else 1)
            config = config | {"metadata": {NOTICE_LABEL: label}}
        if live:
            await self.cluster.jetstream(spec.account, f"STREAM.UPDATE.{spec.name}", config)
        elif not await self.cluster.jetstream(spec.account, f"STREAM.CREATE.{spec.name}", config, allow=_NAME_IN_USE):
            return  # It was out of sight until its account was loaded. The next round vets it.
        if spec.notice:
            await self.cluster.request(spec.account, config["subjects"][0], spec.notice.encode())

    async def _purge(self, account: str) -> None:
        granted = self.found.desired.readable(gateway_of(account) or "")
        api = f"STREAM.PURGE.{names.RELAY_STREAM}"
        stale = await stored.outside(self.cluster, account, names.RELAY_STREAM, granted)
        await each(stale, lambda subject: self.cluster.jetstream(account, api, {"filter": subject}))

    async def _delete(self, stream: LiveStream) -> None:
        await self.cluster.jetstream(stream.account, f"STREAM.DELETE.{stream.config['name']}", allow=_NO_STREAM)
