from contextlib import ExitStack

import pytest

from tests.support.dapr import Platform


@pytest.fixture
def deploy(tmp_path):
    with ExitStack() as stack:
        yield lambda policy, **options: stack.enter_context(Platform(tmp_path, policy, **options))
