"""How a subscription's retry policy sets its consumers' timing.

A sidecar handles a subscription's messages one at a time, while the server's clock runs for all that it has sent. So
`ack_wait`, which is also how long a killed sidecar's messages stay away, must cover every message in flight.
"""

from math import ceil
from typing import NamedTuple

from provision.policy import model

DEFAULT_HANDLER_TIME = 1.0
RETRY_DELAY = 1.0
_RETRIES_BEFORE_A_LETTER = 3
_WANTED_ACK_WAIT = 30
_LEAST_ACK_WAIT = 5  # However fast the handler, a pause of the machine should repeat nothing.
_MOST_PENDING = 128
_LEAST_PENDING = 8  # Fewer would leave replicas idle.
_LEAST_PENDING_FOR_EVER = 16  # With no dead letter, a message that always fails keeps its place in flight.


class Timing(NamedTuple):
    ack_wait: float
    max_ack_pending: int


def default_retries(dapr: model.Dapr) -> int:
    """Retries in the sidecar hold up the messages behind. With no dead letter to put off, the broker spaces them."""
    may_dead_letter = dapr.runtime_topics or any(each.dead_letter for each in dapr.subscriptions)
    return _RETRIES_BEFORE_A_LETTER if may_dead_letter else 0


def consumer_timing(
    retries: int, handler_time: float | None = None, *, consumers: int = 1, dead_letter: bool = False
) -> Timing:
    """For each of the consumers, one in each stream, that feed one subscription."""
    slowest = (retries + 1) * (handler_time or DEFAULT_HANDLER_TIME) + retries * RETRY_DELAY
    least = ceil(_LEAST_PENDING / consumers) if dead_letter else _LEAST_PENDING_FOR_EVER
    pending = max(least, min(_MOST_PENDING, int(_WANTED_ACK_WAIT / (slowest * consumers))))
    return Timing(max(_LEAST_ACK_WAIT, ceil((pending * consumers + 1) * slowest)), pending)
