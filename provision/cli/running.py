"""How a command runs work that holds a server and many connections."""

import gc
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def run_until_stopped(work: Coroutine[Any, Any, T]) -> T:
    """Ctrl-C and SIGTERM let the work clean up, and then raise KeyboardInterrupt."""
    import asyncio

    # Unlike a policy, connections leave cycles behind, so the collector must run again.
    gc.freeze()
    gc.set_threshold(20_000)
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        task = loop.create_task(work)
        for stop in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(stop, task.cancel)
        try:
            return loop.run_until_complete(task)
        except asyncio.CancelledError:
            raise KeyboardInterrupt from None
