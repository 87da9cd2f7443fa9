"""Planning towards one set of goals under one load: search the lattice, then straighten."""

from itertools import pairwise

import numpy as np

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.sampler import find_route
from cmax_ros.arm.geometry.joint_paths import key
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.lattice.cells import Lattice
from cmax_ros.arm.lattice.graph import LatticeGraph
from cmax_ros.arm.lattice.settings import LatticeSettings
from cmax_ros.arm.lattice.spheres import Failures, Prices, exposure, surcharges
from cmax_ros.arm.routing import Refusals, Route
from cmax_ros.arrays import JointPath, Joints
from cmax_ros.planning.graph import Cancelled, Plan
from cmax_ros.planning.search import CAUTIOUS

KEPT_PLANS = 64
SAMPLED_TRIES = 8
PATIENCE = 20  # routes in a row that may stop short before a sampled one is taken


class GoalSearch:
    """Holds the values that belong to `goals` and `load`. They are void once any cost falls."""

    def __init__(
        self,
        checker: Checker,
        goals: JointPath,
        load: Part | None,
        failures: Failures,
        refused: Refusals,
        settings: LatticeSettings,
    ) -> None:
        self.checker = checker
        self.goals = goals
        self.load = load
        self.expansions = settings.expansions + 1  # the start's own expansion only joins it up
        self.lattice = Lattice(checker.robot, settings.step, checker.constraints.pinned)
        self._refused = refused
        self._delta = settings.delta / settings.step
        spheres = failures.index(self.lattice, self._delta)
        prices = Prices(settings.optimistic_price, settings.cautious_price)
        self.graph = LatticeGraph(self.lattice, checker, self._pin(goals), spheres, prices)
        self._plans: dict[tuple[bytes, int], Plan | None] = {}
        self._short = 0  # routes in a row that stopped short
        self._solvable = False

    def avoid(self, failures: Failures) -> None:
        """Take in `failures`, which have grown. Costs only rise, so the values are kept."""
        self.graph.avoid(failures.index(self.lattice, self._delta))
        self._plans.clear()

    def plan(self, start: Joints, branch: int, cancelled: Cancelled) -> Plan | None:
        """Search one branch, unless the plan from here still stands."""
        query = key(start), branch if self.graph.spheres.misses else CAUTIOUS
        if query in self._plans and self._refused_step(start, self._plans[query]) is None:
            return self._plans[query]
        point = self.lattice.point(self._pin(start))
        while True:
            plan = self.graph.plan(point, query[1], self.expansions, cancelled)
            step = self._refused_step(start, plan)
            if step is None:
                break
            self.graph.block(step)
        if len(self._plans) >= KEPT_PLANS:
            del self._plans[next(iter(self._plans))]
        self._plans[query] = plan
        return plan

    def route(self, start: Joints, branch: int, cancelled: Cancelled) -> Route | None:
        """Turn a branch's plan into edges to attempt; None if the model has no route."""
        plan = self.plan(start, branch, cancelled)
        path = None if plan is None else self._straighten(self._waypoints(start, plan), branch)
        if plan is not None and plan.reaches_goal:
            self._short = 0
            self._solvable = True
        else:
            self._short += 1
            self._plans = {k: kept for k, kept in self._plans.items() if kept and kept.reaches_goal}
            gives_up = plan is None or self._short > PATIENCE
            if gives_up or not self._solvable:  # never wander towards an unreachable goal
                sampled = self._sample(start, branch, cancelled)
                self._solvable = sampled is not None
                path = sampled if gives_up or sampled is None else path
        if path is None:
            return None
        return Route(path, any(self._exposure(*edge)[1] > 0 for edge in pairwise(path)))

    def _pin(self, joints: JointPath) -> JointPath:
        pinned = joints.copy()
        for joint, value in self.checker.constraints.pinned.items():
            pinned[..., joint] = value
        return pinned

    def _waypoints(self, start: Joints, plan: Plan) -> JointPath:
        path = self.lattice.joints(np.array(plan.states))
        if plan.reaches_goal:
            reached = np.abs(self.lattice.point(self._pin(self.goals)) - plan.states[-1]).sum(1)
            path[-1] = self.goals[reached.argmin()]
        path[0] = start
        return self.lattice.unwrap(start, path)

    def _refused_step(self, start: Joints, plan: Plan | None) -> int | None:
        if plan is None or not self._refused:
            return None
        edges = enumerate(pairwise(self._waypoints(start, plan)))
        return next(
            (step for step, edge in edges if not self._refused.allows(edge, self.load)), None
        )

    def _exposure(self, start: Joints, end: Joints) -> tuple[float, float]:
        axes = self.lattice.axes
        move = (end - start) / axes["step"]
        return exposure(self.graph.spheres, axes, self.lattice.point(start), move)

    def _surcharge(self, start: Joints, end: Joints, branch: int) -> float:
        return surcharges(self.graph.prices, *self._exposure(start, end))[branch]

    def _straighten(self, path: JointPath, branch: int) -> JointPath:
        """Replace runs of edges by straight ones that are free and cost no more."""
        if len(path) > 2 and key(path[0]) == key(path[1]):
            path = np.delete(path, 1, axis=0)  # the start was a cell
        charges = np.cumsum([0, *(self._surcharge(a, b, branch) for a, b in pairwise(path))])
        pinned = self._pin(path)

        def joins(a: int, b: int) -> bool:
            return (
                self.checker.edge_free(pinned[a], pinned[b])
                and self._surcharge(path[a], path[b], branch) <= charges[b] - charges[a] + 1e-6
                and self._refused.allows(path[[a, b]], self.load)
            )

        kept = [0]
        while (here := kept[-1]) < len(path) - 1:
            ends = range(len(path) - 1, here + 1, -1)
            kept.append(next((end for end in ends if joins(here, end)), here + 1))
        return path[kept]

    def _sample(self, start: Joints, branch: int, cancelled: Cancelled) -> JointPath | None:
        """Find a route off the lattice, for a gap too narrow for its cells or its K."""
        routes: list[JointPath] = []
        for attempt in range(SAMPLED_TRIES):
            seed = SAMPLED_TRIES * self.graph.spheres.misses + attempt
            ends = self._pin(start)[None], self._pin(self.goals)
            path = find_route(self.checker, *ends, seed=seed, effort=0.2, cancelled=cancelled)
            if path is None and not routes and attempt:
                return None
            if path is not None:
                path[0] = start
                if self._refused.allows(path, self.load):
                    routes.append(path)
        return min(
            routes,
            key=lambda path: sum(self._surcharge(a, b, branch) for a, b in pairwise(path)),
            default=None,
        )
