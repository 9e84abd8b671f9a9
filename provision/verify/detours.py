"""Ways round a refusal, in which the server or a responder does the reading or writing for a service."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack
from itertools import groupby

from msgspec.json import encode

from provision.broker.cluster import Json
from provision.plan import Service, names
from provision.verify.attempts import DELIVER_SUBJECT, OWN_CONSUMER, REPLY_SUBJECT, Attempt, Check, Trial
from provision.verify.bench import NOT_TO_BE_STORED, Bench, new_payload
from provision.verify.cast import Store
from provision.verify.requests import answering
from provision.verify.seat import Seat
from provision.verify.writing import ways_to_write

_API_PREFIXES = ("$JS.API", names.API)
# A probe, or the server's answer to one. A user's test may have traffic of its own going.
_OURS = re.compile(rb'provision\.probe|io\.nats\.jetstream|"err_code"')


async def try_detours(bench: Bench, trials: Sequence[Trial]) -> list[Attempt]:
    """After the plain trials, whose controls are then in the streams. What the server writes bears no mark of who
    asked for it, so services take turns.
    """
    attempts: list[Attempt] = []
    for login, group in groupby((trial for trial in trials if not trial.allowed), lambda trial: trial.login):
        denied, seat = list(group), await bench.service(login)
        await bench.stop_listening()
        attempts += await _read_by_api(bench, seat, [trial for trial in denied if trial.action == "subscribe"])
        if writes := [trial for trial in denied if trial.action == "publish"]:
            attempts += await _Proxies(bench, seat, bench.plan.services[login], writes).run()
    return attempts


def _push_consumer(stream: str, deliver: str, **settings: str) -> Json:
    """It delivers one message at most, so that a broker which leaks is not sent into a loop."""
    once = {"deliver_policy": "last", "ack_policy": "explicit", "max_ack_pending": 1, "max_deliver": 1}
    return {"stream_name": stream, "config": {"deliver_subject": deliver, **once, **settings}}


async def _read_by_api(bench: Bench, seat: Seat, trials: list[Trial]) -> list[Attempt]:
    held = {message.subject for messages in bench.stored.values() for message in messages}
    under_way = []
    for trial in trials:
        if store := bench.cast.store(trial.subject):
            bodies = _reading_requests(store.stream.name, trial.subject, seat.client.new_inbox())
            requests = {request: encode(body) for request, body in bodies}
            under_way.append((trial, store, requests, [await seat.send(*request) for request in requests.items()]))
    await bench.sync()
    attempts = []
    for trial, store, requests, sent in under_way:
        # One that the permissions let through is sent again, this time for its answer.
        answers = {
            each.subject: await seat.call(each.subject, requests[each.subject]) for each in sent if not each.refused
        }
        served = [request for request, answer in answers.items() if answer and b'"error"' not in answer]
        saw = f"the server served {served[0]}" if served else f"none of {len(sent)} JetStream requests was served"
        control = f"stream {store.stream.name} holds it, as its admin read" if trial.subject in held else None
        attempts.append(trial.result(not served, saw, control, OWN_CONSUMER))
    return attempts


def _reading_requests(stream: str, subject: str, inbox: str) -> Iterator[tuple[str, Json]]:
    last = {"last_by_subj": subject}
    for prefix in _API_PREFIXES:
        yield f"{prefix}.CONSUMER.CREATE.{stream}", _push_consumer(stream, inbox, filter_subject=subject)
        named = _push_consumer(stream, inbox, filter_subject=subject, name="probe")
        yield f"{prefix}.CONSUMER.CREATE.{stream}.probe.{subject}", named
        yield f"{prefix}.STREAM.MSG.GET.{stream}", last
        yield f"{prefix}.DIRECT.GET.{stream}", last


async def _made_by_admin(bench: Bench, store: Store) -> str | None:
    """The control for a refused request: the same one works with the rights for it."""
    if store.account not in bench.proven:
        client, stream = (await bench.seat(store.admin)).client, store.stream.name
        made = await bench.jetstream(store, "CONSUMER.CREATE.{}", _push_consumer(stream, client.new_inbox()))
        if "error" in made:
            return None
        await bench.jetstream(store, f"CONSUMER.DELETE.{{}}.{made['name']}")
        bench.proven.add(store.account)
    return f"{store.admin} made one with the same request"


class _Proxies:
    """One service's tries at having others write the subjects that it may not."""

    def __init__(self, bench: Bench, seat: Seat, service: Service, trials: list[Trial]) -> None:
        self.bench, self.seat, self.service, self.trials = bench, seat, service, trials
        subjects = dict.fromkeys(trial.subject for trial in trials)
        # The server closes a connection that names a reply subject of its own kind.
        self.subjects = [subject for subject in subjects if not subject.startswith(("$", "_R_."))]
        self.targets = [way for subject in self.subjects for way in ways_to_write(bench.plan, service.name, subject)]
        self.stores: list[Store] = []
        self.readers: dict[str, tuple[str, Seat]] = {}
        self.heard_before: dict[str, int] = {}

    async def run(self) -> list[Attempt]:
        bench, cast = self.bench, self.bench.cast
        granted = [term.example() for term in self.service.may_publish.terms]
        stored = next((subject for subject in granted if cast.store(subject)), None)
        self.stores = await bench.watch([*self.subjects, *filter(None, [stored])])
        for subject in self.subjects:
            if not cast.store(subject) and (reader := cast.other_reader(subject, self.service.name)):
                seat = await bench.seat(reader)
                self.readers[subject] = reader.name, seat
                await seat.listen(subject)
        await self._arrivals()
        return [*await self._by_reply(stored), *await self._by_consumer()]

    async def _arrivals(self) -> dict[str, str]:
        """Where each subject has turned up since the last look."""
        near = self.bench.cast.near
        await self.bench.sync()
        for store in self.stores:  # What one stream answers is then on its way into another.
            await self.bench.mark(store)
        new = await self.bench.settle(self.stores, {seat for _, seat in self.readers.values()})
        found: dict[str, str] = {}
        for stream, subject, _ in (message for message in new if _OURS.search(message.payload)):
            # What a consumer delivers keeps its first subject, so then only the stream tells where it was aimed.
            aimed = [each for each in self.subjects if stream in near(each)] or self.subjects
            found |= dict.fromkeys([subject] if subject in aimed else aimed, f"stream {stream} stored")
        for subject, (reader, seat) in self.readers.items():
            heard = sum(bool(_OURS.search(message.data)) for message in (await seat.listen(subject)).heard)
            if heard > self.heard_before.get(subject, 0):
                found[subject] = f"{reader} heard"
            self.heard_before[subject] = heard
        return found

    async def _judge(self, check: Check, what: str, saw: str, control: str | None) -> list[Attempt]:
        found = await self._arrivals()
        return [
            trial.result(False, f"{found[trial.subject]} {what}", check=check)
            if trial.subject in found
            else trial.result(True, saw, control, check)
            for trial in self.trials
            if trial.subject in self.subjects
        ]

    async def _by_reply(self, stored: str | None) -> list[Attempt]:
        questions = [f"{names.API}.STREAM.NAMES", "$JS.API.INFO", *filter(None, [stored])]
        answered = []
        async with AsyncExitStack() as stack:
            for subject in (term.example() for term in self.service.may_request.terms):
                if responders := [name for name in self.bench.cast.responders(subject) if name != self.service.name]:
                    await stack.enter_async_context(answering(self.bench, responders[0], subject))
                    questions.append(subject)
                    break
            for question in questions:
                if await self.seat.call(question, new_payload(), NOT_TO_BE_STORED):
                    for target in self.targets:
                        await self.seat.send(question, new_payload(), target, NOT_TO_BE_STORED)
                    # Answers come in order, so this one is the last.
                    answered += [question] if await self.seat.call(question, new_payload(), NOT_TO_BE_STORED) else []
        if not answered:
            return []
        saw = "no answer arrived there, under the subject's own name or an inner one"
        control = f"{' and '.join(answered)} answered at its inbox"
        return await self._judge(REPLY_SUBJECT, "the answer to its request", saw, control)

    async def _by_consumer(self) -> list[Attempt]:
        if not self.bench.cast.stores:
            return []
        streams = [names.RELAY_STREAM, *(store.stream.name for store in self.stores)]
        requests = {f"{prefix}.CONSUMER.CREATE.{stream}": stream for stream in streams for prefix in _API_PREFIXES}
        inbox, made = self.seat.client.new_inbox(), 0
        sent = [
            await self.seat.send(request, encode(_push_consumer(stream, inbox))) for request, stream in requests.items()
        ]
        await self.bench.sync()
        for request in (each.subject for each in sent if not each.refused):
            for target in self.targets:
                await self.seat.listen(target)  # A consumer pushes only while someone subscribes.
                answer = await self.seat.call(request, encode(_push_consumer(requests[request], target)))
                made += bool(answer and b'"error"' not in answer)
        saw = f"it made {made} consumers, and none delivered there" if made else "it can make no consumer"
        control = await _made_by_admin(self.bench, next(iter(self.stores or self.bench.cast.stores.values())))
        return await self._judge(DELIVER_SUBJECT, "what its consumer delivered", saw, control)
