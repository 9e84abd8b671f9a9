"""Fuzzes the policy and subject readers, and the compiler behind them: anything but a ProvisionError is a bug.

python -m tools.fuzz_policy --seconds 600 --keep /tmp/found
"""

import argparse
import copy
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

import provision
from provision.analysis import conformity
from tests.support.cli import POLICIES
from tests.support.random_policy import ROLES, SERVICES, random_policy

MOST_MEMORY = 1 << 30
MOST_SECONDS = 5
TOKENS = [*"aaabbbc****", "q", "s0", "t1", "{service}", "{tenant}", "{tenant}", "dlq", "_x", "$x", "%2F", "1"]
ODD_VALUES = [None, [], {}, "", "everyone", "owner", True, 0, -1, 1e99, 1 << 70, "0s", "1ms", "99w", "1B", [[]], [None]]
PIECES = [
    *(char.encode() for char in "{}[]:,#&*!|>'\"%@`?-. \n\r\t\\\x00\x85\u2028\ufeff\u00a0\u201c\u0663"),
    *(b"&a ", b"*a ", b"<<: ", b"? ", b"- ", b": ", b"---\n", b"...\n", b"!!set ", b"~", b"\xff", b"\xff\xfe"),
    *(
        b'"\\ud800"',
        b'"\\0"',
        b"&n ~\n",
        b"*n : ",
        b"include: fuzz.yaml\n",
        b"include: .\n",
        b"9" * 5000,
        b"%YAML 1.1\n",
    ),
]


def subject(rng: random.Random) -> str:
    tokens = [rng.choice(TOKENS[:7] if rng.random() < 0.8 else TOKENS), *rng.choices(TOKENS, k=rng.randrange(4))]
    return ".".join([*tokens, ">"][rng.random() < 0.03 :] if rng.random() < 0.4 else tokens)


def slots(node: Any) -> Iterator[tuple[Any, Any]]:
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from slots(node[key])


def add_feature(rng: random.Random, policy: Any) -> None:
    """What random policies lack, in a form that the reader accepts, so that the compiler meets it."""
    service, channel = (rng.choice(list(policy[section].values())) for section in ("services", "channels"))
    subscription = {"topic": rng.choice([*channel["subjects"], subject(rng)])}
    extras = {
        "dead_letter": "dlq.{service}",
        "retries": rng.choice([0, 100]),
        "handler_time": rng.choice(["1ms", "9w"]),
    }
    subscription |= dict(rng.sample(list(extras.items()), rng.randrange(3)))
    dead = {"subjects": ["dlq.>"]}
    entry, key, value = rng.choice([
        (service, "dapr", {"subscriptions": [subscription, {"topic": subject(rng)}][: rng.choice([0, 1, 1, 2])]}),
        (service, "dapr", {"runtime_topics": True}),
        (service, "acts_for", rng.sample([*ROLES, *SERVICES, "everyone"], 2)),
        (service, "vars", rng.choice([{}, {"tenant": rng.choice(["a", "s0", "s1"])}])),
        (channel, "subjects", [subject(rng), subject(rng)][: rng.choice([1, 2])]),
        (channel, "except", [subject(rng)]),
        (channel, rng.choice(["requesters", "responders", "subscribers"]), rng.choice([*ROLES, "everyone"])),
        (policy["channels"], "dead", dead | {"publishers": "everyone"}),
        (policy["streams"], "dead", dead | {"dead_letters": True}),
        (policy["streams"], "extra", {"subjects": [subject(rng)], "except": [subject(rng)][: rng.randrange(2)]}),
        (policy, "streams", {"all": {"subjects": [rng.choice([">", "*.>"])]}}),
        (policy["guards"], "extra", {"who": "everyone", rng.choice(["never", "only"]): {"publish": subject(rng)}}),
        (policy["guards"], "other", {"who": "r0", rng.choice(["never", "only"]): {"subscribe": subject(rng)}}),
        (policy["invariants"], "flow", {"no_flow": {"from": subject(rng), "to": subject(rng)}}),
        (policy["invariants"], "writer", {"single_writer": subject(rng)}),
        (policy["services"], f"twin-{rng.randrange(3)}", copy.deepcopy(service)),
        (policy, "topics", ["a.a", "b.a.b"]),
        (policy, "tests", {"s0": {"can_publish": "a.a", "cannot_subscribe": "s0.a"}}),
        (policy, "trailing_star", "subtree"),
    ])  # fmt: skip
    entry[key] = value


def generate(rng: random.Random, samples: list[bytes]) -> bytes:
    kind = rng.random()
    if kind < 0.2:
        return garble(rng, rng.choice(samples))
    policy = random_policy(rng.getrandbits(32), invariants=2)
    for _ in range(rng.randrange(1, 7)):
        add_feature(rng, policy)
    if kind < 0.4:
        (node, key), (donor, other) = rng.choices(list(slots(policy)), k=2)
        node[key] = copy.deepcopy(rng.choice([*ODD_VALUES, *[donor[other], subject(rng)] * 8]))
    content = yaml.dump(policy, Dumper=yaml.CSafeDumper, default_flow_style=rng.choice([None, False])).encode()
    return garble(rng, content) if kind > 0.85 else content


def garble(rng: random.Random, content: bytes) -> bytes:
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(content))
        content = content[:at] + rng.choice(PIECES) + content[at + rng.choice([0, 0, 1, 9]) :]
    return content


def outcome(path: Path, question: str) -> str:
    """`compiled` or `refused`. It raises on a bug."""
    try:
        policy = provision.load(path)
        failures = policy.check().failures
    except provision.ProvisionError as error:
        str(error).encode()
        return "refused"
    assert not [failure for failure in failures if failure.rule == conformity.NAME], "the compiler is wrong"
    with suppress(provision.ProvisionError):
        policy.who("subscribe", question)
    with suppress(provision.ProvisionError):
        policy.can(min(policy.policy.services, default=""), "publish", question)
    return "compiled"


def sweep(seed: int, folder: Path) -> Iterator[tuple[Path, str]]:
    """Endless inputs: a policy, and a subject to ask about."""
    rng, samples = random.Random(seed), [path.read_bytes() for path in sorted(POLICIES.glob("*.yaml"))]
    while True:
        (folder / "fuzz.yaml").write_bytes(generate(rng, samples))
        question = subject(rng)
        yield folder / "fuzz.yaml", garble(rng, question.encode()).decode("latin-1") if rng.random() < 0.3 else question


def too_slow(*_: object) -> None:
    raise TimeoutError(f"over {MOST_SECONDS} s")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, required=True, help="a folder for the first input of each failure")
    args = parser.parse_args()
    args.keep.mkdir(parents=True, exist_ok=True)
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    signal.signal(signal.SIGPROF, too_slow)
    deadline, seen = time.monotonic() + args.seconds, Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        for number, (path, question) in enumerate(sweep(args.seed, Path(folder))):
            signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
            try:
                seen[outcome(path, question)] += 1
            except Exception as error:
                last = traceback.extract_tb(error.__traceback__)[-1]
                seen[kind := f"{type(error).__name__} at {last.filename}:{last.lineno}"] += 1
                if seen[kind] == 1:
                    print(f"input {number}, asked {question!r}: {traceback.format_exc(limit=-4)}", flush=True)
                    (args.keep / f"{args.seed}-{number}.yaml").write_bytes(path.read_bytes())
            if time.monotonic() > deadline:
                break
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(dict(seen))
    return 1 if seen.keys() - {"compiled", "refused"} else 0


if __name__ == "__main__":
    sys.exit(main())
