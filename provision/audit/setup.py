"""Someone's NATS set-up as its files state it, whichever kind of file that was. It holds no password and no seed."""

from collections import Counter
from functools import cached_property
from itertools import count
from typing import Literal

from msgspec import Struct

from provision.diagnostics import Span
from provision.plan import Consumer, Kind, Mapping, Stream

GLOBAL_ACCOUNT = "$G"  # Where a user is that no account lists.
Login = Literal["password", "token", "nkey", "creds", "none"]


class Entry(Struct, frozen=True, gc=False):
    """One line of an allow or deny list."""

    subject: str
    at: Span
    queue: str | None = None


class Rights(Struct, frozen=True, gc=False):
    """One direction. With no `allow` entry it admits everything that is not denied."""

    allow: tuple[Entry, ...] = ()
    deny: tuple[Entry, ...] = ()
    emptied_at: Span | None = None  # Where an allow list was written with nothing in it.

    @property
    def is_stated(self) -> bool:
        return bool(self.allow or self.deny)


class Permissions(Struct, frozen=True, eq=False):
    """Users that share a default or a variable share one of these, which is then judged once."""

    publish: Rights = Rights()
    subscribe: Rights = Rights()
    responds: bool = False  # `allow_responses`, under which an empty publish list admits nothing.
    at: Span | None = None  # None if no permissions are written.


UNRESTRICTED = Permissions()


class User(Struct, kw_only=True, eq=False):
    name: str
    account: str
    permissions: Permissions
    at: Span
    login: Login
    login_name: str = ""  # As the server knows it. `name` is longer where two users would have the same one.
    creds: str | None = None
    anonymous_at: Span | None = None  # The setting that lets a client be this user with no credentials.


class Export(Struct, frozen=True, kw_only=True):
    kind: Kind
    subject: str
    at: Span
    importers: tuple[str, ...] = ()
    needs_token: bool = False
    account_position: int = 0  # The token, counted from 1, at which an importer must name itself.
    revoked: dict[str, int] = {}

    @property
    def is_public(self) -> bool:
        return not (self.importers or self.needs_token or self.account_position)


class Activation(Struct, frozen=True, kw_only=True):
    subject: str
    issued: int
    fault: str | None  # Why the server will not honour it.


class Import(Struct, frozen=True, kw_only=True):
    """In `local`, `$n` stands for the nth `*` of `subject`."""

    kind: Kind
    account: str
    subject: str
    local: str
    at: Span
    activation: Activation | None = None


class Account(Struct, kw_only=True):
    name: str
    key: str  # What the server calls it: the public key under an operator, and otherwise the name.
    at: Span
    jetstream: bool = False
    is_rendered: bool = False  # Written by this tool, which issues no users but those in the files.
    exports: list[Export] = []
    imports: list[Import] = []
    mappings: list[Mapping] = []
    streams: list[Stream] = []
    consumers: list[Consumer] = []


class Remark(Struct, frozen=True):
    """A warning that is met while the files are read. If it `hides_rights`, no rule counts as proved."""

    kind: str
    at: Span
    cause: str
    fix: str
    hides_rights: bool = False


class Setup(Struct, dict=True):
    accounts: dict[str, Account] = {}
    namesakes: dict[tuple[str, str], list[User]] = {}  # By account and name.
    remarks: list[Remark] = []
    has_operator: bool = False
    servers: int = 0  # A config that joins a cluster, a gateway or a leaf node counts for two.

    def account(self, name: str, at: Span) -> Account:
        """Servers of one cluster each list the same accounts."""
        if name not in self.accounts:
            self.accounts[name] = Account(name=name, key=name, at=at)
        return self.accounts[name]

    def add_user(self, user: User) -> None:
        """A user that is met again, with the same rights, is kept once."""
        user.login_name = user.login_name or user.name
        namesakes = self.namesakes.setdefault((user.account, user.name), [])
        for other in namesakes:
            if _access(other) == _access(user):
                other.anonymous_at = other.anonymous_at or user.anonymous_at
                other.creds = other.creds or user.creds
                return
        namesakes.append(user)

    @cached_property
    def users(self) -> dict[str, User]:
        """Once all are added. Where names clash, each becomes `account/name`, and then `account/name/2`."""
        taken = Counter(name for (_, name), users in self.namesakes.items() for _ in users)
        named: dict[str, User] = {}
        for (account, name), users in self.namesakes.items():
            for user in users:
                user.name = wanted = name if taken[name] == 1 else f"{account}/{name}"
                numbers = count(2)
                while named.setdefault(user.name, user) is not user:
                    user.name = f"{wanted}/{next(numbers)}"
        return named

    @cached_property
    def members(self) -> dict[str, list[User]]:
        """The users of each account that has any."""
        members: dict[str, list[User]] = {}
        for user in self.users.values():
            members.setdefault(user.account, []).append(user)
        return members


def is_revoked(revocations: dict[str, int], key: str, issued: int) -> bool:
    return any(revocations.get(each, -1) >= issued for each in (key, "*"))


def _access(user: User) -> object:
    rights = user.permissions.publish, user.permissions.subscribe
    lists = [[(entry.subject, entry.queue) for entry in each] for one in rights for each in (one.allow, one.deny)]
    return lists, user.permissions.responds
