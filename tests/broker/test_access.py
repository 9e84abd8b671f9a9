"""Changes of access, keys and drift, on the real server."""

import time
from itertools import count

import msgspec
import pytest
from msgspec.structs import replace

from provision.broker import Cluster, Desired, Discard, LoginRefused, apply, connect, observe
from provision.credentials import SYSTEM, ExistingOperator, Generations, Issuer, Key, Ledger, jwt, new_seed
from provision.credentials.keys import ACCOUNT, OPERATOR
from provision.diagnostics import Unreachable
from tests.support.broker import (
    Heard,
    as_sidecar,
    ask,
    held,
    plan_of,
    shop,
    started,
    store,
    synchronous,
    until,
    without_billing,
)


async def refused(broker, login):
    try:
        await (await connect(broker.endpoint, login)).close()
    except LoginRefused:
        return True
    return False


async def edit(broker, account, change):
    async with Cluster.open(broker.endpoint, broker.issuer) as cluster:
        claims = jwt.decode((await cluster.lookup(broker.issuer.account_key(account).public))[0])
        change(claims["nats"])
        await cluster.push(account, jwt.sign(claims, broker.issuer.signing_key, claims["iat"] + 1))


@synchronous
async def test_narrowing_takes_hold_on_an_open_connection_and_drops_no_other():
    async with started(shop(topics=())) as broker:
        till, billing = await broker.connect("till"), await broker.connect("billing", reconnect=True)
        heard = await Heard().listen(billing, "orders.us.1")
        await heard.listen(billing, "orders.eu.>")
        await store(till, "orders.us.1")
        await heard.up_to("orders.us.1")
        outcome = await broker.apply(plan_of(shop(["orders.eu.>"], ())))
        assert {change.name for change in outcome.changes} == {"billing"}
        await until(lambda: billing.stats["reconnects"] and billing.is_connected)
        await billing.flush()
        await store(till, "orders.us.1", "orders.eu.1")
        assert await heard.up_to("orders.eu.1") == ["orders.us.1"]


@synchronous
async def test_a_removed_service_cannot_return_even_from_an_older_ledger():
    async with started(shop()) as broker:
        old, client = broker.login("billing"), await broker.connect("billing")
        await store(await broker.connect("till"), "orders.unread")
        await broker.apply(plan_of(without_billing()))
        await until(lambda: not client.is_connected)
        assert await refused(broker, old)
        broker.issuer = broker.issuer.using(Ledger())
        await broker.apply(plan_of(shop()))
        assert await refused(broker, old)
        assert not await refused(broker, broker.login("billing"))


@synchronous
async def test_rotation_has_a_grace_period_and_revocation_has_none():
    async with started(shop()) as broker:

        async def deploy(ledger):
            broker.issuer = broker.issuer.using(ledger)
            await broker.apply()
            return broker.login("till")

        first = broker.login("till")
        second = await deploy(broker.issuer.ledger.rotated("till", int(time.time()) + 3600))
        assert [await refused(broker, login) for login in (first, second)] == [False, False]
        third = await deploy(broker.issuer.ledger.revoked("till"))
        fourth = await deploy(broker.issuer.ledger.revoked("till"))
        assert (await deploy(Ledger())).seed == fourth.seed
        assert [await refused(broker, login) for login in (first, second, third, fourth)] == [True, True, True, False]

        before, signer = broker.issuer.ledger, Generations().announced().switched()
        fifth = await deploy(broker.issuer.ledger.with_signer("till", signer))
        assert [await refused(broker, login) for login in (fourth, fifth)] == [False, False]
        await deploy(broker.issuer.ledger.with_signer("till", signer.retired()))
        assert [await refused(broker, login) for login in (fourth, fifth)] == [True, False]
        await deploy(before)  # As from a state that was restored from a backup.
        assert [await refused(broker, login) for login in (fourth, fifth, broker.login("till"))] == [True, False, False]
        assert await refused(broker, Issuer(new_seed()).user("till", 1))


@synchronous
async def test_revocations_in_one_second_all_hold_also_after_a_restart(monkeypatch):
    now = int(time.time())
    monkeypatch.setattr(time, "time", lambda: now)
    async with started(shop()) as broker:
        logins = [broker.login("till")]
        for _ in range(2):
            client = await broker.connect("till")
            broker.issuer = broker.issuer.using(broker.issuer.ledger.revoked("till"))
            await broker.apply()
            await until(lambda client=client: not client.is_connected)
            logins.append(broker.login("till"))
        assert {jwt.decode(login.jwt)["iat"] for login in logins} == {now}
        assert [await refused(broker, login) for login in logins] == [True, True, False]
        broker.server.stop()
        broker.server.start(broker.server.folder / "nats-server.conf", int(broker.url.rpartition(":")[2]))
        assert [await refused(broker, login) for login in logins] == [True, True, False]


