"""Seeded random policies on a real server, against the oracle: every service tries every subject."""

import asyncio
import json
import os
from collections import Counter
from contextlib import suppress

import nats.errors
import pytest

import provision
from provision.broker.sandbox import Broker
from tests.support.oracle import Oracle, matching
from tests.support.programs import require
from tests.support.random_policy import SERVICES, UNIVERSE, random_policy, write_policy

FIRST = int(os.environ.get("FIRST_SEED", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("RANDOM_POLICIES", 16)))
WILDCARDS = [
    ">",
    "*.>",
    "*.a",
    "*.*.a",
    *(f"{head}.{tail}" for head in "abcq" for tail in (">", "*", "*.>", "a.>", "*.b")),
]


class Party:
    """One service's connection, subscribed to every subject and to wildcards over them."""

    def __init__(self, name, oracle):
        self.name, self.heard = name, Counter()
        self.writes, self.reads = oracle.granted(name, "publish"), oracle.granted(name, "subscribe")
        self.granted_patterns = set()

    async def join(self, broker):
        self.client = await broker.connect(self.name)
        allowed = [pattern for pattern in broker.plan.services[self.name].subscribe.allow if pattern[0] != "_"]
        self.granted_patterns = {(pattern, queue) for pattern in allowed for queue in ("", "group")}
        tried = {(pattern, queue) for pattern in WILDCARDS for queue in ("", "group")} | {(s, "") for s in UNIVERSE}
        for number, (pattern, queue) in enumerate(sorted(tried | self.granted_patterns)):
            await self.client.subscribe(pattern, queue and f"{self.name}-{number}", cb=self.recorder(pattern, queue))
        for _ in range(2):  # nats-py sends its ping ahead of what is still buffered.
            await self.client.flush()

    def recorder(self, pattern, queue):
        async def record(message):
            self.heard[pattern, queue, message.subject, message.data.decode()] += 1
            if message.reply and message.data.startswith(b"ask "):
                await self.client.publish(message.reply, self.name.encode())

        return record

    def due(self, parties):
        """What the subscriptions that must be admitted must hear, once each."""
        admitted = self.granted_patterns | {(subject, "") for subject in self.reads}
        return {
            (pattern, queue, subject, writer.name)
            for writer in parties
            for pattern, queue in admitted
            for subject in matching(pattern) & self.reads & writer.writes
        }


async def stored_counts(broker, admins):
    counts = Counter()
    for stream, admin in admins.items():
        answer = await admin.request(f"$JS.API.STREAM.INFO.{stream}", b'{"subjects_filter": ">"}', timeout=20)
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
    """The stream's ack goes to the reply subject, so a service names each subject that it may not write."""
    stream_of, expected = oracle.stored(), await stored_counts(broker, admins)
    for party in parties:
        party.heard.clear()
        by_stream = {stream_of[subject]: subject for subject in sorted(party.writes) if subject in stream_of}
        lanes = {mapping.target.removesuffix(mapping.source) for mapping in broker.plan.accounts[party.name].mappings}
        prefixes = {"", *lanes, *(lane.replace("_OUT", "_VIA") for lane in lanes)}
        barred = [s for s in UNIVERSE if s not in party.writes and any(s in other.writes for other in parties)]
        for stream, carrier in by_stream.items():
            for reply in (prefix + subject for prefix in prefixes for subject in barred):
                await party.client.publish(carrier, b"carrier", reply=reply)
            expected[stream, carrier] += len(prefixes) * len(barred) + 1
            assert b'"seq"' in (await party.client.request(carrier, b"carrier", timeout=20)).data  # The control.
    await settle(parties, lambda: asyncio.sleep(0, True))
    assert await stored_counts(broker, admins) == expected


async def try_requests(oracle, parties):
    for party in parties:
        for subject in sorted(s for s in party.writes if s.startswith("q."))[::5]:
            answerers = {other.name for other in parties if subject in oracle.answerable(party.name, other.name)}
            if answerers:
                assert (await party.client.request(subject, b"ask me", timeout=20)).data.decode() in answerers
            else:
                with pytest.raises((nats.errors.NoRespondersError, nats.errors.TimeoutError)):
                    await party.client.request(subject, b"ask me", timeout=0.05)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_server_agrees_with_the_oracle_and_nothing_comes_twice(seed, tmp_path):
    require("nats-server")
    data = random_policy(seed)
    for spare in range(1, 20):
        with suppress(provision.BadInput):
            policy = provision.load(write_policy(tmp_path, data)).require_passing()
            break
        data = random_policy(seed + spare * 10**6)

    async def run():
        oracle = Oracle(data)
        parties = [Party(name, oracle) for name in SERVICES]
        async with Broker.start(policy.plan) as broker:
            admins = {stream: await broker.admin(f"stream.{stream}") for stream in policy.plan.streams}
            for party in parties:
                await party.join(broker)
            await try_publishes(broker, oracle, parties, admins)
            await try_reply_subjects(broker, oracle, parties, admins)
            await try_requests(oracle, parties)

    asyncio.run(run())
