"""What each service can do: its grant, plus whatever the Plan lets it reach beyond that, plus its gateways'."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import NamedTuple

from provision.analysis.gaps import Gaps
from provision.analysis.holders import Holders
from provision.analysis.routes import Reach, Routes
from provision.analysis.slices import Slice, Slicer, alone
from provision.plan import Cohort, Plan, Service
from provision.policy import ACTIONS, Action
from provision.subjects import SubjectSet

_MOST_KEPT = 1 << 15


def granted(service: Service, action: Action) -> SubjectSet:
    return service.may_publish if action == "publish" else service.may_subscribe


class Standing(NamedTuple):
    """Of one service, for one action."""

    reach: list[Reach]
    excess: list[Reach]  # The parts of `reach` that are not granted.
    subjects: SubjectSet


class Access:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._standings: dict[object, dict[Action, Standing]] = {}
        self._slicer = Slicer(plan)
        self._exact: dict[Slice, tuple[Reach, ...]] = {}  # With what consumers deliver in each.
        self._exact_forms: set[Hashable] = set()
        self._services: dict[str, list[Reach] | None] = {}
        self._holders: dict[Action, Holders] = {}

    @cached_property
    def routes(self) -> Routes:
        return Routes(self.plan)

    @cached_property
    def gateways(self) -> dict[str, list[Service]]:
        """For each caller, the gateways that act for it."""
        found: dict[str, list[Service]] = {}
        for cohort in self.plan.cohorts:
            for caller in cohort.model.service.callers:
                found.setdefault(caller, []).append(cohort.model.service)
        return found

    @cached_property
    def gaps(self) -> Gaps:
        return Gaps(self.plan, self.routes)

    def own(self, model: Service, action: Action) -> SubjectSet:
        """What it can do with its own credentials. `model` is the first member of a cohort, here and below."""
        return granted(model, action) if self.is_exact(model) else self.standing(model, action).subjects

    def excess(self, model: Service, action: Action) -> list[Reach]:
        return [] if self.is_exact(model) else self.standing(model, action).excess

    def pushed(self, model: Service) -> list[Reach]:
        """What consumers deliver to it."""
        if (found := self._by_slices(model)) is not None:
            return found
        return [reach for reach in self.standing(model, "subscribe").reach if reach.consumer]

    def is_exact(self, model: Service) -> bool:
        """Whether each slice of its account was proved to do just what is granted. If not, `standing` decides."""
        return self._by_slices(model) is not None

    def _by_slices(self, model: Service) -> list[Reach] | None:
        if model.name not in self._services:
            slices = self._slicer.slices(model, self.routes.buses[model.account])
            self._services[model.name] = None if slices is None else self._follow(model, slices)
        return self._services[model.name]

    def _follow(self, model: Service, slices: Iterable[Slice]) -> list[Reach] | None:
        """What consumers deliver in these slices, or None if one of them is not exact."""
        pushed: list[Reach] = []
        if len(self._exact) > _MOST_KEPT:
            self._exact.clear()  # Most are of one service only.
        for part in slices:
            if (found := self._exact.get(part)) is None and (found := self._prove(model, part)) is None:
                return None
            pushed += found
        # A consumer delivers under other names, so its grant is in another slice.
        return pushed if all(self._is_granted(model, reach, "subscribe") for reach in pushed) else None

    def _prove(self, model: Service, part: Slice) -> tuple[Reach, ...] | None:
        if (form := self._slicer.form(part)) not in self._exact_forms:
            user, bus = alone(model, part)
            reaches = dict(zip(ACTIONS, self.routes.reach(user, bus), strict=True))
            own = ((one, action) for action, reach in reaches.items() for one in reach if not one.consumer)
            if not all(self._is_granted(user, *one) for one in own) or any(self.gaps.of(user, reaches)):
                return None
            if pushed := tuple(reach for reach in reaches["subscribe"] if reach.consumer):
                return self._exact.setdefault(part, pushed)
            if form:
                self._exact_forms.add(form)
        return self._exact.setdefault(part, ())

    def _is_granted(self, service: Service, reach: Reach, action: Action) -> bool:
        return self.counted(reach, action) <= granted(service, action)

    def standing(self, model: Service, action: Action) -> Standing:
        """Of its whole account."""
        key = (model.account, model.publish, model.subscribe)
        if key not in self._standings:
            self._standings[key] = {}
            for each, reach in zip(ACTIONS, self.routes.reach(model), strict=True):
                may = granted(model, each)
                beyond = [r._replace(subjects=extra) for r in reach if (extra := self.counted(r, each) - may)]
                subjects = SubjectSet.union([may, *(r.subjects for r in beyond)]) if beyond else may
                self._standings[key][each] = Standing(reach, beyond, subjects)
        return self._standings[key][action]

    def counted(self, reach: Reach, action: Action) -> SubjectSet:
        """The part of a reach that counts as access."""
        return reach.subjects.unreserved()

    def of_cohort(self, cohort: Cohort, action: Action) -> SubjectSet:
        """What the first member can do, by itself or through a gateway."""
        model = cohort.model.service
        subjects = self.own(model, action)
        for gateway in self.gateways.get(model.name, ()):
            subjects |= self.own(gateway, action)
        return subjects

    def of(self, service: str, action: Action) -> SubjectSet:
        cohort = self.plan.cohort_of[service]
        return self.of_cohort(cohort, action).renamed(cohort.renaming(service))

    def holders(self, action: Action) -> Holders:
        if action not in self._holders:
            self._holders[action] = Holders((cohort, self.of_cohort(cohort, action)) for cohort in self.plan.cohorts)
        return self._holders[action]
