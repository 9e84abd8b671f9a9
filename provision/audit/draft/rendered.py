"""Each service's access in a set-up that this tool wrote, whose permissions and imports go by inner names."""

from collections.abc import Iterator

from provision.analysis.tidy import tidy
from provision.audit import LoadedSetup
from provision.audit.draft.holdings import Holding, Loss
from provision.audit.setup import Setup
from provision.diagnostics import BadInput, Diagnostic
from provision.policy import ACTIONS

_NOT_RECOVERED = (
    "the roles, guards, invariants and tests of the policy that these files were written from",
    "its streams and Dapr settings: declare them again, or nothing is stored",
    "its request/reply: requesters are now publishers and responders subscribers, so no answer gets back",
    "its grants to subscribe to subjects that no service may publish",
)


def is_rendered(setup: Setup) -> bool:
    """Raises `BadInput` if only a part of it is."""
    accounts = {setup.accounts[name].is_rendered: setup.accounts[name] for name in setup.members}
    if len(accounts) > 1:
        cause = f"{accounts[True].name} was written from a policy and {accounts[False].name} was not"
        raise BadInput(Diagnostic(accounts[True].at, cause, "import the two set-ups one at a time"))
    return True in accounts


def holdings(loaded: LoadedSetup) -> list[Holding]:
    access, found = loaded.questions.access, dict[object, Holding]()
    for user in loaded.setup.users.values():
        subjects = {action: tidy(access.of(user.name, action).unreserved()) for action in ACTIONS}
        key = tuple(frozenset(each.terms) for each in subjects.values())
        found.setdefault(key, Holding(users=[], subjects=subjects, asks=False, answers=False)).users.append(user)
    return list(found.values())


def losses(setup: Setup) -> Iterator[Loss]:
    at = min(setup.accounts[name].at for name in setup.members)
    return ((at, text) for text in _NOT_RECOVERED)
