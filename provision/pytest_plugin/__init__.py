"""The `broker` fixture. Every pytest run loads this file, so all else is imported when the fixture is first used."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from provision.pytest_plugin.broker import PolicyBroker
    from provision.pytest_plugin.pool import Pool

# Name: its default, and what it sets. Each is `provision_NAME` in the ini file, and `--provision-NAME`.
_SETTINGS = {
    "policy": ("", "the policy that the `broker` fixture applies"),
    "server": ("auto", "`container`, or the nats-server to run; `auto` takes the one on PATH if there is one"),
    "image": ("nats:2.15.3", "the image for a container"),
    "network": ("bridge", "the container's network: `bridge` or `host`"),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("provision", "NATS access policies")
    for name, (default, text) in _SETTINGS.items():
        group.addoption(f"--provision-{name}", metavar=name.upper(), help=text)
        parser.addini(f"provision_{name}", text, default=default)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "provision(policy): the policy that the `broker` fixture applies")


def _setting(config: pytest.Config, name: str) -> str:
    return str(config.getoption(f"provision_{name}") or config.getini(f"provision_{name}"))


def _policy_path(request: pytest.FixtureRequest) -> Path:
    """A marker comes first, then the command line, then the ini file."""
    config = request.config
    if (marker := request.node.get_closest_marker("provision")) and (given := [*marker.args, *marker.kwargs.values()]):
        return config.rootpath / str(given[0])
    if option := config.getoption("provision_policy"):
        return config.invocation_params.dir / str(option)
    if setting := config.getini("provision_policy"):
        return config.rootpath / str(setting)
    pytest.fail(
        "the `broker` fixture has no policy\n  fix: set `provision_policy` in the ini file, pass --provision-policy, "
        'or mark the test with @pytest.mark.provision("policy.yaml")',
        pytrace=False,
    )


@pytest.fixture(scope="session")
def _provision_pool(pytestconfig: pytest.Config) -> Iterator["Pool"]:
    from provision.pytest_plugin.pool import Pool

    with Pool(*(_setting(pytestconfig, name) for name in ("server", "image", "network"))) as pool:
        yield pool


@pytest.fixture
def broker(request: pytest.FixtureRequest, _provision_pool: "Pool") -> Iterator["PolicyBroker"]:
    """A real nats-server with the policy applied, whose accounts and streams are this test's alone."""
    from provision.diagnostics import ProvisionError, printable

    try:
        fresh = _provision_pool.broker(_policy_path(request))
    except ProvisionError as error:
        raise pytest.fail.Exception(printable(str(error)), pytrace=False) from None
    with fresh:
        yield fresh
