"""nats-server.conf."""

import re
from collections.abc import Container, Iterable, Iterator
from pathlib import PurePath

from provision.credentials import SYSTEM, Issuer
from provision.templating import render_in_parts

SERVER_CONFIG = "nats-server.conf"
LOOPBACK = "127.0.0.1:4222"
_PRELOADED = re.compile(r'^  "(A\w{55})": "')


def server_config(
    issuer: Issuer, operator: str, preload: Iterable[tuple[str, str]], data: PurePath, listen: str = LOOPBACK
) -> str:
    """`preload` pairs account keys with JWTs, and must hold the system account's."""
    return "".join(server_config_in_parts(issuer, operator, preload, data, listen))


def server_config_in_parts(
    issuer: Issuer, operator: str, preload: Iterable[tuple[str, str]], data: PurePath, listen: str
) -> Iterator[str]:
    return render_in_parts(
        SERVER_CONFIG,
        listen=listen,
        data=str(data),
        resolver=str(data / "accounts"),
        operator=operator,
        system=issuer.account_key(SYSTEM).public,
        preload=preload,
    )


def preloaded(lines: Iterable[str], keys: Container[str]) -> dict[str, str]:
    entries = ((found, line) for line in lines if (found := _PRELOADED.match(line)) and found[1] in keys)
    return {found[1]: line[found.end() :].rstrip('"\n') for found, line in entries}
