"""What `can` and `who` answer from: a policy, or a set-up that someone else made."""

import os
import sys

from provision.analysis import Questions
from provision.api import load
from provision.formats.text import one_line

SOURCE_HELP = "a policy; or an existing set-up: a .conf, .jwt or .creds file, or a folder"
_SETUP_SUFFIXES = (".conf", ".cfg", ".config", ".jwt", ".creds")


def load_questions(path: str) -> Questions:
    if not (path.lower().endswith(_SETUP_SUFFIXES) or os.path.isdir(path)):  # noqa: PTH112 - it never raises.
        return load(path).questions
    from provision.audit import load_setup

    setup = load_setup([path])
    for unknown in setup.unknowns:
        print(one_line(f"{unknown.at}: warning: this answer is no proof: {unknown.cause}"), file=sys.stderr)
    return setup.questions
