"""How a deployed stack stands: drift, expiry, rotations that are under way, and subscriptions that nobody serves."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from provision.broker import Cluster, Endpoint
from provision.broker.survey import Survey, survey
from provision.broker.vetting import feeds_a_relay
from provision.credentials import Generations
from provision.deploy.environment import Environment
from provision.deploy.keyring import Keyring
from provision.deploy.release import Release
from provision.diagnostics import listing

_UP = "run `pulumi up`"


class Notice(Struct, frozen=True):
    kind: Literal["drift", "nodes", "expiry", "grace", "rotation", "unserved"]
    ok: bool
    text: str
    fix: str = ""


class Status(Struct, frozen=True):
    ok: bool
    stack: str
    policy: str
    nodes: list[str]
    services: int
    expires: str | None
    notices: list[Notice]


async def read_status(release: Release, environment: Environment, endpoint: Endpoint, now: int) -> Status:
    keyring = environment.keyring
    async with Cluster.open(endpoint, environment.issuer) as cluster:
        found = await survey(cluster, release.desired)
    notices = [*_drift(found), *_expiry(keyring, now), *_rotations(keyring, now), *_unserved(found)]
    return Status(
        ok=all(notice.ok for notice in notices),
        stack=release.site.stack,
        policy=release.plan.name,
        nodes=sorted(node.name for node in cluster.nodes),
        services=len(release.plan.cohort_of),
        expires=moment(keyring.issued + keyring.lifetime) if keyring.lifetime else None,
        notices=notices,
    )


def moment(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _drift(found: Survey) -> Iterator[Notice]:
    if absent := found.live.absent_nodes:
        yield Notice("nodes", False, f"{absent} of the cluster's nodes do not answer", "bring them back")
    yield from (Notice("drift", False, str(difference), _UP) for difference in found.differences)
    if not found.differences:
        yield Notice("drift", True, "none: every node that answers holds what was deployed")


def _expiry(keyring: Keyring, now: int) -> Iterator[Notice]:
    if not (keyring.lifetime and keyring.renewal_due):
        yield Notice("expiry", True, "the credentials do not expire")
        return
    end = keyring.issued + keyring.lifetime
    text = f"the credentials {'expire' if now < end else 'expired'} at {moment(end)}"
    if now < keyring.renewal_due:
        yield Notice("expiry", True, f"{text}; `pulumi up` renews them from {moment(keyring.renewal_due)}")
    else:
        yield Notice("expiry", False, f"{text}, and are due for renewal", f"{_UP}, and hand out the new ones")


def _rotations(keyring: Keyring, now: int) -> Iterator[Notice]:
    ledger = keyring.ledger
    for name, lineage in ledger.accounts.items():
        if (end := lineage.grace_until) is not None and now < end:
            yield Notice(
                "grace", True, f"{name}'s old credentials work until the first `pulumi up` after {moment(end)}"
            )
        elif end is not None:
            text = f"{name}'s old credentials still work, though their grace ended at {moment(end)}"
            yield Notice("grace", False, text, f"{_UP}: a server cannot end it by itself")
    staged: dict[str, list[str]] = {}
    for name, keys in {
        "the operator": ledger.operator_signer,
        **{n: a.signer for n, a in ledger.accounts.items()},
    }.items():
        if stage := next_stage(keys):
            staged.setdefault(stage, []).append(name)
    for stage, owners in staged.items():
        yield Notice("rotation", True, f"the next stage for the signing key of {listing(owners)} is `{stage}`")


def next_stage(keys: Generations) -> str | None:
    return "switch" if keys.newest > keys.current else "retire" if keys.oldest < keys.current else None


def _unserved(found: Survey) -> Iterator[Notice]:
    """A sidecar only logs a subscription that failed, and stays healthy. So this is where it shows."""
    idle: dict[str, list[tuple[str, int]]] = {}
    for stream in found.live.streams.values():
        for consumer in stream.consumers.values():
            if consumer.service and not consumer.info.get("push_bound") and not feeds_a_relay(consumer.config):
                idle.setdefault(consumer.service, []).append((consumer.stream, consumer.backlog))
    for service, consumers in sorted(idle.items()):
        waiting = sum(backlog for _, backlog in consumers)
        streams = listing(sorted({stream for stream, _ in consumers}))
        text = f"no sidecar of {service} reads from {streams}; {waiting:,} messages wait"
        yield Notice("unserved", not waiting, text, "start or restart its sidecar" if waiting else "")
