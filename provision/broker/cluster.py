"""The provisioner's connections to a server or cluster: the system account's, and an admin's in each stream account."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import Any, TypeVar

import msgspec
import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from provision.broker.connection import Endpoint, connect
from provision.broker.server import require_version
from provision.credentials import Issuer
from provision.diagnostics import Unreachable, listing

T = TypeVar("T")
Json = dict[str, Any]

TIMEOUT = 30.0
_RETRY_SECONDS = 30
_IN_FLIGHT = 32
_WATCH_SECONDS = 1
_AGAIN = "run it again; it goes on from where it stopped"
_UPDATE = "$SYS.REQ.CLAIMS.UPDATE"
_NO_LEADER = 10008
# Errors that pass while a cluster starts or elects a leader, and what to do about one that stays.
_PASSING = {
    _NO_LEADER: "check that JetStream is on, and that most of the nodes are up",
    10039: "check that JetStream is on in every node",  # Also said by a node that is still loading the account.
    10118: "bring back the nodes that hold the stream",
    10005: "check that as many nodes as `replicas` are up, each with JetStream and room for `storage`",
}


class Node(msgspec.Struct, frozen=True):
    id: str
    name: str


class Cluster:
    def __init__(self, endpoint: Endpoint, issuer: Issuer) -> None:
        self.endpoint = endpoint
        self.issuer = issuer
        self.nodes: list[Node] = []
        self._system = Client()
        self._inbox = self._system.new_inbox()
        self._numbers = count()
        self._waiting: dict[str, asyncio.Queue[bytes | Exception]] = {}
        self._admins: dict[str, asyncio.Future[Client]] = {}

    @staticmethod
    @asynccontextmanager
    async def open(endpoint: Endpoint, issuer: Issuer) -> AsyncIterator["Cluster"]:
        """Refuses servers that are too old, or that would store our accounts and then not trust them."""
        cluster = Cluster(endpoint, issuer)
        watching = asyncio.create_task(cluster._watch_nodes())
        try:
            await cluster._enter()
            yield cluster
        except (nats.errors.Error, OSError) as error:
            raise Unreachable(f"lost the connection to the broker: {error}\n  fix: {_AGAIN}") from error
        finally:
            watching.cancel()
            for account in list(cluster._admins):
                await cluster.leave(account)
            if cluster._system.is_connected:
                await cluster._system.close()

    async def _enter(self) -> None:
        async def closed() -> None:
            self._fail(nats.errors.ConnectionClosedError())

        login = self.issuer.system(int(time.time()))
        self._system = await connect(self.endpoint, login, on_error=self._fail, closed_cb=closed)
        await self._system.subscribe(f"{self._inbox}.*", cb=self._receive)
        active = await self._count_nodes()
        for reply in map(msgspec.json.decode, await self.gather("$SYS.REQ.SERVER.PING.VARZ", replies=active)):
            server, varz = reply["server"], reply["data"]
            require_version(f"the server {server['name']}", server["ver"])
            self._require_trust(server["name"], varz.get("trusted_operators_claim", ()))
            self.nodes.append(Node(server["id"], server["name"]))
        if self.issuer.existing:
            await self.gather(_UPDATE)  # An empty push changes nothing, and shows that a real one is allowed.

    async def _count_nodes(self) -> int:
        """By the routes that are open, since `active_servers` counts a node that has crashed for minutes."""
        (first,) = await self.gather("$SYS.REQ.SERVER.PING", replies=1)
        stats = msgspec.json.decode(first)["statsz"]
        if stats.get("gateways"):
            return int(stats["active_servers"])
        return 1 + len({route["name"] for route in stats.get("routes", ()) if "name" in route})

    async def _watch_nodes(self) -> None:
        """Spares a run the full wait for the answer of a node that has gone."""
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            with suppress(Unreachable, nats.errors.Error, OSError):
                if self._waiting and await self._count_nodes() < len(self.nodes):
                    self._fail(Unreachable(f"a node went down\n  fix: {_AGAIN}"))

    def _require_trust(self, server: str, operators: Iterable[Json]) -> None:
        key = self.issuer.signing_key.public
        for operator in operators:
            nats = operator["nats"]
            if key in nats.get("signing_keys", ()) or (
                key == operator["sub"] and not nats.get("strict_signing_key_usage")
            ):
                return
        raise Unreachable(
            f"the server {server} does not know the signing key {key}\n"
            "  fix: restart it with an operator JWT that lists this key, or use a key that it lists"
        )

    async def _receive(self, message: Msg) -> None:
        if queue := self._waiting.get(message.subject):
            nobody = message.headers and message.headers.get("Status") == "503"
            queue.put_nowait(nats.errors.NoRespondersError() if nobody else message.data)

    def _fail(self, error: Exception) -> None:
        if "permissions violation" in str(error):
            error = Unreachable(
                f"the system credentials have too few rights: {error}\n"
                "  fix: use a user that may publish to $SYS.REQ.> and subscribe to _INBOX.>"
            )
        for queue in self._waiting.values():
            queue.put_nowait(error)

    async def gather(self, subject: str, payload: bytes = b"", *, replies: int | None = None) -> list[bytes]:
        """A system request, with the answer of every node."""
        reply = f"{self._inbox}.{next(self._numbers)}"
        queue = self._waiting[reply] = asyncio.Queue()
        wanted, answers = replies or len(self.nodes), list[bytes]()
        try:
            await self._system.publish(subject, payload, reply)
            async with asyncio.timeout(TIMEOUT):
                while len(answers) < wanted:
                    if isinstance(answer := await queue.get(), Exception):
                        raise answer
                    answers.append(answer)
        except (TimeoutError, nats.errors.NoRespondersError):
            raise Unreachable(
                f"{len(answers)} of {wanted} servers answered {subject}\n  fix: check that every node is up and has a "
                "`full` resolver, and that the credentials are the system account's; then run it again"
            ) from None
        finally:
            del self._waiting[reply]
        return answers

    async def monitor(self, node: Node, topic: str, **options: object) -> Json:
        (raw,) = await self.gather(f"$SYS.REQ.SERVER.{node.id}.{topic}", msgspec.json.encode(options), replies=1)
        reply: dict[str, Json] = msgspec.json.decode(raw)
        if "error" in reply:
            raise Unreachable(f"the server {node.name} refuses {topic}: {reply['error'].get('description')}")
        return reply["data"]

    async def account_keys(self) -> set[str]:
        return {key for raw in await self.gather("$SYS.REQ.CLAIMS.LIST") for key in msgspec.json.decode(raw)["data"]}

    async def lookup(self, key: str) -> list[str]:
        """Each node's JWT of an account; empty where it has none."""
        return [raw.decode() for raw in await self.gather(f"$SYS.REQ.ACCOUNT.{key}.CLAIMS.LOOKUP")]

    async def push(self, account: str, token: str) -> None:
        replies = map(msgspec.json.decode, await self.gather(_UPDATE, token.encode()))
        if errors := {reply["error"]["description"] for reply in replies if "error" in reply}:
            raise Unreachable(f"the server refuses the account {account}: {listing(errors)}")
        if set(await self.lookup(self.issuer.account_key(account).public)) != {token}:
            raise Unreachable(
                f"a server did not keep the account {account} as it was pushed\n"
                "  fix: check its disk, and that no other deployment is running; then run it again"
            )

    async def admin(self, account: str) -> Client:
        if account not in self._admins:
            login = self.issuer.admin(account, int(time.time()))
            self._admins[account] = asyncio.ensure_future(connect(self.endpoint, login))
        return await self._admins[account]

    async def leave(self, account: str) -> None:
        if admin := self._admins.pop(account, None):
            (client,) = await asyncio.gather(admin, return_exceptions=True)
            if isinstance(client, Client) and client.is_connected:
                await client.close()

    async def jetstream(self, account: str, api: str, body: Json | None = None, *, allow: int = 0) -> Json:
        """The reply to a request of the JetStream API. The error code `allow` gives an empty one."""
        return await self.request(account, f"$JS.API.{api}", msgspec.json.encode(body) if body else b"", allow=allow)

    async def request(self, account: str, subject: str, payload: bytes, *, allow: int = 0) -> Json:
        """Tries again while a cluster elects a leader, finds its peers or loads the account."""
        client, deadline = await self.admin(account), time.monotonic() + _RETRY_SECONDS
        while True:
            try:
                reply: Json = msgspec.json.decode((await client.request(subject, payload, TIMEOUT / 3)).data)
            except (nats.errors.NoRespondersError, TimeoutError):
                reply = {"error": {"err_code": _NO_LEADER, "description": "JetStream does not answer"}}
            if not (error := reply.get("error")):
                return reply
            if error.get("err_code") == allow:
                return {}
            refusal = f"the server refuses {subject} in the account {account}: {error['description']}"
            if not (fix := _PASSING.get(error.get("err_code"))):
                raise Unreachable(refusal)
            if time.monotonic() > deadline:
                raise Unreachable(f"{refusal}, still after {_RETRY_SECONDS} s\n  fix: {fix}; then run it again")
            await asyncio.sleep(0.1)


async def each(items: Iterable[T], work: Callable[[T], Awaitable[object]]) -> None:
    """Keeps a few requests in flight. The first failure stops the rest."""
    pending = list(items)
    queue = iter(pending)

    async def worker() -> None:
        for item in queue:
            await work(item)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in pending[:_IN_FLIGHT]:
                group.create_task(worker())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
