import os
import re

import pytest

import provision
from tests.support.oracle import LISTS, Oracle, matching
from tests.support.random_policy import SERVICES, UNIVERSE, random_policy, varied_policy, write_policy

SEEDS = range(int(os.environ.get("RANDOM_POLICIES", 120)))
VARIED_SEEDS = range(len(SEEDS), 2 * len(SEEDS))  # Over half of these contradict themselves, and are refused.


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("random"), {}
    for seed in [*SEEDS, *VARIED_SEEDS]:
        data = (random_policy if seed in SEEDS else varied_policy)(seed, invariants=4)
        try:
            found[seed] = Oracle(data), provision.load(write_policy(folder, data))
        except provision.BadInput:
            continue
    return found


def test_nine_in_ten_compile(compiled):
    assert sum(seed in compiled for seed in SEEDS) >= 0.9 * len(SEEDS)
    assert sum(seed in compiled for seed in VARIED_SEEDS) >= 0.3 * len(VARIED_SEEDS)


def test_some_have_twins(compiled):
    assert sum(any(cohort.twins for cohort in policy.plan.cohorts) for _, policy in compiled.values()) >= 5


def test_can_agrees_on_every_subject(compiled):
    for seed, (oracle, policy) in compiled.items():
        for service in SERVICES:
            for action in LISTS:
                access = policy.access.of(service, action)
                assert {s for s in UNIVERSE if s in access} == oracle.access(service, action), (seed, service, action)


def test_every_verdict_cites_a_line(compiled):
    for seed, (oracle, policy) in compiled.items():
        for action in LISTS:
            granted = oracle.access("s4", action)
            for subject in [*sorted(granted)[:2], *UNIVERSE[seed % 60 :: 60]]:
                verdict = policy.can("s4", action, subject)
                assert verdict.allowed == (subject in granted)
                assert verdict.because, (seed, action, subject)


@pytest.mark.parametrize("pattern", ["a.>", "*.b.>", "c.t1.a", "s3.a"])
def test_who_agrees(compiled, pattern):
    for seed, (oracle, policy) in compiled.items():
        for action in LISTS:
            parts = {name: oracle.access(name, action) & matching(pattern) for name in SERVICES}
            expected = [(name, part == matching(pattern)) for name, part in parts.items() if part]
            assert [(holder.service, holder.whole) for holder in policy.who(action, pattern)] == expected, seed


def test_invariants_agree_and_their_examples_are_real(compiled):
    outcomes = set()
    for seed, (oracle, policy) in compiled.items():
        for proof in policy.check().proofs:
            rule = (oracle.policy["invariants"] | oracle.policy["guards"]).get(proof.name)
            assert proof.holds == (oracle.invariant_holds(rule) if rule else True), (seed, proof)
            outcomes.add((max(rule or ["built-in"], key=lambda key: key not in ("who", "everyone_but")), proof.holds))
            for failure in proof.failures:
                service = failure.services[-1 if "no_flow" in rule else 0]
                assert re.sub(r"\bx\d*", "z", failure.subject) in oracle.access(service, failure.action), (
                    seed,
                    failure,
                )
                assert failure.because
    assert outcomes >= {
        (kind, holds) for kind in ("never", "only", "single_writer", "no_flow") for holds in (True, False)
    }
