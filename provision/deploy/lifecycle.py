"""Turns the engine's calls about resources into those of the component and its children."""

import traceback
from collections.abc import Callable
from functools import wraps
from typing import Any

import grpc
from google.protobuf.empty_pb2 import Empty

from provision.deploy import shown
from provision.deploy.construct import ChildFailed, Construction
from provision.deploy.record import ACCESS, KEYS, STREAM, Properties
from provision.deploy.resources import PENDING, Access, Child, Keys, Run, Stream
from provision.deploy.wire import (
    LARGE_MESSAGES,
    engine_pb,
    engine_rpc,
    from_struct,
    provider_pb,
    resource_rpc,
    to_struct,
)
from provision.diagnostics import ProvisionError, printable
from provision.progress import throttled

_KINDS: dict[str, type[Child]] = {KEYS: Keys, STREAM: Stream, ACCESS: Access}
Call = Callable[["Lifecycle", Any, Any], Any]


class Voice:
    """Speaks through the engine, about one resource."""

    def __init__(self, engine: Any, urn: str = "") -> None:
        self._engine, self._urn = engine, urn
        self.progress = throttled(lambda line: self._log(engine_pb.INFO, line, ephemeral=True))

    def _log(self, severity: int, text: str, ephemeral: bool = False) -> None:
        # The engine takes `<{%` for the start of a colour.
        message = printable(text).replace("<{%", "<{ %")
        self._engine.Log(engine_pb.LogRequest(severity=severity, message=message, urn=self._urn, ephemeral=ephemeral))

    def say(self, text: str) -> None:
        self._log(engine_pb.INFO, text)

    def warn(self, text: str) -> None:
        self._log(engine_pb.WARNING, text)


def _reporting(call: Call) -> Call:
    @wraps(call)
    def reported(lifecycle: "Lifecycle", request: Any, context: Any) -> Any:
        try:
            return call(lifecycle, request, context)
        except ProvisionError as error:
            message = printable(str(error))
        except (ChildFailed, grpc.RpcError):
            message = "stopped, since a step failed"
        except Exception:
            message = f"{traceback.format_exc()}this is a bug in nats-provision; please report it"
        return context.abort(grpc.StatusCode.UNKNOWN, message)

    return reported


class Lifecycle:
    def __init__(self, engine: str) -> None:
        self._engine = engine_rpc.EngineStub(grpc.insecure_channel(engine, LARGE_MESSAGES))
        self._run = Run()
        self._read: dict[str, tuple[Properties, bool]] = {}  # The stored inputs of what was read, and if it drifted.

    def _child(self, request: Any) -> Child:
        return _KINDS[request.type](self._run, Voice(self._engine, request.urn))

    @_reporting
    def Construct(self, request: Any, context: Any) -> Any:
        with grpc.insecure_channel(request.monitorEndpoint, LARGE_MESSAGES) as channel:
            monitor = resource_rpc.ResourceMonitorStub(channel)
            return Construction(request, monitor, self._run, Voice(self._engine)).build()

    @_reporting
    def Diff(self, request: Any, context: Any) -> Any:
        old, new = from_struct(request.old_inputs), from_struct(request.news)
        stored, drifted = self._read.pop(request.urn, (None, False))
        if new == stored:  # A refresh, which passes inputs that are done with as the new ones.
            return provider_pb.DiffResponse(changes="DIFF_SOME" if drifted else "DIFF_NONE", diffs=[PENDING] * drifted)
        if not (changed := self._child(request).changed(old, new, from_struct(request.olds))):
            return provider_pb.DiffResponse(changes=provider_pb.DiffResponse.DIFF_NONE)
        if request.type == ACCESS:
            voice = Voice(self._engine, request.urn)
            if lines := shown.summary(old, new):
                voice.say("\n".join(lines))
            if PENDING in changed:
                voice.say("\n  ".join(["the broker differs from the policy:", *new[PENDING]]))
        # The old entries of `pending` are done with, and would be shown as taken away.
        paths = dict(shown.changed_paths(old | {PENDING: {}}, new, changed))
        details = {path: {"kind": kind, "inputDiff": True} for path, kind in paths.items()}
        return provider_pb.DiffResponse(changes="DIFF_SOME", diffs=changed, detailedDiff=details, hasDetailedDiff=True)

    @_reporting
    def Create(self, request: Any, context: Any) -> Any:
        state = self._child(request).write(from_struct(request.properties), None, request.preview)
        return provider_pb.CreateResponse(id="" if request.preview else request.name, properties=to_struct(state))

    @_reporting
    def Update(self, request: Any, context: Any) -> Any:
        state = self._child(request).write(from_struct(request.news), from_struct(request.olds), request.preview)
        return provider_pb.UpdateResponse(properties=to_struct(state))

    @_reporting
    def Read(self, request: Any, context: Any) -> Any:
        inputs = from_struct(request.inputs)
        drift = self._child(request).drift(inputs)
        self._read[request.urn] = inputs, bool(drift)
        if drift:
            inputs = inputs | {PENDING: shown.pending(drift)}
        return provider_pb.ReadResponse(id=request.id, properties=request.properties, inputs=to_struct(inputs))

    @_reporting
    def Delete(self, request: Any, context: Any) -> Any:
        self._child(request).delete(from_struct(request.old_inputs))
        return Empty()
