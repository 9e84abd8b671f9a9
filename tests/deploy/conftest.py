import pytest

from provision.broker import free_port
from tests.support.broker import shop
from tests.support.programs import require
from tests.support.pulumi import Project


@pytest.fixture
def local(tmp_path):
    """Not yet deployed."""
    require("nats-server")
    with Project(tmp_path, shop(), port=free_port()) as project:
        yield project
