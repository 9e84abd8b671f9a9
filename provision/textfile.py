"""Reads a file that a user names, and no more of it than the limit allows."""

import json
from pathlib import Path

from provision.diagnostics import BadInput, Diagnostic, Span

MOST_BYTES = 16 << 20


def read_bytes(path: str | Path) -> bytes:
    """At most one byte past the limit."""
    with Path(path).open("rb") as file:
        return file.read(MOST_BYTES + 1)


def read_text(path: str | Path) -> str:
    at = Span(str(path))
    try:
        content = read_bytes(path)
    except OSError as error:
        raise BadInput(Diagnostic(at, f"cannot be read: {error.strerror}", "check the path")) from None
    if len(content) > MOST_BYTES:
        raise BadInput(Diagnostic(at, f"the file is larger than {MOST_BYTES >> 20} MiB", "split it"))
    # A stray byte does no harm in a comment or a remark.
    return content.decode(json.detect_encoding(content), errors="replace")
