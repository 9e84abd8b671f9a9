"""`can` and `who` on a set-up: the analysis of policies, with the lines of the set-up's own files as the causes."""

from collections.abc import Iterator

from provision.analysis import Access, Causes, Citation
from provision.analysis.causes import describe
from provision.analysis.routes import Reach
from provision.audit.rights import admitting, is_open, rights_of
from provision.audit.setup import Setup, User
from provision.diagnostics import Span
from provision.policy import Action
from provision.subjects import NOTHING, SubjectSet, covers, parse

_STEERED = ("reply", "api")


class OwnMessages(Access):
    """For questions: inboxes and API subjects count, and what the server can be made to send for a user does not."""

    def counted(self, reach: Reach, action: Action) -> SubjectSet:
        return NOTHING if action == "publish" and reach.route in _STEERED else reach.subjects


class SetupCauses(Causes):
    def __init__(self, access: Access, setup: Setup) -> None:
        super().__init__(access)
        self.setup = setup

    def allowing(self, service: str, action: Action, subject: str) -> tuple[Citation, ...]:
        user, reaches = self.setup.users[service], self._reaches(service, action, subject)
        reach = min(reaches, key=lambda each: (each.route != "core", len(each.through)), default=None)
        if reach and (reach.route != "core" or reach.through or reach.stream):
            unknown = reach.route == "api" and not reach.stream and action == "subscribe"
            text = f"{service} reaches it {describe(reach)}{', if a stream stores it' if unknown else ''}"
            return (Citation(user.at, text), *(Citation(at, "this import carries it") for at in reach.through))
        return (*self._mappings(user, subject), *self._admitting(user, action, subject))

    def denying(self, name: str, action: Action, subject: str) -> tuple[Citation, ...]:
        user, pattern = self.setup.users[name], parse(subject)
        denies = (each for each in rights_of(user.permissions, action).deny if covers(parse(each.subject), pattern))
        lines = [Citation(each.at, f"{action} denies {each.subject}") for each in denies]
        lines = lines or [Citation(_place(user), f"no {action} permission or import of {name} leads to it")]
        lines += self._mappings(user, subject) if action == "publish" else ()
        for reach in self._reaches(name, action, subject)[:1]:
            lines.append(Citation(user.at, f"yet {name} can have the server send to it, {describe(reach)}"))
        return tuple(lines)

    def _reaches(self, name: str, action: Action, subject: str) -> list[Reach]:
        standing = self.access.standing(self.access.plan.cohort_of[name].model.service, action)
        return [reach for reach in standing.reach if subject in reach.subjects]

    def _mappings(self, user: User, subject: str) -> Iterator[Citation]:
        for mapping in self.setup.accounts[user.account].mappings:
            if mapping.at and mapping.source != mapping.target and covers(parse(mapping.source), parse(subject)):
                yield Citation(
                    mapping.at, f"{mapping.source} is mapped to {mapping.target}, and checked under that name"
                )

    def _admitting(self, user: User, action: Action, subject: str) -> Iterator[Citation]:
        if entry := admitting(rights_of(user.permissions, action), parse(subject), action):
            is_wider = not covers(parse(entry.subject), parse(subject))
            wider = f", which admits a subscription to {entry.subject[:-1]}>" if is_wider else ""
            yield Citation(entry.at, f"{action} allows {entry.subject}{wider}")
        elif is_open(user.permissions, action) or not rights_of(user.permissions, action).allow:
            yield Citation(
                _place(user), f"{user.name} has no {action} allow list, so all that is not denied is allowed"
            )
        else:
            yield Citation(_place(user), f"the permissions of {user.name} admit it once it is mapped")


def _place(user: User) -> Span:
    return user.permissions.at or user.at
