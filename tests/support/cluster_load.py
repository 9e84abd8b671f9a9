"""Clients that go on, in a thread of their own, while a test deploys."""

import asyncio
import json
import threading
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import count, cycle

import nats.errors

from provision.broker import LoginRefused, connect
from provision.plan import names
from tests.support.dapr import eventually


class Clients:
    """Each message's payload is its own id. `drops` counts the connections that each service has lost."""

    def __init__(self, endpoint):
        self.endpoint = endpoint
        self.drops, self.heard, self.acknowledged = Counter(), defaultdict(dict), defaultdict(dict)
        self._loop, self._clients, self._tasks, self._ids = asyncio.new_event_loop(), [], [], count()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        async def close():
            for task in self._tasks:
                task.cancel()
            for client in self._clients:
                with suppress(OSError, nats.errors.Error):
                    await client.close()

        self.run(close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(120)

    def connect(self, name, login, endpoint=None):
        async def dropped():
            self.drops[name] += 1

        client = self.run(connect(endpoint or self.endpoint, login, reconnect=True, disconnected_cb=dropped))
        self._clients.append(client)
        return client

    def admits(self, login, endpoint=None):
        try:
            self.run(self.run(connect(endpoint or self.endpoint, login)).close())
        except LoginRefused:
            return False
        return True

    def listen(self, name, client, subject, queue="", ack=False):
        async def note(message):
            if message.data:
                self.heard[name][message.data.decode()] = message.subject
                await (message.ack() if ack else asyncio.sleep(0))

        self.run(client.subscribe(subject, queue, cb=note))
        self.run(client.flush())

    def serve(self, name, client, plan):
        """As the service's sidecar would."""
        for subscription in plan.services[name].sidecar.subscriptions:
            self.listen(name, client, f"{names.DELIVER}.{subscription.alias}", names.DAPR_DURABLE, ack=True)

    def publish(self, name, client, *subjects):
        """Steadily, in turn, until the context ends."""

        async def one(subject):
            payload = f"{name}-{next(self._ids)}"
            with suppress(OSError, TimeoutError, nats.errors.Error):
                reply = await client.request(subject, payload.encode(), 2, headers={"Nats-Msg-Id": payload})
                if stream := (ack := json.loads(reply.data)).get("seq") and ack["stream"]:
                    self.acknowledged[name][payload] = subject, stream, ack["seq"]

        async def steadily():
            async with asyncio.TaskGroup() as group:
                for subject in cycle(subjects):
                    group.create_task(one(subject))
                    await asyncio.sleep(0.02)

        self._loop.call_soon_threadsafe(lambda: self._tasks.append(self._loop.create_task(steadily())))

    def next_acknowledged(self, name, subject):
        """The id of a message that is published from now on."""
        first = next(self._ids)

        def found():
            acknowledged = dict(self.acknowledged[name])
            return [key for key, (on, *_) in acknowledged.items() if on == subject and int(key.split("-")[-1]) > first]

        return eventually(found)[0]

    def assert_hears(self, reader, writer, subject):
        """Some message from now on. A plain subscriber misses those that come while it reconnects."""
        eventually(lambda: self._heard_soon(reader, self.next_acknowledged(writer, subject)))

    def _heard_soon(self, reader, key):
        with suppress(AssertionError):
            return eventually(lambda: key in self.heard[reader], timeout=2)
        return False

    def assert_delivered(self, writer, reader, subject):
        """Every message on the subject that was acknowledged so far, which must be flowing still."""
        self.next_acknowledged(writer, subject)
        owed = {key for key, (on, *_) in dict(self.acknowledged[writer]).items() if on == subject}
        with suppress(AssertionError):
            eventually(lambda: owed <= set(self.heard[reader]), timeout=60)
        lost = sorted(self.acknowledged[writer][key] for key in owed - set(self.heard[reader]))
        assert not lost, f"{len(lost)} of {len(owed)} never came: {lost[:10]}"
