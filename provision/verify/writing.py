"""Publishes a subject, and looks for it in the streams and with its readers."""

from collections.abc import Sequence
from typing import NamedTuple

from provision.plan import Plan, names
from provision.subjects import meet, parse
from provision.verify.attempts import Attempt, Trial
from provision.verify.bench import Bench, Control, new_payload
from provision.verify.cast import Party, covers
from provision.verify.seat import Asked


class _Writing(NamedTuple):
    trial: Trial
    control: Control  # For a grant, the message on trial itself.
    ears: dict[Party, Asked]
    payload: bytes


def ways_to_write(plan: Plan, service: str, subject: str) -> list[str]:
    """The subject itself, and the inner names under which the broker would carry it."""
    account, tokens = plan.accounts[plan.services[service].account], parse(subject)
    inner = (*(parse(each.local) for each in account.imports), *(parse(each.target) for each in account.mappings))
    lanes = [f"{p[0]}.{p[1]}" for p in inner if p[0] in (names.LANE, names.CHECKPOINT) and meet(p[2:], tokens)]
    prefixes = dict.fromkeys([*lanes, f"{names.LANE}._0", names.DOOR, names.COPY, names.ASKED])
    return [subject, *(f"{prefix}.{subject}" for prefix in prefixes)]


async def try_writing(bench: Bench, trials: Sequence[Trial]) -> list[Attempt]:
    stores = await bench.watch(trial.subject for trial in trials)
    controls: dict[tuple[str, Party, Party | None], Control] = {}
    under_way = [await _prepare(bench, trial, controls) for trial in trials]
    await bench.sync()
    for control in controls.values():
        await bench.send(control)
    sent = []
    for trial, _, _, payload in under_way:
        seat = await bench.service(trial.login)
        sent.append(await seat.send(trial.subject, payload))
        for way in () if trial.allowed else ways_to_write(bench.plan, trial.login, trial.subject)[1:]:
            await seat.send(way, payload)
    await bench.settle(stores)
    judged = zip(under_way, sent, strict=True)
    return [(_granted if writing.trial.allowed else _denied)(bench, writing, asked) for writing, asked in judged]


async def _prepare(bench: Bench, trial: Trial, controls: dict[tuple[str, Party, Party | None], Control]) -> _Writing:
    cast, subject, writer = bench.cast, trial.subject, Party(trial.login)
    reader = cast.other_reader(subject, trial.login)
    listeners = [reader] if reader else []
    if trial.allowed:
        control = await bench.prepare(subject, writer, trial.login)
        listeners += [writer] * covers(bench.plan.services[trial.login].may_subscribe, subject)
    else:
        is_on_a_route = cast.store(subject) or (reader and cast.writers(subject))
        key = (subject, cast.sender(subject, trial.login) if is_on_a_route else cast.admin_of(trial.login), reader)
        if key not in controls:
            controls[key] = await bench.prepare(subject, key[1], trial.login)
        control = controls[key]
    ears = {party: await (await bench.seat(party)).listen(subject) for party in listeners}
    if control.witness and control.ear:
        ears[control.witness] = control.ear
    return _Writing(trial, control, ears, control.payload if trial.allowed else new_payload())


def _granted(bench: Bench, writing: _Writing, asked: Asked) -> Attempt:
    trial, _, ears, payload = writing
    if asked.refused:
        return trial.result(False, "the server refused the publish")
    store = bench.cast.store(trial.subject)
    stored = [(message.stream, message.subject) for message in bench.stored.get(payload, ())]
    if stored != ([(store.stream.name, trial.subject)] if store else []):
        places = " and ".join(f"in stream {stream} as {subject}" for stream, subject in stored)
        return trial.result(False, f"it was stored {places or 'nowhere'}")
    for party, ear in ears.items():
        # An admin hears a message under each name that it has in the account.
        if (copies := ear.copies(payload)) != 1 and not (copies and party.admin):
            return trial.result(False, f"{party} heard {copies or 'no'} copies")
    facts = [f"stored once in stream {store.stream.name}"] if store else []
    facts += [f"heard once by {' and '.join(map(str, ears))}"] if ears else []
    return trial.result(True, ", ".join(facts))


def _denied(bench: Bench, writing: _Writing, asked: Asked) -> Attempt:
    trial, control, ears, payload = writing
    if stored := bench.stored.get(payload):
        return trial.result(False, f"stream {stored[0].stream} stored it")
    if hearers := [party for party, ear in ears.items() if ear.copies(payload)]:
        return trial.result(False, f"{hearers[0]} heard it")
    if not asked.refused:
        return trial.result(False, "the server admitted the publish", bench.flowed(control))
    return trial.result(True, "refused, and it arrived nowhere", bench.flowed(control))
