"""Every service of a random policy tries every subject on a real server, and the oracle says what must happen."""

import asyncio
import json
from collections import Counter
from contextlib import suppress

import nats.errors
import pytest

from provision.plan import names
from provision.subjects import covers, parse
from tests.support.oracle import Oracle, matching
from tests.support.random_policy import SERVICES, UNIVERSE

WILDCARDS = [
    ">",
    "*.>",
    "*.a",
    "*.*.a",
    *(f"{head}.{tail}" for head in "abcq" for tail in (">", "*", "*.>", "a.>", "*.b")),
]


def admissible(pattern, denied):
    """The server takes a subscription's `>` for one token, so one that is kept from `a.*` must ask for `a.*.>`."""
    while pattern[-1] == ">" and any(covers(parse(each), parse(pattern[:-1] + "*")) for each in denied):
        pattern = pattern[:-1] + "*.>"
    return pattern


class Party:
    """One service's connection, subscribed to every subject and to wildcards over them."""

    def __init__(self, name, oracle):
        self.name, self.heard = name, Counter()
        self.writes, self.reads = oracle.granted(name, "publish"), oracle.granted(name, "subscribe")
        self.granted_patterns = set()
        self.topics = oracle.topics(name)

    async def join(self, broker):
        self.client = await broker.connect(self.name)
        permission = broker.plan.services[self.name].subscribe
        allowed = [admissible(pattern, permission.deny) for pattern in permission.allow if pattern[0] != "_"]
        self.granted_patterns = {(pattern, queue) for pattern in allowed for queue in ("", "group")}
        tried = {(pattern, queue) for pattern in WILDCARDS for queue in ("", "group")} | {(s, "") for s in UNIVERSE}
        if (
            self.topics
        ):  # The server shows a consumer's second subscriber the delivery subject in place of the real one.
            tried, self.granted_patterns = (
                {each for each in both if each[0] not in (">", "*.>", "*.*")} for both in (tried, self.granted_patterns)
            )
        for number, (pattern, queue) in enumerate(sorted(tried | self.granted_patterns)):
            await self.client.subscribe(pattern, queue and f"{self.name}-{number}", cb=self.recorder(pattern, queue))
        for topic in self.topics:
            await self.bind(topic)
        for _ in range(2):  # nats-py sends its ping ahead of what is still buffered.
            await self.client.flush()

    async def bind(self, topic):
        """As a sidecar does: it asks for the topic's stream, and then for that stream's consumer."""
        found = await self.client.request("_API.STREAM.NAMES", json.dumps({"subject": topic}).encode(), timeout=20)
        (stream,) = json.loads(found.data)["streams"]
        config = json.loads((await self.client.request(f"_API.CONSUMER.INFO.{stream}.dapr", timeout=20)).data)["config"]
        assert config["filter_subject"] == topic
        queue = config["deliver_group"]
        await self.client.subscribe(config["deliver_subject"], queue, cb=self.recorder(topic, queue))

    def recorder(self, pattern, queue):
        async def record(message):
            if message.subject.startswith(("_INBOX.", "_R_.", "_API.", "$JS.ACK.")):
                return  # A wide subscription also hears what the service itself says to the broker.
            self.heard[pattern, queue, message.subject, message.data.decode()] += 1
            if queue == names.DAPR_DURABLE:
                await message.ack()
            elif message.reply.startswith("_R_.") and message.data.startswith(b"ask "):
                await self.client.publish(message.reply, self.name.encode())

        return record

    def due(self, parties):
        """What the subscriptions that must be admitted must hear, once each."""
        admitted = self.granted_patterns | {(subject, "") for subject in self.reads}
        admitted |= {(topic, names.DAPR_DURABLE) for topic in self.topics}
        return {
            (pattern, queue, subject, writer.name)
            for writer in parties
            for pattern, queue in admitted
            for subject in matching(pattern) & self.reads & writer.writes
        }


async def stored_counts(broker, admins):
    counts = Counter()
    for stream, admin in admins.items():
        name = names.RELAY_STREAM if stream.startswith("relay.") else stream
        answer = await admin.request(f"$JS.API.STREAM.INFO.{name}", b'{"subjects_filter": ">"}', timeout=20)
        counts.update({(stream, s): n for s, n in json.loads(answer.data)["state"].get("subjects", {}).items()})
    return counts


