"""Progress of a long run, on standard error."""

import sys
import time
from collections.abc import Callable

_QUIET_SECONDS = 2


def progress_printer() -> Callable[[str, int, int], None]:
    """A line every few seconds, which reads well in a terminal and in a CI log. A short run prints none."""
    last = time.monotonic()

    def show(step: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last > _QUIET_SECONDS:
            last = time.monotonic()
            print(f"{step}: {done:,} of {total:,}", file=sys.stderr)

    return show
