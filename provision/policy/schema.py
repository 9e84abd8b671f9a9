"""The JSON Schema of a policy file, from the records that the reader fits it to."""

from typing import Any

import msgspec

from provision.policy.records import PolicyFile
from provision.policy.shape import YES_OR_NO

# The reader sees each scalar as text, and an empty value as an empty list or mapping. An editor sees YAML's types.
_TYPES = {
    "string": ["string", "number", "boolean", "null"],
    "array": ["array", "null"],
    "object": ["object", "null"],
    "integer": ["integer", "string"],
    "boolean": ["boolean", "string", "integer"],
}
_TRUTHS = "|".join("".join(f"[{c}{c.upper()}]" for c in word) for word in ("true", "false", *YES_OR_NO))
_SPELLINGS = {"integer": {"pattern": "^[0-9][0-9_.eE+]*$"}, "boolean": {"pattern": f"^([01]|{_TRUTHS})$"}}


def policy_schema() -> dict[str, Any]:
    """It checks keys and shapes. Subjects, names and references are left to `check`."""
    _, records = msgspec.json.schema_components([PolicyFile], ref_template="#/definitions/{name}")
    for record in records.values():
        _widen(record)
    top = records.pop(PolicyFile.__name__) | {"title": "nats-provision policy"}
    return {"$schema": "http://json-schema.org/draft-07/schema#", **top, "definitions": records}


def _widen(node: dict[str, Any]) -> None:
    if isinstance(kind := node.get("type"), str) and not node.get("required"):
        node |= {"type": _TYPES[kind], **_SPELLINGS.get(kind, {})}
    if "enum" in node:
        node["enum"] += [str(option) for option in node["enum"] if isinstance(option, int)]
    inner = [*node.get("anyOf", ()), *node.get("properties", {}).values()]
    for part in (*inner, node.get("items"), node.get("additionalProperties")):
        if isinstance(part, dict):
            _widen(part)
