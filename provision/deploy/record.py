"""What a stack's state holds, and its format version."""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from provision.diagnostics import ProvisionError

T = TypeVar("T")
Properties = dict[str, Any]

FORMAT = 1
COMPONENT, KEYS, STREAM, ACCESS = (f"provision:index:{kind}" for kind in ("Deployment", "Keys", "Stream", "Access"))
KEY_CHANGE = "PROVISION_KEY_CHANGE"  # Names the file through which `rotate` and `revoke` instruct the provider.
SECRET = {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270"}  # Pulumi's mark.


def secret(value: object) -> Properties:
    return {**SECRET, "value": value}


def seal(record: object) -> Properties:
    """A record as one secret property, which Pulumi encrypts, never shows, and need not walk through."""
    packed = zlib.compress(msgspec.json.encode(record, order="deterministic"), 1)
    return {"format": FORMAT, "record": secret(b64encode(packed).decode())}


def unseal(properties: Mapping[str, Any], kind: type[T]) -> T:
    """`pulumi stack export` spells a secret as `plaintext`, in JSON."""
    if properties.get("format", 0) > FORMAT:
        raise ProvisionError(
            f"the stack's state is in format {properties['format']:.0f}, from a later release\n"
            "  fix: upgrade nats-provision"
        )
    try:
        sealed = properties["record"]
        text = sealed["value"] if "value" in sealed else json.loads(sealed["plaintext"])
        return msgspec.json.decode(zlib.decompress(b64decode(text)), type=kind)
    except (KeyError, TypeError, ValueError, zlib.error):
        raise ProvisionError(
            "the stack's state is damaged\n  fix: restore an earlier one, with `pulumi stack import`"
        ) from None
