"""A small graph of whole routes and proven edges, as a model for the search."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from cmax_ros.arm.geometry.joint_paths import key, length, matching
from cmax_ros.arm.routing import Ends, Route
from cmax_ros.arrays import JointPath, Joints, Mask
from cmax_ros.planning.graph import Cancelled
from cmax_ros.planning.incorrect import IncorrectSet
from cmax_ros.planning.model_graph import ModelGraph, Pricing
from cmax_ros.planning.search import CAUTIOUS

SOURCE = b"source"
GOAL = b"goal"
EXPANSIONS = 4000  # more than a roadmap has states, so a search runs to its end
FREE_STEP = 1e-9  # the search wants positive costs

Paths = Callable[[bytes], Iterable[tuple[JointPath, Callable[[], float]]]]


@dataclass(frozen=True, eq=False)
class Edge:
    """An action: follow `path` to the state `target`."""

    target: bytes
    path: JointPath
    cost: float  # rad of joint travel
    penalty: Callable[[], float] = float  # rad more; worked out only if the search comes this way


class Roadmap:
    """States are configurations. SOURCE leads to each start, and each goal leads to GOAL.

    `more` gives further paths from a state, with their penalties, when a search first comes to it.
    """

    def __init__(self, starts: Ends, goals: Ends, continuous: Mask, more: Paths) -> None:
        self._more = more
        self._expanded: set[bytes] = set()
        self._goals = goals
        self._continuous = continuous
        self._incorrect = IncorrectSet()
        self._edges: defaultdict[bytes, list[Edge]] = defaultdict(list)
        self._to_go: dict[bytes, float] = {SOURCE: 0.0, GOAL: 0.0}  # rad, at least
        for start, cost in zip(*starts, strict=True):
            self._edges[SOURCE].append(Edge(key(start), start[None], cost + FREE_STEP))
            self._note_goal(start)

    def add(
        self, path: JointPath, penalty: Callable[[], float] = float, incorrect: bool = False
    ) -> Edge:
        """Add `path` as one action. An `incorrect` one leads nowhere, as the arm backs off."""
        state = key(path[0])
        edge = Edge(key(path[-1]), path, length(path) + FREE_STEP, functools.cache(penalty))
        self._edges[state].append(edge)
        self._note_goal(path[-1])
        if incorrect:
            self._incorrect.add(state, edge, state)
        return edge

    def search(self, cancelled: Cancelled) -> Route | None:
        """Return the cheapest route with its penalties, by an incorrect edge only if need be."""
        graph = ModelGraph(self, Pricing(self._incorrect, penalty=lambda _, edge: edge.penalty()))
        plan = graph.plan(SOURCE, CAUTIOUS, EXPANSIONS, cancelled)
        if plan is None or not plan.reaches_goal:
            return None
        first, *rest = plan.actions
        waypoints = np.vstack([first.path, *(edge.path[1:] for edge in rest)])
        return Route(waypoints, plan.crosses_incorrect)

    def actions(self, state: bytes) -> list[Edge]:
        if state not in self._expanded:
            self._expanded.add(state)
            for path, penalty in self._more(state):
                self.add(path, penalty)
        return self._edges[state]

    def successor(self, state: bytes, edge: Edge) -> bytes:
        return edge.target

    def cost(self, state: bytes, edge: Edge) -> float:
        return edge.cost

    def is_goal(self, state: bytes) -> bool:
        return state == GOAL

    def heuristic(self, state: bytes) -> float:
        return self._to_go[state]

    def _note_goal(self, joints: Joints) -> None:
        if (state := key(joints)) in self._to_go:
            return
        ways = self._goals.joints - joints
        ways = np.where(self._continuous, (ways + np.pi) % (2 * np.pi) - np.pi, ways)
        self._to_go[state] = max((np.linalg.norm(ways, axis=1) + self._goals.costs).min() - 1e-3, 0)
        if (goal := matching(joints, self._goals.joints, self._continuous)) is not None:
            self._edges[state].append(Edge(GOAL, joints[None], self._goals.costs[goal] + FREE_STEP))
