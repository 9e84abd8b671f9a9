import pytest

from tests.support.cli import POLICIES
from tests.support.programs import require


@pytest.fixture
def project(pytester):
    """A user's project, whose only set-up is the name of its policy."""
    require("nats-server")
    pytester.makeini(f"[pytest]\nprovision_policy = {POLICIES / 'virtufin.yaml'}\nfilterwarnings = error")
    return pytester
