"""Reply subjects pass by permissions, so the accounts must hold alone. Each test also takes its fence away."""

import pytest
import yaml
from msgspec.structs import replace

from provision.broker import Desired, Endpoint, apply, connect
from provision.plan import Import, Member, Permission, names
from tests.support.broker import Heard, held, plan_of, started, store, synchronous
from tests.support.dapr import Platform, eventually
from tests.support.enforcement import try_everything
from tests.support.random_policy import SERVICES


def policy(streams):
    """`s0` may write `a.>` but for `a.b.>`, and `s1` reads it all."""
    return {
        "version": 1,
        "name": "replies",
        "channels": {
            "most": {"subjects": ["a.>", "b.>"], "except": ["a.b.>"], "publishers": ["s0"]},
            "all": {"subjects": ["a.>"], "subscribers": ["s1"]},
        },
        "streams": {name: {"subjects": [f"{name}.>"]} for name in streams},
        "services": {name: {"roles": [], "vars": {}} for name in SERVICES},
    }


def with_writer(plan, *, publish=None, **changes):
    """With other permissions for `s0`, or other parts of its account."""
    cohort = plan.cohort_of["s0"]
    service, (account,), _ = cohort.model
    model = Member(replace(service, publish=publish or service.publish), (replace(account, **changes),))
    return replace(plan, cohorts=tuple(replace(c, model=model) if c is cohort else c for c in plan.cohorts))


def without_sinks(plan):
    mappings = plan.accounts["s0"].mappings
    return with_writer(plan, mappings=tuple(each for each in mappings if not each.target.startswith(names.SINK)))


@synchronous
async def test_the_trials_find_a_door_that_only_a_permission_closes():
    plan = plan_of(policy("ab"))
    lane = next(each.target for each in plan.accounts["s0"].mappings if each.source == "a.>").removesuffix("a.>")
    imports = (*plan.accounts["s0"].imports, Import("service", "stream.a", "_IN._.a.b.a", f"{lane}a.b.a"))
    async with started(with_writer(plan, imports=imports)) as broker:
        with pytest.raises(AssertionError, match="s0 reaches these by a reply subject"):
            await try_everything(broker, policy("ab"))


@pytest.mark.parametrize(("weaken", "stored"), [(None, {"a.a"}), (without_sinks, {"a.a", "a.b.a"})])
@synchronous
async def test_a_checkpoint_holds_with_no_permissions(weaken, stored):
    plan = with_writer(plan_of(policy("ab")), publish=Permission())
    async with started(weaken(plan) if weaken else plan) as broker:
        writer = await broker.connect("s0")
        await writer.publish("a.b.a", b"x")
        await store(writer, "a.a")
        assert (await held(broker, "a")).keys() == stored


def test_an_ack_that_crosses_a_route_reaches_no_reader_of_a_forbidden_subject(tmp_path):
    """On one server an ack is never exported. A hop to another server loses that mark, and only the sink is left."""
    with Platform(tmp_path, yaml.safe_dump(policy("b")), nodes=3) as platform:
        broker, wait = platform.broker, platform.wait
        writer, reader = (
            wait(connect(Endpoint((url,)), broker.login(name)))
            for url, name in zip(broker.endpoint.servers, ("s0", "s1"), strict=False)
        )
        for client in (writer, reader):
            platform.callback(lambda client=client: wait(client.close()))
        heard = wait(Heard().listen(reader, "a.>"))

        def hears(*replies):
            for reply in replies:
                wait(writer.publish("b.a", b"x", reply=reply))
            return replies[-1] in heard

        eventually(lambda: hears("a.ready"))
        eventually(lambda: hears("a.b.a", "a.control"))
        assert "a.b.a" not in heard
        wait(apply(broker.endpoint, broker.issuer, Desired.of(without_sinks(broker.plan), replicas=3)))
        eventually(lambda: hears("a.b.a"))


@synchronous
async def test_an_ack_aimed_at_a_pattern_with_no_lane_stays_within_it():
    data = policy("ab")
    data["channels"]["most"] = {"subjects": ["a.*.c.>", "b.*"], "publishers": ["s0"]}
    data["trailing_star"] = "token"
    plan = plan_of(data)
    assert not plan.accounts["s0"].mappings
    async with started(plan) as broker:
        writer = await broker.connect("s0")
        for reply in ("a.x.c.y", "a.x.d.y", "b.x", "b.x.y"):
            await writer.publish("a.k.c.k", b"x", reply=reply)
        for subject in ("a.k.c.k", "b.k"):  # A stream works in order, so the acks have arrived.
            await store(writer, subject)
        stored = {*await held(broker, "a"), *await held(broker, "b")}
        assert stored > {"a.k.c.k", "b.k"}
        assert all(subject in plan.services["s0"].may_publish for subject in stored)
