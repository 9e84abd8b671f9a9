"""Reads a policy, or a file of rules, and reports all of its faults in one go."""

from collections.abc import Collection
from typing import Any

from msgspec import UNSET

from provision.diagnostics import BadInput, Diagnostic
from provision.policy import references
from provision.policy.document import Place
from provision.policy.entries import EntryReader, Star
from provision.policy.faults import Faults
from provision.policy.files import Fetch, File, FileReader, from_disk
from provision.policy.model import Policy, Role, Rule
from provision.policy.records import as_tuple


def read_policy(path: str, fetch: Fetch = from_disk) -> Policy:
    reading = _Reading(path, fetch)
    reading.check_required_keys()
    reading.faults.extend(references.check_policy(reading.policy, reading.used_values))
    return reading.finish()


def read_rules(path: str, names: Collection[str]) -> tuple[Rule, ...]:
    """The guards and invariants of a file, for a set-up whose users and accounts have these names."""
    reading = _Reading(path, from_disk)
    rules = tuple(reading.policy.rules.values())
    reading.faults.extend(references.check_rules(rules, names, "name a user or an account of the set-up"))
    reading.faults.extend(references.check_values(reading.used_values, {"service"}))
    if not rules and not reading.faults:
        reading.faults.append(reading.main.place.fault("the file has no rule to prove", "add `invariants`"))
    reading.finish()
    return rules


def _trailing_star(file: File) -> Star:
    """A misspelt setting is one fault, and not one more for each pattern."""
    data = file.place.document.data
    return file.record.trailing_star or ("token" if isinstance(data, dict) and "trailing_star" in data else UNSET)


class _Reading:
    def __init__(self, path: str, fetch: Fetch) -> None:
        self.faults = Faults()
        reader = FileReader(fetch, self.faults)
        try:
            self.main = reader.read(path)
        except BadInput as error:
            raise BadInput(*self.faults, *error.diagnostics) from None
        files = [self.main, *(file for file in reader.files.values() if file is not self.main)]
        self.used_values: dict[str, Place] = {}
        self.policy = Policy(
            name=self.main.record.name or "",
            description=self.main.record.description,
            subtree_star=self.main.record.trailing_star == "subtree",
            files={file.place.document.name: file.content for file in files},
            includes={file.place.document.name: file.includes for file in files},
        )
        for file in files:
            self._add(file)

    def _add(self, file: File) -> None:
        policy, record, place = self.policy, file.record, file.place
        # Only the main file's setting is inherited, so that no team's file changes the meaning of another's.
        entries = EntryReader(_trailing_star(file) or _trailing_star(self.main), self.faults)
        if isinstance(record.roles, dict):
            roles = [Role(name, text, place / "roles" / name) for name, text in record.roles.items()]
        else:
            roles = [Role(name, "", place / "roles" / number) for number, name in enumerate(as_tuple(record.roles))]
        for role in roles:
            entries.label("role", role.name, role.place)
            self._declare("role", policy.roles, role)
        for name, channel in record.channels.items():
            self._declare("channel", policy.channels, entries.channel(name, channel, place / "channels" / name))
        for section, rules in (("guards", record.guards), ("invariants", record.invariants)):
            for name, rule in rules.items():
                self._declare("guard or invariant", policy.rules, entries.rule(name, rule, place / section / name))
        for name, stream in record.streams.items():
            self._declare("stream", policy.streams, entries.stream(name, stream, place / "streams" / name))
        services = place / "services"
        for name, service in (record.services or {}).items():
            self._declare("service", policy.services, entries.service(name, service, services))
        for name, tests in record.tests.items():
            policy.tests.extend(entries.examples(name, tests, place / "tests" / name))
        policy.topics.update(entries.subjects(record.topics, place / "topics"))
        self.used_values |= entries.used_values

    def _declare(self, kind: str, declared: dict[str, Any], entry: Any) -> None:
        if (first := declared.setdefault(entry.name, entry)) is not entry:
            cause = f"the {kind} {entry.name!r} is already declared at {first.place.key_span}"
            self.faults.append(Diagnostic(entry.place.key_span, cause, "rename one, or remove one"))

    def check_required_keys(self) -> None:
        record, place = self.main.record, self.main.place
        if record.name is not UNSET:
            EntryReader(UNSET, self.faults).label("policy", record.name, place / "name")
        fixes = {"version": "add `version: 1`", "name": "add `name`, such as `name: shop`"}
        if not record.include:
            fixes["services"] = "add `services`, with an entry for each user of the broker"
        written = place.document.data or {}
        if isinstance(written, dict):
            self.faults += [place.fault(f"the policy lacks `{k}`", fix) for k, fix in fixes.items() if k not in written]

    def finish(self) -> Policy:
        if self.faults:
            raise BadInput(*self.faults)
        return self.policy
