"""Routes, and the interface of an agent that keeps its own record of what failed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.geometry.joint_paths import key
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import Array, JointPath, Joints

KEPT_REFUSALS = 10_000

CheckerFor = Callable[[Part | None], Checker]  # the same checker for a load until the scene changes


@dataclass(frozen=True, eq=False)
class Route:
    """The edges to attempt next. A bounded search may return a route that stops short."""

    waypoints: JointPath  # the first is the start that was asked for
    retries_failure: bool = False  # True when no route is left but through a known failure


class Router(Protocol):
    """An agent on an arm, in one scene. A task builds it anew, from the facts, for another."""

    def route(
        self, start: Joints, goals: JointPath, load: Part | None, cancelled: Callable[[], bool]
    ) -> Route | None:
        """Plan towards any of `goals`; None if the model itself has no route."""

    def learn(self, transition: Transition) -> None:
        """Take in an executed transition, which may come from memory or another agent's run."""

    def refuse(self, start: Joints, end: Joints, load: Part | None) -> None:
        """Drop an edge that the exact model rejects."""

    def finish_repetition(self) -> None:
        """Note that a cycle has ended."""


class Ends(NamedTuple):
    """Configurations at which a route may start or end, and the further travel each implies."""

    joints: JointPath
    costs: Array  # rad

    @classmethod
    def free(cls, joints: JointPath) -> "Ends":
        """Return `joints` as ends that imply no further travel."""
        return cls(joints, np.zeros(len(joints)))


@runtime_checkable
class LookaheadRouter(Protocol):
    """A router that can choose the grasp for the sake of the carry that follows it."""

    def choose_ends(
        self, starts: Ends, goals: Ends, load: Part | None, cancelled: Callable[[], bool]
    ) -> Route | None:
        """Return the best route from any of `starts` to any of `goals`."""


class Refusals:
    """The newest edges that the exact model has rejected. True if there are any."""

    def __init__(self) -> None:
        self._edges: dict[tuple[bytes, bytes, Part | None], None] = {}  # oldest first

    def __bool__(self) -> bool:
        return bool(self._edges)

    def add(self, start: Joints, end: Joints, load: Part | None) -> None:
        """Note a rejected edge."""
        self._edges[key(start), key(end), load] = None
        if len(self._edges) > KEPT_REFUSALS:
            del self._edges[next(iter(self._edges))]

    def allows(self, path: Iterable[Joints], load: Part | None) -> bool:
        """Tell whether no edge of `path` was rejected under `load`."""
        edges = pairwise(map(key, path))
        return not (self._edges and any((*edge, load) in self._edges for edge in edges))
