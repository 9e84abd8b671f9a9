"""Answers the shell when Tab is pressed."""

import argparse
from pathlib import Path
from typing import Any, cast

import argcomplete

from provision.diagnostics import ProvisionError


def complete(parser: argparse.ArgumentParser) -> None:
    """Prints the candidates, and ends the process."""
    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=cast(Any, _candidates))


def _candidates(prefix: str, action: argparse.Action, parsed_args: argparse.Namespace, **_: object) -> list[str]:
    if action.dest == "stack":
        return [path.name.split(".")[1] for path in Path("stacks").glob("Pulumi.*.yaml")]
    if action.dest == "service":
        from provision.policy import read_policy

        try:
            return list(read_policy(getattr(parsed_args, "policy", "")).services)
        except ProvisionError:
            return []
    return list(argcomplete.FilesCompleter()(prefix))
