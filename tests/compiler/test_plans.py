import random
import re
from contextlib import suppress

import pytest
import yaml
from msgspec.structs import replace

import provision
from benchmarks.shapes import channels, mesh, write
from provision import compiler
from provision.broker import Desired
from provision.compiler import parts
from provision.credentials import Issuer, new_seed
from provision.subjects import maximal, parse
from tests.support.cli import POLICIES, ROOT
from tests.support.random_policy import random_policy, varied_policy, write_policy


def shuffled(value, rng):
    if isinstance(value, dict):
        return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    return [shuffled(item, rng) for item in rng.sample(value, len(value))] if isinstance(value, list) else value


def in_order(service):
    return replace(service, may_publish=service.may_publish.ordered(), may_subscribe=service.may_subscribe.ordered())


def fleet(size):
    data = yaml.safe_load((POLICIES / "virtufin.yaml").read_text())
    data["channels"]["tenants"] = {"subjects": ["t.{tenant}.*"], "publishers": ["owner"], "subscribers": ["owner"]}
    data["streams"]["tenants"] = {"subjects": ["t.*"]}
    topics = [{"topic": "t.{tenant}.*", "route": "/own"}, {"topic": "sc.*.risk.*"}]
    for number in range(size):
        data["services"][f"desk-{number}"] = {
            "roles": ["dashboard"],
            "vars": {"tenant": f"tenant{number // 2}"},
            "dapr": {"subscriptions": topics},
        }
    return data


@pytest.mark.parametrize("name", ["virtufin", "virtufin-naming", "marketdata"])
def test_a_reordered_policy_gives_an_equal_plan(tmp_path, name):
    path = POLICIES / f"{name}.yaml"
    reordered = write_policy(tmp_path, shuffled(yaml.safe_load(path.read_text()), random.Random(1)))
    assert provision.load(reordered).plan == provision.load(path).plan


def test_a_twin_is_what_compiling_it_alone_gives(tmp_path, monkeypatch):
    awkward = fleet(6)
    for name in ("dapr", "notice", "market", "stream", "config", "x", "tenant1", "aaa", "zzz"):
        awkward["services"][name] = awkward["services"]["desk-0"]
    twins = 0
    for data in (awkward, *map(random_policy, range(150))):
        with suppress(provision.BadInput), monkeypatch.context() as patch:
            together = provision.load(path := write_policy(tmp_path, data)).plan
            if not any(cohort.twins for cohort in together.cohorts):
                continue
            twins += sum(len(cohort.twins) for cohort in together.cohorts)
            patch.setattr(compiler, "group_services", lambda grants, *_: [[s] for s in grants.policy.services.values()])
            alone = provision.load(path).plan
            assert (together.accounts, together.consumers) == (alone.accounts, alone.consumers)
            assert list(map(in_order, together.services.values())) == list(map(in_order, alone.services.values()))
    assert twins > 15


def test_nothing_grows_with_the_other_services(tmp_path):
    few, many = (provision.load(write_policy(tmp_path, fleet(size))).plan for size in (4, 300))
    assert len(many.cohorts) == len(few.cohorts)
    assert all(many.accounts[name].imports == account.imports for name, account in few.accounts.items())
    assert all(many.accounts[name].mappings == account.mappings for name, account in few.accounts.items())


def test_a_service_that_is_kept_from_live_has_no_import_of_its_door():
    plan = provision.load(POLICIES / "virtufin.yaml").plan
    doors = {
        name
        for name in plan.services
        for claim in plan.accounts[name].imports
        if claim.account.startswith("stream.live") and claim.subject.startswith("_IN.")
    }
    assert doors == {name for name, s in plan.services.items() if "production" in s.roles} - {"binance-connector"}


def test_no_word_of_the_examples_is_built_in():
    folders = ("subjects", "policy", "plan", "compiler", "analysis")
    sources = [path for folder in folders for path in (ROOT / "provision" / folder).glob("*.py")]
    assert sources
    assert not [path for path in sources if re.search(r"\b(hyp|LIVE|production)\b", path.read_text())]