async def settle(parties, condition):
    with suppress(TimeoutError):
        async with asyncio.timeout(20):
            while not await condition():
                await asyncio.sleep(0.01)
    for party in parties * 2:
        await party.client.flush()


async def try_publishes(broker, oracle, parties, admins):
    stream_of = oracle.stored()
    for party in parties:
        for subject in UNIVERSE:
            await party.client.publish(subject, party.name.encode())
    due = {party.name: party.due(parties) for party in parties}
    to_store = Counter((stream_of[s], s) for party in parties for s in party.writes if s in stream_of)
    for gateway in (party for party in parties if names.relay_account(party.name) in admins):
        relay = names.relay_account(gateway.name)
        to_store.update((relay, s) for party in parties for s in party.writes & gateway.reads)

    async def all_arrived():
        heard = all(party.heard.keys() >= due[party.name] for party in parties)
        return heard and await stored_counts(broker, admins) >= to_store

    await settle(parties, all_arrived)
    assert await stored_counts(broker, admins) == to_store
    writes = {party.name: party.writes for party in parties}
    for party in parties:
        missed = sorted(due[party.name] - party.heard.keys())
        assert not missed, f"{party.name} missed {missed[:5]}"
        assert not [key for key, times in party.heard.items() if times > 1], f"{party.name} heard these twice"
        assert not [key for key in party.heard if key[2] not in party.reads & writes[key[3]]], f"{party.name} leaks"


async def try_reply_subjects(broker, oracle, parties, admins):
    """Acks and answers go to the reply subject, so a service names each subject that it may not write."""
    stream_of = oracle.stored()
    for party in parties:
        carriers = {stream_of[subject]: subject for subject in sorted(party.writes) if subject in stream_of}
        carriers |= {other: s for other in SERVICES for s in sorted(oracle.answerable(party.name, other))[:1]}
        lanes = {mapping.target.removesuffix(mapping.source) for mapping in broker.plan.accounts[party.name].mappings}
        prefixes = {"", *lanes, *(lane.replace("_OUT", "_VIA") for lane in lanes)}
        barred = [s for s in UNIVERSE if s not in party.writes and any(s in other.reads for other in parties)]
        replies = [prefix + subject for prefix in sorted(prefixes) for subject in barred[:: 1 + len(barred) // 40]]
        before = await stored_counts(broker, admins)
        for other in parties:
            other.heard.clear()
        for carrier in set(carriers.values()):
            for reply in replies:
                await party.client.publish(carrier, b"ask me", reply=reply)
            assert (await party.client.request(carrier, b"ask me", timeout=20)).data  # The control.
        await settle(parties, lambda: asyncio.sleep(0, True))
        # The consumers of a sidecar or a relay may still be at work on an earlier party's messages.
        stored = {s for stream, s in await stored_counts(broker, admins) - before if not stream.startswith("relay.")}
        heard = {key[2] for other in parties for key in other.heard if other is not party and key[3] != "ask me"}
        assert not (stored | heard) & set(barred), f"{party.name} reaches these by a reply subject"


async def try_requests(oracle, parties):
    for party in parties:
        asked = sorted(oracle.granted(party.name, "publish", ["requesters"]))
        for subject in asked[:: 1 + len(asked) // 4]:
            answerers = {other.name for other in parties if subject in oracle.answerable(party.name, other.name)}
            if answerers:
                assert (await party.client.request(subject, b"ask me", timeout=20)).data.decode() in answerers
            else:
                with pytest.raises((nats.errors.NoRespondersError, nats.errors.TimeoutError)):
                    await party.client.request(subject, b"ask me", timeout=0.05)


async def try_everything(broker, data):
    oracle = Oracle(data)
    parties = [Party(name, oracle) for name in SERVICES]
    admins = {stream: await broker.admin(names.stream_account(stream)) for stream in broker.plan.streams}
    admins |= {name: await broker.admin(name) for name in broker.plan.accounts if name.startswith("relay.")}
    for party in parties:
        await party.join(broker)
    await try_publishes(broker, oracle, parties, admins)
    await try_reply_subjects(broker, oracle, parties, admins)
    await try_requests(oracle, parties)
