"""Asks a live broker what it would allow, and lets no message into it.

A server judges a publish by its subject first, and then drops it if its reply subject is one of the server's own. So
with such a reply subject nothing is ever delivered or stored, and the two errors tell a refusal from a grant.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from provision.broker import Progress
from provision.credentials import SYSTEM
from provision.diagnostics import Unreachable
from provision.plan import names
from provision.policy import Action
from provision.verify.attempts import ADMITTED, DEEP_TOPICS, EAVESDROPPING, GRANTS, Attempt, Trial
from provision.verify.bench import Bench
from provision.verify.cast import Party, is_barred
from provision.verify.probing import batches
from provision.verify.seat import Asked, Seat

_DROPPED = "_R_.verify"
_COMPARISON = "the comparison with the plan"
Question = tuple[Party, Action, str]


def askable(trials: Sequence[Trial]) -> list[Trial]:
    """Under claims that can be shown with no message."""
    asked = (trial for trial in trials if trial.check != EAVESDROPPING)
    return [replace(trial, check=ADMITTED) if trial.check in (GRANTS, DEEP_TOPICS) else trial for trial in asked]


def with_comparison(attempts: Sequence[Attempt], *, matches: bool) -> list[Attempt]:
    """Where only the lack of an import denies a subject, a broker that departs from the plan shows nothing."""
    return [replace(each, ok=matches) if each.control == _COMPARISON else each for each in attempts]


async def ask_all(bench: Bench, trials: Sequence[Trial], progress: Progress | None = None) -> list[Attempt]:
    await _require_dropping(await bench.seat(_unrestricted(bench)))
    attempts: list[Attempt] = []
    for batch in batches(trials, "asking about grants and refusals", progress):
        questions = {trial: _questions(bench, trial) for trial in batch}
        answers = {question: await _ask(bench, *question) for question in {q for qs in questions.values() for q in qs}}
        await bench.sync()
        attempts += [_judge(trial, {q[0]: answers[q] for q in questions[trial]}) for trial in batch]
        await bench.leave()
    return attempts


def _unrestricted(bench: Bench) -> Party:
    """A service's account has no admin under strict signing keys, and a given system user may have few rights."""
    return Party(next((account.name for account in bench.plan.shared), SYSTEM), admin=True)


async def _require_dropping(seat: Seat) -> None:
    await seat.send(f"{names.SINK}.verify", b"", _DROPPED)
    await seat.sync()
    if not any("publish with reply" in error for error in seat.errors):
        raise Unreachable(
            "this server does not drop a publish with a reserved reply subject, so it cannot be asked safely\n"
            "  fix: verify the policy on a throw-away server, without --stack"
        )


def _questions(bench: Bench, trial: Trial) -> list[Question]:
    """For a refusal, the control is the same question from someone who is granted it."""
    cast, action, subject = bench.cast, trial.action, trial.subject
    asking = [Party(trial.login)]
    if not trial.allowed:
        if action == "subscribe" and not is_barred(bench.plan.services[trial.login], subject):
            return []
        holders = (cast.writers if action == "publish" else cast.readers)(subject)
        asking.append(next((Party(name) for name in holders if name != trial.login), _unrestricted(bench)))
    return [(party, action, subject) for party in asking]


async def _ask(bench: Bench, party: Party, action: Action, subject: str) -> Asked:
    seat = await bench.seat(party)
    if action == "publish":
        return await seat.send(subject, b"", _DROPPED)
    # In no queue group, and on no deliver subject: it takes nothing from anyone.
    asked = await seat.listen(subject)
    await seat.stop_listening()
    return asked


def _judge(trial: Trial, answers: dict[Party, Asked]) -> Attempt:
    if not answers:
        return trial.result(True, "not sent: its fence is that no import carries it", _COMPARISON)
    asked = answers.pop(Party(trial.login))
    control = next((f"admitted for {party}" for party, other in answers.items() if not other.refused), None)
    return trial.result(asked.refused != trial.allowed, "refused" if asked.refused else "admitted", control)
