"""The Python API pauses the garbage collector while it works, and leaves it as it found it."""

import gc

import pytest

import provision
from tests.support.cli import POLICIES


@pytest.mark.parametrize("collecting", [True, False])
def test_the_collector_is_as_it_was_after_an_answer_and_after_an_error(tmp_path, collecting):
    (gc.enable if collecting else gc.disable)()
    try:
        assert provision.load(POLICIES / "marketdata.yaml").check()
        with pytest.raises(provision.BadInput):
            provision.load(tmp_path / "missing.yaml")
        assert gc.isenabled() == collecting
    finally:
        gc.enable()
