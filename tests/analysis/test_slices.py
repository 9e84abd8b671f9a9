"""A proof by slices may only ever say what following the whole account says."""

import os
import random
from contextlib import suppress

import pytest
from msgspec.structs import replace

import provision
from benchmarks import shapes
from provision.analysis import Access
from provision.plan import Import, Mapping, Member, Permission
from provision.policy import ACTIONS
from tests.support.cli import POLICIES
from tests.support.random_policy import pattern, random_policy, varied_policy, write_policy

SEEDS = range(int(os.environ.get("SLICE_SEEDS", "60")))


def plans(folder):
    for seed in SEEDS:
        for generate in (random_policy, varied_policy):
            with suppress(provision.BadInput):
                yield seed, provision.load(write_policy(folder, generate(seed))).plan
    for name, shape in shapes.SHAPES.items():
        yield 0, provision.load(shapes.write(shape(40), folder / f"{name}.yaml")).plan


def is_wholly_exact(access, service):
    standings = {action: access.standing(service, action) for action in ACTIONS}
    gaps = access.gaps.of(service, {action: standing.reach for action, standing in standings.items()})
    return not any(standing.excess for standing in standings.values()) and not any(gaps)


def edited(rng, things, *new):
    """With one more, one fewer, or one in another's place."""
    kept = list(things)
    if kept and rng.random() < 0.6:
        kept.pop(rng.randrange(len(kept)))
    return (*kept, *new[: rng.random() < 0.7 or len(kept) == len(things)])


def with_a_fault(rng, plan):
    """One thing changes, in a service's or a stream's account, to a subject that the Plan has somewhere or nearly."""
    accounts = list(plan.accounts.values())
    claims = [claim for account in accounts for claim in account.imports] or [Import("stream", "s0", "a.>", "a.>")]

    def subject():
        tokens = rng.choice([rng.choice(claims).local, rng.choice(claims).subject, pattern(rng)]).split(".")
        tokens[rng.randrange(len(tokens))] = rng.choice([tokens[0], "*", "a", "s1", "t1"])
        return ".".join(tokens)

    def renaming(text):
        return rng.choice(["", "", "_OUT._1.", "_SINK._.", "_IN._.", "_COPY.", "side."]) + text

    def spoilt(account):
        if rng.random() < 0.4:
            return replace(account, mappings=edited(rng, account.mappings, Mapping(*map(renaming, [subject()] * 2))))
        claim = rng.choice(claims)
        made_up = Import(claim.kind, rng.choice(accounts).name, *map(renaming, [subject()] * 2))
        moved = replace(claim, local=renaming(claim.local))
        return replace(account, imports=edited(rng, account.imports, rng.choice([claim, made_up, moved])))

    cohort, kind = rng.choice(plan.cohorts), rng.random()
    model = cohort.model
    if kind < 0.15 and plan.shared:
        shared = rng.choice(plan.shared)
        return replace(plan, shared=tuple(spoilt(each) if each is shared else each for each in plan.shared))
    if kind < 0.65:
        model = model._replace(accounts=(spoilt(model.accounts[0]), *model.accounts[1:]))
    if kind > 0.5:
        allow, deny = (old := getattr(model.service, action := rng.choice(ACTIONS))).allow, old.deny
        sides = rng.choice([(edited(rng, allow, subject()), deny), (allow, edited(rng, deny, subject()))])
        model = model._replace(service=replace(model.service, **{action: Permission(*sides)}))
    return replace(plan, cohorts=tuple(replace(each, model=model) if each is cohort else each for each in plan.cohorts))


def test_what_the_compiler_makes_is_proved_by_slices(tmp_path):
    shipped = (provision.load(path).plan for path in sorted(POLICIES.glob("*.yaml")))
    for plan in (*shipped, *(plan for _, plan in plans(tmp_path))):
        access = Access(plan)
        assert all(access.is_exact(cohort.model.service) for cohort in plan.cohorts), plan.name


def test_slices_miss_no_fault_that_the_whole_account_shows(tmp_path):
    faults = 0
    for seed, sound in plans(tmp_path):
        rng = random.Random(seed)
        for _ in range(6):
            plan = with_a_fault(rng, sound)
            access, services = Access(plan), [cohort.model.service for cohort in plan.cohorts]
            if faulty := [service.name for service in services if not is_wholly_exact(access, service)]:
                faults += 1
                assert not [each.name for each in services if each.name in faulty and access.is_exact(each)], plan.name
    assert faults > 100


SHOP = """
version: 1
name: shop
trailing_star: token
channels:
  own: {subjects: "o.{service}.>", publishers: owner}
  shallow: {subjects: a.b.*, subscribers: s1}
  most: {subjects: c.>, except: c.b.>, publishers: s1}
  all: {subjects: c.>, subscribers: s0}
streams: {a: {subjects: a.>}, o: {subjects: o.>}}
services: {s0: , s1: }
"""


@pytest.mark.parametrize(
    ("name", "more", "subscribe"),
    [
        ("stream.o", {"mappings": Mapping("_IN._.o.s1.x", "_SINK._.x")}, None),
        ("s1", {"mappings": Mapping("z.>", "c.b.>")}, None),
        ("s1", {"imports": Import("stream", "stream.a", "_COPY.a.b.*.>", "a.b.*.>")}, ("a.b.*",)),
        ("s1", {"imports": Import("stream", "stream.a", "_COPY.a.z.>", "_OUT._1.z.>")}, ("a.b.*", "_OUT.>")),
        ("s1", {"imports": Import("stream", "stream.a", "_COPY.a.*", "$1.z")}, ("a.b.*", "y.z")),
    ],
    ids=["one-value-sunk", "mapped-past-a-sink", "last-star", "under-a-prefix", "reference"],
)
def test_a_fault_that_spans_two_patterns_is_in_one_slice(tmp_path, name, more, subscribe):
    def spoilt(accounts):
        changes = (({key: (*getattr(each, key), new) for key, new in more.items()}, each) for each in accounts)
        return tuple(replace(each, **fields) if each.name == name else each for fields, each in changes)

    plan = provision.load(write_policy(tmp_path, SHOP)).require_passing().plan
    first, second = plan.cohorts
    service = replace(second.model.service, subscribe=Permission(subscribe)) if subscribe else second.model.service
    second = replace(second, model=Member(service, spoilt(second.model.accounts)))
    access = Access(replace(plan, shared=spoilt(plan.shared), cohorts=(first, second)))
    access.is_exact(first.model.service)
    assert not is_wholly_exact(access, service) and not access.is_exact(service)
