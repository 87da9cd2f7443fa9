"""The set 𝒳 of transitions known to be incorrect: exact, or generalised to δ-spheres."""

import functools
from collections import defaultdict
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from cmax_ros.errors import InputError
from cmax_ros.planning.balls import Balls
from cmax_ros.planning.model import Action, State

REMEMBERED_STATES = 10_000  # answers kept for each action, until it gains a sphere


class IncorrectSet:
    """The pairs (s, a) that did not go as predicted, each with where it led instead."""

    generalises = False

    def __init__(self) -> None:
        self.observed: dict[tuple[State, Action], State] = {}

    def __len__(self) -> int:
        return len(self.observed)

    def differs(self, predicted: State, observed: State) -> bool:
        """Tell whether a prediction counts as wrong."""
        return bool(predicted != observed)

    def add(self, state: State, action: Action, observed: State) -> None:
        """Record where an incorrect transition led."""
        self.observed[state, action] = observed

    def covers(self, state: State, action: Action) -> bool:
        """Tell whether a transition is taken to be incorrect."""
        return (state, action) in self.observed


class Spheres(IncorrectSet):
    """For large spaces: an action that failed is distrusted at every state within `delta`.

    A prediction is wrong if it is off by more than `xi`. Distances are the `norm` (1 Manhattan,
    2 Euclidean) between the vectors that `embed` makes of states. Each action has its own spheres,
    since shared ones would also block the moves that lead out.
    """

    generalises = True

    def __init__(
        self,
        delta: float,
        xi: float = 0.0,
        embed: Callable[[State], ArrayLike] = np.asarray,
        norm: float = 1,
    ) -> None:
        if not (delta >= 0 and xi >= 0 and norm >= 1):
            raise InputError(f"need delta ≥ 0, xi ≥ 0 and norm ≥ 1, not {delta}, {xi} and {norm}")
        super().__init__()
        self.delta = delta
        self.xi = xi
        self.embed = embed
        self.norm = norm
        self._centres: dict[Action, list[np.ndarray]] = defaultdict(list)
        self._indexes: dict[Action, Callable[[State], bool]] = {}

    def differs(self, predicted: State, observed: State) -> bool:
        error = self._vector(predicted) - self._vector(observed)
        return bool(np.linalg.norm(error, self.norm) > self.xi)

    def add(self, state: State, action: Action, observed: State) -> None:
        if (state, action) not in self.observed:
            self._centres[action].append(self._vector(state))
            self._indexes.pop(action, None)
        super().add(state, action, observed)

    def covers(self, state: State, action: Action) -> bool:
        if action not in self._centres:
            return False
        if action not in self._indexes:
            balls = Balls.around(np.array(self._centres[action]), self.delta, self.norm)
            self._indexes[action] = self._index(balls)
        return self._indexes[action](state)

    def _index(self, balls: Balls) -> Callable[[State], bool]:
        @functools.lru_cache(REMEMBERED_STATES)
        def is_near(state: State) -> bool:
            return balls.covers(self._vector(state))

        return is_near

    def _vector(self, state: State) -> np.ndarray:
        return np.array(self.embed(state), dtype=float, ndmin=1)
