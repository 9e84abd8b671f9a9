"""Seeded policies of any size, in shapes that strain different parts of the product."""

import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

EXAMPLE = Path(__file__).parents[1] / "policies" / "virtufin.yaml"
Data = dict[str, Any]


def _head(name: str, prefix: str, *roles: str) -> Data:
    tier0 = [prefix + "{service}.lifecycle", prefix + "{service}.infra.*"]
    return {
        "version": 1,
        "name": name,
        "trailing_star": "subtree",
        "roles": list(roles),
        "channels": {"tier0": {"subjects": tier0, "publishers": ["owner"], "subscribers": ["everyone"]}},
        "streams": {"tier0": {"subjects": list(tier0), "max_age": "1d"}},
        "guards": {},
        "invariants": {"one-owner": {"single_writer": tier0[:1]}},
        "services": {},
    }


def roles(size: int) -> Data:
    """The trading platform, with copies of its Dapr services."""
    data: Data = yaml.safe_load(EXAMPLE.read_text(encoding="utf-8"))
    originals = [(name, entry) for name, entry in data["services"].items() if not name.endswith("-executor")]
    for number in range(size - len(data["services"])):
        name, entry = originals[number % len(originals)]
        data["services"][f"{name}-{number}"] = entry
    return data


def tenants(size: int) -> Data:
    """A tenant for each service, so that no two have the same access."""
    data = _head("tenants", "", "desk", "feed")
    data["channels"] |= {
        "ticks-out": {"subjects": ["ticks.*.*"], "publishers": ["feed"]},
        "ticks": {"subjects": ["ticks.{tenant}.{party}.*"], "subscribers": ["owner"]},
        "orders": {"subjects": ["orders.{tenant}.*"], "publishers": ["owner"], "subscribers": ["feed"]},
    }
    data["streams"] |= {name: {"subjects": [f"{name}.*"], "max_age": "1h"} for name in ("ticks", "orders")}
    data["invariants"]["own-ticks"] = {"who": ["desk"], "only": {"publish": ["orders.{tenant}.*", "{service}.*"]}}
    data["services"]["gateway"] = {"roles": ["feed"]}
    for number in range(size - 1):
        values = {"tenant": f"tenant{number}", "party": f"party{number % 7}"}
        data["services"][f"desk-{number}"] = {"roles": ["desk"], "vars": values}
    return data


