"""An event loop in a thread, so that connections live on between the calls of a test that is not async."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable
from typing import Any, TypeVar

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js import JetStreamContext

from provision.verify.seat import round_trip

T = TypeVar("T")


class Background:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="provision", daemon=True)
        self._thread.start()

    def run(self, work: Awaitable[T]) -> T:
        async def awaited() -> T:
            return await work

        return asyncio.run_coroutine_threadsafe(awaited(), self._loop).result()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        with asyncio.Runner(loop_factory=lambda: self._loop):
            """Leaving a runner ends the tasks that are left, and closes the loop."""


class Blocking:
    """An object of nats-py whose methods need no `await`. Nor do those of the subscriptions and messages it gives."""

    def __init__(self, target: object, background: Background) -> None:
        self._target, self._background = target, background

    def __getattr__(self, name: str) -> Any:
        if not inspect.ismethod(found := getattr(self._target, name)):
            return found

        async def call(*arguments: Any, **options: Any) -> Any:
            result = found(*arguments, **options)
            result = await result if inspect.isawaitable(result) else result
            if isinstance(self._target, Client | Msg) and name in ("publish", "subscribe", "respond"):
                # So the next line of a test, on another connection, comes after this one at the server too.
                await round_trip(self._target if isinstance(self._target, Client) else self._target._client)
            return (
                Blocking(result, self._background)
                if isinstance(result, Subscription | Msg | JetStreamContext)
                else result
            )

        return lambda *arguments, **options: self._background.run(call(*arguments, **options))

    def __repr__(self) -> str:
        return repr(self._target)
