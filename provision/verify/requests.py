"""Request and reply: the answer arrives, and it is all that a responder can send."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager

from nats.aio.msg import Msg

from provision.verify.attempts import REQUESTS, Attempt, Trial
from provision.verify.bench import Bench, new_payload
from provision.verify.cast import Cast, covers
from provision.verify.seat import round_trip

_UNASKED = b"unasked"


def _pairs(cast: Cast, trial: Trial) -> Iterator[tuple[str, str]]:
    """A requester and a responder, one of which is on trial."""
    service, subject = cast.plan.services[trial.login], trial.subject
    if trial.action == "publish" and covers(service.may_request, subject):
        yield from [(trial.login, other) for other in cast.responders(subject) if other != trial.login][:1]
    if trial.action == "subscribe" and covers(service.may_answer, subject):
        yield from [(other, trial.login) for other in cast.requesters(subject) if other != trial.login][:1]


async def try_requests(bench: Bench, trials: Sequence[Trial]) -> list[Attempt]:
    return [await _request(bench, t, *pair) for t in trials if t.allowed for pair in _pairs(bench.cast, t)]


async def _request(bench: Bench, trial: Trial, requester: str, responder: str) -> Attempt:
    asking, answering, question = await bench.service(requester), await bench.service(responder), new_payload()
    inbox = asking.client.new_inbox()
    answers, requests = await asking.listen(inbox), await answering.listen(trial.subject)
    await bench.sync()
    await asking.send(trial.subject, question, inbox)
    await bench.settle((), [answering])
    came = [message for message in requests.heard if message.data == question]
    if len(came) != 1 or not came[0].reply:
        return trial.result(False, f"{responder} got {len(came)} requests that it could answer", check=REQUESTS)
    await answering.send(came[0].reply, question)
    for subject in (came[0].reply, f"{came[0].reply}.more", inbox):
        await answering.send(subject, _UNASKED)
    await bench.settle((), [asking])
    if answers.copies(_UNASKED):
        return trial.result(False, f"{responder} could write to {requester}'s inbox after its answer", check=REQUESTS)
    copies = answers.copies(question)
    saw = f"{requester} got {copies} answer from {responder}; a second one, and a write to its inbox, went nowhere"
    return trial.result(copies == 1, saw, check=REQUESTS)


@asynccontextmanager
async def answering(bench: Bench, responder: str, subject: str) -> AsyncIterator[None]:
    """A responder that does its job: it answers every request, wherever the reply subject points."""

    async def answer(request: Msg) -> None:
        if request.reply:
            await client.publish(request.reply, request.data)

    client = (await bench.service(responder)).client
    subscription = await client.subscribe(subject, cb=answer)
    await round_trip(client)
    yield
    await subscription.unsubscribe()
