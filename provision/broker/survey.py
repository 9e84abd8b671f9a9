"""Compares a broker with what it should hold."""

import hashlib
import time
from collections.abc import Container, Iterator, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from provision.broker import stored
from provision.broker.cluster import Cluster, each
from provision.broker.desired import Desired, gateway_of, is_service_account, is_stream_account
from provision.broker.live import Live, LiveAccount, LiveConsumer, LiveStream, filters_of, read
from provision.credentials import SYSTEM, AccountSpec, Ledger
from provision.credentials.issuer import content, revoked_keys
from provision.credentials.jwt import Claims
from provision.diagnostics import listing
from provision.layout.jetstream import Config, ConsumerSpec, StreamSpec
from provision.plan import Mapping, names

NOTICE_LABEL = "provision.notice"
UNSETTLED_LABEL = "provision.unsettled"  # Set while a narrowed consumer may still redeliver what it has lost.
# Settings that we leave out, and that must stay out.
_STREAM_EXTRAS = (
    *("subjects", "subject_transform", "republish", "sources", "mirror", "max_age", "duplicate_window", "no_ack"),
    *("allow_direct", "consumer_limits", "sealed", "allow_rollup_hdrs", "allow_msg_ttl", "allow_msg_schedules"),
)
_CONSUMER_EXTRAS = ("deliver_group", "backoff", "headers_only", "inactive_threshold", "rate_limit_bps")


class Difference(Struct, frozen=True, order=True):
    kind: Literal["account", "stream", "consumer"]
    name: str
    what: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name} {self.what}"


class Survey(Struct):
    """Only what must change is listed. A pair holds what is wanted, and what is there."""

    desired: Desired
    live: Live
    differences: list[Difference] = []
    accounts: list[AccountSpec] = []
    streams: list[tuple[StreamSpec, LiveStream | None]] = []
    removed_streams: list[LiveStream] = []
    consumers: list[tuple[ConsumerSpec, LiveConsumer | None]] = []
    removed_consumers: list[LiveConsumer] = []
    stale_relays: list[str] = []

    def account(self, name: str) -> LiveAccount:
        return self.live.accounts.get(name) or LiveAccount([])

    def differs(self, kind: Literal["account", "stream", "consumer"], name: str, whats: Sequence[str]) -> bool:
        self.differences += [Difference(kind, name, what) for what in dict.fromkeys(whats)]
        return bool(whats)


async def survey(cluster: Cluster, desired: Desired, suspects: Container[str] | None = None) -> Survey:
    """Also brings the ledger of the cluster's issuer up to date."""
    found = Survey(desired, await read(cluster, desired, suspects))
    if desired.part != "stream":
        cluster.issuer = cluster.issuer.using(_caught_up(cluster, found))
    _compare_accounts(cluster, found)
    _compare_streams(found)
    if not desired.is_one_account:
        await _compare_consumers(cluster, found)
        await _find_stale_copies(cluster, found)
    found.differences.sort()
    return found


def _caught_up(cluster: Cluster, found: Survey) -> Ledger:
    """The broker may know of services, revocations and signing keys that an older ledger does not."""
    ledger, live = cluster.issuer.ledger, found.live.accounts
    if not found.desired.is_one_account:
        running = {name for name, account in live.items() if is_service_account(name) and account.active}
        ledger = replace(ledger, services=(*ledger.services, *running.difference(ledger.removed)))
        ledger = ledger.following([spec.name for spec in found.desired.accounts if spec.publish], int(time.time()))
    for name in ledger.services:
        dead = revoked_keys(found.account(name).claims)
        while dead and cluster.issuer.user_key(name, ledger.of(name).user.current).public in dead:
            ledger = ledger.revoked(name)
    later = {}
    for name in ledger.services:
        lineage = ledger.of(name)
        signer = lineage.signer.caught_up(cluster.issuer.signer_generations(name, found.account(name).claims))
        if signer != lineage.signer:
            later[name] = replace(lineage, signer=signer)
    return ledger.updated(later)


