"""Planning towards one set of goals under one load: search the lattice, then straighten."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.sampler import find_route
from cmax_ros.arm.geometry.joint_paths import key
from cmax_ros.arm.lattice.cells import Lattice
from cmax_ros.arm.lattice.graph import LatticeGraph
from cmax_ros.arm.lattice.settings import LatticeSettings
from cmax_ros.arm.lattice.spheres import Failures, Prices, exposure, surcharges
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.routing import Route
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import JointPath, Joints
from cmax_ros.planning.graph import Cancelled, Plan
from cmax_ros.planning.search import CAUTIOUS

KEPT_PLANS = 64
KEPT_REFUSALS = 10_000
KEPT_NODES = 400_000  # about 100 MB; a graph that outgrows this starts afresh
SAMPLED_TRIES = 8
PATIENCE = 20  # routes in a row that may stop short before a sampled one is taken


@dataclass
class Knowledge:
    """What is known of edges under one load, whatever the goal."""

    failures: Failures = field(default_factory=Failures)
    refused: dict[tuple[bytes, bytes], None] = field(default_factory=dict)  # oldest first
    checker: Checker | None = None
    rises: int = 0  # how often a cost has risen
    falls: int = 0

    def learn(self, transition: Transition) -> None:
        """Add a sphere for a miss, or take one away if its edge has now worked."""
        if transition.miss is not None:
            self.rises += 1
            self.falls += self.failures.add(transition, transition.miss.onset)
        elif self.failures:
            self.falls += self.failures.clear(transition)

    def refuse(self, start: Joints, end: Joints) -> None:
        """Note an edge that the exact model rejects."""
        self.refused[key(start), key(end)] = None
        if len(self.refused) > KEPT_REFUSALS:
            del self.refused[next(iter(self.refused))]

    def allows(self, start: Joints, end: Joints) -> bool:
        """Tell whether the exact model has not rejected an edge."""
        return not self.refused or (key(start), key(end)) not in self.refused

    def use(self, checker: Checker) -> None:
        """Note the present model. A new one may have freed any edge."""
        if self.checker is not None and checker is not self.checker:
            self.falls += 1
            self.refused.clear()
        self.checker = checker


class Goal:
    """Holds the values that belong to `goals` and a load, until any cost falls."""

    def __init__(
        self,
        robot: Robot,
        checker: Checker,
        goals: JointPath,
        knowledge: Knowledge,
        settings: LatticeSettings,
    ) -> None:
        self.checker, self.goals, self.knowledge = checker, goals, knowledge
        self.expansions = settings.expansions + 1  # the start's own expansion only joins it up
        self.lattice = Lattice(robot, settings.step, checker.constraints.pinned)
        self._delta = settings.delta / settings.step
        self._rises, self._falls = knowledge.rises, knowledge.falls
        spheres = knowledge.failures.index(self.lattice, self._delta)
        prices = Prices(settings.optimistic_price, settings.cautious_price)
        self.graph = LatticeGraph(self.lattice, checker, self._pin(goals), spheres, prices)
        self._plans: dict[tuple[bytes, int], Plan | None] = {}
        self._short = 0  # routes in a row that stopped short
        self._solvable = False

    def is_stale(self) -> bool:
        """Tell whether the values must be dropped."""
        return self._falls != self.knowledge.falls or len(self.graph) > KEPT_NODES

    def plan(self, start: Joints, branch: int, cancelled: Cancelled) -> Plan | None:
        """Search one branch, unless the plan from here still stands."""
        if self._rises != self.knowledge.rises:
            self._rises = self.knowledge.rises
            self.graph.spheres = self.knowledge.failures.index(self.lattice, self._delta)
            self.graph.reprice()
            self._plans.clear()
        query = key(start), branch if self.knowledge.failures else CAUTIOUS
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
            self._short, self._solvable = 0, True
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
        if plan is None or not self.knowledge.refused:
            return None
        edges = enumerate(pairwise(self._waypoints(start, plan)))
        return next((step for step, edge in edges if not self.knowledge.allows(*edge)), None)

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
                and self.knowledge.allows(path[a], path[b])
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
            seed = SAMPLED_TRIES * self._rises + attempt
            ends = self._pin(start)[None], self._pin(self.goals)
            path = find_route(self.checker, *ends, seed=seed, effort=0.2, cancelled=cancelled)
            if path is None and not routes and attempt:
                return None
            if path is not None:
                path[0] = start
                if all(self.knowledge.allows(*edge) for edge in pairwise(path)):
                    routes.append(path)
        return min(
            routes,
            key=lambda path: sum(self._surcharge(a, b, branch) for a, b in pairwise(path)),
            default=None,
        )
