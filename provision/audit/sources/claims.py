"""The parts of a NATS JWT that bear on access."""

from typing import Literal

from msgspec import Struct, field


class Lists(Struct, frozen=True):
    allow: tuple[str, ...] | None = None
    deny: tuple[str, ...] | None = None


class Permissions(Struct, frozen=True, kw_only=True):
    pub: Lists = Lists()
    sub: Lists = Lists()
    resp: dict[str, int] | None = None


class Scope(Struct, frozen=True):
    key: str
    role: str = ""
    template: Permissions = Permissions()


class Export(Struct, frozen=True):
    subject: str
    type: Literal["stream", "service"]
    token_req: bool = False
    account_token_position: int = 0
    revocations: dict[str, int] = {}


class Import(Struct, frozen=True):
    subject: str
    type: Literal["stream", "service"]
    account: str
    token: str = ""
    to: str = ""
    local_subject: str = ""


class Destination(Struct, frozen=True):
    subject: str
    weight: int = 0
    cluster: str = ""


class Limits(Struct, frozen=True):
    mem_storage: int = 0
    disk_storage: int = 0
    tiered_limits: dict[str, "Limits"] = {}

    @property
    def has_jetstream(self) -> bool:
        return bool(self.mem_storage or self.disk_storage or any(t.has_jetstream for t in self.tiered_limits.values()))


class Callout(Struct, frozen=True):
    auth_users: tuple[str, ...] | None = None


class Nats(Permissions, frozen=True, kw_only=True):
    """One record for all four kinds of JWT, since no field means two things."""

    type: str = ""
    tags: tuple[str, ...] = ()
    issuer_account: str = ""
    signing_keys: tuple[str | Scope, ...] = ()
    exports: tuple[Export, ...] = ()
    imports: tuple[Import, ...] = ()
    mappings: dict[str, tuple[Destination, ...]] = {}
    revocations: dict[str, int] = {}
    default_permissions: Permissions = Permissions()
    limits: Limits = Limits()
    authorization: Callout = Callout()
    subject: str = ""
    kind: str = ""


class Claims(Struct, frozen=True):
    sub: str
    iss: str
    name: str = ""
    jti: str = ""
    iat: int = 0
    exp: int = 0
    nats: Nats = Nats()
    # The first version of the format has these outside `nats`.
    old_type: str = field(default="", name="type")
    old_issuer_account: str = field(default="", name="issuer_account")

    @property
    def type(self) -> str:
        return self.old_type or self.nats.type

    @property
    def account(self) -> str:
        """The account that issued a user or an activation, itself or by a signing key."""
        return self.nats.issuer_account or self.old_issuer_account or self.iss

    @property
    def signers(self) -> dict[str, Scope | None]:
        scopes = {key.key: key for key in self.nats.signing_keys if isinstance(key, Scope)}
        return dict.fromkeys([self.sub, *(key for key in self.nats.signing_keys if isinstance(key, str))]) | scopes
