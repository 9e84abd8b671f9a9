"""What counts as a well-formed subject, with a cause and a fix for each way to get one wrong."""

import re

MOST_TOKENS = 32
MOST_CHARACTERS = 1024

# Printable ASCII, less the characters that NATS, a placeholder or a pasted quotation gives a meaning to.
_TOKEN = re.compile(r"[!#-&(-)+\-/-=?-\[\]-_a-z|~]+")
_PLACEHOLDER = re.compile(r"\{[A-Za-z][A-Za-z0-9_-]*\}")


class Malformed(ValueError):
    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause)
        self.cause, self.fix = cause, fix


def check_token(text: str) -> None:
    """A value that is put into a pattern: exactly one literal token."""
    if _TOKEN.fullmatch(text) and text[0] not in "$_" and len(text) <= MOST_CHARACTERS // 4:
        return
    if not text:
        raise Malformed("is empty", "write one token, such as `acme`")
    if any(char in text for char in ".*>"):
        raise Malformed("has a dot or a wildcard, so it would widen a pattern", "write exactly one literal token")
    _check_characters(text)
    if text[0] in "$_":
        raise Malformed("starts with `$` or `_`, which the broker reserves", "start it with a letter or a digit")
    raise Malformed(f"is longer than {MOST_CHARACTERS // 4} characters", "shorten it")


def check_subject(text: str) -> None:
    """One concrete subject."""
    check_pattern(text)
    if not {"*", ">"}.isdisjoint(text.split(".")):
        raise Malformed("has a wildcard, but one concrete subject is needed here", "put a real token in its place")


def check_pattern(text: str, *, placeholders: bool = False) -> None:
    if len(text) > MOST_CHARACTERS or text.count(".") >= MOST_TOKENS:
        raise Malformed(f"has over {MOST_TOKENS} tokens or {MOST_CHARACTERS} characters", "shorten it")
    tokens = text.split(".")
    for position, token in enumerate(tokens, start=1):
        if token == "*" or _TOKEN.fullmatch(token) or (placeholders and _PLACEHOLDER.fullmatch(token)):
            if token[0] == "$" and token[1:].isdecimal():
                raise Malformed(f"has the token {token}, which NATS reads as a reference", "leave out the `$`")
        elif token == ">":
            if position < len(tokens):
                raise Malformed("has `>` before its last token", "use `*` for one token, or end the pattern at `>`")
        elif not token:
            raise Malformed("has an empty token", "remove the stray dot" if text else "write a subject")
        else:
            _check_characters(token.replace("*", "").replace(">", ""), placeholders=placeholders)
            raise Malformed(
                f"has a wildcard inside the token {token!r}, where NATS reads it as a plain character",
                "make the wildcard a token of its own, between dots",
            )


def _check_characters(token: str, *, placeholders: bool = False) -> None:
    import unicodedata

    char = next((char for char in token if not _TOKEN.fullmatch(char)), None)
    if char is None:
        return
    if char in "{}":
        fix = "make it a whole token, as in `dlq.{service}`" if placeholders else "write the value itself here"
        raise Malformed("has braces that cannot stand there", fix)
    if char in " \t,":
        what = {" ": "a space", "\t": "a tab", ",": "a comma"}[char]
        raise Malformed(f"has {what}", "remove it; several subjects are written as a list, [a.b, c.d]")
    named = f"U+{ord(char):04X} {unicodedata.name(char, 'control character')}"
    if char in "\"'`" or unicodedata.category(char) in ("Pi", "Pf"):
        kind = "a quote" if char.isascii() else "a curly quote"
        raise Malformed(f"has {kind} ({named})", 'remove it, or put straight quotes round the whole subject: "a.b"')
    if not char.isprintable():
        raise Malformed(f"has an invisible character ({named})", "delete it, or type the subject again")
    raise Malformed(
        f"has the character {named}, which is not allowed and may only look like the one you meant",
        "type the subject again in plain ASCII; percent-encode any other character",
    )
