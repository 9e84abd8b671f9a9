"""Leaks through JetStream, whose API reads and writes on a user's behalf and asks none of its permissions."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from provision.analysis import Finding
from provision.analysis.bus import Bus
from provision.analysis.jetstream_api import API, Request, requests_in
from provision.audit.leaks import commands
from provision.audit.leaks.neighbours import Witness
from provision.audit.leaks.suspect import Suspect, observed, subscribing
from provision.audit.rights import is_inbox, messages
from provision.subjects import EVERYTHING, NOTHING, Pattern, SubjectSet, covers, parse

_BUCKET_STREAMS = ("KV_", "OBJ_")
_PIN = "allow only `$JS.API.CONSUMER.CREATE.<stream>.*.<filter>`, or only the use of a consumer that exists"
_READS = {
    "consumer": ("own-consumer", "it may create a consumer, which asks no subscribe permission", _PIN),
    "pull": (
        "others-consumer",
        "it may pull from a consumer that is not limited to its subjects",
        "name its own consumer",
    ),
    "get": (
        "direct-get",
        "it may get stored messages by request",
        "allow only `$JS.API.DIRECT.GET.<stream>.<subject>`",
    ),
    "snapshot": ("stream-snapshot", "it may take a snapshot of the stream", "deny `$JS.API.STREAM.SNAPSHOT.>`"),
    "stream": (
        "own-stream",
        "it may make a stream that copies any subject",
        "deny `$JS.API.STREAM.CREATE.>` and `UPDATE.>`",
    ),
}
_FILTER_LIST = (
    "consumer-filter-list",
    "its rights pin a consumer's filter, yet admit the request with none, which takes any list of filters",
    "deny `$JS.API.CONSUMER.CREATE.*`, `$JS.API.CONSUMER.CREATE.*.*` and `$JS.API.CONSUMER.DURABLE.>`",
)
_BUCKET = (
    "whole-bucket",
    "its rights on the bucket's stream cover every key",
    "allow only `$JS.API.DIRECT.GET.KV_<bucket>.$KV.<bucket>.<key>`, and pin consumers to the same keys",
)


def stream_leaks(suspect: Suspect) -> Iterator[Finding]:
    account = suspect.bus.account
    if not account.has_jetstream or (account.unlisted_streams and not account.streams and not _may_ask(suspect)):
        return
    requests = _requests(suspect.writes.within(API), suspect.bus)
    if requests and suspect.reads and not suspect.reads >= EVERYTHING:
        yield from _reads(suspect, requests)
    yield from _writes(suspect, requests)


@lru_cache(maxsize=256)
def _requests(subjects: SubjectSet, bus: Bus) -> list[Request]:
    """Many users have the same rights on the API."""
    return list(requests_in(subjects, bus.stored, unlisted=bus.account.unlisted_streams))


def _may_ask(suspect: Suspect) -> bool:
    return not suspect.publish.allow or any(each[0] in "$*>" for each in suspect.publish.allow)


def _reads(suspect: Suspect, requests: list[Request]) -> Iterator[Finding]:
    """One leak for each line of the permissions, and one more if it opens a bucket."""
    reported = set()
    for request in requests:
        at, is_bucket = suspect.place_admitting("publish", request.subject), request.stream.startswith(_BUCKET_STREAMS)
        if (at, is_bucket) in reported or not (hidden := _hidden(suspect, request, is_bucket)):
            continue
        origins = suspect.neighbours.routes.handed_out(suspect.bus, request, among=hidden)
        if witness := _likeliest(suspect, request, hidden) or suspect.neighbours.writer(suspect.user, hidden, origins):
            reported.add((at, is_bucket))
            is_list = request.use == "consumer" and not request.filter and _pins_a_filter(suspect)
            rule, how, fix = _BUCKET if is_bucket else _FILTER_LIST if is_list else _READS[request.use]
            if request.stream not in suspect.bus.stored and request.use != "stream":
                how += f", if {'any stream' if request.any_stream else f'the stream {request.stream}'} stores that"
                request = _on_a_likely_stream(suspect, request, witness.ours)
            yield suspect.leak(rule, at, "subscribe", witness, how, fix, _reading(suspect, request, witness, is_list))


def _hidden(suspect: Suspect, request: Request, is_bucket: bool) -> SubjectSet:
    """What the permissions seem to keep from the user. A filter or a consumer that they spell out is meant."""
    hidden = EVERYTHING - suspect.reads
    if is_bucket:
        hidden -= suspect.writes  # Who may write a key is taken to be meant to read it.
    if (request.use == "pull" and request.consumer) or _is_spelt_out(suspect, request, is_bucket):
        is_known = request.filter or (request.stream, request.consumer) in suspect.bus.filters
        return (
            hidden & SubjectSet.of(*(each for each in suspect.subscribe.deny if each != ">")) if is_known else NOTHING
        )
    return hidden


def _is_spelt_out(suspect: Suspect, request: Request, is_bucket: bool) -> bool:
    """Whether an allow names this very filter, and it is less than the whole stream."""
    if not request.filter or request.filter[2 if is_bucket else 0 :] in ((">",), ()):
        return False
    return any(covers(parse(each), parse(request.subject)) for each in suspect.publish.allow if each[:3] == "$JS")


def _likeliest(suspect: Suspect, request: Request, hidden: SubjectSet) -> Witness | None:
    """Of a stream that no file describes, the subjects that start with its name, and those that are denied."""
    if request.stream in suspect.bus.stored or request.filter or request.use == "stream":
        return None
    denied = SubjectSet.of(*(each for each in suspect.subscribe.deny if each != ">"))
    wanted = (NOTHING if request.any_stream else hidden.within((request.stream.lower(), ">"))) | (hidden & denied)
    return suspect.neighbours.writer(suspect.user, wanted, named=True)


def _pins_a_filter(suspect: Suspect) -> bool:
    return any(
        len(pattern) > 6 and pattern[:4] == parse("$JS.API.CONSUMER.CREATE") and pattern[6] != ">"
        for pattern in map(parse, (*suspect.publish.allow, *suspect.publish.deny))
    )


def _on_a_likely_stream(suspect: Suspect, request: Request, stored: str) -> Request:
    """Where any name will do, the one that people give the stream of such a subject."""
    name = stored.partition(".")[0].upper()
    subject = request.subject.replace(f".{request.stream}", f".{name}", 1)
    fits = request.any_stream and name.isalnum() and not request.filter and subject in suspect.writes
    return request._replace(stream=name, subject=subject) if fits else request


def _reading(suspect: Suspect, request: Request, witness: Witness, is_list: bool) -> tuple[str, ...]:
    assert witness.user
    reads = suspect.reads
    inbox = (SubjectSet([term for term in reads.terms if is_inbox(term.pattern)]) or reads).example()
    body = _body(request, witness.ours, inbox, is_list)
    steps = [
        commands.publish(witness.user, witness.theirs),
        commands.publish(suspect.user, request.subject, body, None if request.steers else inbox),
    ]
    needs = f"needs a stream {request.stream} that stores {witness.ours}"
    notes = [commands.note(f"{needs}, and that consumer" if request.use == "pull" else needs)]
    if request.use == "stream":
        return (*subscribing(suspect.user, inbox), *reversed(steps))
    return (*notes, *subscribing(suspect.user, inbox), *steps)


def _body(request: Request, stored: str | None, deliver: str, is_list: bool = False) -> Any:
    """The body of a request that has the server send `stored`, or whatever it holds, to `deliver`."""
    if request.use == "consumer":
        config: dict[str, Any] = {"deliver_subject": deliver}
        if ".DURABLE." in request.subject:
            config["durable_name"] = request.subject.rpartition(".")[2]
        if request.filter:
            config["filter_subject"] = ".".join(map(str, request.filter))
        elif stored:
            config |= {"filter_subjects": [stored]} if is_list else {"filter_subject": stored}
        return {"stream_name": request.stream, "config": config}
    if request.use == "stream":
        return {"name": request.stream, "subjects": [stored], "republish": {"src": stored, "dest": deliver}}
    if request.use == "snapshot":
        return {"deliver_subject": deliver}
    return {"last_by_subj": stored} if request.use == "get" and not request.filter else ""


def _writes(suspect: Suspect, requests: list[Request]) -> Iterator[Finding]:
    """The server sends an answer to any reply subject, and a consumer's messages to any deliver subject."""
    writes, bus = suspect.writes, suspect.bus
    if writes >= EVERYTHING:
        return
    asked = _answered(suspect)
    steering = next((request for request in requests if request.use == "consumer"), None)
    witness = _target(suspect, mapped=True) if asked else None
    if asked and witness:
        sending = commands.publish(suspect.user, asked, "" if asked[0] == "$" else commands.PAYLOAD, witness.ours)
        how = f"the server answers its publish to {asked} at any reply subject that it names"
        fix = "no permission stops this: move this user to an account of its own, which imports only what it needs"
        at = suspect.place_admitting("publish", (bus.mapped(SubjectSet.of(asked)) & writes or writes).example())
        yield suspect.leak("reply-subject", at, "publish", witness, how, fix, observed(witness, sending))
    if steering and (witness := _target(suspect, mapped=False) if bus.account.mappings else witness):
        yield from _delivery(suspect, steering, witness)


