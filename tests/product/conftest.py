import pytest

from tests.support.cli import provision


@pytest.fixture
def project(tmp_path):
    """What `provision init` writes."""
    provision("init", tmp_path / "shop", check=True)
    return tmp_path / "shop"
