"""The mountain car with a rock, and a planner for any model of its hill."""

import functools
import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from cmax_ros.compiled import kernel

Car = tuple[float, float]  # position, velocity
Hill = tuple[float, ...]  # θ: gravity adds θ₁ cos(θ₂ x) to the velocity

TRUE_HILL: Hill = (-0.0025, 3.0)
START: Car = (-math.pi / 6, 0.0)
LEFT, GOAL, ROCK = -1.2, 0.5, 0.25
TOP_SPEED = 0.07
THRUST = 0.001  # action 0 pushes left, and action 1 right
MAX_SWEEPS = 1000


def drive(hill: Hill, rock: float, car: Car, action: int) -> Car:
    """Take one step. Crossing the rock takes `rock` off the speed."""
    x, v = car
    next_x = min(max(x + v, LEFT), GOAL)
    v += (THRUST if action else -THRUST) + hill[0] * math.cos(hill[1] * x)
    if (x < ROCK) != (next_x < ROCK):
        v = math.copysign(max(abs(v) - rock, 0.0), v)
    return next_x, min(max(v, -TOP_SPEED), TOP_SPEED)


class Policy:
    """The fewest steps to the goal in a model, on `grid` by `grid` points.

    `avoided` holds (grid point, action) pairs that cost more than any route without them.
    """

    def __init__(
        self, hill: Hill, grid: int, rock: float = 0.0, avoided: Iterable[tuple[int, int]] = ()
    ) -> None:
        self._grid = grid
        successors = _successors(hill[0], hill[1], rock, grid)
        for point, action in avoided:
            successors[point, action] = point
        actions, self.converged = _solve(successors, grid)
        self._bits = np.packbits(actions, bitorder="little").tobytes()

    def grid_point(self, car: Car) -> int:
        last = self._grid - 1
        row = round((car[0] - LEFT) / (GOAL - LEFT) * last)
        return row * self._grid + round((car[1] + TOP_SPEED) / (2 * TOP_SPEED) * last)

    def __call__(self, car: Car) -> int | None:
        if car[0] >= GOAL:
            return None
        point = self.grid_point(car)
        return self._bits[point >> 3] >> (point & 7) & 1


plan = functools.lru_cache(maxsize=4096)(Policy)  # searches meet the same models often


@kernel
def _successors(gravity: float, frequency: float, rock: float, grid: int) -> NDArray[np.int32]:
    """Return the grid point nearest to where `drive` leads, from each point by each action."""
    successors = np.empty((grid * grid, 2), dtype=np.int32)
    x_step, v_step = (GOAL - LEFT) / (grid - 1), 2 * TOP_SPEED / (grid - 1)
    speeds = np.arange(grid) * v_step - TOP_SPEED
    for i in range(grid):
        x = LEFT + i * x_step
        pull = gravity * math.cos(frequency * x)
        for j in range(grid):
            row = min(max(int(i + speeds[j] * (1 / x_step) + 0.5), 0), grid - 1)
            loss = rock if (x < ROCK) != (x + speeds[j] < ROCK) else 0.0
            for action in range(2):
                v = speeds[j] + (2 * action - 1) * THRUST + pull
                v = math.copysign(min(max(abs(v) - loss, 0.0), TOP_SPEED), v)
                column = int((v + TOP_SPEED) * (1 / v_step) + 0.5)
                successors[i * grid + j, action] = row * grid + column
    return successors


@kernel
def _solve(successors: NDArray[np.int32], grid: int) -> tuple[NDArray[np.bool_], bool]:
    """Return the greedy actions of value iteration, and whether it converges in MAX_SWEEPS.

    With unit costs its values are those of a breadth-first search back from the goal.
    """
    targets = successors.ravel()  # edge 2p + a leaves point p by action a
    first_into = np.full(grid * grid, -1, dtype=np.int32)
    next_into = np.empty(len(targets), dtype=np.int32)
    for edge in range(len(targets)):
        next_into[edge] = first_into[targets[edge]]
        first_into[targets[edge]] = edge
    values = np.full(grid * grid, MAX_SWEEPS + 1, dtype=np.int16)
    queue = np.empty(grid * grid, dtype=np.int32)
    for queued in range(grid):
        queue[queued] = grid * (grid - 1) + queued
        values[queue[queued]] = 0
    done, queued = 0, grid
    while done < queued:
        value, edge = values[queue[done]] + 1, first_into[queue[done]]
        done += 1
        while edge >= 0:
            if value < values[edge >> 1]:
                values[edge >> 1] = value
                queue[queued] = edge >> 1
                queued += 1
            edge = next_into[edge]
    actions = np.empty(grid * grid, dtype=np.bool_)
    for each in range(grid * grid):
        actions[each] = values[successors[each, 1]] < values[successors[each, 0]]
    return actions, queued == len(queue)