def test_the_largest_account_that_compiles_fits_in_a_jwt(tmp_path):
    def with_imports(count):
        subjects = [f"some.family.of.subjects.{number}" for number in range(count)]
        channels = {"c": {"subjects": subjects, "subscribers": "s"}}
        data = {"version": 1, "name": "n", "channels": channels, "streams": {"all": {"subjects": "some.>"}}}
        return provision.load(write_policy(tmp_path, data | {"services": {"s": {}}})).plan

    spec = next(account for account in Desired.of(with_imports(970)).accounts if account.name == "s")
    assert 900_000 < len(Issuer(new_seed()).account(spec, 0)) < 1 << 20
    with pytest.raises(provision.BadInput, match="would not fit in a JWT"):
        with_imports(1000)


@pytest.mark.parametrize("streams", [{}, {"a": {"subjects": "a.>"}}], ids=["unstored", "stored"])
def test_a_responder_for_every_service_may_also_publish_a_pattern_with_a_hole(tmp_path, streams):
    channels = {
        "asks": {"subjects": "{service}.>", "requesters": "one", "responders": "hub"},
        "news": {"subjects": "a.>", "except": "a.b.>", "publishers": "hub"},
        "heard": {"subjects": "a.>", "subscribers": "one"},
    }
    data = {"version": 1, "name": "n", "channels": channels, "streams": streams}
    assert provision.load(write_policy(tmp_path, data | {"services": {"hub": {}, "one": {}}})).check().failures == []


@pytest.mark.parametrize(
    ("more", "lanes"),
    [
        ({"subjects": ["b.>"], "subscribers": ["s"]}, []),
        ({"subjects": ["a.x.b.c"], "subscribers": ["s"]}, ["a.*.b.>"]),
        ({"subjects": ["a.x.>"], "publishers": ["s"]}, ["a.*.b.>", "a.x.>"]),
        ({"subjects": ["b.>"], "except": ["b.c.>"], "publishers": ["s"]}, ["b.>"]),
    ],
    ids=["alone", "read", "overlapped", "holed"],
)
def test_a_pattern_has_a_lane_only_if_it_needs_one(tmp_path, more, lanes):
    channels = {"one": {"subjects": ["a.*.b.>"], "publishers": ["s"]}, "more": more}
    streams = {name: {"subjects": [f"{name}.>"]} for name in "ab"}
    data = {"version": 1, "name": "n", "channels": channels, "streams": streams, "services": {"s": {}}}
    mappings = provision.load(write_policy(tmp_path, data)).require_passing().plan.accounts["s"].mappings
    assert [each.source for each in mappings if each.target.startswith("_OUT.")] == lanes


def test_the_parts_of_a_grant_give_what_compiling_it_whole_gives(tmp_path, monkeypatch):
    def layout(path):
        """A lane's number may differ, and so may a denial that another covers."""
        plan = provision.load(path).plan
        sides = [side for service in plan.services.values() for side in (service.publish, service.subscribe)]
        lists = [side.allow for side in sides] + [maximal(map(parse, side.deny)) for side in sides]
        lists += [(*each.exports, *each.imports, *each.mappings) for each in plan.accounts.values()]
        return [sorted(re.sub(r"\._\d+\.", "._n.", repr(thing)) for thing in things) for things in lists]

    compared = 0
    for data in (*map(random_policy, range(100)), *map(varied_policy, range(100)), channels(60), mesh(40)):
        with suppress(provision.BadInput), monkeypatch.context() as patch:
            in_parts = layout(path := write(data, tmp_path / f"{compared}.yaml"))
            patch.setattr(parts, "clusters", lambda patterns: [tuple(patterns)] if patterns else [])
            patch.setattr(parts.Parts, "_personal", parts.Parts._compile)
            assert in_parts == layout(path)
            compared += 1
    assert compared > 120
