"""The real programs that tests need. In CI a missing one is a failure, never a skip."""

import os
import shutil

import pytest


def unavailable(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


def require(program):
    return shutil.which(program) or unavailable(f"{program} is not on PATH; `make test` installs what it can")
