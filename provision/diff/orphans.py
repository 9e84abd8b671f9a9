"""Topics that lose their last writer or their last reader."""

from collections.abc import Callable, Iterator

from provision.analysis.tidy import brief, fold, tidy
from provision.diff.pairs import Side
from provision.diff.records import Change, name_services
from provision.policy import ACTIONS, Action
from provision.subjects import NOTHING, SubjectSet

_ENDS: dict[Action, tuple[Action, str]] = {"publish": ("subscribe", "writer"), "subscribe": ("publish", "reader")}


def changes(lost: Callable[[Action], SubjectSet], new: Side) -> Iterator[Change]:
    """`lost` gives all that any service loses."""

    def unheld(subjects: SubjectSet, action: Action) -> SubjectSet:
        return fold(tidy(subjects - new.access.holders(action).everything())) if subjects else NOTHING

    gone = {action: unheld(lost(action), action) for action in ACTIONS}
    retired = tidy(gone["publish"] & gone["subscribe"])
    at = new.section("channels")
    for action, (other_action, end) in _ENDS.items():
        if subjects := tidy(gone[action] - retired):
            left = tuple(new.access.holders(other_action).of(subjects))
            yield Change(
                message=f"no {end} is left for {brief(subjects, None)}",
                at=at,
                services=left,
                action=action,
                subjects=subjects,
                example=subjects.example(),
                cause=f"{name_services(left)} may still {other_action} there" if left else None,
            )
    if retired:
        message = f"no writer and no reader is left for {brief(retired, None)}"
        yield Change(message=message, at=at, subjects=retired, example=retired.example())
