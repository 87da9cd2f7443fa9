"""A small graph of whole routes and proven edges, as a model for the search."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cmax_ros.arm.geometry.joint_paths import key, length, matching
from cmax_ros.arm.routing import Ends
from cmax_ros.arrays import JointPath, Joints, Mask

SOURCE, GOAL = b"source", b"goal"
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
        self._goals, self._continuous = goals, continuous
        self._edges: defaultdict[bytes, list[Edge]] = defaultdict(list)
        for start, cost in zip(*starts, strict=True):
            self._edges[SOURCE].append(Edge(key(start), start[None], cost + FREE_STEP))
            self._note_goal(start)

    def add(self, path: JointPath, risk: Callable[[], float] = float) -> tuple[bytes, Edge]:
        """Add `path` as one action, and return its state and itself."""
        edge = Edge(key(path[-1]), path, length(path) + FREE_STEP, risk)
        self._edges[key(path[0])].append(edge)
        self._note_goal(path[-1])
        return key(path[0]), edge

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
        edges, goal = (
            self._edges[key(joints)],
            matching(joints, self._goals.joints, self._continuous),
        )
        if goal is not None and all(edge.target != GOAL for edge in edges):
            edges.append(Edge(GOAL, joints[None], self._goals.costs[goal] + FREE_STEP))


def join(edges: list[Edge]) -> JointPath:
    """Return the waypoints of `edges`, which begin at SOURCE."""
    return np.vstack([edges[0].path, *(edge.path[1:] for edge in edges[1:])])
