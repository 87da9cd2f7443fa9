"""OMPL's RRTConnect as an agent: as users run it today, and as an oracle that knows the truth."""

from collections.abc import Callable

import numpy as np

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.geometry.joint_paths import key, length
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.routing import Ends, Route
from cmax_ros.arm.trajectory.reshaping import reshape
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import JointPath, Joints
from cmax_ros.bench.cells.truth import KnownFaults
from cmax_ros.execution.task_settings import TaskSettings

ITERATIONS = 20_000  # of RRTConnect, before a pair of ends is given up
RESOLUTION = 0.002  # of the joint space's extent, between the states that are checked
NEAR_GOALS = 6  # the baseline plans to one of this many IK solutions
SIMPLIFICATIONS = 3
ORACLE_PLANS = 24  # the oracle keeps the shortest of this many


def rrt_connect(checker: Checker, start: Joints, goal: Joints) -> JointPath | None:
    """Return RRTConnect's path after OMPL's own simplification. Pinned joints are left out."""
    from ompl import base, geometric, util

    util.setLogLevel(util.LOG_NONE)
    robot = checker.robot
    if not checker.free_each(np.array([start, goal])).all():
        checker = checker.replace(clearance=0.0)
    moving = [j for j in range(len(start)) if j not in checker.constraints.pinned]
    space = base.RealVectorStateSpace(len(moving))
    bounds = base.RealVectorBounds(len(moving))
    ends = space.allocState(), space.allocState()
    for i, j in enumerate(moving):
        ends[0][i] = start[j]
        ends[1][i] = goal[j]
        bounds.setLow(i, max(robot.lower[j], min(start[j], goal[j]) - 2 * np.pi))
        bounds.setHigh(i, min(robot.upper[j], max(start[j], goal[j]) + 2 * np.pi))
    space.setBounds(bounds)

    def joints(state: base.State) -> Joints:
        values = start.copy()
        values[moving] = [state[i] for i in range(len(moving))]
        return values

    setup = geometric.SimpleSetup(space)
    setup.setStateValidityChecker(lambda state: checker.free(joints(state)))
    setup.getSpaceInformation().setStateValidityCheckingResolution(RESOLUTION)
    setup.setStartAndGoalStates(*ends)
    setup.setPlanner(geometric.RRTConnect(setup.getSpaceInformation()))
    budget = iter(range(ITERATIONS))
    setup.solve(base.PlannerTerminationCondition(lambda: next(budget, None) is None))
    if not setup.haveExactSolutionPath():
        return None
    path = setup.getSolutionPath()
    simplifier = geometric.PathSimplifier(setup.getSpaceInformation())
    for _ in range(SIMPLIFICATIONS):  # no B-spline: the corners are blended later, like ours
        simplifier.partialShortcutPath(path, 50, 20)
        simplifier.reduceVertices(path)
    return np.array([joints(state) for state in path.getStates()])


class Replanner:
    """Plans afresh on the model for every motion, to one of the nearest goals. Learns nothing."""

    def __init__(
        self, checker_for: Callable[[Part | None], Checker], robot: Robot, settings: TaskSettings
    ) -> None:
        self._checker_for = checker_for
        self._random = np.random.default_rng(settings.seed)

    def route(
        self, start: Joints, goals: JointPath, load: Part | None, cancelled: Callable[[], bool]
    ) -> Route | None:
        nearest = np.argsort(np.linalg.norm(goals - start, axis=1))[:NEAR_GOALS]
        for goal in goals[self._random.permutation(nearest)]:
            if (path := rrt_connect(self._checker_for(load), start, goal)) is not None:
                return Route(path)
        return None

    def learn(self, transition: Transition) -> None:
        pass

    def refuse(self, start: Joints, end: Joints, load: Part | None) -> None:
        pass

    def finish_repetition(self) -> None:
        pass


class OracleRouter(Replanner):
    """Plans on the truth between the most promising ends, and reshapes its route as we do."""

    def __init__(
        self,
        truth: KnownFaults,
        checker_for: Callable[[Part | None], Checker],
        robot: Robot,
        settings: TaskSettings,
    ) -> None:
        super().__init__(checker_for, robot, settings)
        self._truth = truth
        self._routes: dict[tuple[bytes, bytes, Part | None], Route | None] = {}

    def route(
        self, start: Joints, goals: JointPath, load: Part | None, cancelled: Callable[[], bool]
    ) -> Route | None:
        return self.choose_ends(Ends.free(start[None]), Ends.free(goals), load, cancelled)

    def choose_ends(
        self, starts: Ends, goals: Ends, load: Part | None, cancelled: Callable[[], bool]
    ) -> Route | None:
        query = key(starts.joints), key(goals.joints), load
        if query not in self._routes:
            route = self._routes[query] = self._shortest(starts, goals, load)
            if route is not None:
                self._routes[key(route.waypoints[0]), key(route.waypoints[-1]), load] = route
        return self._routes[query]

    def learn(self, transition: Transition) -> None:
        if transition.miss is not None:
            self._routes.clear()

    def refuse(self, start: Joints, end: Joints, load: Part | None) -> None:
        self._routes.clear()

    def _shortest(self, starts: Ends, goals: Ends, load: Part | None) -> Route | None:
        checker = self._checker_for(load).replace(constraints=self._truth.constraints(load))
        free = checker.replace(clearance=0.0).free_each
        extra = np.where(free(starts.joints), starts.costs, np.inf)[:, None]
        extra = extra + np.where(free(goals.joints), goals.costs, np.inf)
        bounds = np.linalg.norm(starts.joints[:, None] - goals.joints, axis=2) + extra
        pairs = np.argsort(bounds, axis=None)[: min(ORACLE_PLANS, np.isfinite(bounds).sum())]
        best = None
        least = np.inf
        for pair in np.resize(pairs, ORACLE_PLANS if len(pairs) else 0):
            i, j = np.unravel_index(pair, bounds.shape)
            if bounds[i, j] < least - 1e-6:
                path = rrt_connect(checker, starts.joints[i], goals.joints[j])
                if path is not None and length(path) + extra[i, j] < least:
                    best = path
                    least = length(path) + extra[i, j]
        return (
            None
            if best is None
            else Route(reshape(checker, best, self._truth.torque_bound(load))[0])
        )
