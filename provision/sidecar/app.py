"""A stand-in application: it takes what a sidecar delivers, and keeps it."""

import json
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal, NamedTuple, Self

from provision.manifests import PUBSUB
from provision.ports import LOOPBACK

IN_CODE_ROUTE = "/events"


class Event(NamedTuple):
    """One delivery. A message that is retried gives one for each attempt."""

    subject: str  # As the broker stored it. The CloudEvent's own `topic` is only the publisher's word.
    route: str
    data: Any
    id: str | None
    at: float  # On the monotonic clock.


Handler = Callable[[Event], Literal["SUCCESS", "RETRY", "DROP"] | None]


class App:
    """`in_code` gives the topics that it declares itself, each with its dead letter. By default all events succeed."""

    def __init__(self, in_code: Mapping[str, str | None] | None = None, handler: Handler | None = None) -> None:
        self.in_code = dict(in_code or {})
        self.handler = handler
        self.events: list[Event] = []
        self._arrival = threading.Condition()

    def __enter__(self) -> Self:
        self._server = _Server(self)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def wait_for(self, wanted: Callable[[Event], object], timeout: float = 30) -> Event:
        """The first such event, past or future. Raises TimeoutError."""
        deadline, seen = time.monotonic() + timeout, 0
        with self._arrival:
            while self._arrival.wait_for(lambda: len(self.events) > seen, deadline - time.monotonic()):  # noqa: B023
                if wanted(event := self.events[seen]):
                    return event
                seen += 1
        raise TimeoutError(f"no such event in {timeout:g} s; {seen} others came")

    def subscriptions(self) -> list[dict[str, object]]:
        return [
            {"pubsubname": PUBSUB, "topic": topic, "route": IN_CODE_ROUTE, "deadLetterTopic": dead_letter or ""}
            for topic, dead_letter in self.in_code.items()
        ]

    def take(self, event: Event) -> str:
        with self._arrival:
            self.events.append(event)
            self._arrival.notify_all()
        return (self.handler and self.handler(event)) or "SUCCESS"


class _Server(ThreadingHTTPServer):
    def __init__(self, app: App) -> None:
        super().__init__((LOOPBACK, 0), _Request)
        self.app = app


class _Request(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # A sidecar may be killed in the middle of a delivery.
            super().handle()

    def do_GET(self) -> None:
        self._answer(self.server.app.subscriptions() if self.path == "/dapr/subscribe" else {})

    def do_POST(self) -> None:
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"]))) or {}
        subject = self.headers["Topic"].encode("latin-1").decode()  # Dapr sends UTF-8.
        event = Event(subject, self.path, sent.get("data"), sent.get("id"), time.monotonic())
        self._answer({"status": self.server.app.take(event)})

    def log_message(self, *_: object, **__: object) -> None:
        """Requests are not logged."""

    def _answer(self, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
