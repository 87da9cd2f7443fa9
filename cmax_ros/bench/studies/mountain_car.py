"""The mountain car on rough ground, and a planner for any model of its hill."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmax_ros.compiled import kernel

Car = tuple[float, float]  # position, velocity
Hill = tuple[float, ...]  # θ: gravity adds θ₁ cos(θ₂ x) to the velocity
Successors = NDArray[np.int32]  # (grid points, actions)

TRUE_HILL: Hill = (-0.0025, 3.0)
START: Car = (-math.pi / 6, 0.0)
LEFT = -1.2
GOAL = 0.5
ROCK = 0.25  # its position
TOP_SPEED = 0.07
THRUST = 0.001  # action 0 pushes left, and action 1 right
MAX_SWEEPS = 1000


class Ground(NamedTuple):
    """What no model of the hill can express."""

    rock: float = 0.0  # the speed lost in crossing the rock
    ramp: float = 0.0  # added to the velocity in each step between these positions
    ramp_from: float = 0.0
    ramp_to: float = 0.0


class Discretisation(NamedTuple):
    """The planner's grid, of `points` along each axis.

    With 150 points, one speed moves the car exactly 3.5 cells. The authors round the position
    reached, so rounding error sends that tie either way, row by row. `even` rounds the move.
    """

    points: int
    even: bool


SMOOTH = Ground()


@kernel
def drive(hill: Hill, ground: Ground, car: Car, action: int) -> Car:
    """Return `car` one step later."""
    x, v = car
    next_x = min(max(x + v, LEFT), GOAL)
    v += (2 * action - 1) * THRUST
    return next_x, _disturbed(ground, x, next_x, v + hill[0] * math.cos(hill[1] * x))


@kernel
def _disturbed(ground: Ground, x: float, next_x: float, v: float) -> float:
    if (x < ROCK) != (next_x < ROCK):
        v = math.copysign(max(abs(v) - ground.rock, 0.0), v)
    if ground.ramp_from < x < ground.ramp_to:
        v += ground.ramp
    return min(max(v, -TOP_SPEED), TOP_SPEED)


@kernel
def grid_point(points: int, car: Car) -> int:
    """Return the number of the point nearest to `car`, on a grid of `points` along each axis."""
    row = _nearest(car[0] - LEFT, (GOAL - LEFT) / (points - 1))
    return row * points + _nearest(car[1] + TOP_SPEED, 2 * TOP_SPEED / (points - 1))


@kernel
def _nearest(offset: float, cell: float) -> int:
    return int((offset + 0.5 * cell) / cell)


@kernel
def action_at(bits: NDArray[np.uint8], point: int) -> int:
    """Return the action that `Policy.bits` holds for a grid point."""
    return bits[point >> 3] >> (point & 7) & 1


class Policy:
    """The fewest steps to the goal, given the `successors` of a square grid."""

    def __init__(self, successors: Successors) -> None:
        self.points = math.isqrt(len(successors))
        actions, self.converged = _solve(successors, self.points)
        self.bits = np.packbits(actions, bitorder="little")

    def __call__(self, car: Car) -> int | None:
        """Return the action for `car`; None at the goal."""
        return None if car[0] >= GOAL else action_at(self.bits, grid_point(self.points, car))


@functools.lru_cache(maxsize=8192)  # searches meet the same models often
def plan(hill: Hill, grid: Discretisation, ground: Ground = SMOOTH) -> Policy:
    """Return the best policy on `grid` for a model of the hill."""
    return Policy(grid_successors(hill, grid, ground))


@kernel
def grid_successors(hill: Hill, grid: Discretisation, ground: Ground) -> Successors:
    """Return the grid point nearest to where `drive` leads, from each point by each action."""
    points = grid.points
    successors = np.empty((points * points, 2), dtype=np.int32)
    x_step = (GOAL - LEFT) / (points - 1)
    v_step = 2 * TOP_SPEED / (points - 1)
    speeds = np.arange(points) * v_step - TOP_SPEED
    shifts = np.rint(speeds / x_step).astype(np.int64)
    for i in range(points):
        x = LEFT + i * x_step
        pull = hill[0] * math.cos(hill[1] * x)
        for j in range(points):
            next_x = min(max(x + speeds[j], LEFT), GOAL)
            if grid.even:
                row = min(max(i + shifts[j], 0), points - 1)
            else:
                row = _nearest(next_x - LEFT, x_step)
            for action in range(2):
                v = _disturbed(ground, x, next_x, speeds[j] + (2 * action - 1) * THRUST + pull)
                successors[i * points + j, action] = row * points + _nearest(v + TOP_SPEED, v_step)
    return successors


@kernel
def _solve(successors: Successors, points: int) -> tuple[NDArray[np.bool_], bool]:
    """Return the greedy actions of value iteration, and whether it converges in MAX_SWEEPS.

    With unit costs its values are those of a breadth-first search back from the goal.
    """
    targets = successors.ravel()  # edge 2p + a leaves point p by action a
    first_into = np.full(points * points, -1, dtype=np.int32)
    next_into = np.empty(len(targets), dtype=np.int32)
    for edge in range(len(targets)):
        next_into[edge] = first_into[targets[edge]]
        first_into[targets[edge]] = edge
    values = np.full(points * points, MAX_SWEEPS + 1, dtype=np.int16)
    queue = np.empty(points * points, dtype=np.int32)
    for queued in range(points):
        queue[queued] = points * (points - 1) + queued
        values[queue[queued]] = 0
    done = 0
    queued = points
    while done < queued:
        value = values[queue[done]] + 1
        edge = first_into[queue[done]]
        done += 1
        while edge >= 0:
            if value < values[edge >> 1]:
                values[edge >> 1] = value
                queue[queued] = edge >> 1
                queued += 1
            edge = next_into[edge]
    actions = np.empty(points * points, dtype=np.bool_)
    for each in range(points * points):
        actions[each] = values[successors[each, 1]] < values[successors[each, 0]]
    return actions, queued == len(queue)
