"""RTAA*, CMAX, CMAX++ and A-CMAX++ on an arm's joint lattice."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from cmax_ros.arm.collision.constraints import Constraints
from cmax_ros.arm.collision.sampler import warm_up
from cmax_ros.arm.geometry.joint_paths import key
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.lattice.cells import Lattice
from cmax_ros.arm.lattice.search import GoalSearch
from cmax_ros.arm.lattice.settings import LatticeSettings
from cmax_ros.arm.lattice.spheres import Failures
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.routing import CheckerFor, Refusals, Route
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import JointPath, Joints
from cmax_ros.errors import UnknownNameError
from cmax_ros.planning.choice import Arbiter
from cmax_ros.planning.schedules import exponential
from cmax_ros.planning.search import CAUTIOUS, OPTIMISTIC

AGENTS = ("rtaa", "cmax", "cmaxpp", "acmaxpp")
KEPT_GOALS = 4  # the values of the least recently used goal are let go beyond this
KEPT_NODES = 400_000  # about 100 MB; a graph that outgrows this starts afresh


class LatticeRouter:
    """The `Router` called `name`. Raises UnknownNameError unless that is one of AGENTS."""

    def __init__(
        self,
        name: str,
        checker_for: CheckerFor,
        robot: Robot,
        settings: LatticeSettings | None = None,
    ) -> None:
        if name not in AGENTS:
            raise UnknownNameError("lattice agent", name, AGENTS)
        self.name = name
        self.checker_for = checker_for
        self.robot = robot
        self.settings = settings = settings or LatticeSettings()
        self.repetition = 0
        self._alpha = exponential(settings.beta)
        self._arbiter = Arbiter(settings.alpha_floor, settings.probes)
        self._failures: dict[Part | None, Failures] = defaultdict(Failures)
        self._scene = checker_for(None)  # that the refusals and the searches hold in
        self._refused = Refusals()
        self._searches: dict[tuple[bytes, Part | None], GoalSearch] = {}
        self._compile()

    def route(
        self, start: Joints, goals: JointPath, load: Part | None, cancelled: Callable[[], bool]
    ) -> Route | None:
        """Plan towards any of `goals`; None if the model itself has no route."""
        search = self._search(goals, load)
        if self.name == "acmaxpp":
            optimistic = search.plan(start, OPTIMISTIC, cancelled)
            cautious = search.plan(start, CAUTIOUS, cancelled)
            decision = self._arbiter.choose(optimistic, cautious, self._alpha(self.repetition))
            branch = CAUTIOUS if decision is None or decision.cautious else OPTIMISTIC
        elif self.name == "cmaxpp" and search.plan(start, OPTIMISTIC, cancelled):
            branch = OPTIMISTIC
        else:
            branch = CAUTIOUS  # RTAA* knows of no failure, so its two branches are the same
        return search.route(start, branch, cancelled)

    def learn(self, transition: Transition) -> None:
        """Take in an executed transition, which may come from memory or another agent's run."""
        if self.name == "rtaa":
            return
        load = transition.load
        failures = self._failures[load]
        if transition.miss is None:
            costs_fell = bool(failures) and failures.clear(transition)
        else:
            self._arbiter.note_mismatch()
            costs_fell = failures.add(transition, transition.miss.onset)
        for query, search in list(self._searches.items()):
            if search.load == load and costs_fell:
                del self._searches[query]
            elif search.load == load and transition.miss is not None:
                search.avoid(failures)

    def refuse(self, start: Joints, end: Joints, load: Part | None) -> None:
        """Drop an edge that the exact model rejects."""
        self._refused.add(start, end, load)

    def finish_repetition(self) -> None:
        """Note that a cycle has ended."""
        self.repetition += 1

    def _compile(self) -> None:
        """Plan once in an empty scene, so that nothing is left to compile when the arm moves."""
        checker = self.checker_for(None).replace(
            obstacles=(), constraints=Constraints(), upright=None
        )
        warm_up(checker)
        lattice = Lattice(self.robot, self.settings.step)
        first = lattice.axes["first"]
        last = lattice.axes["last"]
        draws = lattice.joints(np.random.default_rng(0).uniform(first, last, (100, len(first))))
        for start in draws[checker.free_each(draws)][:1]:
            search = GoalSearch(checker, start[None], None, Failures(), Refusals(), self.settings)
            search.route(start, CAUTIOUS, lambda: False)

    def _search(self, goals: JointPath, load: Part | None) -> GoalSearch:
        if (scene := self.checker_for(None)) is not self._scene:  # it may have freed any edge
            self._scene = scene
            self._refused = Refusals()
            self._searches.clear()
        checker = self.checker_for(load)
        search = self._searches.pop((key(goals), load), None)
        if search is None or search.checker is not checker or len(search.graph) > KEPT_NODES:
            failures = self._failures[load]
            search = GoalSearch(checker, goals, load, failures, self._refused, self.settings)
        self._searches[key(goals), load] = search
        if len(self._searches) > KEPT_GOALS:
            del self._searches[next(iter(self._searches))]
        return search
