"""RTAA*, CMAX, CMAX++ and A-CMAX++ on an arm's joint lattice."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.constraints import Constraints
from cmax_ros.arm.collision.sampler import warm_up
from cmax_ros.arm.geometry.joint_paths import key
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.lattice.cells import Lattice
from cmax_ros.arm.lattice.goal import Goal, Knowledge
from cmax_ros.arm.lattice.settings import LatticeSettings
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.routing import Route
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import JointPath, Joints
from cmax_ros.errors import InputError
from cmax_ros.planning.choice import Arbiter
from cmax_ros.planning.schedules import exponential
from cmax_ros.planning.search import CAUTIOUS, OPTIMISTIC

AGENTS = ("rtaa", "cmax", "cmaxpp", "acmaxpp")
KEPT_GOALS = 4  # the values of the least recently used goal are let go beyond this


class LatticeRouter:
    """The agent called `name`. `checker_for(load)` returns one checker until the scene changes."""

    def __init__(
        self,
        name: str,
        checker_for: Callable[[Part | None], Checker],
        robot: Robot,
        settings: LatticeSettings | None = None,
    ) -> None:
        if name not in AGENTS:
            raise InputError(f"unknown lattice agent {name!r}; choose from {', '.join(AGENTS)}")
        self.name, self.checker_for, self.robot = name, checker_for, robot
        self.settings = settings = settings or LatticeSettings()
        self.arbiter = Arbiter(exponential(settings.beta), settings.alpha_floor, settings.probes)
        self.repetition = 0
        self._knowledge: dict[Part | None, Knowledge] = defaultdict(Knowledge)
        self._goals: dict[tuple[bytes, Part | None], Goal] = {}
        self._compile()

    def route(
        self, start: Joints, goals: JointPath, load: Part | None, cancelled: Callable[[], bool]
    ) -> Route | None:
        """Plan towards any of `goals`; None if the model itself has no route."""
        goal = self._goal(goals, load)
        if self.name == "acmaxpp":
            optimistic = goal.plan(start, OPTIMISTIC, cancelled)
            cautious = goal.plan(start, CAUTIOUS, cancelled)
            decision = self.arbiter.choose(optimistic, cautious, self.repetition)
            branch = CAUTIOUS if decision is None or decision.cautious else OPTIMISTIC
        elif self.name == "cmaxpp" and goal.plan(start, OPTIMISTIC, cancelled):
            branch = OPTIMISTIC
        else:
            branch = CAUTIOUS  # RTAA* knows of no failure, so its two branches are the same
        return goal.route(start, branch, cancelled)

    def learn(self, transition: Transition) -> None:
        """Take in an executed transition, which may come from memory or another agent's run."""
        if self.name != "rtaa":
            self._knowledge[transition.load].learn(transition)
        if transition.miss is not None:
            self.arbiter.note_mismatch()

    def refuse(self, start: Joints, end: Joints, load: Part | None) -> None:
        """Drop an edge that the exact model rejects."""
        self._knowledge[load].refuse(start, end)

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
        first, last = lattice.axes["first"], lattice.axes["last"]
        draws = lattice.joints(np.random.default_rng(0).uniform(first, last, (100, len(first))))
        for start in draws[checker.free_each(draws)][:1]:
            goal = Goal(self.robot, checker, start[None], Knowledge(), self.settings)
            goal.route(start, CAUTIOUS, lambda: False)

    def _goal(self, goals: JointPath, load: Part | None) -> Goal:
        checker, knowledge = self.checker_for(load), self._knowledge[load]
        knowledge.use(checker)
        goal = self._goals.pop((key(goals), load), None)
        if goal is None or goal.is_stale():
            goal = Goal(self.robot, checker, goals, knowledge, self.settings)
        self._goals[key(goals), load] = goal
        if len(self._goals) > KEPT_GOALS:
            del self._goals[next(iter(self._goals))]
        return goal
