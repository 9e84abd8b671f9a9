"""What the broker cannot enforce exactly is refused, and the entry that the error prints does work."""

import re

import pytest
import yaml

import provision
from tests.support.random_policy import write_policy


def policy(text):
    return {"version": 1, "name": "n", "trailing_star": "token", "channels": {}, "streams": {}} | yaml.safe_load(text)


def refusal(tmp_path, data):
    with pytest.raises(provision.BadInput) as caught:
        provision.load(write_policy(tmp_path, data))
    assert all(fault.at.line for fault in caught.value.diagnostics)
    return str(caught.value)


STORED = "channels: {c: {subjects: a.>, subscribers: s}}\nstreams: {a: {subjects: a.>}}\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param(
            "services: {s: }\nstreams: {one: {subjects: a.>}, two: {subjects: '*.b'}}",
            "would both store a.b",
            id="streams-overlap",
        ),
        pytest.param(
            "services: {s: }\nchannels:\n  wide: {subjects: a.>, except: a.b.>, subscribers: s}\n"
            "  inner: {subjects: a.b.c, subscribers: s}",
            "a deny always wins",
            id="grant-inside-a-hole",
        ),
        pytest.param(
            "services: {s: }\nchannels: {c: {subjects: [a.*.*, a.b.>], subscribers: s}}\nstreams: {a: {subjects: a.>}}",
            "cannot deliver once each",
            id="overlap-with-no-exact-cover",
        ),
        pytest.param(
            "services: {s: , t: }\nchannels: {c: {subjects: a.b, requesters: s, responders: t}}\n"
            "streams: {a: {subjects: a.>}}",
            "its ack would be taken for the answer",
            id="stored-request",
        ),
        pytest.param(
            "services: {s: , t: }\nchannels: {c: {subjects: '>', publishers: s, subscribers: t}}",
            "also matches the broker's own subjects",
            id="everything-between-two-accounts",
        ),
        pytest.param(
            "services: {s: }\nstreams: {a: {subjects: a.>}}\n"
            "channels: {c: {subjects: '>', responders: s}, d: {subjects: a.>, except: a.b, publishers: s}}",
            "also matches the broker's own subjects",
            id="answers-everything-beside-a-checkpoint",
        ),
        pytest.param(
            STORED + "services: {s: {dapr: {subscriptions: [{topic: a.>}, {topic: a.b}]}}}",
            "a.b lies within this service's subscription to a.>",
            id="nested-topics",
        ),
        pytest.param(
            STORED + "services: {s: {dapr: {subscriptions: {topic: b.>}}}}",
            "granted nothing of b.>",
            id="subscription-gets-nothing",
        ),
        pytest.param(
            STORED + "services: {s: {dapr: {subscriptions: [{topic: a.b, retries: 1}, {topic: a.c, retries: 2}]}}}",
            "one retry policy",
            id="two-retry-policies",
        ),
        pytest.param(
            STORED + "services: {s: {dapr: {subscriptions: {topic: a.>}}}}\n"
            "guards: {g: {who: s, never: {subscribe: a.secret.>}}}",
            "filters cannot leave out a.secret.>",
            id="hole-in-a-consumer",
        ),
    ],
)
def test_it_is_refused_with_the_patterns(tmp_path, text, cause):
    assert cause in refusal(tmp_path, policy(text))


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("services: {s: {dapr: }}\nchannels: {c: {subjects: a.>, publishers: s}}", id="dapr-unstored"),
        pytest.param(STORED + "services: {s: {dapr: {subscriptions: {topic: a.b, dead_letter: dlq.a.b}}}}", id="dlq"),
        pytest.param(
            "channels: {c: {subjects: a.b, subscribers: s}}\nstreams: {a: {subjects: a.b}}\n"
            "services: {s: {dapr: {subscriptions: {topic: a.b, dead_letter: a.b-dead}}}}",
            id="dead-suffix",
        ),
        pytest.param(
            "services: {s: , t: }\n"
            "channels: {c: {subjects: a.>, except: a.b, publishers: [s, t], subscribers: [s, t]}}",
            id="peers-with-a-hole",
        ),
        pytest.param(
            "services: {s: , t: }\nstreams: {a: {subjects: a.b.>}}\n"
            "channels: {c: {subjects: a.>, publishers: [s, t], subscribers: [s, t]}}",
            id="peers-with-a-stored-part",
        ),
        pytest.param(
            "services: {s: , t: }\nstreams: {own: {subjects: 'a.{service}.>'}}\n"
            "channels: {c: {subjects: a.*.b, publishers: [s, t], subscribers: [s, t]}}",
            id="peers-with-a-part-stored-by-name",
        ),
    ],
)
def test_the_printed_entries_mend_it(tmp_path, text):
    data = policy(text)
    entries = re.findall(r"`((?:channels|streams): .*?)`", refusal(tmp_path, data))
    assert entries
    for entry in entries:
        ((section, added),) = yaml.safe_load(entry).items()
        data[section] |= added
    assert provision.load(write_policy(tmp_path, data)).check()


def test_patterns_built_to_explode_are_refused_at_a_line(tmp_path):
    def at(position, token):
        return "a." + ".".join(token if number == position else "*" for number in range(24))

    channels = {
        f"c{n}": {"subjects": at(-1, ""), "except": [at(n, "b"), at(n, "c")], "subscribers": "s"} for n in range(24)
    }
    assert "too many ways" in refusal(tmp_path, policy("services: {s: }") | {"channels": channels})
