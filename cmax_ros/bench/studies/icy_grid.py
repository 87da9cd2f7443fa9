"""A grid on which every move may slip, and planners for any model of its chances.

A model is an array `chances[cell, action, direction]`: action a aims in direction a.
"""

import numpy as np
from numpy.typing import NDArray

from cmax_ros.arrays import Array
from cmax_ros.compiled import kernel

SIDE = 12
CELLS = SIDE * SIDE
START, GOAL = 0, CELLS - 1  # opposite corners
ICE_SHARE = 0.35
SLIP, ICE_SLIP = 0.05, 0.8  # chance of going in one of the three other directions
DISCOUNT = 0.999  # keeps values finite in a model that has no way to the goal
TOLERANCE = 1e-3
SIMULATIONS, DEPTH, EXPLORATION = 200, 4, 2.0  # of the tree search

_ROW, _COLUMN = np.divmod(np.arange(CELLS)[:, None], SIDE)
NEIGHBOURS = SIDE * np.clip(_ROW + np.array([-1, 0, 0, 1]), 0, SIDE - 1) + np.clip(
    _COLUMN + np.array([0, 1, -1, 0]), 0, SIDE - 1
)
DISTANCES = (2.0 * (SIDE - 1) - _ROW - _COLUMN).ravel()
NOMINAL = np.tile(np.eye(4), (CELLS, 1, 1))  # nothing slips


def true_chances(rng: np.random.Generator) -> Array:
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
                    best, actions[cell] = cost, action
            change = max(change, abs(best - values[cell]))
            values[cell] = best
    return actions


@kernel
def tree_search(chances: Array, values: Array, root: int, draws: Array) -> int:
    """Choose an action by UCT, with `values` as the tail, and update the root's value.

    `draws` holds SIMULATIONS by DEPTH uniform numbers. Paths that meet share their statistics.
    """
    visits, means = np.zeros((DEPTH, CELLS, 4)), np.zeros((DEPTH, CELLS, 4))
    path = np.empty((DEPTH, 2), dtype=np.int64)
    for simulation in range(SIMULATIONS):
        cell, depth, new = root, 0, False
        while depth < DEPTH and cell != GOAL and not new:
            action = _most_promising(visits[depth, cell], means[depth, cell])
            new = visits[depth, cell, action] == 0
            path[depth, 0], path[depth, 1] = cell, action
            way, left = 0, draws[simulation, depth] - chances[cell, action, 0]
            while left > 0 and way < 3:
                way += 1
                left -= chances[cell, action, way]
            cell, depth = NEIGHBOURS[cell, way], depth + 1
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
    chosen, lowest = 0, np.inf
    for action in range(4):
        if visits[action] == 0:
            return action
        bound = means[action] - EXPLORATION * np.sqrt(log_total / visits[action])
        if bound < lowest:
            chosen, lowest = action, bound
    return chosen
