import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import provision
from provision.compiler.retries import RETRY_DELAY, consumer_timing
from tests.support.cli import ROOT
from tests.support.dapr import example

TABLE = re.findall(r"^\| (?:`(.*)`|the defaults) \| (\d+) \| (\d+) s \|$", (ROOT / "docs/dapr.md").read_text(), re.M)


@given(st.integers(0, 100), st.floats(0.001, 3600), st.integers(1, 20), st.booleans())
def test_the_last_message_in_flight_is_done_before_it_is_sent_again(retries, handler_time, consumers, dead_letter):
    ack_wait, pending = consumer_timing(retries, handler_time, consumers=consumers, dead_letter=dead_letter)
    assert ack_wait > pending * consumers * (handler_time + retries * (RETRY_DELAY + handler_time))
    assert pending * consumers >= 8 if dead_letter else pending >= 16


@pytest.mark.parametrize("row", range(5))
def test_the_manuals_table_is_what_the_compiler_gives(tmp_path, row):
    keys, pending, ack_wait = TABLE[row]
    (tmp_path / "p.yaml").write_text(
        example("dapr.md", "yaml").replace("handler_time: 200ms, dead_letter: dlq.billing", keys)
    )
    (consumer,) = provision.load(tmp_path / "p.yaml").plan.consumers
    assert (consumer.max_ack_pending, consumer.ack_wait) == (int(pending), int(ack_wait))
