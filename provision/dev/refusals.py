"""Explains the refusals in a server's log, which is the only place where it reports them to anyone but the client."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

from provision.analysis import Citation
from provision.api import CompiledPolicy
from provision.credentials import Issuer
from provision.dev.events import Denied, Event, LoginDenied
from provision.diagnostics import BadInput
from provision.plan import names
from provision.policy import Action

# A client chooses its own name, which comes earlier in the line than its account.
_VIOLATION = re.compile(r'.*"(A[A-Z2-7]{55})\b[^"]*" - (Publish|Subscription) Violation - Subject "([^"]*)"')
_REPEAT_AFTER = 5  # Seconds. A client that tries again and again would bury all else.


class Refusals:
    def __init__(self, log: Path, credentials: Path) -> None:
        self._log, self._read = log, 0
        self._login_denied = LoginDenied(str(credentials / "SERVICE.creds"))
        self._recent: dict[object, float] = {}

    def use(self, compiled: CompiledPolicy, issuer: Issuer) -> None:
        self._compiled = compiled
        self._services = {issuer.account_key(name).public: name for name in compiled.plan.cohort_of}
        self._recent.clear()

    def new(self) -> Iterator[Event]:
        with self._log.open("rb") as log:
            log.seek(self._read)
            whole_lines, end, _ = log.read().rpartition(b"\n")
        self._read += len(whole_lines + end)
        now = time.monotonic()
        self._recent = {refusal: at for refusal, at in self._recent.items() if now < at + _REPEAT_AFTER}
        for line in whole_lines.decode(errors="replace").splitlines():
            if (found := _VIOLATION.match(line)) and (service := self._services.get(found[1])):
                if self._is_news(found.groups(), now):
                    action: Action = "publish" if found[2] == "Publish" else "subscribe"
                    yield self._explained(service, action, names.as_published(found[3]))
            elif "authentication error" in line and self._is_news("login", now):
                yield self._login_denied

    def _is_news(self, refusal: object, now: float) -> bool:
        is_news = refusal not in self._recent
        self._recent.setdefault(refusal, now)
        return is_news

    def _explained(self, service: str, action: Action, subject: str) -> Denied:
        place = self._compiled.causes.place_of(service)
        try:
            verdict = self._compiled.questions.can(service, action, subject, place)
        except BadInput as error:
            return Denied(service, action, subject, tuple(Citation(place, each.cause) for each in error.diagnostics))
        because = verdict.because
        if verdict.allowed:
            hint = "it has that only through its gateway, or through narrower subscriptions, one for each grant"
            because = (Citation(place, hint), *because)
        return Denied(service, action, subject, because)
