"""The files of an environment, each with all that its text depends on."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from provision.credentials import SYSTEM, AccountSpec, Issuer, Login, account_specs, jwt
from provision.layout.folder import File, Folder
from provision.layout.jetstream import StreamSpec, consumer_config, stream_specs
from provision.layout.server_config import LOOPBACK, SERVER_CONFIG, preloaded, server_config_in_parts
from provision.manifests import Target, dapr_files, env_file, sidecar_variables
from provision.plan import Consumer, Plan, Service
from provision.templating import FOLDER, Filling

_encode = msgspec.json.encode


def _digest_of_makers() -> bytes:
    """Of the code and templates that turn inputs into text. After an upgrade, every file is looked at again."""
    package = Path(__file__).parents[1]
    code = [file for part in ("credentials", "layout", "manifests", "plan") for file in (package / part).glob("*.py")]
    files = [package / "templating.py", *sorted(code), *sorted(FOLDER.rglob("*.j2"))]
    return sha256(b"".join(map(Path.read_bytes, files))).digest()


_MAKERS = _digest_of_makers()


class Settings(Struct, frozen=True, kw_only=True):
    target: Target = Target()
    storage: int | None = None  # The limit of each account that has streams, in bytes over all replicas.
    listen: str = LOOPBACK
    data: str | None = None  # Where the server keeps its data. By default, `data` in the folder.
    # Whether the server's config holds every account. Where accounts are pushed it must not, or a restart would
    # put in force a change that was refused.
    preload: bool = False


class Files:
    def __init__(self, folder: Folder, plan: Plan, issuer: Issuer, settings: Settings, now: int) -> None:
        self.folder, self.plan, self.issuer, self.settings, self.now = folder, plan, issuer, settings, now
        self._common = _MAKERS + _encode((issuer.operator_key.public, issuer.signing_key.public))
        self._logins: dict[str, Login] = {}

    def __iter__(self) -> Iterator[File]:
        issuer, settings = self.issuer, self.settings
        specs = account_specs(self.plan, settings.storage)
        if not issuer.existing:
            specs.append(AccountSpec(name=SYSTEM))
        accounts = [File(_account_path(s.name), self._source(s.name, s), partial(self._account, s)) for s in specs]
        yield from accounts
        for service in self.plan.services.values():
            yield from self._credentials(service)
        yield from self._streams()
        yield from (
            File(path, _MAKERS + _encode(each), partial(_filled, each))
            for path, each in dapr_files(self.plan, settings.target)
        )
        if not issuer.existing:
            yield File.of("operator.jwt", self._operator)
            loaded = specs if settings.preload else specs[-1:]
            removed = issuer.ledger.removed if settings.preload else ()
            sources = [file.source or b"" for file in accounts[-len(loaded) :]]
            source = b"".join([*sources, _encode((self._operator, removed, str(self._data), settings.listen))])
            yield File(SERVER_CONFIG, source, partial(self._server_config, loaded, removed), long=True)

    def _source(self, account: str, *rest: object) -> bytes:
        return sha256(self._common + _encode((self.issuer.ledger.of(account), rest))).digest()

    @cached_property
    def _operator(self) -> str:
        return self.issuer.operator(self.plan.name, self.now, self.folder.read("operator.jwt"))

    @cached_property
    def _data(self) -> Path:
        return Path(self.settings.data) if self.settings.data else self.folder.root.resolve() / "data"

    @cached_property
    def _preloaded(self) -> dict[str, str]:
        """Less the accounts that have a file, which for a large fleet are hundreds of megabytes."""
        if SERVER_CONFIG not in self.folder.names(""):
            return {}
        filed = self.folder.names("accounts")
        names = [
            *(name for name in (*self.plan.accounts, SYSTEM) if f"{name}.jwt" not in filed),
            *self.issuer.ledger.removed,
        ]
        return preloaded(self.folder.lines(SERVER_CONFIG), {self.issuer.account_key(name).public for name in names})

    def _account(self, spec: AccountSpec, old: str | None) -> str:
        # A name that is used again must be dated after its suspension, which only the server's config still holds.
        previous = old or self._preloaded.get(self.issuer.account_key(spec.name).public)
        return self.issuer.account(spec, self.now, previous)

    def _server_config(self, specs: list[AccountSpec], removed: tuple[str, ...], _: str | None) -> Iterator[str]:
        def preload() -> Iterator[tuple[str, str]]:
            for spec in specs:
                token = self.folder.read(_account_path(spec.name)) or ""
                yield jwt.subject(token) or self.issuer.account_key(spec.name).public, token
            for name in removed:  # The server's resolver would otherwise go on admitting it.
                yield self.issuer.account_key(name).public, self._account(AccountSpec(name=name, suspended=True), None)

        return server_config_in_parts(self.issuer, self._operator, preload(), self._data, self.settings.listen)

    def _credentials(self, service: Service) -> Iterator[File]:
        name, replicas = service.name, self.settings.target.replicas
        path = f"creds/{name}.creds"

        def login() -> Login:
            if name not in self._logins:
                previous = None
                with suppress(ValueError):
                    previous = Login.from_creds(self.folder.read(path) or "").jwt
                self._logins[name] = self.issuer.user(name, self.now, previous)
            return self._logins[name]

        def variables(_: str | None) -> str:
            return env_file(sidecar_variables(service, login().jwt, login().seed, replicas=replicas))

        timing = service.sidecar and service.sidecar.runtime_timing
        lifetime, issued = self.issuer.lifetime, self.issuer.issued
        source = None if lifetime and not issued else self._source(name, name, timing, replicas, lifetime, issued)
        yield File(path, source, lambda _: login().creds, secret=True)
        yield File(f"creds/{name}.env", source, variables, secret=True)

    def _streams(self) -> Iterator[File]:
        """A stream outside its own account, such as a gateway's, is named after that account too."""
        consumers: dict[tuple[str, str], list[Consumer]] = defaultdict(list)
        for consumer in self.plan.consumers:
            consumers[consumer.account, consumer.stream].append(consumer)
        for spec in stream_specs(self.plan, self.settings.target.replicas):
            declared, own = spec.account == f"stream.{spec.name}", consumers[spec.account, spec.name]
            path = f"streams/{spec.name if declared else f'{spec.account}.{spec.name}'}.json"
            yield File(path, _MAKERS + _encode((spec, own)), partial(_stream, spec, own))


def _account_path(name: str) -> str:
    return f"accounts/{name}.jwt"


def _filled(filling: Filling, _: str | None) -> str:
    return filling.text


def _stream(spec: StreamSpec, consumers: list[Consumer], _: str | None) -> str:
    content = {"account": spec.account, "config": spec.config, "consumers": list(map(consumer_config, consumers))}
    return msgspec.json.format(_encode(content | ({"message": spec.notice} if spec.notice else {}))).decode() + "\n"
