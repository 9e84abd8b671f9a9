"""Logging in to a broker."""

import logging
import ssl
from collections.abc import Callable
from functools import cache
from typing import Any

import nats.errors
from msgspec import Struct
from nats.aio.client import Client

from provision.credentials import Login
from provision.diagnostics import ProvisionError, Unreachable

_MOST_LOGINS = 3
_FIXES = {"certificate": "give the CA that signed its certificate", "secure connection": "turn on TLS in the server"}
# Python 3.11 logs this, to no purpose, when a server closes a connection that began in clear and turned to TLS.
logging.getLogger("asyncio").addFilter(lambda record: "eof_received" not in str(record.msg))


class Endpoint(Struct, frozen=True):
    servers: tuple[str, ...]
    ca: str | None = None  # In PEM. With it, a server that offers no TLS is refused.


class LoginRefused(Unreachable):
    """The server answered, and turned the credentials down."""


async def connect(
    endpoint: Endpoint,
    login: Login,
    *,
    on_error: Callable[[Exception], object] | None = None,
    reconnect: bool = False,
    **options: Any,
) -> Client:
    """A client of the first server that lets it in. `on_error` hears of denials; `options` are those of nats-py."""
    failures: list[Exception] = []
    client = Client()

    async def note(error: Exception) -> None:
        if not client.is_connected:
            failures[:] = [error]
        elif on_error:
            on_error(error)

    first_attempt = {"allow_reconnect": False, "max_reconnect_attempts": 1, "reconnect_time_wait": 0}
    settings: dict[str, Any] = {"connect_timeout": 10, "error_cb": note, "tls": _tls(endpoint.ca)}
    settings |= options | first_attempt
    reasons = {}
    for url in endpoint.servers:
        try:
            for _ in range(_MOST_LOGINS):
                client = Client()
                await client.connect(url, user_jwt_cb=login.jwt.encode, signature_cb=login.answer, **settings)
                if client.is_connected:
                    break
                # A server that is slow over a login pings before it answers. nats-py then never sends another byte.
                await client.close()
            else:
                raise TimeoutError
        except (OSError, TimeoutError, nats.errors.Error) as error:
            cause = failures[0] if failures and isinstance(error, nats.errors.NoServersError) else error
            reasons[url] = str(cause).removeprefix("nats: ") or "it does not answer"
        else:
            client.options.update(allow_reconnect=reconnect, max_reconnect_attempts=-1, reconnect_time_wait=0.1)
            return client
    said = "; ".join(f"{url}: {reason}" for url, reason in reasons.items()) or "no server is named"
    if any(word in said.lower() for word in ("authorization", "authentication", "maximum account")):
        raise LoginRefused(f"cannot log in to {said}\n  fix: check that the server runs this environment's config")
    fix = next((fix for word, fix in _FIXES.items() if word in said), "check the address, and that it runs")
    raise Unreachable(f"cannot reach {said}\n  fix: {fix}")


@cache
def _tls(ca: str | None) -> ssl.SSLContext | None:
    try:
        return ssl.create_default_context(cadata=ca) if ca else None
    except (ssl.SSLError, TypeError) as error:
        raise ProvisionError("the CA is not a certificate\n  fix: give the text of a PEM file") from error
