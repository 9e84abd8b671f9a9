"""What each service can do: its grant, plus whatever the Plan lets it reach beyond that, plus its gateways'."""

from functools import cached_property
from typing import NamedTuple

from provision.analysis.holders import Holders
from provision.analysis.routes import Reach, Routes
from provision.plan import Cohort, Plan, Service
from provision.policy import ACTIONS, Action
from provision.subjects import SubjectSet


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

    def standing(self, model: Service, action: Action) -> Standing:
        """With its own credentials. `model` is the first member of a cohort."""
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
        subjects = self.standing(model, action).subjects
        for gateway in self.gateways.get(model.name, ()):
            subjects |= self.standing(gateway, action).subjects
        return subjects

    def of(self, service: str, action: Action) -> SubjectSet:
        cohort = self.plan.cohort_of[service]
        return self.of_cohort(cohort, action).renamed(cohort.renaming(service))

    def holders(self, action: Action) -> Holders:
        if action not in self._holders:
            self._holders[action] = Holders((cohort, self.of_cohort(cohort, action)) for cohort in self.plan.cohorts)
        return self._holders[action]
