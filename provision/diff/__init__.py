"""What a change of policy does, by meaning: two policies that allow, promise and store the same have no diff."""

from provision.analysis import Causes
from provision.diff import examples, orphans, stored
from provision.diff.access import AccessDiff
from provision.diff.pairs import Side, pair_services
from provision.diff.records import SECTIONS, Change, Diff
from provision.diff.rules import RuleDiff

__all__ = ["SECTIONS", "Change", "Diff", "compare"]


def compare(old_causes: Causes, new_causes: Causes) -> Diff:
    old, new = Side(old_causes), Side(new_causes)
    pairs = pair_services(old, new)
    gains, losses = AccessDiff(new, old, pairs, "gained"), AccessDiff(old, new, pairs, "lost")
    weakened = (*RuleDiff(old, new, pairs, "weakened").changes(), *examples.changes(old, new, "weakened"))
    strengthened = (*RuleDiff(new, old, pairs, "strengthened").changes(), *examples.changes(new, old, "strengthened"))
    gained = gains.changes()
    return Diff(
        old=old.main_file,
        new=new.main_file,
        ok=not weakened and not gained,
        weakened=weakened,
        gained=gained,
        lost=losses.changes(),
        orphaned=tuple(orphans.changes(losses.everything, new)),
        stored=(*stored.stream_changes(old, new), *stored.consumer_changes(old, new, pairs)),
        strengthened=strengthened,
        added_services=tuple(sorted(new.services.keys() - old.services.keys())),
        removed_services=tuple(sorted(old.services.keys() - new.services.keys())),
    )
