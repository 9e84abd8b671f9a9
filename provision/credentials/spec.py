"""What an account's JWT is to say, with names in place of keys. It can be stored as JSON."""

from itertools import count

from msgspec import Struct

from provision.plan import Export, Import, Mapping, Permission, Plan

SYSTEM = "provision.system"  # No service's name holds a dot.


class AccountSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    exports: tuple[Export, ...] = ()
    imports: tuple[Import, ...] = ()
    mappings: tuple[Mapping, ...] = ()
    publish: Permission | None = None  # Both are None if no service logs in here.
    subscribe: Permission | None = None
    storage: int = 0  # Bytes of JetStream storage: 0 for no JetStream, -1 for no limit.
    suspended: bool = False


def account_specs(plan: Plan, storage: int | None = None) -> list[AccountSpec]:
    """`storage` limits each stream's account, in bytes over all replicas."""
    users = {service.account: service for service in plan.services.values()}
    return [
        AccountSpec(
            name=name,
            exports=account.exports,
            imports=account.imports,
            mappings=account.mappings,
            publish=users[name].publish if name in users else None,
            subscribe=users[name].subscribe if name in users else None,
            storage=(storage or -1) if account.streams else 0,
        )
        for name, account in plan.accounts.items()
    ]


def server_target(mapping: Mapping) -> str:
    """A target as nats-server wants it: with each wildcard named, since it would drop a mapping with a bare `*`."""
    if "*" not in mapping.source:
        return mapping.target
    stars = count(1)
    tokens = [f"${next(stars)}" if token == "*" else token for token in mapping.target.split(".")]
    return ".".join([f"{{{{wildcard({t[1:]})}}}}" if t[0] == "$" and t[1:].isdecimal() else t for t in tokens])
