"""Seeded random policies, as plain data, with overlapping patterns, guards, values, requests and streams."""

import random
from itertools import product

import yaml

SERVICES = ["s0", "s1", "s2", "s3", "s4"]
ROLES = ["r0", "r1", "r2"]
TENANTS = ["t1", "t2"]
# Every subject that a generated policy can tell from another; "z" is any token that no pattern names.
_PLACES = [["a", "b", "c", "q", "z", *SERVICES], ["a", "b", "z", *TENANTS], ["a", "b", "z"], ["z"]]
UNIVERSE = [".".join(tokens) for length in range(1, 5) for tokens in product(*_PLACES[:length])]


def pattern(rng, *, first="abc"):
    tokens = [rng.choice(first), rng.choice(["a", "b", "*"]), rng.choice(["a", "b", "*"])][: rng.randint(1, 3)]
    return ".".join([*tokens, ">"] if len(tokens) == 1 or rng.random() < 0.4 else tokens)


def some(rng, names, most=2):
    return rng.sample(names, rng.randint(1, most))


def channel(rng):
    names = [*ROLES, *ROLES, *SERVICES[:2], "everyone"]
    entry = {"publishers": sorted(set(some(rng, names))), "subscribers": sorted(set(some(rng, names)))}
    kind = rng.random()
    if kind < 0.15:
        subject = rng.choice(["{service}.a", "{service}.b.>", "c.{tenant}.>", "a.{tenant}.b"])
        return entry | {"subjects": [subject], rng.choice(["publishers", "subscribers"]): ["owner"]}
    if kind < 0.25:
        return {"subjects": [pattern(rng, first="q")], "requesters": some(rng, ROLES), "responders": some(rng, ROLES)}
    entry["subjects"] = sorted({pattern(rng) for _ in range(rng.randint(1, 2))})
    if rng.random() < 0.15:
        entry["except"] = [pattern(rng, first=entry["subjects"][0][0])]
    return entry


def limit(rng):
    who = {rng.choice(["who", "everyone_but"]): some(rng, [*ROLES, SERVICES[0]])}
    actions = some(rng, ["publish", "subscribe"])
    if rng.random() < 0.2:
        return who | {"only": {action: [pattern(rng), pattern(rng), "{service}.>"] for action in actions}}
    return who | {"never": {action: [pattern(rng, first="abcq")] for action in actions}}


def invariant(rng):
    kind = rng.random()
    if kind < 0.25:
        return {"single_writer": [rng.choice([pattern(rng), "{service}.a", "c.{tenant}.>"])]}
    if kind < 0.5:
        flow = {"from": [pattern(rng)], "to": [pattern(rng)]}
        return {"no_flow": flow | ({"ignoring": [pattern(rng)]} if rng.random() < 0.5 else {})}
    return limit(rng)


def streams(rng):
    found = {}
    for first in "abc":
        kind, inner = rng.random(), f"{first}.{rng.choice('ab')}.>"
        if kind < 0.45:
            found[first] = {"subjects": [f"{first}.>"]}
        elif kind < 0.65:
            found[first] = {"subjects": [f"{first}.>"], "except": [inner]}
            found |= {f"{first}-inner": {"subjects": [inner]}} if rng.random() < 0.8 else {}
        elif kind < 0.7:
            found[first] = {"subjects": [inner]}
    if rng.random() < 0.5:
        found["own"] = {"subjects": ["{service}.a", "{service}.b.>"]}
    return found


def random_policy(seed, *, invariants=0):
    rng = random.Random(seed)
    return {
        "version": 1,
        "name": f"random-{seed}",
        "trailing_star": "token",
        "roles": list(ROLES),
        "channels": {f"c{number}": channel(rng) for number in range(rng.randint(2, 5))},
        "guards": {f"g{number}": limit(rng) for number in range(rng.randint(0, 2))},
        "streams": streams(rng),
        "services": {
            name: {"roles": sorted(some(rng, ROLES)), "vars": {"tenant": rng.choice(TENANTS)}} for name in SERVICES
        },
        "invariants": {f"i{number}": invariant(rng) for number in range(invariants)},
    }


