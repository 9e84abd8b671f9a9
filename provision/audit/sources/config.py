"""The accounts and users of one server's config file."""

import re
from pathlib import Path

from provision.audit.conf import Value, spellings
from provision.audit.setup import GLOBAL_ACCOUNT, UNRESTRICTED, Account, Login, Permissions, Remark, Setup, User
from provision.audit.sources.config_accounts import read_export, read_import, read_mappings
from provision.audit.sources.config_permissions import PermissionReader
from provision.audit.sources.tokens import Tokens
from provision.diagnostics import Span

ANONYMOUS = "anonymous"

_TOP = spellings(
    *("accounts", "authorization", "mappings maps", "jetstream", "no_auth_user", "default_sentinel", "mqtt"),
    *("system_account system", "websocket ws", "leafnodes leaf", "resolver_preload", "trusted trusted_keys"),
    *("cluster", "gateway"),
    *("operator operators roots root root_operators root_operator", "resolver account_resolver accounts_resolver"),
)
_LOGIN = ("user username", "password pass")
_AUTHORIZATION = spellings(
    *(*_LOGIN, "token", "users", "default_permissions default_permission permissions", "auth_callout auth_hook"),
    ignored="timeout proxy_required",
)
_USER = spellings(
    *(*_LOGIN, "nkey", "permissions permission authorization"),
    ignored="allowed_connection_types connection_types clients proxy_required",
)
_ACCOUNT = spellings(
    *("users", "default_permissions", "jetstream", "exports", "imports", "mappings maps"),
    ignored="nkey limits msg_trace trace_dest",
)
_LISTENER = spellings("no_auth_user", "authorization authentication", "remotes", "port listen")
_SWITCH = spellings("enabled enable")
_BCRYPT = re.compile(r"\$2[abxy]\$\d\d\$")


def read_server(config: Value, setup: Setup, tokens: Tokens) -> None:
    _Server(config, setup, tokens).read()


