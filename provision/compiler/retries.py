"""How a subscription's retry policy sets its consumer's timing."""

from math import ceil
from typing import NamedTuple

DEFAULT_HANDLER_TIME = 1.0
DEFAULT_RETRIES = 3
RETRY_DELAY = 1.0
_WANTED_ACK_WAIT = 120
_MOST_PENDING = 64


class Timing(NamedTuple):
    ack_wait: float
    max_ack_pending: int


def consumer_timing(handler_time: float | None, retries: int, consumers: int) -> Timing:
    """Dapr handles one message at a time, so the last one in flight waits for all the others and their retries."""
    slowest = (retries + 1) * (handler_time or DEFAULT_HANDLER_TIME) + retries * RETRY_DELAY
    pending = max(2, min(_MOST_PENDING, int(_WANTED_ACK_WAIT / (slowest * consumers))))
    return Timing(ceil((pending * consumers + 1) * slowest), pending)
