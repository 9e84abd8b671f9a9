"""A stack's settings: the inputs of the component. The schema is made from them, so this imports little."""

import msgspec
from msgspec import Struct


class Config(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """docs/environments.md says what each key does. An empty text means that the key is not set."""

    policy: str
    out: str = ""
    local: bool = False
    port: int = 0
    servers: tuple[str, ...] = ()
    client_servers: tuple[str, ...] = ()
    ca: str = ""
    replicas: int = 1
    storage: str = ""
    credential_lifetime: str = ""
    namespace: str = "default"
    services: tuple[str, ...] = ("everyone",)
    discard: tuple[str, ...] = ()
    protect: bool = True
    signing_key: str = ""
    system_creds: str = ""

    @property
    def storage_bytes(self) -> int | None:
        from provision.policy.units import parse_size

        return parse_size(self.storage) if self.storage else None

    @property
    def lifetime(self) -> int | None:
        from provision.policy.units import parse_duration

        return max(1, round(parse_duration(self.credential_lifetime))) if self.credential_lifetime else None

    @property
    def protected(self) -> bool:
        return self.protect and not self.local

    def __repr__(self) -> str:
        return "<Config>"


FIELDS = {field.encode_name: field.type for field in msgspec.structs.fields(Config)}
