"""Progress of a long run."""

import time
from collections.abc import Callable

Progress = Callable[[str, int, int], object]  # The step in words, how many of its items are done, and of how many.
_QUIET_SECONDS = 2


def throttled(say: Callable[[str], object]) -> Progress:
    """A line every few seconds, which reads well in a terminal and in a CI log. A short run gives none."""
    last = time.monotonic()

    def show(step: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last > _QUIET_SECONDS:
            last = time.monotonic()
            say(f"{step}: {done:,} of {total:,}")

    return show
