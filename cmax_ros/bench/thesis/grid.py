"""The gridworld: an empty model, and a truth with ice or obstacles."""

from dataclasses import dataclass

import numpy as np

from cmax_ros.bench.thesis.tables import Indices, grid_cells, grid_successors
from cmax_ros.planning.model import ArrayModel

SIZE = 100
MOVES = np.array([(-1, 0), (0, 1), (0, -1), (1, 0)])
ON_ICE = [3, 1, 2, 0]  # the move that each action makes
LEAST_DISTANCE = 10  # cells from the start to the goal


@dataclass(frozen=True)
class Grid:
    """One instance. State x·SIZE + y is cell (x, y)."""

    model: ArrayModel
    truth: Indices  # (S, A) successors
    start: int

    def execute(self, state: int, action: int) -> int:
        """Return the state that `action` really leads to."""
        return int(self.truth[state, action])


def make_grid(kind: str, share: float, seed: int) -> Grid:
    """Make `share` of the cells "ice" or "obstacles", but for one staircase to the goal."""
    rng = np.random.default_rng(seed)
    special = rng.random((SIZE, SIZE)) < share
    start, goal = rng.integers(SIZE, size=(2, 2))
    while (goal <= start).any() or (goal - start).sum() < LEAST_DISTANCE:
        start, goal = rng.integers(SIZE, size=(2, 2))
    corner = start
    while (corner != goal).any():
        axis = rng.integers(2)
        end = corner.copy()
        end[axis] = rng.integers(corner[axis], goal[axis] + 1)
        special[corner[0] : end[0] + 1, corner[1] : end[1] + 1] = False
        corner = end

    empty = grid_successors((SIZE, SIZE), MOVES)
    special = special.ravel()
    if kind == "ice":
        truth = np.where(special[:, None], empty[:, ON_ICE], empty)
    else:
        truth = np.where(special[empty], np.arange(SIZE**2)[:, None], empty)
    distances = np.abs(grid_cells((SIZE, SIZE)) - goal).sum(axis=1)
    model = ArrayModel(empty, distances[empty] > 0, distances == 0, distances)
    return Grid(model, truth, int(start[0] * SIZE + start[1]))
