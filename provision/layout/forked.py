"""A second core. Threads would spend it on passing the interpreter's lock, since a signature is so short."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from provision.diagnostics import ProvisionError

T = TypeVar("T")


def in_two_processes(here: Callable[[], T], there: Callable[[], T]) -> tuple[T, T]:
    """Both have ended when this returns or raises. Of `there`, only the result or the error comes back."""
    import multiprocessing

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def work() -> None:
        receiver.close()
        outcome: T | BaseException
        try:
            outcome = there()
        except BaseException as error:
            outcome = error
        with suppress(BrokenPipeError):
            sender.send(outcome)

    child = context.Process(target=work)
    child.start()
    sender.close()
    try:
        with receiver:
            ours, theirs = here(), receiver.recv()
    except EOFError:
        raise ProvisionError("a process that was writing files was killed\n  fix: run it again") from None
    finally:
        child.join()
    if isinstance(theirs, BaseException):
        raise theirs
    return ours, theirs
