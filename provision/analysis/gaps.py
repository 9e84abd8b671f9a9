"""What a service's routes lack, or put in the wrong stream."""

from collections.abc import Collection, Iterator, Mapping

from provision.analysis.routes import Reach, Routes
from provision.plan import Plan, Service
from provision.policy import ACTIONS, Action
from provision.subjects import PatternIndex, SubjectSet, matching

Fault = tuple[Action, SubjectSet, str]  # The text has `{}` for one of the subjects.


class Gaps:
    def __init__(self, plan: Plan, routes: Routes) -> None:
        self.streams, self._routes = plan.streams, routes
        self._stored = PatternIndex((term.pattern, s.name) for s in self.streams.values() for term in s.subjects.terms)

    def of(self, service: Service, reaches: Mapping[Action, list[Reach]]) -> Iterator[Fault]:
        for reach in reaches["publish"]:
            stream = reach.stream and self._routes.stream(reach.account, reach.stream)
            if stream and (astray := reach.subjects - stream.holds):
                yield "publish", astray, f"can store {{}} in stream {stream.name!r}, where it does not belong"
        for action, may in zip(ACTIONS, (service.may_publish, service.may_subscribe), strict=True):
            reached: dict[str | None, list[SubjectSet]] = {}
            for reach in reaches[action]:
                if reach.route == "core":
                    reached.setdefault(reach.stream, []).append(reach.subjects)
            for name in self.streams_near(may):
                if missed := ((may & self.streams[name].holds) - SubjectSet.union(reached.get(name, ()))).unreserved():
                    yield action, missed, f"is granted {{}}, yet cannot {action} it in stream {name!r}"

    def streams_near(self, subjects: SubjectSet) -> Collection[str]:
        return matching(self._stored, subjects)