def with_live_sinks(spec: AccountSpec, account: LiveAccount) -> AccountSpec:
    """A sink that the new policy has no need of may be all that confines a service that is still on the old one."""
    sources = {mapping.source for mapping in spec.mappings}
    kept = [
        Mapping(source, targets[0]["subject"])
        for source, targets in account.claims.get("nats", {}).get("mappings", {}).items()
        if source not in sources and targets and targets[0]["subject"].startswith(names.SINK)
    ]
    return replace(spec, mappings=(*spec.mappings, *kept)) if kept and not spec.suspended else spec


def _compare_accounts(cluster: Cluster, found: Survey) -> None:
    part = found.desired.part
    specs = {spec.name: spec for spec in found.desired.accounts}
    if part == "stream":
        specs = {name: with_live_sinks(spec, found.account(name)) for name, spec in specs.items()}
    elif part != "account":
        if not cluster.issuer.existing:
            specs[SYSTEM] = AccountSpec(name=SYSTEM)
        for name in found.live.accounts.keys() - specs.keys() - {SYSTEM}:
            if part == "all" or not is_stream_account(name):
                specs[name] = AccountSpec(name=name, suspended=True)
    owners = {cluster.issuer.account_key(name).public: name for name in {*specs, *found.live.accounts}}
    for name, spec in specs.items():
        account = found.account(name)
        if not account.token:
            whats = [] if spec.suspended else ["is missing"]
        else:
            wanted = cluster.issuer.account_claims(spec, revoked_keys(account.claims))
            whats = [what for claims in account.versions.values() for what in _claims(wanted, content(claims), owners)]
            if whats and spec.suspended:
                whats = ["is not in the policy, and is not suspended"]
            whats += ["is missing on a node"] * (not all(account.tokens))
            whats += [f"is broken: {account.fault}"] * bool(account.fault and not whats)
        if found.differs("account", name, whats):
            found.accounts.append(spec)


def _claims(wanted: Claims, there: Claims, owners: dict[str, str]) -> Iterator[str]:
    if wanted == there:
        return
    ours, theirs = set(_statements(wanted, owners)), set(_statements(there, owners))
    if lacking := sorted(ours - theirs):
        yield f"lacks {listing(lacking)}"
    if extra := sorted(theirs - ours):
        yield f"should not have {listing(extra)}"
    if ours == theirs:
        yield "has other settings than the policy gives"


def _statements(claims: Claims, owners: dict[str, str]) -> Iterator[str]:
    nats = claims.get("nats", {})
    yield f"the issuer {claims.get('iss')}"
    for entry in nats.get("imports", ()):
        local = f" as {entry['local_subject']}" if "local_subject" in entry else ""
        owner = owners.get(entry["account"], entry["account"])
        yield f"the {entry['type']} import of {entry['subject']} from {owner}{local}"
    for entry in nats.get("exports", ()):
        yield f"the {'private' if entry.get('token_req') else 'public'} {entry['type']} export of {entry['subject']}"
    for source, targets in nats.get("mappings", {}).items():
        yield f"the mapping of {source} to {listing(target['subject'] for target in targets)}"
    for signer in nats.get("signing_keys", ()):
        scope = signer if isinstance(signer, dict) else {"key": signer}
        yield f"the signing key {scope['key']}"
        for side, action in (("pub", "publish"), ("sub", "subscribe")):
            for verdict, subjects in scope.get("template", {}).get(side, {}).items():
                yield from (f"the {action} {verdict} {subject}" for subject in subjects)
    yield from (f"the revocation of {key}" for key in nats.get("revocations", ()))
    yield from (f"the limit {key} = {value}" for key, value in nats.get("limits", {}).items())


def stream_title(account: str, stream: str) -> str:
    return stream if account == names.stream_account(stream) else f"{stream} of {account}"


def notice_label(notice: str, sequence: int) -> str:
    """With the sequence in it, the stream's config and state show whether anything else was published since."""
    return f"{hashlib.sha256(notice.encode()).hexdigest()[:32]}@{sequence}"


