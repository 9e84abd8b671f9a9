"""A service's account while it is being put together."""

from collections import abc
from collections.abc import Iterable

from msgspec.structs import replace

from provision.compiler.fences import Unenforceable
from provision.plan import Account, Consumer, Export, Import, Kind, Mapping, Permission
from provision.subjects import Pattern, maximal, parse, respell, spell

# A JWT, and the message that carries it to the server, may have 1 MiB.
_MOST_JWT_BYTES = 1_040_000


class Draft:
    """A part of an account is a Draft with no name, which stands for the account in an import from itself."""

    def __init__(self, name: str, placeholders: abc.Mapping[str, str] | None = None) -> None:
        self.name, self.placeholders = name, placeholders or {}
        self.exports: set[Export] = set()
        self.imports: list[Import] = []
        self.mappings: list[Mapping] = []
        self.publish, self.subscribe = PermissionDraft(), PermissionDraft()
        self.helpers: list[Account] = []
        self.consumers: list[Consumer] = []

    def impersonal(self, text: str) -> str:
        """With placeholders for the service's own values. What is ordered or named by this is alike for its twins."""
        return respell(text, self.placeholders)

    def add(self, part: "Draft") -> None:
        self.exports |= part.exports
        self.imports += [each if each.account else replace(each, account=self.name) for each in part.imports]
        self.mappings += part.mappings
        self.publish.allow += part.publish.allow
        self.publish.deny += part.publish.deny
        self.subscribe.allow += part.subscribe.allow
        self.subscribe.deny += part.subscribe.deny

    def renamed(self, names: abc.Mapping[str, str]) -> "Draft":
        """Of a part."""
        new = Draft(self.name)
        new.exports = {Export(each.kind, respell(each.subject, names)) for each in self.exports}
        new.imports = [
            Import(each.kind, each.account, respell(each.subject, names), respell(each.local, names))
            for each in self.imports
        ]
        new.mappings = [Mapping(respell(each.source, names), respell(each.target, names)) for each in self.mappings]
        for side, old in (new.publish, self.publish), (new.subscribe, self.subscribe):
            side.allow = [respell(text, names) for text in old.allow]
            side.deny = [respell(text, names) for text in old.deny]
        return new

    def in_order(self, subjects: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(set(subjects), key=self.impersonal))

    def permission(self, side: "PermissionDraft") -> Permission:
        # To NATS an empty allow list means "anything", so "nothing" needs a deny.
        return Permission(self.in_order(side.allow), self.in_order(side.deny) if side.allow else (">",))

    def tokens(self) -> set[str]:
        subjects = [text for side in (self.publish, self.subscribe) for text in (*side.allow, *side.deny)]
        subjects += [*(each.subject for each in self.imports), *(each.source for each in self.mappings)]
        return set(".".join([*subjects, *(text for each in self.consumers for text in each.filters)]).split("."))

    def take(self, kind: Kind, account: str, subject: str, local: str | None = None) -> None:
        self.imports.append(Import(kind, account, subject, local or subject))

    def use(self, kind: Kind, account: str, subject: str, local: str | None = None) -> None:
        """An import, and the user's permission for it."""
        self.take(kind, account, subject, local)
        (self.publish if kind == "service" else self.subscribe).allow.append(local or subject)

    def acknowledge(self, account: str, stream: str, consumer: str) -> None:
        """Ack subjects have two shapes, without and with a domain and an account hash. These never overlap."""
        self.use("service", account, f"$JS.ACK.{stream}.{consumer}.*.*.*.*.*")
        self.use("service", account, f"$JS.ACK.*.*.{stream}.{consumer}.*.*.*.*.>")

    def map(self, subject: str, source_prefix: str, target_prefix: str) -> None:
        self.mappings.append(Mapping(source_prefix + subject, target_prefix + subject))

    def account(self) -> Account:
        self._check_size()
        # No export may lie inside another of its kind.
        widest = set(maximal((export.kind, *parse(export.subject)) for export in self.exports))
        exports = [export for export in self.exports if (export.kind, *parse(export.subject)) in widest]
        return Account(
            name=self.name,
            role="service",
            exports=tuple(sorted(exports)),
            imports=tuple(
                sorted(set(self.imports), key=lambda i: self.impersonal(f"{i.kind}.{i.account}.{i.subject}.{i.local}"))
            ),
            mappings=tuple(sorted(set(self.mappings), key=lambda mapping: self.impersonal(mapping.source))),
        )

    def _check_size(self) -> None:
        """An upper estimate. Each import holds an activation token, which is encoded twice."""
        claims = 2000 + sum(660 + len(each.local) + 7 * len(each.subject) // 3 for each in self.imports)
        claims += sum(50 + len(each.source) + len(each.target) + 16 * each.source.count("*") for each in self.mappings)
        claims += sum(60 + len(export.subject) for export in self.exports)
        claims += sum(3 + len(text) for side in (self.publish, self.subscribe) for text in (*side.allow, *side.deny))
        if 4 * claims // 3 > _MOST_JWT_BYTES:
            raise Unenforceable(
                (">",),
                f"needs {len(self.imports):,} imports, and its account would not fit in a JWT (1 MiB)",
                "grant it wildcards in place of long lists, and store in a stream what many services write",
            )


class PermissionDraft:
    def __init__(self) -> None:
        self.allow: list[str] = []
        self.deny: list[str] = []

    def add(self, prefix: str, allow: Iterable[Pattern], deny: Iterable[Pattern]) -> None:
        self.allow += [prefix + spell(pattern) for pattern in allow]
        self.deny += [prefix + spell(pattern) for pattern in deny]
