"""Single questions to a broker, each with its control."""

from collections.abc import Iterable

from provision.api import CompiledPolicy
from provision.broker import Broker
from provision.policy import Action
from provision.verify.attempts import Attempt, Check
from provision.verify.bench import Bench
from provision.verify.probing import try_all
from provision.verify.trials import Trials

_ASSERTION = Check("test", "assertion", "the broker does as a test expects")


class Prober:
    def __init__(self, compiled: CompiledPolicy, broker: Broker) -> None:
        self._broker, self._trials = broker, Trials(compiled)

    async def expect(self, services: Iterable[str], action: Action, pattern: str, *, allowed: bool) -> list[Attempt]:
        """That each service has the whole of a pattern, or else no part of it."""
        trials = [
            trial
            for service in services
            for subject in self._trials.examples(service, action, pattern, whole=allowed)
            for trial in self._trials.expecting(_ASSERTION, service, action, subject, allowed)
        ]
        async with Bench.open(self._broker, self._trials.cast) as bench:
            return await try_all(bench, trials)