@synchronous
async def test_drift_is_told_in_words_and_repaired_and_a_foreign_account_is_left_alone():
    async with started(shop()) as broker:
        (consumer,), stranger = broker.plan.consumers, Key.random(ACCOUNT).public
        directory = next(each for each in broker.plan.accounts.values() if each.role == "directory")
        foreign = jwt.sign(
            {"name": "till", "sub": stranger, "nats": {"type": "account", "version": 2}}, broker.issuer.signing_key, 1
        )
        await (await broker.system()).request("$SYS.REQ.CLAIMS.UPDATE", foreign.encode(), 10)
        await edit(broker, "audit", lambda nats: nats["signing_keys"][0]["template"]["sub"]["allow"].append("hr.>"))
        await ask(broker, "stream.orders", f"CONSUMER.DELETE.orders.{consumer.name}")
        config = (await ask(broker, "stream.orders", "STREAM.INFO.orders"))["config"]
        await ask(broker, "stream.orders", "STREAM.UPDATE.orders", config | {"max_msgs": 5})
        await store(await broker.admin(directory.name), directory.streams[0].listens[0])
        assert [str(each) for each in await broker.observe()] == [
            "account audit should not have the subscribe allow hr.>",
            f"consumer {consumer.name} of orders is missing",
            f"stream {directory.streams[0].name} of {directory.name} does not hold its subscription's description",
            "stream orders has max_msgs 5, not -1",
        ]
        await broker.apply()
        assert await broker.observe() == []
        async with Cluster.open(broker.endpoint, broker.issuer) as cluster:
            assert await cluster.lookup(stranger) == [foreign]


@synchronous
async def test_an_import_that_the_server_dropped_is_noticed():
    async with started(shop()) as broker:
        await edit(broker, "stream.orders", lambda nats: nats.pop("exports"))
        await broker.connect("till")
        assert any(
            each.name == "till" and "without some of its imports" in each.what for each in await broker.observe()
        )
        await broker.apply()
        assert await store(await broker.connect("till"), "orders.1") == ["orders"]


def writers(**subjects):
    channels = {name: {"subjects": [subject], "publishers": [name]} for name, subject in subjects.items()}
    return shop(topics=(), channels=channels, services={name: {} for name in subjects})


@synchronous
async def test_two_services_that_trade_subjects_never_both_hold_one(monkeypatch):
    async with started(writers(a="orders.x", b="orders.y")) as broker:
        push, holds = Cluster.push, {"a": {"x"}, "b": {"y"}}

        async def watched(cluster, account, token):
            rule = jwt.decode(token)["nats"]["signing_keys"][0]["template"]["pub"]
            allowed = {subject[-1] for subject in set(rule["allow"]) - set(rule.get("deny", ()))}
            holds[account] |= allowed
            assert not holds["a"] & holds["b"]
            await push(cluster, account, token)
            holds[account] = allowed

        monkeypatch.setattr(Cluster, "push", watched)
        await broker.apply(plan_of(writers(a="orders.y", b="orders.x")))
        assert holds == {"a": {"y"}, "b": {"x"}}


class Killed(Exception):
    pass


@synchronous
async def test_a_run_that_is_cut_short_at_any_step_is_finished_by_the_next():
    before, after = plan_of(shop()), plan_of(shop(["orders.eu.>"], ["orders.eu.>"], services={"new": {}}))
    for steps in count():
        async with started(before) as broker:
            await store(await broker.connect("till"), "orders.us.1", "orders.eu.1", "orders.eu.2")
            await ask(broker, "stream.orders", "STREAM.MSG.DELETE.orders", {"seq": 1})
            left = iter(range(steps))

            def kill(*_, left=left):
                if next(left, None) is None:
                    raise Killed

            try:
                await broker.apply(after, progress=kill)
            except Killed:
                await broker.apply(after)
            else:
                break
            _, heard = await as_sidecar(broker, "billing")
            assert await heard.up_to("orders.eu.2") == ["orders.eu.1"]
    assert steps > 5


@synchronous
async def test_streams_and_access_are_applied_apart_from_stored_json():
    desired = Desired.of(plan_of(shop()))
    parts = [
        msgspec.json.decode(msgspec.json.encode(part), type=Desired)
        for part in (desired.stream("orders"), desired.access())
    ]
    async with started({"version": 1, "name": "shop", "services": {"till": {}}}) as broker:
        target = broker.endpoint, broker.issuer
        for part in parts:
            assert (await apply(*target, part)).changes
        assert [await observe(*target, each) for each in (desired, *parts)] == [[], [], []]
        till = broker.login("till")
        await store(await broker.connect("till"), "orders.1")
        await apply(*target, parts[1].removal())
        assert await refused(broker, till)
        assert await held(broker, "orders") == {"orders.1": 1}
        await apply(*target, parts[0].removal(), discard=Discard(["orders"]))
        assert await observe(*target, Desired()) == []


@synchronous
async def test_an_existing_operator_is_checked_before_any_change():
    async with started(shop()) as broker:
        theirs, now = broker.issuer, int(time.time())
        plan = plan_of(shop(["orders.eu.>"], ()))

        def ours(key=theirs.signing_key, system=None):
            return Issuer("11" * 32, existing=ExistingOperator.parse(key.seed, (system or theirs.system(now)).creds))

        with pytest.raises(Unreachable, match="does not know the signing key"):
            await apply(broker.endpoint, ours(key=Key.random(OPERATOR)), plan)
        weak = theirs.system(now)
        claims = jwt.decode(weak.jwt)
        claims["nats"] |= {"pub": {"deny": ["$SYS.REQ.CLAIMS.UPDATE"]}}
        weak = replace(weak, jwt=jwt.sign(claims, theirs.account_key(SYSTEM), now))
        with pytest.raises(Unreachable, match="system credentials have too few rights"):
            await apply(broker.endpoint, ours(system=weak), plan)
        assert {each.what for each in await observe(broker.endpoint, ours(), plan)} == {"is missing"}
        await apply(broker.endpoint, ours(), plan)
        assert not await refused(broker, ours().user("till", now))
        assert await broker.observe() == []
