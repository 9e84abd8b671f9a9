"""Pulumi's provider interface. Half of the provider's starts only ask for the schema, so little is imported here."""

import json
from collections.abc import Callable
from typing import Any

from google.protobuf.empty_pb2 import Empty

from provision.deploy.schema import SCHEMA, VERSION
from provision.deploy.wire import plugin_pb, provider_pb, provider_rpc


def _passed_on(call: str) -> Callable[["Servicer", Any, Any], Any]:
    return lambda servicer, request, context: getattr(servicer.lifecycle, call)(request, context)


class Servicer(provider_rpc.ResourceProviderServicer):  # type: ignore[misc]
    Construct, Diff, Create, Update, Read, Delete = map(
        _passed_on, ("Construct", "Diff", "Create", "Update", "Read", "Delete")
    )

    def __init__(self, engine: str) -> None:
        self._engine = engine

    def GetPluginInfo(self, request: Any, context: Any) -> Any:
        return plugin_pb.PluginInfo(version=VERSION)

    def GetSchema(self, request: Any, context: Any) -> Any:
        return provider_pb.GetSchemaResponse(schema=json.dumps(SCHEMA))

    def Configure(self, request: Any, context: Any) -> Any:
        from provision.deploy.lifecycle import Lifecycle

        self.lifecycle = Lifecycle(self._engine)
        return provider_pb.ConfigureResponse(acceptSecrets=True, supportsPreview=True)

    def Cancel(self, request: Any, context: Any) -> Any:
        return Empty()

    def Check(self, request: Any, context: Any) -> Any:
        return provider_pb.CheckResponse(inputs=request.news)

    CheckConfig = Check

    def DiffConfig(self, request: Any, context: Any) -> Any:
        return provider_pb.DiffResponse(changes=provider_pb.DiffResponse.DIFF_NONE)
