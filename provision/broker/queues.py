"""Ends a service's queue subscriptions before its imports change.

When stream imports change under an open subscription, nats-server announces the subscription to the other nodes again
and never withdraws the first. Once the client has left that node, the others still send it a share of the queue's
messages, which are dropped there until the node restarts.
"""

import asyncio
import time

from provision.broker.cluster import Cluster
from provision.credentials import jwt
from provision.credentials.jwt import Claims

_RECONNECT_SECONDS = 1
_MOST_SUBSCRIPTIONS = 100_000


async def end_queue_subscriptions(cluster: Cluster, name: str, previous: str, wanted: Claims) -> str:
    """Returns the JWT that is in force. It denies those subjects, and the next push makes clients subscribe again."""
    if len(cluster.nodes) < 2:
        return previous
    claims = jwt.decode(previous)
    scopes = [each for each in claims["nats"].get("signing_keys", ()) if isinstance(each, dict)]
    if not scopes or _stream_imports(claims) == _stream_imports(wanted):
        return previous
    subjects = set()
    for node in cluster.nodes:
        listed = await cluster.monitor(
            node, "SUBSZ", account=claims["sub"], subscriptions=True, limit=_MOST_SUBSCRIPTIONS
        )
        subjects |= {each["subject"] for each in listed.get("subscriptions_list", ()) if each.get("qgroup")}
    if not subjects or claims["iss"] != cluster.issuer.signing_key.public:
        return previous
    for scope in scopes:
        rule = scope.setdefault("template", {}).setdefault("sub", {})
        rule["deny"] = sorted({*rule.get("deny", ()), *subjects})
    token = jwt.sign(claims, cluster.issuer.signing_key, max(int(time.time()), claims["iat"] + 1))
    before = await _connections(cluster, claims["sub"])
    await cluster.push(name, token)
    # A login that meets the next push could keep these permissions. So those that come back at once go first.
    deadline = time.monotonic() + _RECONNECT_SECONDS
    while len(await _connections(cluster, claims["sub"]) - before) < len(before) and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
    return token


def _stream_imports(claims: Claims) -> set[tuple[str, str, str | None]]:
    imports = claims["nats"].get("imports", ())
    return {
        (each["account"], each["subject"], each.get("local_subject")) for each in imports if each["type"] == "stream"
    }


async def _connections(cluster: Cluster, account: str) -> set[tuple[str, int]]:
    pages = [(node.id, await cluster.monitor(node, "CONNZ", acc=account)) for node in cluster.nodes]
    return {(node, each["cid"]) for node, page in pages for each in page.get("connections") or ()}
