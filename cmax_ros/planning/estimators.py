"""Estimates of V(s) and Q(s, a) that can stand in for the search's own table of values."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve
from scipy.spatial.distance import cdist

from cmax_ros.arrays import Array
from cmax_ros.errors import InputError
from cmax_ros.planning.model import Action, State


class Values(Protocol):
    """The cost from a state to the goal."""

    def estimate(self, states: Sequence[State], /) -> Array:
        """Return V of each state."""

    def update(self, states: Sequence[State], targets: Array, /) -> None:
        """Learn from a search: its closed states, and p(best) − g(s) of each."""


class QValues(Protocol):
    """The cost to the goal of taking an action, learned without the model."""

    def estimate(self, state: State, actions: Sequence[Action], /) -> Array:
        """Return Q of each action."""

    def update(self, state: State, action: Action, target: float, /) -> None:
        """Learn from an executed transition, whose target is c(s, a) + V(s′)."""


class TabularQ:
    """One Q-value for each executed pair; `initial(state, action)` for the others."""

    def __init__(self, initial: Callable[[State, Action], float] = lambda *_: 0.0) -> None:
        self.initial = initial
        self.table: dict[tuple[State, Action], float] = {}

    def estimate(self, state: State, actions: Sequence[Action]) -> Array:
        pairs = [(state, action) for action in actions]
        return np.array([self.table[p] if p in self.table else self.initial(*p) for p in pairs])

    def update(self, state: State, action: Action, target: float) -> None:
        self.table[state, action] = target


class KernelValues:
    """V(s) = heuristic(s) + a residual, fitted by kernel ridge regression.

    The kernel is exp(−`gamma`·‖embed(s) − embed(s′)‖²): a smaller `gamma` spreads what is learned
    further, and a larger `ridge` trusts it less. The newest `capacity` states are kept.
    scikit-learn's `KernelRidge` is too slow for the few values that each expansion asks for.
    """

    def __init__(
        self,
        heuristic: Callable[[State], float],
        embed: Callable[[State], ArrayLike] = np.asarray,
        gamma: float = 0.1,
        ridge: float = 1.0,
        capacity: int = 1000,
    ) -> None:
        if not (gamma > 0 and ridge > 0 and capacity > 0):
            raise InputError("gamma, ridge and capacity must be positive")
        self.heuristic = heuristic
        self.embed = embed
        self.gamma = gamma
        self.ridge = ridge
        self.capacity = capacity
        self._residuals: dict[State, float] = {}
        self._fit: tuple[Array, Array] | None = None  # centres and their weights

    def estimate(self, states: Sequence[State]) -> Array:
        values = np.array([self.heuristic(state) for state in states], dtype=float)
        if not self._residuals:
            return values
        if self._fit is None:
            centres = self._vectors(self._residuals)
            gram = self._kernel(centres, centres) + self.ridge * np.eye(len(centres))
            self._fit = centres, solve(gram, list(self._residuals.values()), assume_a="pos")
        centres, weights = self._fit
        return values + self._kernel(self._vectors(states), centres) @ weights

    def update(self, states: Sequence[State], targets: Array) -> None:
        for state, target in zip(states, targets, strict=True):
            self._residuals.pop(state, None)
            self._residuals[state] = target - self.heuristic(state)
            if len(self._residuals) > self.capacity:
                del self._residuals[next(iter(self._residuals))]
        self._fit = None

    def _vectors(self, states: Iterable[State]) -> Array:
        return np.array([np.atleast_1d(self.embed(state)) for state in states], dtype=float)

    def _kernel(self, left: Array, right: Array) -> Array:
        return np.exp(-self.gamma * cdist(left, right, "sqeuclidean"))


class KernelQ:
    """Q(s, a) = initial(s, a) + a residual for each action, fitted as in `KernelValues`."""

    def __init__(
        self,
        initial: Callable[[State, Action], float],
        embed: Callable[[State], ArrayLike] = np.asarray,
        gamma: float = 0.1,
        ridge: float = 1.0,
    ) -> None:
        self.initial = initial
        self._residuals: dict[Action, KernelValues] = defaultdict(
            lambda: KernelValues(lambda _: 0.0, embed, gamma, ridge)
        )

    def estimate(self, state: State, actions: Sequence[Action]) -> Array:
        return np.array(
            [self.initial(state, a) + self._residuals[a].estimate([state])[0] for a in actions]
        )

    def update(self, state: State, action: Action, target: float) -> None:
        self._residuals[action].update([state], np.array([target - self.initial(state, action)]))
