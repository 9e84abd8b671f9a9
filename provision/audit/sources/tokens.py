"""Collects the JWTs of a set-up from wherever they stand, and checks each one's signature."""

import re
from pathlib import Path

import msgspec
from msgspec import Struct

from provision.audit.sources.claims import Claims
from provision.credentials import jwt
from provision.diagnostics import BadInput, Diagnostic, Span
from provision.textfile import read_text

_TOKEN = re.compile(r"^[ \t]*+(eyJ\S*+)", re.MULTILINE)


class Token(Struct):
    claims: Claims
    at: Span
    creds: str | None = None
    anonymous_at: Span | None = None


class Tokens:
    def __init__(self) -> None:
        self.found: dict[str, Token] = {}
        self.missing: list[Span] = []  # Where a config names a file or folder of JWTs that is not here.

    def add(self, text: str, at: Span) -> Token:
        if (text := text.strip()) not in self.found:
            self.found[text] = Token(verified(text, at), at)
        return self.found[text]

    def add_file(self, path: Path, text: str) -> None:
        """A bare JWT, or one between the lines that nsc and creds files put round it."""
        if not (match := _TOKEN.search(text)):
            raise BadInput(Diagnostic(Span(str(path), 1, 1), "there is no JWT in this file", "copy it again, whole"))
        token = self.add(match[1], Span(str(path), text.count("\n", 0, match.start(1)) + 1, 1))
        if "NKEY SEED" in text:
            token.creds = str(path)

    def refer(self, path: Path, at: Span) -> None:
        try:
            files = [file for file in (path, *sorted(path.rglob("*.jwt"))) if file.is_file()]
        except (OSError, ValueError):
            files = []
        for file in files:
            self.add_file(file, read_text(file))
        if not files:
            self.missing.append(at)


def holds_token(text: str) -> bool:
    return text.lstrip().startswith(("eyJ", "-----BEGIN NATS"))


def verified(text: str, at: Span, what: str = "this JWT") -> Claims:
    try:
        return msgspec.convert(jwt.verify(text), Claims)
    except (jwt.BadToken, msgspec.ValidationError) as error:
        cause = error if isinstance(error, jwt.BadToken) else "its claims are not those of a NATS JWT"
        raise BadInput(
            Diagnostic(at, f"{what} cannot be trusted: {cause}", "copy it again, or issue it anew")
        ) from None
