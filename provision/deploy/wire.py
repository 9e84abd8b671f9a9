"""Pulumi's protocol: its generated messages, and how values are spelt in them."""

import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.struct_pb2 import Struct

from provision.deploy.record import SECRET, Properties

UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
_PACKAGE = "_pulumi_protocol"


def _generated(name: str) -> Any:
    """Pulumi starts a provider twice for each `up`, and importing the rest of its SDK would double each start."""
    if _PACKAGE not in sys.modules:
        sdk, spec = find_spec("pulumi"), ModuleSpec(_PACKAGE, None, is_package=True)
        assert sdk and sdk.origin
        spec.submodule_search_locations = [str(Path(sdk.origin).parent / "runtime" / "proto")]
        sys.modules[_PACKAGE] = module_from_spec(spec)
    return import_module(f"{_PACKAGE}.{name}")


provider_pb, provider_rpc = _generated("provider_pb2"), _generated("provider_pb2_grpc")
resource_pb, resource_rpc = _generated("resource_pb2"), _generated("resource_pb2_grpc")
engine_pb, engine_rpc = _generated("engine_pb2"), _generated("engine_pb2_grpc")
plugin_pb = _generated("plugin_pb2")
LARGE_MESSAGES = [("grpc.max_receive_message_length", 400 << 20), ("grpc.enable_http_proxy", 0)]


def to_struct(values: Mapping[str, Any]) -> Any:
    struct = Struct()
    struct.update(values)
    return struct


def from_struct(struct: Any) -> Properties:
    return dict(MessageToDict(struct))


def is_secret(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(is_secret, value))
    return isinstance(value, dict) and SECRET.items() <= value.items()


def revealed(value: Any) -> Any:
    if isinstance(value, list):
        return [revealed(each) for each in value]
    return revealed(value["value"]) if is_secret(value) else value
