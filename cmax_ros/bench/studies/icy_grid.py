"""A grid on which every move may slip, and planners for any model of its chances.

A model is an array `chances[cell, action, direction]`: action a aims in direction a.
"""

import numpy as np
from numpy.typing import NDArray

from cmax_ros.arrays import Array
from cmax_ros.compiled import kernel

SIDE = 12
CELLS = SIDE * SIDE
START = 0
GOAL = CELLS - 1  # the opposite corner
ICE_SHARE = 0.35
SLIP = 0.05  # chance of going in one of the three other directions
ICE_SLIP = 0.8
DISCOUNT = 0.999  # keeps values finite in a model that has no way to the goal
TOLERANCE = 1e-3
SIMULATIONS = 200  # of the tree search
DEPTH = 4
EXPLORATION = 2.0

_ROW, _COLUMN = np.divmod(np.arange(CELLS)[:, None], SIDE)
NEIGHBOURS = SIDE * np.clip(_ROW + np.array([-1, 0, 0, 1]), 0, SIDE - 1) + np.clip(
    _COLUMN + np.array([0, 1, -1, 0]), 0, SIDE - 1
)
DISTANCES = (2.0 * (SIDE - 1) - _ROW - _COLUMN).ravel()
NOMINAL = np.tile(np.eye(4), (CELLS, 1, 1))  # nothing slips


def true_chances(rng: np.random.Generator) -> Array:
    """Draw the ice, and return the true model."""
    slip = np.where(rng.random((CELLS, 1, 1)) < ICE_SHARE, ICE_SLIP, SLIP)
    return (1 - slip) * NOMINAL + slip * (1 - NOMINAL) / 3


@kernel
def value_iteration(chances: Array, values: Array) -> NDArray[np.int64]:
    """Sweep `values` in place until they settle, and return the best action of each cell."""
    actions = np.zeros(CELLS, dtype=np.int64)
    change = np.inf
    while change > TOLERANCE:
        change = 0.0
        for cell in range(GOAL - 1, -1, -1):
            best = np.inf
            for action in range(4):
                cost = 1.0
                for way in range(4):
                    cost += DISCOUNT * chances[cell, action, way] * values[NEIGHBOURS[cell, way]]
                if cost < best:
                    best = cost
                    actions[cell] = action
            change = max(change, abs(best - values[cell]))
            values[cell] = best
    return actions


@kernel
def tree_search(chances: Array, values: Array, root: int, draws: Array) -> int:
    """Choose an action by UCT, with `values` as the tail, and update the root's value.

    `draws` holds SIMULATIONS by DEPTH uniform numbers. Paths that meet share their statistics.
    """
    visits = np.zeros((DEPTH, CELLS, 4))
    means = np.zeros((DEPTH, CELLS, 4))
    path = np.empty((DEPTH, 2), dtype=np.int64)
    for simulation in range(SIMULATIONS):
        cell = root
        depth = 0
        new = False
        while depth < DEPTH and cell != GOAL and not new:
            action = _most_promising(visits[depth, cell], means[depth, cell])
            new = visits[depth, cell, action] == 0
            path[depth, 0] = cell
            path[depth, 1] = action
            way = 0
            left = draws[simulation, depth] - chances[cell, action, 0]
            while left > 0 and way < 3:
                way += 1
                left -= chances[cell, action, way]
            cell = NEIGHBOURS[cell, way]
            depth = depth + 1
        cost = values[cell]
        for level in range(depth - 1, -1, -1):
            at = (level, path[level, 0], path[level, 1])
            cost += 1
            visits[at] += 1
            means[at] += (cost - means[at]) / visits[at]
    chosen = int(visits[0, root].argmax())
    values[root] = means[0, root, chosen]
    return chosen


@kernel
def _most_promising(visits: Array, means: Array) -> int:
    log_total = np.log(visits[0] + visits[1] + visits[2] + visits[3])
    chosen = 0
    lowest = np.inf
    for action in range(4):
        if visits[action] == 0:
            return action
        bound = means[action] - EXPLORATION * np.sqrt(log_total / visits[action])
        if bound < lowest:
            chosen = action
            lowest = bound
    return chosen
