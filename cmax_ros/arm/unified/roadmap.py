"""A small graph of whole routes and proven edges, as a model for the search."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cmax_ros.arm.geometry.joint_paths import key, length, matching
from cmax_ros.arm.routing import Ends
from cmax_ros.arrays import JointPath, Joints, Mask
from cmax_ros.planning.graph import Cancelled, Plan
from cmax_ros.planning.incorrect import IncorrectSet
from cmax_ros.planning.model_graph import ModelGraph, Pricing
from cmax_ros.planning.search import CAUTIOUS, OPTIMISTIC

SOURCE = b"source"
GOAL = b"goal"
EXPANSIONS = 4000  # more than a roadmap has states, so a search runs to its end
FREE_STEP = 1e-9  # the search wants positive costs


@dataclass(frozen=True, eq=False)
class Edge:
    """An action: follow `path` to the state `target`."""

    target: bytes
    path: JointPath
    cost: float  # rad of joint travel
    risk: Callable[[], float] = float  # of failing; worked out only if the search comes this way


class Roadmap:
    """States are configurations. SOURCE leads to each start, and each goal leads to GOAL."""

    def __init__(self, starts: Ends, goals: Ends, continuous: Mask) -> None:
        self._goals = goals
        self._continuous = continuous
        self._incorrect = IncorrectSet()
        self._edges: defaultdict[bytes, list[Edge]] = defaultdict(list)
        for start, cost in zip(*starts, strict=True):
            self._edges[SOURCE].append(Edge(key(start), start[None], cost + FREE_STEP))
            self._note_goal(start)

    def add(
        self, path: JointPath, risk: Callable[[], float] = float, incorrect: bool = False
    ) -> Edge:
        """Add `path` as one action. An `incorrect` one leads nowhere, as the arm backs off."""
        state = key(path[0])
        edge = Edge(key(path[-1]), path, length(path) + FREE_STEP, risk)
        self._edges[state].append(edge)
        self._note_goal(path[-1])
        if incorrect:
            self._incorrect.add(state, edge, state)
        return edge

    def search(self, price: float, cancelled: Cancelled) -> tuple[Plan | None, Plan | None]:
        """Return the optimistic plan, and the cautious one in which a failure costs `price` rad."""
        pricing = Pricing(self._incorrect, penalty=lambda _, edge: price * edge.risk())
        graph = ModelGraph(self, pricing)
        optimistic = graph.plan(SOURCE, OPTIMISTIC, EXPANSIONS, cancelled)
        return optimistic, graph.plan(SOURCE, CAUTIOUS, EXPANSIONS, cancelled)

    def actions(self, state: bytes) -> list[Edge]:
        return self._edges[state]

    def successor(self, state: bytes, edge: Edge) -> bytes:
        return edge.target

    def cost(self, state: bytes, edge: Edge) -> float:
        return edge.cost

    def is_goal(self, state: bytes) -> bool:
        return state == GOAL

    def heuristic(self, state: bytes) -> float:
        return 0.0

    def _note_goal(self, joints: Joints) -> None:
        edges = self._edges[key(joints)]
        goal = matching(joints, self._goals.joints, self._continuous)
        if goal is not None and all(edge.target != GOAL for edge in edges):
            edges.append(Edge(GOAL, joints[None], self._goals.costs[goal] + FREE_STEP))


def join(edges: list[Edge]) -> JointPath:
    """Return the waypoints of `edges`, which begin at SOURCE."""
    return np.vstack([edges[0].path, *(edge.path[1:] for edge in edges[1:])])
