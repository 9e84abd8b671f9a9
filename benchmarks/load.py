"""Load from the `nats` command. Each kind gives its messages a second."""

import csv
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measure import timed, until
from benchmarks.sites import Site
from provision.plan import names

POLICY = """
version: 1
name: rates
channels:
  ticks: {subjects: [ticks.>], publishers: [till, talker], subscribers: [screen]}
  chat: {subjects: [chat.>], publishers: [talker], subscribers: [talker, screen]} # Its writer reads it: a lane.
  quotes: {subjects: [quotes.>], requesters: [till], responders: [screen]}
  orders: {subjects: [orders.>], publishers: [till], subscribers: [billing]}
streams:
  orders: {subjects: [orders.>]}
services:
  till: {}
  talker: {}
  screen: {}
  billing: {dapr: {subscriptions: {topic: orders.>, route: /in, handler_time: 10ms}}}
"""
_PATIENCE = 120
_TICK = 0.01  # The least processor time that the system reports.


class Load:
    """`deliveries` is where the consumer's messages reach `billing`. `scale` multiplies every count."""

    def __init__(self, site: Site, deliveries: str, scale: float) -> None:
        self.site, self._deliveries, self._scale = site, deliveries, scale
        self._count = 0

    def server_time(self, kind: Callable[["Load"], float]) -> float:
        """The server's processor time for each message of this kind. It varies far less than a rate does."""
        before = sum(self.site.process.cpu_times()[:2])
        kind(self)
        return max(_TICK, sum(self.site.process.cpu_times()[:2]) - before) / self._count

    def core(self, subject: str = "ticks.new", writer: str = "till") -> float:
        """As the subscriber gets them."""
        count = 300_000  # Few enough that the server never drops a slow subscriber.
        with self._listening("screen", subject, *self._bench("screen", count, "sub", subject)) as subscriber:
            self._run(writer, *self._bench(writer, count, "pub", subject))
            subscriber.wait(_PATIENCE)
        return self._rate("screen", count)

    def requests(self) -> float:
        with self._listening("screen", "quotes.new", "bench", "service", "serve", "quotes.new", "--no-progress"):
            return self._sent(6_000, "service", "request", "quotes.new")

    def one_at_a_time(self) -> float:
        return self._stored(8_000, "sync")

    def pipelined(self) -> float:
        return self._stored(30_000, "async")

    def delivery(self) -> float:
        """Of the whole backlog, each message acknowledged."""
        count = self._count = self.site.consumer()["num_pending"]
        options = ("--queue", names.DAPR_DURABLE, "--ack", "--raw", f"--count={count}")
        seconds = timed(lambda: self._run("billing", "subscribe", self._deliveries, *options))
        until(lambda: not self.site.consumer()["num_pending"])
        return count / seconds

    def _stored(self, count: int, mode: str) -> float:
        """Before its clock starts, `nats bench` looks the stream up, which no service can. A stand-in answers."""
        backlog, look_up = self.site.consumer()["num_pending"], "quotes.api.STREAM.INFO.orders"
        with self._listening("screen", look_up, "reply", look_up, '{"config": {"name": "orders"} }'):
            rate = self._sent(count, "js", "pub", mode, "orders.new", "--stream=orders", "--js-api-prefix=quotes.api")
        until(lambda: self.site.consumer()["num_pending"] == backlog + self._scaled(count))
        return rate

    def _scaled(self, count: int) -> int:
        return round(count * self._scale)

    def _sent(self, count: int, *arguments: str) -> float:
        self._run("till", *self._bench("till", count, *arguments))
        return self._rate("till", count)

    def _bench(self, service: str, count: int, *arguments: str) -> list[str]:
        self._figures(service).unlink(missing_ok=True)
        return [
            "bench",
            *arguments,
            f"--msgs={self._scaled(count)}",
            "--no-progress",
            f"--csv={self._figures(service)}",
        ]

    def _figures(self, service: str) -> Path:
        return self.site.folder / f"{service}.csv"

    def _rate(self, service: str, count: int) -> float:
        (row,) = csv.DictReader(self._figures(service).read_text().splitlines())
        self._count = self._scaled(count)
        return self._count / float(row["DurationSecs"])  # Its own rate counts a request twice.

    @contextmanager
    def _started(self, service: str, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
        creds = self.site.folder / "creds" / f"{service}.creds"
        command = ["nats", "--no-context", "--server", self.site.url, *[f"--creds={creds}"] * creds.exists()]
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.site.folder)}
        with (
            (self.site.folder / f"{service}.log").open("wb") as log,
            subprocess.Popen([*command, *arguments], env=environment, stdout=subprocess.DEVNULL, stderr=log) as client,
        ):
            try:
                yield client
            finally:
                client.kill()

    def _run(self, service: str, *arguments: str) -> None:
        with self._started(service, *arguments) as client:
            if client.wait(_PATIENCE):
                raise RuntimeError((self.site.folder / f"{service}.log").read_text()[-2000:])

    @contextmanager
    def _listening(self, service: str, subject: str, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
        def is_heard() -> bool:
            clients = self.site.monitor("/connz?subs=1")["connections"]
            return any(subject in client.get("subscriptions_list", ()) for client in clients)

        until(lambda: not is_heard())
        with self._started(service, *arguments) as client:
            until(is_heard)
            yield client