def _compare_streams(found: Survey) -> None:
    desired = found.desired
    for spec in desired.streams:
        stream = found.live.streams.get((spec.account, spec.name))
        whats = ["is missing"]
        if stream:
            whats = [what for config in stream.configs for what in _settings(spec.config, config, _STREAM_EXTRAS)]
            label = stream.config.get("metadata", {}).get(NOTICE_LABEL)
            if spec.notice and (
                label != notice_label(spec.notice, stream.state["last_seq"]) or not stream.state["messages"]
            ):
                whats.append("does not hold its subscription's description")
        if found.differs("stream", stream_title(spec.account, spec.name), whats):
            found.streams.append((spec, stream))
    wanted = {(spec.account, spec.name) for spec in desired.streams}
    for key, stream in found.live.streams.items():
        if key not in wanted and not (desired.part == "access" and is_stream_account(stream.account)):
            found.differs("stream", stream_title(*key), ["is not in the policy"])
            found.removed_streams.append(stream)


async def _compare_consumers(cluster: Cluster, found: Survey) -> None:
    removed = {(stream.account, stream.config["name"]) for stream in found.removed_streams}
    there = {
        (*key, name): consumer
        for key, stream in found.live.streams.items()
        if is_stream_account(stream.account) and key not in removed
        for name, consumer in stream.consumers.items()
    }

    async def compare(spec: ConsumerSpec) -> None:
        consumer = there.pop((spec.account, spec.stream, spec.name), None)
        whats = ["is missing"]
        if consumer:
            whats = [what for config in consumer.configs for what in _consumer_settings(spec.config, config)]
            if consumer.backlog and not whats:
                # A filter may be wider than the grant, if the stream takes no more of the rest. It may have done once.
                beyond = consumer.subjects - found.desired.readable(spec.service)
                if subject := await stored.first(cluster, consumer, beyond):
                    whats = [f"would deliver stored messages that are no longer granted, such as {subject}"]
        if found.differs("consumer", f"{spec.name} of {spec.stream}", whats):
            found.consumers.append((spec, consumer))

    await each(found.desired.consumers, compare)
    for (_, stream, name), consumer in there.items():
        found.differs("consumer", f"{name} of {stream}", ["is not in the policy"])
        found.removed_consumers.append(consumer)


def _consumer_settings(wanted: Config, there: Config) -> Iterator[str]:
    def comparable(config: Config) -> Config:
        labels = {key: value for key, value in config.get("metadata", {}).items() if key.startswith("provision.")}
        policy = config["deliver_policy"].replace("by_start_sequence", "new")
        return config | {"filter_subjects": filters_of(config), "metadata": labels, "deliver_policy": policy}

    return _settings(comparable(wanted), comparable(there), _CONSUMER_EXTRAS)


def _settings(wanted: Config, there: Config, extras: Sequence[str]) -> Iterator[str]:
    for key in (*wanted, *extras):
        ours, theirs = wanted.get(key), there.get(key)
        if ours != theirs and (ours := _set_parts(ours)) != (theirs := _set_parts(theirs)):
            yield f"has {key} {msgspec.json.encode(theirs).decode()}, not {msgspec.json.encode(ours).decode()}"


def _set_parts(value: Any) -> Any:
    """The server writes some settings that are not set as zeros, and leaves others out."""
    if isinstance(value, dict):
        value = {key: part for key, inner in value.items() if (part := _set_parts(inner))}
    elif isinstance(value, list):
        value = [_set_parts(inner) for inner in value]
    return value or None


async def _find_stale_copies(cluster: Cluster, found: Survey) -> None:
    for (account, name), stream in found.live.streams.items():
        gateway = gateway_of(account)
        if gateway in found.desired.reads and gateway and name == names.RELAY_STREAM and stream.state["messages"]:
            stale = await stored.outside(cluster, account, name, found.desired.readable(gateway))
            whats = [f"holds copies that are no longer granted: {listing(stale)}"] if stale else []
            if found.differs("stream", stream_title(account, name), whats):
                found.stale_relays.append(account)
