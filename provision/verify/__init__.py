"""Shows on a real server that the broker does what the policy says."""

from collections.abc import Iterable, Sequence

from provision.api import CompiledPolicy
from provision.broker import Broker, Desired, Difference, Endpoint, Progress, observe
from provision.cases import Case
from provision.credentials import Issuer
from provision.verify.attempts import PLAN, Attempt, Check, Verification
from provision.verify.bench import Bench
from provision.verify.deployed import ask_all, askable, with_comparison
from provision.verify.prober import Prober
from provision.verify.probing import room_in_streams, try_all, try_consumers
from provision.verify.sidecars import try_sidecars
from provision.verify.trials import Trials, rule_check

__all__ = ["Attempt", "Check", "Prober", "Verification", "verify", "verify_broker", "verify_deployed"]


async def verify(
    compiled: CompiledPolicy,
    cases: Iterable[Case] = (),
    *,
    dapr: bool = False,
    program: str = "nats-server",
    progress: Progress | None = None,
) -> Verification:
    """On a throw-away server. Raises Refused if the policy fails `check`, and Unreachable if the server fails."""
    async with Broker.start(compiled.require_passing().plan, program=program, progress=progress) as broker:
        return await verify_broker(compiled, broker, cases, dapr=dapr, progress=progress)


async def verify_broker(
    compiled: CompiledPolicy,
    broker: Broker,
    cases: Iterable[Case] = (),
    *,
    dapr: bool = False,
    progress: Progress | None = None,
) -> Verification:
    """On a single server that was made for the purpose. It fills the streams and takes the consumers' messages."""
    chosen = Trials(compiled)
    trials = chosen.all(cases)
    async with Bench.open(broker, chosen.cast) as bench, room_in_streams(bench):
        attempts = await try_consumers(bench, trials, progress)
        attempts += await try_all(bench, trials, progress)
        attempts += await try_sidecars(bench, progress) if dapr else ()
    # Last, since a server shows how it runs an account only once someone has logged in to it.
    attempts += _compared(compiled, attempts, await broker.observe())
    return Verification(policy=compiled.policy.name, deployed=False, attempts=tuple(attempts))


async def verify_deployed(
    compiled: CompiledPolicy,
    endpoint: Endpoint,
    issuer: Issuer,
    cases: Iterable[Case] = (),
    *,
    desired: Desired | None = None,
    progress: Progress | None = None,
) -> Verification:
    """Safe on production: no service receives anything, no stream stores anything, and no reader loses a message.

    `compiled` has only the services that run there. `desired` is its Plan with the environment's replicas and limits.
    """
    plan = compiled.require_passing().plan
    chosen = Trials(compiled)
    trials = askable(chosen.all(cases))
    async with Bench.open(Broker(endpoint, issuer, plan), chosen.cast) as bench:
        attempts = await ask_all(bench, trials, progress)
    found = await observe(endpoint, issuer, desired or plan)
    attempts = with_comparison(attempts, matches=not found) + _compared(compiled, attempts, found)
    return Verification(policy=compiled.policy.name, deployed=True, attempts=tuple(attempts))


def _compared(compiled: CompiledPolicy, tried: Sequence[Attempt], found: Sequence[Difference]) -> list[Attempt]:
    """One fence can hide the loss of the other from any probe. And some rules, as `no_flow`, name no one message."""
    plan, checks = compiled.plan, {attempt.check for attempt in tried}
    counts = f"{len(plan.accounts):,} accounts, {len(plan.streams):,} streams and {len(plan.consumers):,} consumers"
    attempts = [Attempt(check=PLAN, ok=False, saw=str(difference)) for difference in found]
    attempts = attempts or [Attempt(check=PLAN, ok=True, saw=f"{counts} are as planned")]
    saw = f"`check` proves it of the plan, which the broker {'departs from' if found else 'matches'}"
    untried = (rule for rule in compiled.policy.rules.values() if rule.no_flow or rule_check(rule) not in checks)
    return attempts + [Attempt(check=rule_check(rule), ok=not found, saw=saw) for rule in untried]