def channels(size: int) -> Data:
    """A channel for every other service, with overlapping wildcards, and a different mix of roles for each service."""
    rng, teams = random.Random(size), [f"team{number}" for number in range(max(4, size // 4))]
    data = _head("channels", "sys.", "production", *teams)
    domains = [f"domain{number}" for number in range(max(2, size // 100))]
    for number in range(size // 2):
        region, kind = rng.choice(["eu", "us", "*"]), rng.choice([f"kind{rng.randrange(12)}"] * 9 + ["*"])
        data["channels"][f"channel{number}"] = {
            "subjects": [f"{rng.choice(domains)}.{region}.{kind}.*"],
            "publishers": rng.sample(teams, 1),
            "subscribers": rng.sample(teams, 2),
        }
    data["streams"] |= {domain: {"subjects": [f"{domain}.*"], "max_age": "1h"} for domain in domains}
    data["guards"]["us-is-elevated"] = {"everyone_but": ["production"], "never": {"publish": ["*.us.kind0.*"]}}
    for number in range(size):
        data["services"][f"service-{number}"] = {"roles": rng.sample(teams, 2) + ["production"] * (number % 2)}
    return data


def mesh(size: int) -> Data:
    """Teams of ten that call each other's APIs and report to a collector, with nothing of that stored.

    Each team has a guard, an invariant and a gateway, and every ten teams have a file of their own.
    """
    teams = [f"team{number}" for number in range(max(4, size // 10))]
    data = _head("mesh", "sys.", *teams, *(f"{team}-app" for team in teams))
    data["streams"]["events"] = {"subjects": ["events.*"], "max_age": "1h"}
    data["invariants"], data["include"] = {}, {}  # Those behind one gateway can write each other's subjects.
    for number, team in enumerate(teams):
        part = data["include"].setdefault(f"teams{number // 10}", {"channels": {}, "guards": {}, "invariants": {}})
        callers, apps = [teams[number - 1], teams[number - 3]], f"{team}-app"
        part["channels"] |= {
            f"{team}-api": {"subjects": [f"api.{team}.*"], "requesters": callers, "responders": [f"{team}-server"]},
            f"{team}-metrics": {
                "subjects": [f"metrics.{team}.*"],
                "publishers": [team],
                "subscribers": [f"{team}-sink"],
            },
            f"{team}-events": {"subjects": [f"events.{team}.*"], "publishers": [apps], "subscribers": [apps, team]},
        }
        part["guards"][f"{team}-admin"] = {"who": [callers[0]], "never": {"publish": [f"api.{team}.admin.*"]}}
        part["invariants"][f"{team}-private"] = {
            "everyone_but": [f"{team}-sink"],
            "never": {"subscribe": [f"metrics.{team}.*"]},
        }
        behind = [f"{team}-app{each}" for each in range(2)]
        data["services"] |= {name: {"roles": [apps]} for name in behind}
        data["services"][f"{team}-gateway"] = {"dapr": {"runtime_topics": True}, "acts_for": behind}
        data["services"] |= {f"{team}-server": {}, f"{team}-sink": {}}
        data["services"] |= {f"{team}-worker{each}": {"roles": [team]} for each in range(5)}
    return data


def sidecars(size: int) -> Data:
    """Dapr services that each hold another three of 60 roles, and subscribe to another two of 200 channels."""
    rng, teams = random.Random(size), [f"team{number}" for number in range(60)]
    data, topics = _head("sidecars", "", *teams), {team: list[str]() for team in teams}
    for number in range(200):
        domain, readers = number % 20, rng.sample(teams, 2)
        subject = f"domain{domain}.group{number // 20}.*" if domain else f"domain0.*.kind{number}.*"
        entry = {"subjects": [subject], "publishers": rng.sample(teams, 1), "subscribers": readers}
        data["channels"][f"channel{number}"] = entry
        data["streams"][f"domain{domain}"] = {"subjects": [f"domain{domain}.*"], "max_age": "1h"}
        for team in readers if domain else ():
            topics[team].append(subject)
    data["guards"]["one-is-read-only"] = {"who": [teams[0]], "never": {"publish": ["domain2.*"]}}
    for number in range(size):
        held = rng.sample(teams, 3)
        readable = sorted({topic for team in held for topic in topics[team]})
        subscriptions = [{"topic": topic, "route": "/in"} for topic in rng.sample(readable, 2)]
        data["services"][f"service-{number}"] = {"roles": held, "dapr": {"subscriptions": subscriptions}}
    return data


SHAPES: dict[str, Callable[[int], Data]] = {each.__name__: each for each in (roles, tenants, channels, mesh, sidecars)}
ALIKE = ("roles", "tenants")  # Their services differ only in names and values, so they are cheap to run many times.


def with_one_change(data: Data) -> Data:
    """The last service may read one more subject, which a new stream stores."""
    name = next(reversed(data["services"]))
    data["channels"]["news"] = {"subjects": ["news.of.the.day"], "subscribers": [name]}
    data["streams"]["news"] = {"subjects": ["news.of.the.day"], "max_age": "1h"}
    return data


class _Plain(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def write(data: Data, path: Path) -> Path:
    """In the style of the shipped policies: innermost lists and mappings on one line.

    `include` maps names to the contents of further files, which go in a folder named after this one.
    """
    if parts := data.get("include"):
        (folder := path.with_suffix("")).mkdir()
        files = [write(part, folder / f"{name}.yaml") for name, part in parts.items()]
        data = data | {"include": [f"{folder.name}/{file.name}" for file in files]}
    path.write_text(yaml.dump(data, Dumper=_Plain, default_flow_style=None, sort_keys=False), encoding="utf-8")
    return path
