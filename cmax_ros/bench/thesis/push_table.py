"""Planar pushing: one simulator, which is the truth with the boxes and the model without.

A state is the pusher's x and y, then the cube's, in whole millimetres of the thesis's table.
"""

import functools
import math

import numpy as np

from cmax_ros.arrays import Array

Layout = tuple[int, ...]
Box = tuple[int, int, int, int]  # the centre, and half of each side

STRIDE = 40  # of a move
NEAR = 50  # the distance from the goal that counts as there
PUSHER = 15  # half of a side
CUBE = 25  # likewise
CENTRE = (1200, 750)
REACH = 450  # along each axis: the pusher stays over the table
BOXES: tuple[Box, ...] = (
    (1250, 750, 25, 100),
    (1575, 750, 25, 100),
    (825, 750, 25, 100),
    (1250, 1125, 100, 25),
    (1250, 375, 100, 25),
)


class Push:
    """One instance, as a `Model`. The cube slides without turning, and only `boxes` stop it."""

    def __init__(self, seed: int, boxes: tuple[Box, ...] = ()) -> None:
        rng = np.random.default_rng(seed)
        xs = rng.permutation([rng.integers(1050, 1101), rng.integers(1350, 1401)]).tolist()
        ys = rng.integers(675, 826, size=2).tolist()
        self.goal = (xs[1], ys[1])
        self.boxes = boxes
        self.start: Layout = (xs[0] + (60 if xs[0] > xs[1] else -60), ys[0], xs[0], ys[0])
        self.successor = functools.lru_cache(16384)(self._successor)
        self.heuristic = functools.lru_cache(4096)(self._heuristic)

    def actions(self, state: Layout) -> range:
        return range(4)

    def _successor(self, state: Layout, action: int) -> Layout:
        axis = action // 2
        sign = -1 if action % 2 else 1
        pusher = state[:2]
        cube = state[2:]
        free = _gap(pusher, PUSHER, (cube[0], cube[1], CUBE, CUBE), axis, sign)
        travel = min(
            STRIDE,
            max(0, REACH - sign * (pusher[axis] - CENTRE[axis])),
            *(_gap(pusher, PUSHER, box, axis, sign) for box in self.boxes),
            *(free + _gap(cube, CUBE, box, axis, sign) for box in self.boxes),
        )
        after = list(state)
        after[axis] += sign * travel
        after[2 + axis] += sign * max(0, travel - free)
        return tuple(after)

    def cost(self, state: Layout, action: int) -> float:
        return 1.0

    def is_goal(self, state: Layout) -> bool:
        return math.dist(state[2:], self.goal) <= NEAR

    def is_valid(self, state: Layout) -> bool:
        """Tell whether the pusher is over the table, give or take a move."""
        return all(abs(state[axis] - CENTRE[axis]) <= REACH + STRIDE for axis in (0, 1))

    def features(self, states: Array) -> Array:
        """Return the direction and length of five offsets among pusher, cube, goal and centre."""
        pusher = states[:, :2]
        cube = states[:, 2:]
        offsets = [cube - pusher, self.goal - cube, self.goal - pusher, cube - CENTRE]
        stacked = np.stack([*offsets, pusher - CENTRE], axis=1)
        lengths = np.linalg.norm(stacked, axis=2)
        return np.hstack(
            [(stacked / (lengths[..., None] + 1)).reshape(-1, 10), lengths / 100 - 1.5]
        )

    def _heuristic(self, state: Layout) -> float:
        """Count the moves of the cube to the goal, and of the pusher to behind the cube."""
        dx = self.goal[0] - state[2]
        dy = self.goal[1] - state[3]
        back = NEAR / max(math.hypot(dx, dy), 1.0)
        behind = abs(state[2] - back * dx - state[0]) + abs(state[3] - back * dy - state[1])
        return (abs(dx) + abs(dy) + behind) / STRIDE


def _gap(mover: Layout, half: int, box: Box, axis: int, sign: int) -> int:
    """Return how far a square can move before it meets `box`; a whole stride if it will not."""
    ahead = sign * (box[axis] - mover[axis])
    if ahead <= 0 or abs(box[1 - axis] - mover[1 - axis]) >= half + box[3 - axis] - 2:
        return STRIDE
    return max(0, ahead - half - box[2 + axis])
