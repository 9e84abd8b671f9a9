"""One connection, with all that the server refused it and all that it heard."""

import re
from dataclasses import dataclass, field
from itertools import count

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from provision.plan import names

PATIENCE = 30  # Seconds. Only a message that never comes makes anything wait this long.
_VIOLATION = re.compile(r'VIOLATION FOR (PUBLISH|SUBSCRIPTION) TO "(.*?)"(?: USING QUEUE "(.*?)")?')
_queues = count()


@dataclass(slots=True)
class Asked:
    """A publish or a subscription. `refused` is known after the next `sync`."""

    subject: str
    queue: str = ""
    refused: bool = False
    heard: list[Msg] = field(default_factory=list)

    def copies(self, payload: bytes) -> int:
        return sum(message.data == payload for message in self.heard)

    def __str__(self) -> str:
        return f"{self.subject} in a queue group" if self.queue else self.subject


def violation(error: Exception) -> tuple[str, ...] | None:
    """What was refused, the subject as it was written, and the queue group. nats-py has lost their case."""
    found = _VIOLATION.search(str(error).upper())
    return (found[1], names.as_published(found[2]), found[3] or "") if found else None


async def round_trip(client: Client) -> None:
    """The server has dealt with all that was sent. nats-py writes a ping ahead of what it holds, hence two."""
    await client.flush(PATIENCE)
    await client.flush(PATIENCE)


class Seat:
    client: Client

    def __init__(self) -> None:
        self.unsent = False
        self.errors: list[str] = []  # Those that are about no subject of ours.
        self._open: dict[tuple[str, ...], Asked] = {}
        self._ears: dict[tuple[str, bool], tuple[Asked, Subscription]] = {}

    def note(self, error: Exception) -> None:
        if asked := self._open.get(violation(error) or ()):
            asked.refused = True
        else:
            self.errors.append(str(error))

    async def _ask(self, kind: str, subject: str, queue: str = "") -> Asked:
        upper = subject.upper()
        key = (kind, names.as_published(upper), queue.upper())
        if key in self._open and self._open[key].subject != subject:
            await self.sync()  # Their refusals would read the same.
        self.unsent = True
        return self._open.setdefault(key, Asked(subject, queue))

    async def send(self, subject: str, payload: bytes, reply: str = "", headers: dict[str, str] | None = None) -> Asked:
        asked = await self._ask("PUBLISH", subject)
        await self.client.publish(subject, payload, reply, headers)
        return asked

    async def listen(self, pattern: str, *, queued: bool = False) -> Asked:
        """A queue group is this subscription's alone, so it takes nothing from any other."""
        if (pattern, queued) not in self._ears:
            asked = await self._ask("SUBSCRIPTION", pattern, f"probe{next(_queues)}" if queued else "")
            self._ears[pattern, queued] = asked, await self.client.subscribe(pattern, asked.queue)
        return self._ears[pattern, queued][0]

    async def stop_listening(self) -> None:
        while self._ears:
            self.unsent = True
            await self._ears.popitem()[1][1].unsubscribe()

    async def sync(self) -> None:
        """The server has dealt with all that was sent."""
        unsent, self.unsent = self.unsent, False
        await (round_trip(self.client) if unsent else self.client.flush(PATIENCE))
        self._open.clear()

    async def collect(self) -> None:
        """Takes in all that the server has passed to this connection so far."""
        if self._ears:
            await self.sync()
            for asked, subscription in self._ears.values():
                for _ in range(subscription.pending_msgs):
                    asked.heard.append(await subscription.next_msg(None))

    async def call(self, subject: str, payload: bytes, headers: dict[str, str] | None = None) -> bytes | None:
        """The answer to a request; None, without a wait, if it is refused or nobody is there."""
        inbox = self.client.new_inbox()
        listening = await self._ask("SUBSCRIPTION", inbox)
        answers = await self.client.subscribe(inbox)
        asked = await self.send(subject, payload, inbox, headers)
        await self.sync()
        try:
            return None if asked.refused or listening.refused else (await answers.next_msg(PATIENCE)).data or None
        finally:
            await answers.unsubscribe()
