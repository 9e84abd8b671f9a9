"""Dapr's `pubsub.jetstream` components: the credentials in them, and settings that do not do what they seem to."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from provision.audit.setup import Remark, Setup
from provision.audit.sources.tokens import Tokens
from provision.diagnostics import BadInput, Diagnostic, nearest
from provision.policy.document import Document, Place

_TYPE = "pubsub.jetstream"
# From pubsub/jetstream/metadata.go of Dapr's components, and from the keys that its runtime reads on any pub/sub.
_SCOPES = ("publishingScopes", "subscriptionScopes", "allowedTopics", "protectedTopics")
KEYS = (
    *("natsURL", "jwt", "seedKey", "token", "tls_client_cert", "tls_client_key", "name", "streamName", "durableName"),
    *("queueGroupName", "startSequence", "startTime", "flowControl", "ackWait", "maxDeliver", "backOff", "replicas"),
    *("maxAckPending", "memoryStorage", "rateLimit", "heartbeat", "deliverPolicy", "ackPolicy", "domain", "apiPrefix"),
    *("concurrency", "consumerID", *_SCOPES),
)
_FOLDED = {key.lower(): key for key in KEYS}


def read_components(path: Path, text: str, setup: Setup, tokens: Tokens) -> int:
    """How many there are in the file."""
    if _TYPE not in text:
        return 0
    try:
        document = Document(str(path), text.encode(), several=True)
    except BadInput as error:
        # The usual message may quote the line, and here that may hold a seed.
        fix = "correct it; if it is a template, audit what it renders"
        raise BadInput(Diagnostic(error.diagnostics[-1].at, "this is not valid YAML", fix)) from None
    components = list(_components(document.data, Place(document)))
    for settings, place in components:
        for number, setting in enumerate(settings if isinstance(settings, list) else ()):
            if isinstance(setting, dict) and isinstance(name := setting.get("name"), str):
                value = setting.get("value")
                value = value if isinstance(value, str) else ""
                setup.remarks += _remarks(name, value, place / number / "name")
                if name.lower() == "jwt" and value.startswith("eyJ"):
                    tokens.add(value, (place / number / "value").span)
    return len(components)


def _components(resources: Any, place: Place) -> Iterator[tuple[Any, Place]]:
    for number, resource in enumerate(resources if isinstance(resources, list) else ()):
        if isinstance(resource, dict):
            if isinstance(spec := resource.get("spec"), dict) and spec.get("type") == _TYPE:
                yield spec.get("metadata"), place / number / "spec" / "metadata"
            yield from _components(resource.get("items"), place / number / "items")


def _remarks(name: str, value: str, place: Place) -> Iterator[Remark]:
    key = _FOLDED.get(name.lower())
    if key is None:
        cause = f"Dapr's JetStream component does not define `{name}`, and ignores it without a word"
        yield Remark("unknown-dapr-key", place.span, cause, nearest(name, KEYS, "remove it"))
    elif (key in ("seedKey", "token") and value) or (key == "natsURL" and "@" in value):
        cause = f"`{key}` holds a secret in the clear"
        yield Remark("clear-password", place.span, cause, "give it by `secretKeyRef` or `envRef`")
    elif key in _SCOPES and re.search(r"[*>]", value):
        cause = f"Dapr compares the topics of `{key}` as text, so a wildcard in it matches no other topic"
        yield Remark("dapr-scope-wildcard", place.span, cause, "list each topic, or restrict the NATS user")
