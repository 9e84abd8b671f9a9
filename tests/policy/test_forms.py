"""A file as people save it means what the clean one means."""

import pytest
import yaml

import provision
from provision.policy.units import parse_duration, parse_size
from tests.support.cli import POLICIES
from tests.support.random_policy import write_policy

CLEAN = (POLICIES / "marketdata.yaml").read_text()
HEAD = "version: 1\nname: shop\n"


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN.encode("utf-8-sig"), id="byte-order-mark"),
        pytest.param(CLEAN.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(CLEAN.encode("utf-16"), id="utf-16"),
        pytest.param(("\ufeff" + CLEAN).encode("utf-16-be"), id="utf-16-big-endian"),
        pytest.param(f"%YAML 1.1\n---\n{CLEAN}...\n".encode(), id="document-markers"),
        pytest.param(f"---\n{CLEAN}---\n".encode(), id="empty-last-document"),
        pytest.param(yaml.safe_dump(yaml.safe_load(CLEAN), default_flow_style=True).encode(), id="flow-style"),
    ],
)
def test_the_same_plan(tmp_path, content):
    (tmp_path / "p.yaml").write_bytes(content)
    assert provision.load(tmp_path / "p.yaml").plan == provision.load(POLICIES / "marketdata.yaml").plan


def test_anchors_and_merge_keys(tmp_path):
    text = """
roles: [a, b]
channels:
  one: &both {subjects: x.one, publishers: &who [a], subscribers: b}
  two: {<<: *both, subjects: x.two, subscribers: *who}
services: {s: {roles: a}}
"""
    policy = provision.load(write_policy(tmp_path, HEAD + text))
    assert str(policy.access.of("s", "publish")) == "x.one; x.two"
    assert str(policy.access.of("s", "subscribe")) == "x.two"
    assert [line.at.line for line in policy.can("s", "publish", "x.two").because] == [7, 6, 8]


def test_words_that_yaml_would_convert_stay_text(tmp_path):
    text = "roles: [no]\nchannels: {on: {subjects: [1e3, 1.10, 't.{t}'], publishers: no}}\n"
    text += "services: {null: {roles: no, vars: {t: 007}}}\n"
    policy = provision.load(write_policy(tmp_path, HEAD + text))
    assert str(policy.access.of("null", "publish")) == "1.10; 1e3; t.007"


def test_an_empty_only_list_allows_nothing(tmp_path):
    text = "channels: {c: {subjects: a, publishers: s, subscribers: s}}\nservices:\n  s:\n"
    text += "guards:\n  g:\n    who: s\n    only:\n      publish:\n"
    policy = provision.load(write_policy(tmp_path, HEAD + text))
    assert not policy.can("s", "publish", "a")
    assert policy.can("s", "subscribe", "a")


def test_an_entry_may_set_its_own_trailing_star(tmp_path):
    text = "trailing_star: subtree\nservices: {s: }\nchannels:\n  wide: {subjects: a.*, publishers: s}\n"
    text += "  narrow: {subjects: b.*, publishers: s, trailing_star: token}\n"
    assert str(provision.load(write_policy(tmp_path, HEAD + text)).access.of("s", "publish")) == "a.>; b.*"


@pytest.mark.parametrize("subject", ["$SYS.REQ.x", "_INBOX.a.b", "_other"])
def test_no_wildcard_covers_a_reserved_subject(tmp_path, subject):
    text = "services: {s: }\nchannels: {all: {subjects: '>', subscribers: s}}\n"
    policy = provision.load(write_policy(tmp_path, HEAD + text))
    assert policy.can("s", "subscribe", "a.b")
    assert not policy.can("s", "subscribe", subject)


def test_units():
    assert [parse_duration(text) for text in ("250ms", "1h30m", "1.5 d", "2w")] == [0.25, 5400, 129600, 1209600]
    assert [parse_size(text) for text in ("12", "2KB", "1.5 GiB")] == [12, 2000, 3 << 29]


def test_other_spellings_of_truths_and_numbers(tmp_path):
    text = "services: {}\nstreams: {a: {subjects: a, dead_letters: Yes, max_msgs: 1_000}, "
    text += "b: {subjects: b, dead_letters: off, max_msgs: '7'}}\n"
    streams = provision.load(write_policy(tmp_path, HEAD + text)).policy.streams.values()
    assert [(stream.dead_letters, stream.max_msgs) for stream in streams] == [(True, 1000), (False, 7)]
