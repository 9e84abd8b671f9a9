"""NATS JWTs: signing, decoding and verifying."""

import hashlib
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
from nacl.bindings import crypto_sign_open
from nacl.exceptions import CryptoError

from provision.credentials.keys import Key, public_bytes

Claims = dict[str, Any]

_HEADER = urlsafe_b64encode(b'{"typ":"JWT","alg":"ed25519-nkey"}').rstrip(b"=") + b"."
_START = re.compile(rb'\{"jti":"\w+","name":"[^"]*","sub":"(\w{56})"')
_object = msgspec.json.Decoder(Claims).decode


class BadToken(ValueError):
    """The message never quotes the token."""


def sign(claims: Mapping[str, Any], issuer: Key, issued_at: int) -> str:
    """Sets `iss`, `iat` and `jti`. A resolver ignores a JWT whose `jti` it has, so that is a hash of all the rest."""
    body = {**claims, "iss": issuer.public, "iat": issued_at}
    body.pop("jti", None)
    rest = msgspec.json.encode(body)
    payload = b'{"jti":"%b",%b' % (hashlib.sha256(rest).hexdigest()[:32].encode(), rest[1:])
    signed = _HEADER + urlsafe_b64encode(payload).rstrip(b"=")
    return (signed + b"." + urlsafe_b64encode(issuer.sign(signed)).rstrip(b"=")).decode()


def decode(token: str) -> Claims:
    """The claims as they are written. Nothing is checked but the form."""
    try:
        _, payload, _ = token.strip().split(".")
        return _object(_bytes(payload))
    except (ValueError, RecursionError) as error:
        raise BadToken("it is not a JWT") from error


def subject(token: str) -> str | None:
    """The `sub` of an account's JWT that we signed, in a tenth of the time that deriving the key or decoding takes."""
    with suppress(ValueError):
        if found := _START.match(_bytes(token[len(_HEADER) : len(_HEADER) + 320])):
            return found[1].decode()
    return None


def verify(token: str) -> Claims:
    """The claims, if the key in `iss` signed them. Whether that key is trusted, and expiry, are left to the caller."""
    claims = decode(token)
    header, payload, signature = token.strip().split(".")
    try:
        # The first version of NATS JWTs signed the payload alone.
        signed = payload if str(_object(_bytes(header))["alg"]).lower() == "ed25519" else f"{header}.{payload}"
        if len(raw := _bytes(signature)) != 64 or len(issuer := public_bytes(claims["iss"])) != 32:
            raise ValueError
        crypto_sign_open(raw + signed.encode(), issuer)
    except (CryptoError, KeyError, TypeError, ValueError) as error:
        raise BadToken("its signature is not its issuer's") from error
    return claims


def _bytes(part: str) -> bytes:
    return urlsafe_b64decode(part + "==")
