"""Markdown fit for a comment on a pull request, from `templates/markdown/`, where every value is escaped."""

import re
from typing import Any

from provision.diagnostics import listing
from provision.formats.text import count, one_line, words
from provision.templating import Verbatim, render

MOST_CHARACTERS = 60_000  # GitHub refuses a comment of more than 65,536.


def code(text: object) -> Verbatim:
    """A code span, in which nothing is a link, a mention or a tag. It is not for a table's cell, where `|` ends it."""
    text = one_line(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return Verbatim(f"{fence} {text} {fence}" if "`" in text else f"`{text or ' '}`")


def prose(text: object) -> Verbatim:
    """All but plain words go in code spans, since GitHub makes links and mentions even of escaped text."""
    return Verbatim("".join((word if plain else code(word)) + gap for word, plain, gap in words(text)))


def markdown(name: str, /, **values: Any) -> str:
    """Fills in `templates/markdown/NAME.md.j2`, which can call `code`, `prose` and `listing`."""
    page = render(f"markdown/{name}.md", code=code, prose=prose, listing=listing, **values).rstrip()
    if len(page) <= MOST_CHARACTERS:
        return page
    kept = page[: page.rindex("\n", 0, MOST_CHARACTERS)]
    left_out = count(page.count("\n", len(kept)), "more line")
    return f"{kept}\n\n**Cut short: {left_out} would not fit in a comment.** Run the command to see all of it."
