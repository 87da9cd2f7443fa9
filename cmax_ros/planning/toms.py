"""Task-aware online model search (TOMS): judge a model by how its plan fares, not by its fit."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cmax_ros.arrays import Array
from cmax_ros.compiled import kernel

State = TypeVar("State")
Action = TypeVar("Action")
Parameters = tuple[float, ...]


class Dataset(Generic[State, Action]):
    """Executed transitions (s, a, s'), looked up by nearness.

    `key` places a state and action in a space where distance is L1. A transition speaks for
    whatever lies within `radius` (μ) of it; a larger radius trusts the record further.
    """

    def __init__(
        self,
        transitions: Sequence[tuple[State, Action, State]],
        key: Callable[[State, Action], ArrayLike],
        radius: float,
    ) -> None:
        self._key = key
        self._radius = float(radius)
        keys = np.array([key(state, action) for state, action, _ in transitions], dtype=float)
        order = np.argsort(keys[:, 0], kind="stable") if transitions else np.empty(0, dtype=int)
        self._keys = keys[order]
        self._successors = [transitions[index][2] for index in order]

    def replay(self) -> Callable[[State, Action], State | None]:
        """Return a look-up of the nearest recorded successor, which uses each transition once."""
        unused = np.ones(len(self._keys), dtype=np.bool_)

        def recall(state: State, action: Action) -> State | None:
            if not self._successors:
                return None
            key = np.asarray(self._key(state, action), dtype=float)
            index = take_nearest(self._keys, unused, key, self._radius)
            return self._successors[index] if index >= 0 else None

        return recall


def evaluate(
    start: State,
    policy: Callable[[State], Action | None],
    dataset: Dataset[State, Action],
    optimistic: Callable[[State, Action], State],
    cost: Callable[[State, Action, State], float],
    horizon: int,
) -> float:
    """Estimate the true cost of `policy` without running it: optimistic off-policy evaluation.

    Follow the policy until it returns None, at its goal, or for `horizon` steps. Take the
    recorded successor where one is near, and that of the `optimistic` model elsewhere, so that
    a plan is blamed only for what experience has shown.
    """
    recall = dataset.replay()
    state = start
    total = 0.0
    for _ in range(horizon):
        action = policy(state)
        if action is None:
            break
        successor = recall(state, action)
        if successor is None:
            successor = optimistic(state, action)
        total += cost(state, action, successor)
        state = successor
    return total


def search_model(
    score: Callable[[Parameters], float],
    starts: Sequence[Parameters],
    steps: Parameters,
    rounds: int,
) -> Parameters:
    """Hill-climb from the best of `starts` to model parameters of lower score.

    Each round tries every neighbour one step away, and halves the steps if none is better.
    """
    score = functools.cache(score)
    best = min(starts, key=score)
    for _ in range(rounds):
        choices = ((at, at - step, at + step) for at, step in zip(best, steps, strict=True))
        neighbour = min(itertools.product(*choices), key=score)  # a tie goes to `best`, the first
        if neighbour == best:
            steps = tuple(step / 2 for step in steps)
        best = neighbour
    return best


@kernel
def take_nearest(keys: Array, unused: NDArray[np.bool_], key: Array, radius: float) -> int:
    """Mark the `unused` row of `keys` nearest to `key` as used, and return it.

    Return -1 if none is within `radius`. `keys` is sorted by column 0.
    """
    nearest = -1
    middle = np.searchsorted(keys[:, 0], key[0])
    for row, step in ((middle, 1), (middle - 1, -1)):
        while 0 <= row < len(keys) and abs(keys[row, 0] - key[0]) <= radius:
            if unused[row]:
                distance = 0.0
                for column in range(len(key)):
                    distance += abs(keys[row, column] - key[column])
                if distance <= radius:
                    nearest = row
                    radius = distance
            row += step
    if nearest >= 0:
        unused[nearest] = False
    return nearest
