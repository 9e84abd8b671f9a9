"""The ways by which one user reaches another's messages, past what its permissions seem to say."""

from collections.abc import Iterator

from provision.analysis import Finding
from provision.analysis.routes import Routes
from provision.audit.leaks.exports import export_leaks
from provision.audit.leaks.inboxes import Inboxes
from provision.audit.leaks.jetstream import stream_leaks
from provision.audit.leaks.neighbours import Neighbours
from provision.audit.leaks.permissions import anonymous_rights, open_lists, shallow_denies, wider_subscriptions
from provision.audit.leaks.suspect import Leak, Suspect
from provision.audit.setup import Setup, User

__all__ = ["Leak", "find_leaks"]


def find_leaks(setup: Setup, routes: Routes) -> Iterator[Finding]:
    neighbours = Neighbours(setup, routes)
    for users in setup.members.values():
        inboxes, alike = Inboxes(users), dict[object, list[User]]()
        for user in users:
            alike.setdefault((user.permissions, user.anonymous_at), []).append(user)
        for suspect in (Suspect(group, neighbours) for group in alike.values()):
            for check in (
                anonymous_rights,
                open_lists,
                wider_subscriptions,
                shallow_denies,
                inboxes.leaks,
                stream_leaks,
            ):
                yield from check(suspect)
    yield from export_leaks(setup)
