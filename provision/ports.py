"""Ports on loopback that nothing listens on."""

import socket
from contextlib import ExitStack, suppress

LOOPBACK = "127.0.0.1"


def free_ports(count: int) -> list[int]:
    """All are held until the last is found, so no two are the same."""
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _ in range(count)]


def free_port(*preferred: int) -> int:
    for port in preferred:
        with suppress(OSError), socket.create_server((LOOPBACK, port)):
            return port
    return free_ports(1)[0]
