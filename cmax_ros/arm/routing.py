"""The interface between the task loop and an agent that plans for an arm."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from cmax_ros.arm.shapes import Part
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import JointPath, Joints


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
