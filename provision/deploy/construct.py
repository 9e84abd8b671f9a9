"""The component: reads the policy, registers Keys, the Streams and Access in that order, and writes the files."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from provision.broker import Difference
from provision.broker.survey import stream_title
from provision.credentials import Ledger
from provision.deploy import local, shown
from provision.deploy.config import check_config_keys, read_ca, read_config
from provision.deploy.environment import Environment
from provision.deploy.keyring import Keyring
from provision.deploy.outputs import Outputs
from provision.deploy.record import ACCESS, COMPONENT, KEY_CHANGE, KEYS, STREAM, Properties, seal, secret, unseal
from provision.deploy.release import Release, Site
from provision.deploy.resources import PENDING, AccessRecord, KeysRecord, Run, StreamRecord, Voice
from provision.deploy.schema import OUTPUTS
from provision.deploy.wire import UNKNOWN, from_struct, is_secret, provider_pb, resource_pb, revealed, to_struct
from provision.diagnostics import ProvisionError
from provision.plan import names

_STREAMS_AT_ONCE = 8
_STOPPED = "the local server is not running"


class ChildFailed(Exception):
    """The engine has shown why."""


class Construction:
    """Any failure must be raised: after a plain return, the engine deletes every child that was not registered."""

    def __init__(self, request: Any, monitor: Any, run: Run, voice: Voice) -> None:
        self.request, self.monitor, self.run, self.voice = request, monitor, run, voice
        self.urn = ""

    def build(self) -> Any:
        request, record = self.request, self._record()
        release = self.run.known(record.release)
        site, preview = release.site, request.dryRun
        protect = site.config.protected or request.protect
        self.urn = self._register(
            COMPONENT,
            request.name,
            {},
            parent=request.parent,
            aliases=request.aliases,
            dependencies=request.dependencies,
        ).urn
        if site.config.local and not preview:
            local.resume(site)
        keys = self._child(KEYS, request.name, seal(record), protect=protect)
        environment = Environment(site, unseal(from_struct(keys.object), Keyring))
        is_draft = preview and not keys.id  # These keys are thrown away, and the update makes others.
        if site.config.local and not preview:
            local.ensure_running(environment)
        found = self._differences(release, environment) if not is_draft else ()

        def stream(name: str) -> str:
            own = {("account", names.stream_account(name)), *self._stream_titles(release, name)}
            differences = [each for each in found if isinstance(each, Difference) and (each.kind, each.name) in own]
            inputs = shown.stream_inputs(release.plan.streams[name], site) | {PENDING: shown.pending(differences)}
            inputs |= seal(StreamRecord(_for_stream(environment, name), release.desired.stream(name)))
            return str(self._child(STREAM, f"{request.name}.{name}", inputs, dependencies=[keys.urn]).urn)

        with ThreadPoolExecutor(_STREAMS_AT_ONCE) as pool:
            streams = list(pool.map(stream, release.plan.streams))
        inputs = shown.access_inputs(release) | {PENDING: shown.pending(found)}
        inputs |= seal(AccessRecord(release, environment.keyring))
        access = self._child(ACCESS, request.name, inputs, protect=protect, dependencies=[keys.urn, *streams])
        outputs = Outputs(release.plan, environment)
        if not preview:
            outputs.write()
        values = _unknown() if is_draft or _STOPPED in found else outputs.values()
        self.monitor.RegisterResourceOutputs(resource_pb.RegisterResourceOutputsRequest(urn=self.urn))
        after = {key: {"urns": [access.urn]} for key in values}
        return provider_pb.ConstructResponse(urn=self.urn, state=to_struct(values), stateDependencies=after)

    def _record(self) -> KeysRecord:
        request, inputs = self.request, from_struct(self.request.inputs)
        if path := os.environ.get(KEY_CHANGE):  # `rotate` or `revoke`: what is deployed stays, whatever is checked out.
            return msgspec.json.decode(Path(path).read_bytes(), type=KeysRecord)
        check_config_keys(request.project, request.stack, request.config)
        plain = {key: revealed(value) for key, value in inputs.items() if value is not None}
        if unknown := [key for key, value in plain.items() if UNKNOWN in str(value)]:
            raise ProvisionError(
                f"`{unknown[0]}` is not known until another resource is made, so the change cannot be vetted\n"
                "  fix: give a plain value, or deploy that resource first"
            )
        encrypted = [key for key, value in inputs.items() if is_secret(value)]
        config = read_config(request.stack, plain, encrypted)
        return KeysRecord(Release.read(Site(request.stack, config, read_ca(request.stack, config))))

    def _differences(self, release: Release, environment: Environment) -> tuple[Difference | str, ...]:
        rehearsal = self.run.rehearsal(release, environment.keyring)
        for note in rehearsal.notes if self.request.dryRun or not rehearsal.differences else ():
            self.voice.warn(note)
        if environment.endpoint:
            return rehearsal.differences
        return (_STOPPED,) if release.site.config.local else ()

    def _stream_titles(self, release: Release, name: str) -> list[tuple[str, str]]:
        account = release.plan.accounts[names.stream_account(name)]
        return [("stream", stream_title(account.name, each.name)) for each in account.streams]

    def _child(self, kind: str, name: str, inputs: Properties, **options: Any) -> Any:
        provider = self.request.providers.get("provision", "")
        return self._register(kind, name, inputs, parent=self.urn, custom=True, provider=provider, **options)

    def _register(self, kind: str, name: str, inputs: Properties, **options: Any) -> Any:
        request = resource_pb.RegisterResourceRequest(
            type=kind, name=name, object=to_struct(inputs), acceptSecrets=True, supportsResultReporting=True, **options
        )
        reply = self.monitor.RegisterResource(request)
        if reply.result != resource_pb.SUCCESS:  # Only under --continue-on-error; otherwise the call fails.
            raise ChildFailed
        return reply


def _for_stream(environment: Environment, name: str) -> Environment:
    """Without what grows with the services."""
    ledger, account = environment.keyring.ledger, names.stream_account(name)
    own = {key: ledger.of(key) for key in (account,) if key in ledger.accounts}
    keyring = replace(environment.keyring, ledger=Ledger(ledger.operator_signer, own))
    return Environment(environment.site, keyring)


def _unknown() -> Properties:
    return {key: secret(UNKNOWN) if kind.get("secret") else UNKNOWN for key, kind in OUTPUTS.items()}
