"""The component as Pulumi's languages see it."""

from provision.deploy.record import COMPONENT, Properties
from provision.deploy.settings import FIELDS

VERSION = "0.1.0"

_TEXT = {"type": "string"}
_TEXTS_BY_NAME = {"type": "object", "additionalProperties": _TEXT}
_TYPES: dict[object, Properties] = {
    str: _TEXT,
    int: {"type": "integer"},
    bool: {"type": "boolean"},
    tuple[str, ...]: {"type": "array", "items": _TEXT},
}
OUTPUTS: dict[str, Properties] = {
    **dict.fromkeys(("url", "operatorJwt", "systemAccount", "systemJwt"), _TEXT),
    **{key: {**_TEXT, "secret": True} for key in ("kubernetesResources", "kubernetesSecrets")},
    "creds": {**_TEXTS_BY_NAME, "secret": True},
    "podAnnotations": {"type": "object", "additionalProperties": _TEXTS_BY_NAME},
}
SCHEMA = {
    "name": "provision",
    "version": VERSION,
    "resources": {
        COMPONENT: {
            "isComponent": True,
            "inputProperties": {key: _TYPES[kind] for key, kind in FIELDS.items()},
            "requiredInputs": ["policy"],
            "properties": OUTPUTS,
        }
    },
}
