"""Progress of a long run, on standard error."""

import sys

from provision.progress import Progress, throttled


def progress_printer() -> Progress:
    return throttled(lambda line: print(line, file=sys.stderr))
