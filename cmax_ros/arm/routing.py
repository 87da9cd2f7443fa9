"""The interface between the task loop and an agent that plans for an arm."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import Array, JointPath, Joints


@dataclass(frozen=True, eq=False)
class Route:
    """The edges to attempt next. A bounded search may return a route that stops short."""

    waypoints: JointPath  # the first is the start that was asked for
    retries_failure: bool = False  # True when no route is left but through a known failure


class Router(Protocol):
    """An agent on an arm."""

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
        return cls(joints, np.zeros(len(joints)))


@runtime_checkable
class LookaheadRouter(Protocol):
    """A router that can choose the grasp for the sake of the carry that follows it."""

    def choose_ends(
        self, starts: Ends, goals: Ends, load: Part | None, cancelled: Callable[[], bool]
    ) -> Route | None:
        """Return the best route from any of `starts` to any of `goals`."""
