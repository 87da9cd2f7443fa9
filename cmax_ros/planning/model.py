"""What an agent needs to know of a domain. The model may be wrong; it is never corrected."""

from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from cmax_ros.errors import InputError

State = Any  # anything hashable but None
Action = Any  # anything hashable


class Model(Protocol):
    """A deterministic shortest-path problem, as a black box."""

    def actions(self, state: State, /) -> Iterable[Action]:
        """List the actions of `state`. Earlier ones win ties."""

    def successor(self, state: State, action: Action, /) -> State | None:
        """Predict where `action` leads; None if it is not allowed."""

    def cost(self, state: State, action: Action, /) -> float:
        """Return the cost of `action`: positive, or zero on entering a goal."""

    def is_goal(self, state: State, /) -> bool:
        """Tell whether the task is done."""

    def heuristic(self, state: State, /) -> float:
        """Estimate the cost to a goal. The guarantees need it admissible and consistent."""


class ArrayModel:
    """A whole graph of S states and A actions, numbered from 0. Its searches never enter Python.

    `successors` is (S, A), with -1 for an action that is not allowed. `costs` is (S, A), `goals`
    (S,) of booleans and `heuristics` (S,), or anything that broadcasts to those shapes.
    """

    def __init__(
        self, successors: ArrayLike, costs: ArrayLike, goals: ArrayLike, heuristics: ArrayLike
    ) -> None:
        self.successors = np.asarray(successors, dtype=np.int64)
        shape = self.successors.shape
        if len(shape) != 2 or not ((self.successors >= -1) & (self.successors < shape[0])).all():
            raise InputError("successors must be an (S, A) array of state numbers, or -1")
        try:
            self.costs = np.broadcast_to(np.asarray(costs, dtype=float), shape)
            self.goals = np.broadcast_to(np.asarray(goals, dtype=bool), shape[:1])
            self.heuristics = np.broadcast_to(np.asarray(heuristics, dtype=float), shape[:1])
        except ValueError as error:
            raise InputError(
                f"costs must have shape {shape}, and goals and heuristics {shape[:1]}"
            ) from error
        if not (self.costs >= 0).all() or np.isnan(self.heuristics).any():
            raise InputError("costs must be zero or more, and neither they nor heuristics NaN")

    def actions(self, state: int) -> range:
        return range(self.successors.shape[1])

    def successor(self, state: int, action: int) -> int | None:
        successor = int(self.successors[state, action])
        return successor if successor >= 0 else None

    def cost(self, state: int, action: int) -> float:
        return float(self.costs[state, action])

    def is_goal(self, state: int) -> bool:
        return bool(self.goals[state])

    def heuristic(self, state: int) -> float:
        return float(self.heuristics[state])
