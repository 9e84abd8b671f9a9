"""The schema accepts what the reader does, once YAML has given each value a type."""

import json

import pytest
import yaml
from jsonschema import Draft7Validator

from provision import BadInput, load
from tests.support.cli import POLICIES, ROOT, provision
from tests.support.random_policy import random_policy, write_policy

HEAD = "version: 1\nname: shop\n"


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(provision("schema", check=True).stdout)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def test_shipped_and_random_policies(validator):
    for path in [*POLICIES.rglob("*.yaml"), ROOT / "templates" / "init" / "shop.yaml"]:
        validator.validate(yaml.safe_load(path.read_bytes()))
    for seed in range(10):
        validator.validate(random_policy(seed, invariants=3))


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("version: '1'\nname: 2024\ndescription:\nservices:", id="top"),
        pytest.param(HEAD + "services:\n  a:\n  b: {dapr: , vars: , roles: }\nchannels:\nguards:\ntests:", id="empty"),
        pytest.param(HEAD + "roles: {r: }\nservices: {a: {roles: r, dapr: {subscriptions: }}}", id="bare-role"),
        pytest.param(
            HEAD + "roles: no\nservices: {7: {roles: no, vars: {t: 1}}}\n"
            "channels: {c: {subjects: [1.5, 7], except: 7, publishers: 7}}\ntests: {7: {can_publish: 1.5}}",
            id="numbers-and-truths-as-text",
        ),
        pytest.param(
            HEAD + "channels: {c: {subjects: a, subscribers: s}}\n"
            "streams: {a: {subjects: a, max_bytes: 4096, max_msgs: '10', dead_letters: 'No'}}\n"
            "services: {s: {dapr: {runtime_topics: 0, subscriptions: {topic: a, retries: '0'}}}}",
            id="one-item-and-quoted-values",
        ),
        pytest.param(HEAD + "services: {s: }\nguards: {g: {who: s, only: {publish: }}}", id="empty-only"),
    ],
)
def test_both_accept(tmp_path, validator, text):
    load(write_policy(tmp_path, text))
    validator.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    "body",
    [
        "chanels: {}",
        "trailing_star: both",
        "channels: {c: {subjects: a, publisher: s}}",
        "channels: {c: }",
        "channels: {c: {subjects: [[a]]}}",
        "guards: {g: {who: s, never: {read: a}}}",
        "guards: {g: {single_writer: a}}",
        "streams: {a: {subjects: a, max_msgs: many}}",
        "streams: {a: {subjects: a, max_msgs: 0}}",
        "streams: {a: {subjects: a, dead_letters: maybe}}",
        "services: [s]",
        "services: {s: {dapr: {subscriptions: [{topic: a, path: /a}]}}}",
    ],
)
def test_both_refuse(tmp_path, validator, body):
    text = HEAD + body + ("" if "services" in body else "\nservices: {s: }")
    with pytest.raises(BadInput):
        load(write_policy(tmp_path, text))
    assert not validator.is_valid(yaml.safe_load(text))
