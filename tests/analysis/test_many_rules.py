"""With more rules than are scanned one by one, each must still find those that break it."""

from contextlib import suppress

import provision
from benchmarks import shapes
from tests.support.random_policy import random_policy, varied_policy, write_policy


def test_a_rule_for_everyone_fails_for_just_those_who_reach_its_subjects(tmp_path):
    data = shapes.mesh(300)
    data["channels"]["spy"] = {"subjects": ["metrics.team7.cpu"], "subscribers": ["team20-sink"]}
    data["channels"]["own"] = {"subjects": ["extra.team9.x"], "publishers": ["team4-app0"]}
    data["streams"]["extra"] = {"subjects": ["extra.*"], "max_age": "1h"}
    data["invariants"]["no-extra"] = {"everyone_but": ["team4-app0"], "never": {"publish": ["extra.*"]}}
    failures = provision.load(shapes.write(data, tmp_path / "mesh.yaml")).check().failures
    assert {(failure.rule, *failure.services) for failure in failures} == {
        ("team7-private", "team20-sink"),
        ("no-extra", "team4-app1", "team4-gateway"),
    }


def test_the_indexes_for_large_policies_change_no_answer(tmp_path, monkeypatch):
    def answers(path):
        loaded = provision.load(path)
        return loaded.plan.accounts, [(each.rule, each.services) for each in loaded.check().failures]

    compared = 0
    for seed in range(60):
        for generate in (random_policy, varied_policy):
            with suppress(provision.BadInput), monkeypatch.context() as patch:
                scanned = answers(path := write_policy(tmp_path, generate(seed, invariants=3)))
                patch.setattr("provision.policy.rules._FEW_RULES", 0)
                patch.setattr("provision.subjects.sets._FEW_HOLES", 0)
                patch.setattr("provision.subjects.index.SCAN_UP_TO", 0)
                assert answers(path) == scanned
                compared += 1
    assert compared > 70
