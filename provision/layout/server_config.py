"""nats-server.conf."""

import re
from collections.abc import Iterable
from pathlib import PurePath

from provision.credentials import SYSTEM, Issuer
from provision.templating import render

SERVER_CONFIG = "nats-server.conf"
LOOPBACK = "127.0.0.1:4222"
_PRELOADED = re.compile(r'^  "(A\w{55})": "(.+)"$', re.MULTILINE)


def server_config(
    issuer: Issuer, operator: str, preload: Iterable[tuple[str, str]], data: PurePath, listen: str = LOOPBACK
) -> str:
    """`preload` pairs account keys with JWTs, and must hold the system account's."""
    return render(
        SERVER_CONFIG,
        listen=listen,
        data=str(data),
        resolver=str(data / "accounts"),
        operator=operator,
        system=issuer.account_key(SYSTEM).public,
        preload=preload,
    )


def preloaded(config: str) -> dict[str, str]:
    return dict(_PRELOADED.findall(config))