def _delivery(suspect: Suspect, request: Request, witness: Witness) -> Iterator[Finding]:
    """A consumer delivers only while someone subscribes to that very subject, which a stream does not."""
    steps = [commands.publish(suspect.user, request.subject, _body(request, None, witness.ours))]
    if witness.stream:
        starter = (
            suspect.user if witness.ours in suspect.reads else suspect.neighbours.subscriber(suspect.user, witness.ours)
        )
        if not starter:
            return
        steps[:0] = subscribing(starter, witness.ours)
    needed = commands.note(f"needs a stream {request.stream} that holds a message for this consumer")
    how = "it may create a consumer, which delivers to any subject that it names"
    fix = "create its consumers for it and take this right away, or move it to an account of its own"
    at = suspect.place_admitting("publish", request.subject)
    yield suspect.leak("deliver-subject", at, "publish", witness, how, fix, (needed, *observed(witness, *steps)))


def _answered(suspect: Suspect) -> str | None:
    """A subject on which the server itself answers this user."""
    writes, bus = suspect.writes, suspect.bus
    if asked := writes.within(API):
        return "$JS.API.INFO" if "$JS.API.INFO" in asked else _handled(asked)
    stored = (writes & SubjectSet.of(*stream.listens) for stream in bus.listening(writes))
    return next((sent.example() for each in stored if (sent := bus.unmapped(each))), None)


def _handled(asked: SubjectSet) -> str:
    """One that the API has a handler for, where the permission ends in a wildcard that leaves the choice open."""
    known: list[Pattern] = [parse(f"$JS.API.{each}") for each in ("STREAM.INFO.*", "STREAM.NAMES", "CONSUMER.INFO.*.*")]
    return next((found for pattern in known if (found := asked.within(pattern))), asked).example()


def _target(suspect: Suspect, *, mapped: bool) -> Witness | None:
    """A subject that the user may not publish, and that matters to someone else. What it is denied comes first."""
    bus, neighbours = suspect.bus, suspect.neighbours
    allowed = bus.unmapped(suspect.writes) if mapped else suspect.writes
    for barred in (*(each for each in suspect.publish.deny if each != ">"), ">"):
        if not (subjects := messages(SubjectSet.of(barred) - allowed)):
            continue
        if witness := neighbours.listener(suspect.user, subjects, mapped=mapped, named=True):
            return witness
        # Where the streams are not known, what another user publishes by name is taken to be stored.
        if bus.account.unlisted_streams and (witness := neighbours.writer(suspect.user, subjects, named=True)):
            return witness._replace(stream="unlisted")
    return None
