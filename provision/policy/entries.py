"""Checks each entry of one file by itself, and turns it into the model's form."""

import re
from collections.abc import Callable
from typing import Literal, TypeVar

from msgspec import UNSET, UnsetType

from provision.diagnostics import Diagnostic
from provision.policy import model, records
from provision.policy.document import Place
from provision.policy.faults import Faults
from provision.policy.model import ACTIONS, EVERYONE, PARTS, Action, Template
from provision.policy.records import as_tuple
from provision.policy.units import parse_duration, parse_size
from provision.subjects import Malformed, check_pattern, check_subject, check_token

T = TypeVar("T")
Star = str | UnsetType

_SAFE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}")
_LABEL = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9_. -]{0,78}[A-Za-z0-9])?")
_APP_ID = re.compile(r"[a-z](?:[a-z0-9-]{0,56}[a-z0-9])?")  # Dapr adds `-dapr` to it to name a Kubernetes Service.
_SHORTEST_MAX_AGE = 0.1


class EntryReader:
    def __init__(self, trailing_star: Star, faults: Faults) -> None:
        self.trailing_star, self.faults = trailing_star, faults
        self.used_values: dict[str, Place] = {}
        self._valid_dapr: dict[records.Dapr, model.Dapr] = {}

    def _safe_name(self, kind: str, name: str, place: Place) -> None:
        """For a name that ends up in a path and in a subject."""
        if not _SAFE_NAME.fullmatch(name):
            cause = f"the {kind} name {name!a} is not safe in a path or a NATS subject"
            fix = "use up to 63 ASCII letters, digits, `-` and `_`, starting with a letter or a digit"
            self.faults.append(Diagnostic(place.key_span, cause, fix))

    def label(self, kind: str, name: str, place: Place) -> None:
        if not _LABEL.fullmatch(name):
            cause = f"the {kind} name {name!a} is not a plain name"
            fix = "use 1 to 80 ASCII letters, digits, spaces, `.`, `-` and `_`; put any other text in `description`"
            self.faults.append(Diagnostic(place.key_span, cause, fix))

    def channel(self, name: str, entry: records.Channel, place: Place) -> model.Channel:
        self.label("channel", name, place)
        return model.Channel(
            name=name,
            subjects=self._templates(entry.subjects, place / "subjects", entry.trailing_star, needed=True),
            excepted=self._templates(entry.except_, place / "except", entry.trailing_star),
            parts={part: as_tuple(getattr(entry, part)) for part in PARTS},
            description=entry.description,
            place=place,
        )

    def rule(self, name: str, entry: records.Guard, place: Place) -> model.Rule:
        kind: Literal["guard", "invariant"] = "invariant" if isinstance(entry, records.Invariant) else "guard"
        self.label(kind, name, place)
        star, single_writer, no_flow = entry.trailing_star, tuple[Template, ...](), None
        if isinstance(entry, records.Invariant):
            if entry.single_writer is not UNSET:
                single_writer = self._templates(entry.single_writer, place / "single_writer", star, needed=True)
            if flow := entry.no_flow:
                no_flow = model.NoFlow(
                    self._templates(flow.from_, place / "no_flow" / "from", star, needed=True),
                    self._templates(flow.to, place / "no_flow" / "to", star, needed=True),
                    self._templates(flow.ignoring, place / "no_flow" / "ignoring", star),
                )
        self._check_rule_parts(kind, entry, place)
        return model.Rule(
            name=name,
            kind=kind,
            who=as_tuple(entry.who or EVERYONE),
            everyone_but=as_tuple(entry.everyone_but or ()),
            never=self._actions(entry.never, place / "never", star, needed=True),
            only=self._actions(entry.only, place / "only", star, needed=False),
            single_writer=single_writer,
            no_flow=no_flow,
            description=entry.description,
            place=place,
        )

    def _check_rule_parts(self, kind: str, entry: records.Guard, place: Place) -> None:
        given = {key for key in entry.__struct_fields__ if getattr(entry, key) is not UNSET}
        selects, per_service = given & {"who", "everyone_but"}, given & {"never", "only"}
        if not per_service and not given & {"single_writer", "no_flow"}:
            keys = "`never` or `only`" if kind == "guard" else "`never`, `only`, `single_writer` or `no_flow`"
            self.faults.append(place.fault(f"this {kind} states no rule", f"add {keys}"))
        elif entry.who == () or (per_service and not (entry.who or "everyone_but" in given)):
            self.faults.append(place.fault(f"this {kind} judges nobody", "add `who: [everyone]`, or name some roles"))
        elif selects and not per_service:
            cause = "`single_writer` and `no_flow` judge all services together"
            self.faults.append((place / min(selects)).fault(cause, f"remove `{min(selects)}`"))

    def _actions(
        self, entry: records.Actions | UnsetType, place: Place, star: Star, *, needed: bool
    ) -> dict[Action, tuple[Template, ...]]:
        if entry is UNSET:
            return {}
        given = {action: patterns for action in ACTIONS if (patterns := getattr(entry, action)) is not UNSET}
        if not given:
            self.faults.append(place.fault(f"`{place.path[-1]}` is empty", "add `publish`, `subscribe` or both"))
        return {action: self._templates(each, place / action, star, needed=needed) for action, each in given.items()}

    def stream(self, name: str, entry: records.Stream, place: Place) -> model.Stream:
        self._safe_name("stream", name, place)
        max_age = self._parsed(parse_duration, entry.max_age, place / "max_age")
        if max_age and max_age < _SHORTEST_MAX_AGE:
            self.faults.append((place / "max_age").fault("the server keeps messages for at least 100ms", "raise it"))
        size = entry.max_bytes if entry.max_bytes is UNSET else str(entry.max_bytes)
        return model.Stream(
            name=name,
            subjects=self._templates(entry.subjects, place / "subjects", entry.trailing_star, needed=True),
            excepted=self._templates(entry.except_, place / "except", entry.trailing_star),
            max_age=max_age,
            max_bytes=self._parsed(parse_size, size, place / "max_bytes"),
            max_msgs=entry.max_msgs or None,
            drop_old=entry.when_full == "drop_old",
            dead_letters=entry.dead_letters,
            description=entry.description,
            place=place,
        )

    def service(self, name: str, entry: records.Service, section: Place) -> model.Service:
        is_app_id = _APP_ID.fullmatch(name)
        if not is_app_id:
            self._safe_name("service", name, section / name)
        for key, value in entry.vars.items():
            self._check_value(key, value, section, name)
        dapr = None
        if entry.dapr is not UNSET:
            dapr = self._valid_dapr.get(entry.dapr) or self._dapr(entry.dapr, section / name / "dapr")
            if not is_app_id and _SAFE_NAME.fullmatch(name):
                cause = f"Dapr and Kubernetes would refuse {name!r} as the name of an application"
                fix = "use up to 58 lower-case letters, digits and `-`, starting with a letter and not ending in `-`"
                self.faults.append(Diagnostic((section / name).key_span, cause, fix))
        return model.Service(
            name=name,
            roles=as_tuple(entry.roles),
            values={**entry.vars, "service": name},
            dapr=dapr,
            acts_for=as_tuple(entry.acts_for),
            description=entry.description,
            section=section,
        )

    def _check_value(self, key: str, value: str, section: Place, service: str) -> None:
        try:
            if key == "service":
                raise Malformed("would hide the service's own name", "give the key another name")
            check_token(value)
        except Malformed as error:
            place = section / service / "vars" / key
            self.faults.append(place.fault(f"the value {value!r} of {{{key}}} {error.cause}", error.fix))

    def _dapr(self, entry: records.Dapr, place: Place) -> model.Dapr:
        faults_before = len(self.faults)
        written = entry.subscriptions if isinstance(entry.subscriptions, tuple) else (entry.subscriptions,)
        read = [self._subscription(each, place / "subscriptions" / number) for number, each in enumerate(written)]
        if written and entry.runtime_topics:
            cause = "a sidecar's one component serves either declared subscriptions or run-time topics"
            self.faults.append((place / "runtime_topics").fault(cause, "remove `runtime_topics` or `subscriptions`"))
        dapr = model.Dapr(tuple(read), entry.runtime_topics)
        if len(self.faults) == faults_before:
            self._valid_dapr[entry] = dapr
        return dapr

    def _subscription(self, entry: records.Subscription, place: Place) -> model.Subscription:
        if entry.route is not UNSET and not re.fullmatch(r"[!-~]{1,512}", entry.route):
            cause = f"the route {entry.route!a} is not a URL path"
            self.faults.append((place / "route").fault(cause, "write a path with no spaces, such as /orders"))
        dead_letter = None
        if entry.dead_letter is not UNSET:
            dead_letter = self._template(entry.dead_letter, place / "dead_letter", "token")
            if {"*", ">"} & set(dead_letter):
                cause = "Dapr publishes a dead letter to its topic as written, wildcards included"
                self.faults.append((place / "dead_letter").fault(cause, 'write a literal topic: "dlq.{service}"'))
        return model.Subscription(
            topic=self._template(entry.topic, place / "topic", entry.trailing_star),
            written=entry.topic,
            route=entry.route or None,
            handler_time=self._parsed(parse_duration, entry.handler_time, place / "handler_time"),
            retries=None if entry.retries is UNSET else entry.retries,
            dead_letter=dead_letter,
        )

    def examples(self, service: str, entry: records.Tests, place: Place) -> list[model.Example]:
        return [
            model.Example(service, action, subject, verb == "can", at)
            for action in ACTIONS
            for verb in ("can", "cannot")
            for subject, at in self.subjects(getattr(entry, f"{verb}_{action}"), place / f"{verb}_{action}").items()
        ]

    def subjects(self, written: records.Several, place: Place) -> dict[str, Place]:
        numbers = {subject: number for number, subject in enumerate(as_tuple(written))}
        found = {subject: place / number for subject, number in numbers.items()}
        return {subject: at for subject, at in found.items() if self._is_valid(check_subject, subject, at)}

    def _templates(
        self, written: records.Several, place: Place, star: Star, *, needed: bool = False
    ) -> tuple[Template, ...]:
        if needed and written == ():
            self.faults.append(place.fault(f"`{place.path[-1]}` lists no subject", "add one, or remove the entry"))
        read: dict[str, Template] = {}
        for number, text in enumerate(as_tuple(written)):
            if text not in read:
                read[text] = self._template(text, place / number, star)
        return tuple([read[text] for text in as_tuple(written)])

    def _template(self, text: str, place: Place, star: Star) -> Template:
        if not self._is_valid(lambda pattern: check_pattern(pattern, placeholders=True), text, place):
            return ("{service}",)  # Reading goes on for the sake of other faults; nothing is made from this.
        tokens = tuple(text.split("."))
        for name in model.placeholders(tokens):
            self.used_values.setdefault(name, place)
        if tokens[-1] != "*":
            return tokens
        if not (star := star or self.trailing_star):
            cause = f"{text!r} ends in `*`, and the policy does not say what a last `*` covers"
            fix = "add `trailing_star: subtree` (all below it) or `trailing_star: token` (one token, as in NATS)"
            self.faults.append(place.fault(cause, fix))
        return (*tokens[:-1], ">") if star == "subtree" else tokens

    def _is_valid(self, check: Callable[[str], None], text: str, place: Place) -> bool:
        try:
            check(text)
            if text[0] in "$_":
                raise Malformed("is reserved: subjects that start with `$` or `_` are the broker's", "remove it")
        except Malformed as error:
            self.faults.append(place.fault(f"the subject {text[:200]!r} {error.cause}", error.fix))
            return False
        return True

    def _parsed(self, parse: Callable[[str], T], text: str | UnsetType, place: Place) -> T | None:
        try:
            return None if text is UNSET else parse(text)
        except Malformed as error:
            self.faults.append(place.fault(f"{text!r} {error.cause}", error.fix))
            return None
