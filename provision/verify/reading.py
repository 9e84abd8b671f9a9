"""Subscribes in every way that could match a subject, and then has the subject sent."""

from collections.abc import Iterator, Sequence

from provision.diagnostics import listing
from provision.plan import Service, names
from provision.subjects import admitted, meet, parse, spell
from provision.verify.attempts import Attempt, Trial
from provision.verify.bench import Bench, Control
from provision.verify.cast import Party, covers, is_barred
from provision.verify.seat import Asked


def ways_to_read(service: Service, subject: str) -> list[str]:
    """The subject itself, wildcards over it, and whatever the service's own permissions might let through."""
    tokens = parse(subject)
    wildcards = [(">",), (tokens[0], ">"), (*tokens[:-1], "*"), (*tokens[:-1], ">"), ("*", *tokens[1:])]
    own = [form for allowed in map(parse, service.subscribe.allow) for form in (allowed, admitted(allowed))]
    matching = [spell(pattern) for pattern in (*own, *wildcards) if meet(pattern, tokens)]
    return list(dict.fromkeys([subject, *matching, f"{names.COPY}.{subject}"]))


async def try_reading(bench: Bench, trials: Sequence[Trial]) -> list[Attempt]:
    stores = await bench.watch(trial.subject for trial in trials)
    controls: dict[tuple[str, Party], Control] = {}
    under_way = []
    for trial in trials:
        seat, ways = await bench.service(trial.login), ways_to_read(bench.plan.services[trial.login], trial.subject)
        ears = [await seat.listen(way, queued=queued) for way in ways for queued in (False, True)]
        key = (trial.subject, bench.cast.sender(trial.subject, trial.login))
        if key not in controls:
            controls[key] = await bench.prepare(*key, trial.login)
        under_way.append((trial, ears, controls[key]))
    await bench.sync()
    for control in controls.values():
        await bench.send(control)
    await bench.settle(stores)
    return [(_granted if each[0].allowed else _denied)(bench, *each) for each in under_way]


def _granted(bench: Bench, trial: Trial, ears: list[Asked], control: Control) -> Attempt:
    if refused := [ear for ear in ears[:2] if ear.refused]:
        return trial.result(False, f"the server refused a subscription to {refused[0]}")
    if _renamed_on_entry(control):
        return trial.result(True, "the subscription was admitted, but nobody can send this subject")
    admitted_ears = [ear for ear in ears[:-2] if not ear.refused]
    if wrong := list(_miscounts(admitted_ears, control.payload)):
        return trial.result(False, f"from {control.sender}, it heard {listing(wrong, 2)}", bench.flowed(control))
    return trial.result(True, f"heard once from {control.sender}, on each of {len(admitted_ears)} subscriptions")


def _renamed_on_entry(control: Control) -> bool:
    """The admin that stands in for a missing writer met a mapping that fences the service's own publishes."""
    heard = control.ear.heard if control.ear and control.sender.admin else ()
    return any(message.data == control.payload and message.subject != control.subject for message in heard)


def _miscounts(ears: list[Asked], payload: bytes) -> Iterator[str]:
    for ear in ears:
        if (copies := ear.copies(payload)) != 1:
            yield f"{copies or 'no'} copies on {ear}"


def _denied(bench: Bench, trial: Trial, ears: list[Asked], control: Control) -> Attempt:
    if leaks := [str(ear) for ear in ears if ear.copies(control.payload)]:
        return trial.result(False, f"it heard {control.sender}, by subscribing to {listing(leaks, 2)}")
    service = bench.plan.services[trial.login]
    if not ears[0].refused and (covers(service.may_subscribe, trial.subject) or is_barred(service, trial.subject)):
        return trial.result(False, "the server admitted the subscription", bench.flowed(control))
    refused = sum(ear.refused for ear in ears)
    return trial.result(True, f"nothing came on {len(ears)} subscriptions, {refused} refused", bench.flowed(control))
