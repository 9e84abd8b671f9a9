"""With more rules than are scanned one by one, each must still find those that break it."""

import provision
from benchmarks import shapes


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
