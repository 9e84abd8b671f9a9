"""`diff` against enumeration, on seeded edits of seeded policies. DIFF_SEEDS=3000 makes a longer sweep."""

import copy
import os
import random
from itertools import combinations, product

import pytest

from provision import BadInput
from provision.subjects import instances
from tests.support import random_policy as generate
from tests.support.oracle import LISTS, Oracle, matching
from tests.support.random_policy import ROLES, SERVICES, TENANTS, random_policy
from tests.support.review import diff

SEEDS = range(int(os.environ.get("DIFF_SEEDS", "80")))
ANSWERED = {"publish": "requesters", "subscribe": "responders"}


def edit_rules(rng, policy):
    section = rng.choice(["guards", "invariants"])
    rules, make = policy[section], generate.limit if section == "guards" else generate.invariant
    name, kind = rng.choice([*rules, "fresh"]), rng.random()
    if name not in rules or kind < 0.2:
        rules[name] = make(rng)
    elif kind < 0.35:
        del rules[name]
    elif flow := rules[name].get("no_flow"):
        flow.setdefault(rng.choice(["from", "to", "ignoring"]), []).append(generate.pattern(rng))
    elif "single_writer" in rules[name]:
        rules[name]["single_writer"] = [generate.pattern(rng), "{service}.a"]
    elif kind < 0.7:
        rules[name].setdefault(rng.choice(["who", "everyone_but"]), []).append(rng.choice([*ROLES, SERVICES[1]]))
    else:
        rng.choice([*(rules[name].get("never") or rules[name]["only"]).values()]).append(generate.pattern(rng))


def edit_anything(rng, policy):
    kind, services = rng.randrange(6), policy["services"]
    name = rng.choice([*services])
    if kind == 0:
        services[name]["roles"] = generate.some(rng, ROLES)
    elif kind == 1:
        services[name]["vars"]["tenant"] = rng.choice(TENANTS)
    elif kind == 2:
        policy["channels"][rng.choice([*policy["channels"], "fresh"])] = generate.channel(rng)
    elif kind == 3:
        services.pop(rng.choice(SERVICES[2:]), None)
    elif kind == 4:
        policy["streams"] = generate.streams(rng)
    else:
        edit_rules(rng, policy)


def diffs(folder, edit):
    compiled = 0
    for seed in SEEDS:
        rng, old = random.Random(seed), random_policy(seed, invariants=2)
        new = copy.deepcopy(old)
        for _ in range(rng.randint(1, 3)):
            edit(rng, new)
        old, new = (old, new) if seed % 2 else (new, old)
        try:
            result = diff(folder, old, new)
        except BadInput:
            continue
        compiled += 1
        yield seed, Oracle(old), Oracle(new), result
    assert compiled > 0.7 * len(SEEDS)


def members(subjects, values=()):
    def matched(pattern):
        return {s for each in instances(pattern) for s in matching(".".join(dict(values).get(t, t) for t in each))}

    return {s for term in subjects.terms for s in matched(term.pattern).difference(*map(matched, term.holes))}


def values_of(name, old, new):
    tenants = [side.services[name]["vars"]["tenant"] for side in (old, new) if name in side.services]
    return {"{service}": name, "{tenant}": tenants[0], "{old tenant}": tenants[0], "{new tenant}": tenants[-1]}


def held(oracle, name, action, lists=None):
    return oracle.granted(name, action, lists) if name in oracle.services else set()


def barred(oracle, section, name, action):
    return set().union(*(oracle.forbidden(rule, name, action) for rule in oracle.policy[section].values()))