class _Server:
    def __init__(self, config: Value, setup: Setup, tokens: Tokens) -> None:
        self.top = config.fields("the config", _TOP, others=True)
        self.whole = Span(config.source.file, 1, 1)
        self.setup, self.tokens = setup, tokens
        self.permissions = PermissionReader()
        self.users: dict[str, User] = {}
        self.accounts: set[str] = set()
        self.jetstream = "jetstream" in self.top and _is_on(self.top["jetstream"])

    def read(self) -> None:
        top = self.top
        self.setup.servers += 2 if top.keys() & {"cluster", "gateway", "leafnodes"} else 1
        if "accounts" in top:
            self._accounts(top["accounts"])
        has_callout = "authorization" in top and self._authorization(top["authorization"])
        if "mappings" in top:
            self._global().mappings += read_mappings(top["mappings"], GLOBAL_ACCOUNT, self.setup.remarks)
        if "operator" in top or "trusted" in top:
            self._operator()
        elif not has_callout and self._lets_anyone_in():
            self._global_user(ANONYMOUS, self.whole, "none").anonymous_at = self.whole
        self._listeners()
        for user in self.users.values():
            self.setup.add_user(user)

    def _global(self) -> Account:
        account = self.setup.account(GLOBAL_ACCOUNT, self.whole)
        # It has JetStream only as long as there is no other account, the system's aside.
        account.jetstream |= self.jetstream and not self._ordinary_accounts()
        return account

    def _ordinary_accounts(self) -> set[str]:
        return self.accounts - {str(self.top["system_account"].data) if "system_account" in self.top else "$SYS"}

    def _lets_anyone_in(self) -> bool:
        """With a system account alone and no `authorization`, the server goes on admitting everyone to $G."""
        only_system = not (self._ordinary_accounts() or "authorization" in self.top or "no_auth_user" in self.top)
        return only_system or not self.users

    def _accounts(self, value: Value) -> None:
        if isinstance(value.data, list):
            listed = {each.text("the name of an account"): Value({}, each.source, each.offset) for each in value.data}
        else:
            listed = {name: each for name, each in value.entries("`accounts`").items() if not each.is_variable}
        self.accounts = set(listed)
        for name, each in listed.items():
            account, fields = self.setup.account(name, each.at), each.fields("an account", _ACCOUNT)
            account.jetstream |= "jetstream" in fields and _is_on(fields["jetstream"])
            exports, imports = (
                fields[key].items(f"`{key}`") if key in fields else [] for key in ("exports", "imports")
            )
            account.exports += filter(None, (read_export(export, name) for export in exports))
            account.imports += filter(None, (read_import(one, name) for one in imports))
            if "mappings" in fields:
                account.mappings += read_mappings(fields["mappings"], name, self.setup.remarks)
            self._users(fields, name)

    def _authorization(self, value: Value) -> bool:
        """Whether it has an auth callout."""
        fields = value.fields("`authorization`", _AUTHORIZATION)
        if fields.get("users") and fields["users"].data:
            self._global()
        self._users(fields, GLOBAL_ACCOUNT)
        self._shared_login(fields, "")
        if callout := fields.get("auth_callout"):
            cause = "an auth callout decides at each login who gets in and with what rights, which no file says"
            fix = "audit the user JWTs that the callout issues"
            self.setup.remarks.append(Remark("unknown-rights", callout.at, cause, fix, hides_rights=True))
        return callout is not None

    def _shared_login(self, fields: dict[str, Value], prefix: str) -> None:
        """One password or token for all. The server applies no permissions to it, whatever stands beside it."""
        if "user" in fields and (name := fields["user"].text("a user's name")):
            user = self._global_user(prefix + name, fields["user"].at, "password")
            user.login_name = name
            self._check_secret(user, fields.get("password"))
        elif "token" in fields and fields["token"].data != "":
            user = self._global_user(f"{prefix}token", fields["token"].at, "token")
            self._check_secret(user, fields["token"])
        else:
            return
        if ignored := fields.get("default_permissions"):
            cause = "the server ignores these permissions: they apply only to the entries of `users`"
            self.setup.remarks.append(Remark("ignored-permissions", ignored.at, cause, "move the user into `users`"))

    def _global_user(self, name: str, at: Span, login: Login) -> User:
        user = User(name=name, account=self._global().name, permissions=UNRESTRICTED, at=at, login=login)
        self.users[name if name not in self.users else f"{name} {at}"] = user
        return user

    def _users(self, fields: dict[str, Value], account: str) -> None:
        default = self.permissions.read(fields["default_permissions"]) if "default_permissions" in fields else None
        for value in fields["users"].items("`users`") if "users" in fields else ():
            self._user(value, account, default or UNRESTRICTED)

    def _user(self, value: Value, account: str, default: Permissions) -> None:
        fields = value.fields("a user", _USER)
        named = fields["nkey"] if "nkey" in fields and fields["nkey"].data != "" else fields.get("user")
        if named is None or not (name := named.text("a user's name")):
            raise value.error("this user has no name", "add `user` or `nkey`")
        has_key = named is fields.get("nkey")
        if has_key and not re.fullmatch(r"U[A-Z2-7]{55}", name):
            raise named.error("this is not the public key of a user", "write the key that starts with U, never a seed")
        if name in self.users:
            raise named.error(f"this user is already listed at {self.users[name].at}", "remove one, or rename one")
        permissions = self.permissions.read(fields["permissions"]) if "permissions" in fields else default
        login: Login = "nkey" if has_key else "password"
        self.users[name] = user = User(name=name, account=account, permissions=permissions, at=value.at, login=login)
        self._check_secret(user, fields.get("password"))

    def _check_secret(self, user: User, secret: Value | None) -> None:
        if secret and secret.text("a password") and not (secret.from_environment or _BCRYPT.match(secret.data)):
            cause = f"the {user.login} of {user.name} stands in the file in the clear"
            fix = "store the hash that `nats server passwd` prints, or use an nkey"
            self.setup.remarks.append(Remark("clear-password", secret.at, cause, fix))

    def _listeners(self) -> None:
        self._anonymous(self.top)
        for name in ("websocket", "mqtt", "leafnodes"):
            fields = self.top[name].fields(f"`{name}`", _LISTENER, others=True) if name in self.top else {}
            if name != "leafnodes":
                self._anonymous(fields)
                if "authorization" in fields:
                    self._shared_login(fields["authorization"].fields("this", _AUTHORIZATION, others=True), f"{name}/")
            elif "port" in fields or "remotes" in fields:
                cause = "a leaf node links an account to another server, whose users are not judged here"
                fix = "audit that server's files too"
                self.setup.remarks.append(Remark("unknown-rights", self.top[name].at, cause, fix, hides_rights=True))

    def _anonymous(self, fields: dict[str, Value]) -> None:
        if (value := fields.get("no_auth_user")) and (name := value.text("`no_auth_user`")):
            if name not in self.users:
                raise value.error("`no_auth_user` names no user of this config", "name one from `users`")
            self.users[name].anonymous_at = value.at

    def _operator(self) -> None:
        top, self.setup.has_operator = self.top, True
        operators = top.get("operator")
        for value in (operators.data if isinstance(operators.data, list) else [operators]) if operators else ():
            if value.text("`operator`").startswith("eyJ"):
                self.tokens.add(value.data, value.at)
            else:
                self.tokens.refer(self._near(value), value.at)
        for value in (
            top["resolver_preload"].entries("`resolver_preload`").values() if "resolver_preload" in top else ()
        ):
            self.tokens.add(value.text("an account's JWT"), value.at)
        if (sentinel := top.get("default_sentinel")) and sentinel.text("`default_sentinel`"):
            self.tokens.add(sentinel.data, sentinel.at).anonymous_at = sentinel.at
        if (resolver := top.get("resolver")) and isinstance(resolver.data, dict) and "dir" in resolver.data:
            self.tokens.refer(self._near(resolver.data["dir"]), resolver.at)

    def _near(self, value: Value) -> Path:
        """The server starts from its working folder, which is taken to be that of its config."""
        return Path(self.whole.file).parent / value.text("a path")


def _is_on(jetstream: Value) -> bool:
    if isinstance(jetstream.data, dict):
        switch = jetstream.fields("`jetstream`", _SWITCH, others=True).get("enabled")
        return switch is None or switch.data is True
    return str(jetstream.data).lower() in ("true", "enabled", "enable")
