import shutil

import pytest

from tests.support.cli import provision


@pytest.fixture(scope="session")
def _first_project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("init")
    provision("init", folder, check=True)
    return folder


@pytest.fixture
def project(_first_project, tmp_path):
    """What `provision init` writes."""
    return shutil.copytree(_first_project, tmp_path / "shop")