def test_access_orphans_and_stored_subjects_agree_with_enumeration(tmp_path):
    seen = set()
    for seed, old, new, result in diffs(tmp_path, edit_anything):
        seen.update(result.sections)
        for changes, has, lacks in ((result.gained, new, old), (result.lost, old, new)):
            for name, action in product(SERVICES, LISTS):
                own = [change for change in changes if name in change.services and change.action == action]
                told = [(change, members(change.subjects, values_of(name, old, new))) for change in own]
                plain = set().union(*(subjects for change, subjects in told if not change.answers_only))
                assert plain == held(has, name, action) - held(lacks, name, action), seed
                answered, lists = [s for change, s in told if change.right != action], [ANSWERED[action]]
                assert set().union(*answered) == held(has, name, action, lists) - held(lacks, name, action, lists), seed
            for change in changes:
                assert change.example in change.subjects.renamed(values_of(change.services[0], old, new)), seed
                assert change.because and "provision check" not in change.cause, seed
        for action in LISTS:
            before, after = ({s for name in SERVICES for s in held(side, name, action)} for side in (old, new))
            told = [members(change.subjects) for change in result.orphaned if change.action in (action, None)]
            assert set().union(*told) == before - after, seed
        before, after = old.stored(), new.stored()
        rehomed = {subject for subject in {*before, *after} if before.get(subject) != after.get(subject)}
        assert set().union(*(members(change.subjects) for change in result.stored)) == rehomed, seed
        freed = any(
            barred(old, section, name, action) - barred(new, section, name, action)
            for section, name, action in product(("guards", "invariants"), {*old.services} & {*new.services}, LISTS)
        )
        assert not (result.ok and (freed or result.gained)), seed
    assert seen == {"weakened", "gained", "lost", "orphaned", "stored", "strengthened"}


def is_weaker(old, new):
    """For the declared services, and for a further one with each set of roles."""
    for roles in (list(each) for size in range(len(ROLES) + 1) for each in combinations(ROLES, size)):
        more = {"z": {"roles": roles, "vars": {"tenant": "z"}}}
        sides = [Oracle(side.policy | {"services": side.services | more}) for side in (old, new)]
        for section, name, action in product(("guards", "invariants"), ["z"] if roles else [*SERVICES, "z"], LISTS):
            if barred(sides[0], section, name, action) - barred(sides[1], section, name, action):
                return True
    subjects, everyone = sides[0].subjects, [*SERVICES, "z"]
    rules = [side.policy["invariants"].values() for side in sides]
    watched = [subjects([p for rule in each for p in rule.get("single_writer", [])], everyone) for each in rules]
    flows = [
        [
            [subjects(r["no_flow"].get(key, []), everyone) for key in ("from", "to", "ignoring")]
            for r in each
            if "no_flow" in r
        ]
        for each in rules
    ]
    return bool(watched[0] - watched[1]) or not all(
        any(s in source and t in target and blind <= ignored for source, target, blind in flows[1])
        for starts, ends, ignored in flows[0]
        for s, t in product(starts, ends)
    )


def test_weaker_and_stronger_rules_agree_with_enumeration(tmp_path):
    outcomes = set()
    for seed, old, new, result in diffs(tmp_path, edit_rules):
        outcome = bool(result.weakened), bool(result.strengthened)
        assert outcome == (is_weaker(old, new), is_weaker(new, old)), seed
        outcomes.add(outcome)
    assert len(outcomes) == 4


def scrambled(rng, value, names):
    if isinstance(value, dict):
        items = [(names.get(key, key), scrambled(rng, each, names)) for key, each in value.items()]
        return dict(rng.sample(items, len(items)))
    if isinstance(value, list):
        return [scrambled(rng, each, names) for each in rng.sample(value, len(value))]
    return names.get(value, value)


@pytest.mark.parametrize("roles", [["r0", "r1", "r2"], ["x", "y", "r2"], ["r1", "r2", "r0"]])
def test_reordering_and_renaming_change_nothing(tmp_path, roles):
    names = dict(zip(ROLES, roles, strict=True)) | {"c0": "channel", "g0": "guard", "i0": "i1", "i1": "i0"}
    compared = 0
    for seed in (*SEEDS[::4], 1228):  # In that one, a role with no holder takes the name of another.
        old = random_policy(seed, invariants=3)
        try:
            result = diff(tmp_path, old, scrambled(random.Random(seed), old, names))
        except BadInput:
            continue
        compared += 1
        assert not result, seed
    assert compared > len(SEEDS) / 8
