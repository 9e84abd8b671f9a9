"""Reads the text of a file that is under audit."""

import json
from pathlib import Path

from provision.diagnostics import BadInput, Diagnostic, Span

MOST_BYTES = 16 << 20


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise BadInput(Diagnostic(Span(str(path)), f"cannot be read: {error.strerror}", "check the path")) from None
    if len(data) > MOST_BYTES:
        raise BadInput(Diagnostic(Span(str(path)), f"is over {MOST_BYTES >> 20} MiB", "split it with `include`"))
    return data.decode(json.detect_encoding(data), "replace")