def varied_pattern(rng):
    """With a wildcard or a value in any place."""
    if rng.random() < 0.06:
        return ">"
    places = (
        ["a", "a", "a", "b", "b", "*", "{service}", "{peer}"],
        ["a", "b", "*", "{tenant}", "{party}"],
        ["a", "b", "*", "{side}"],
    )
    tokens = [rng.choice(place) for place in places[: rng.randint(1, 3)]]
    return ".".join([*tokens, ">"] if len(tokens) == 1 or rng.random() < 0.4 else tokens)


def varied_channel(rng):
    subject = varied_pattern(rng)
    names = [*ROLES[:2], *ROLES[:2], SERVICES[0], "everyone", *["owner"] * 4 * ("{" in subject)]
    lists = ("publishers", "subscribers") if rng.random() < 0.9 else ("requesters", "responders")
    entry = {"subjects": [subject]} | {key: sorted(set(some(rng, names))) for key in lists if rng.random() < 0.9}
    return entry | ({"except": [varied_pattern(rng)]} if rng.random() < 0.25 else {})


def varied_limit(rng):
    patterns = {action: [varied_pattern(rng)] for action in some(rng, ["publish", "subscribe"])}
    who = {rng.choice(["who", "everyone_but"]): [rng.choice([*ROLES[:2], SERVICES[0]])]}
    return who | {rng.choice(["never", "never", "only"]): patterns}


def varied_invariant(rng):
    flow = {key: [varied_pattern(rng)] for key in ("from", "to", "ignoring")[: rng.randint(2, 3)]}
    return rng.choice([{"single_writer": [varied_pattern(rng)]}, {"no_flow": flow}, varied_limit(rng)])


def varied_streams(rng):
    """Some are named as a tenant or a service is."""
    outer, inner = rng.choice([">", ">", ">", "a.>", varied_pattern(rng)]), varied_pattern(rng)
    whole, rest = {"t1": {"subjects": [outer]}}, {"t1": {"subjects": [outer], "except": [inner]}}
    return rng.choice([{}, whole, whole, rest, rest | {"s3": {"subjects": [inner]}}, streams(rng)])


def varied_policy(seed, *, invariants=0):
    """Also sidecars, a gateway, leading wildcards, several values that clash, and many services that are alike."""
    rng = random.Random(seed)
    choices = {"tenant": [*TENANTS, "a"], "party": TENANTS, "side": "ab", "peer": SERVICES}
    policy = random_policy(seed) | {
        "channels": {f"c{number}": varied_channel(rng) for number in range(rng.randint(1, 4))},
        "guards": {f"g{number}": varied_limit(rng) for number in range(rng.choice([0, 0, 1, 2]))},
        "streams": varied_streams(rng),
        "invariants": {f"i{number}": varied_invariant(rng) for number in range(invariants)},
    }
    used = [key for key in choices if f"{{{key}}}" in str(policy)]
    subjects = [channel["subjects"][0] for channel in policy["channels"].values()]
    topics = [{"topic": topic} for topic in sorted(set(some(rng, [*subjects, *subjects, ">"])))]
    with_sidecar = rng.choice([None, *ROLES[:2]]) if ">" in str(policy["streams"]) else None
    for name in SERVICES:
        role = rng.choice([ROLES[0], ROLES[0], ROLES[1]])
        service = policy["services"][name] = {"roles": [role], "vars": {key: rng.choice(choices[key]) for key in used}}
        if role == with_sidecar:
            service["dapr"] = {"subscriptions": [dict(topic) for topic in topics]}
    if rng.random() < 0.2:
        gateway = policy["services"][SERVICES[0]]
        gateway["acts_for"] = some(rng, [ROLES[1], *SERVICES[1:]])
        gateway |= {"dapr": {"runtime_topics": True}} if with_sidecar and rng.random() < 0.5 else {}
    return policy


def write_policy(folder, policy, name="policy.yaml"):
    """`policy` is plain data, or the text of the file."""
    path = folder / name
    path.write_text(policy if isinstance(policy, str) else yaml.safe_dump(policy, sort_keys=False), encoding="utf-8")
    return path
