"""Reads what every node holds of our accounts. Nothing here changes anything."""

from collections.abc import Container
from contextlib import suppress
from functools import cached_property
from itertools import count

from msgspec import Struct

from provision.broker.cluster import Cluster, Json, Node, each
from provision.broker.desired import Desired, is_service_account
from provision.credentials import jwt
from provision.credentials.jwt import BadToken, Claims
from provision.layout.jetstream import SERVICE_LABEL, Config
from provision.subjects import SubjectSet

_ACCOUNTS_PER_PAGE = 128


class LiveAccount(Struct, dict=True):
    tokens: list[str]  # One for each node; empty where a node has none.
    fault: str | None = None  # How a node that has loaded it departs from its JWT.

    @cached_property
    def versions(self) -> dict[str, Claims]:
        """The distinct JWTs that can be read, oldest first."""
        decoded = {}
        for token in set(self.tokens):
            with suppress(BadToken):
                decoded[token] = jwt.decode(token)
        return dict(sorted(decoded.items(), key=lambda item: (item[1].get("iat", 0), item[0])))

    @property
    def token(self) -> str | None:
        return next(reversed(self.versions), None)

    @property
    def claims(self) -> Claims:
        return self.versions[self.token] if self.token else {}

    @property
    def active(self) -> bool:
        return bool(self.claims.get("nats", {}).get("limits", {}).get("conn"))


class LiveConsumer(Struct):
    account: str
    info: Json  # The leader's.
    configs: list[Config]  # Each replica's.
    deleted: bool = False

    @property
    def name(self) -> str:
        return str(self.info["name"])

    @property
    def stream(self) -> str:
        return str(self.info["stream_name"])

    @property
    def config(self) -> Config:
        return dict(self.info["config"])

    @property
    def service(self) -> str | None:
        """None if it was made by hand."""
        service: str | None = self.config.get("metadata", {}).get(SERVICE_LABEL)
        return service

    @property
    def subjects(self) -> SubjectSet:
        return SubjectSet.of(*filters_of(self.config))

    @property
    def backlog(self) -> int:
        return int(self.info["num_pending"] + self.info["num_ack_pending"])

    @property
    def position(self) -> int:
        """The stream's sequence up to which all is dealt with."""
        reached = self.info["ack_floor" if self.info["num_ack_pending"] else "delivered"]["stream_seq"]
        return int(max(reached, self.config.get("opt_start_seq", 1) - 1))


class LiveStream(Struct):
    account: str
    config: Config
    state: Json  # That of the replica that is furthest on.
    configs: list[Config] = []
    consumers: dict[str, LiveConsumer] = {}


class Live(Struct):
    accounts: dict[str, LiveAccount] = {}
    streams: dict[tuple[str, str], LiveStream] = {}
    absent_nodes: int = 0


def filters_of(config: Config) -> list[str]:
    return sorted(config.get("filter_subjects") or [config.get("filter_subject") or ">"])


async def read(cluster: Cluster, desired: Desired, suspects: Container[str] | None = None) -> Live:
    """An account is ours if its key is the one that our seed gives for its name.

    To ask how an account is running costs a node a check of every token in it. `suspects` limits that to some.
    """
    live = Live()
    names = {cluster.issuer.account_key(spec.name).public: spec.name for spec in desired.accounts}

    async def look_up(key: str) -> None:
        account = LiveAccount(await cluster.lookup(key))
        name = names.get(key) or str(account.claims.get("name"))
        if cluster.issuer.account_key(name).public == key:
            names[key], live.accounts[name] = name, account

    alone = desired.is_one_account
    await each(list(names) if alone else await cluster.account_keys(), look_up)
    for node in cluster.nodes:
        await _read_streams(cluster, node, names, live, alone)
        await _read_faults(cluster, node, {k: n for k, n in names.items() if suspects is None or n in suspects}, live)
    return live


async def active_services(cluster: Cluster) -> list[str]:
    accounts = (await read(cluster, Desired(), suspects=())).accounts
    return [name for name, account in accounts.items() if is_service_account(name) and account.active]


async def _read_streams(cluster: Cluster, node: Node, names: dict[str, str], live: Live, alone: bool) -> None:
    scope = {"account": next(iter(names), "none")} if alone else {"accounts": True, "consumer": True}
    for offset in count(0, _ACCOUNTS_PER_PAGE):
        page = await cluster.monitor(
            node, "JSZ", streams=True, config=True, offset=offset, limit=_ACCOUNTS_PER_PAGE, **scope
        )
        live.absent_nodes = max(0, page.get("meta_cluster", {}).get("cluster_size", 0) - len(cluster.nodes))
        for account in page.get("account_details", ()):
            for detail in account.get("stream_detail", ()) if account["id"] in names else ():
                _add_replica(live, node, names[account["id"]], detail)
        if alone or offset + _ACCOUNTS_PER_PAGE >= page.get("total", 0):
            return


def _add_replica(live: Live, node: Node, account: str, detail: Json) -> None:
    stream = live.streams.setdefault((account, detail["name"]), LiveStream(account, detail["config"], detail["state"]))
    stream.configs.append(detail["config"])
    stream.state = max(stream.state, detail["state"], key=lambda state: state["last_seq"])
    for info in detail.get("consumer_detail", ()):
        if not info["config"].get("sourcing"):  # The server's own, for a source within the account.
            consumer = stream.consumers.setdefault(info["name"], LiveConsumer(account, info, []))
            consumer.configs.append(info["config"])
            if info.get("cluster", {}).get("leader") == node.name:
                consumer.info = info


async def _read_faults(cluster: Cluster, node: Node, names: dict[str, str], live: Live) -> None:
    """A server only logs a mapping or an import that it cannot set up, and runs the account without it."""

    async def inspect(key: str) -> None:
        account = live.accounts[names[key]]
        running = (await cluster.monitor(node, "ACCOUNTZ", account=key))["account_detail"]
        if not running.get("jwt"):  # A stand-in for an account that only other nodes use. A login would load it.
            return
        nats = account.claims["nats"]
        exporters = {entry["account"] for entry in nats.get("imports", ())}
        working = sum(not one.get("invalid") and one["account"] in exporters for one in running.get("imports", ()))
        if running.get("jwt") not in account.tokens:
            account.fault = f"{node.name} runs it on a JWT other than the stored one"
        elif not nats.get("mappings", {}).keys() <= running.get("mappings", {}).keys():
            account.fault = f"{node.name} runs it without some of its mappings"
        elif not running.get("complete") or working < len(nats.get("imports", ())):
            account.fault = f"{node.name} runs it without some of its imports"

    loaded = (await cluster.monitor(node, "ACCOUNTZ")).get("accounts", ())
    active = {name for name, account in live.accounts.items() if account.active}
    await each([key for key in loaded if names.get(key) in active], inspect)
