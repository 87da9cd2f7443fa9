"""Ways for the mountain car to use a class of models that holds no true one."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import leastsq

from cmax_ros.arrays import Array
from cmax_ros.bench.studies.mountain_car import (
    GOAL,
    LEFT,
    SMOOTH,
    START,
    THRUST,
    TOP_SPEED,
    TRUE_HILL,
    Car,
    Discretisation,
    Ground,
    Hill,
    Policy,
    action_at,
    drive,
    grid_point,
    grid_successors,
    plan,
)
from cmax_ros.compiled import kernel
from cmax_ros.planning.toms import search_model, take_nearest

Record = Array  # a row for each step: position, velocity, action, next position, next velocity

UPDATE_EVERY = 50  # steps
EVALUATION_STEPS = 500
SEARCH_STEPS: Hill = (0.0012, 0.5)
SEARCH_ROUNDS = 9  # about 75 models
MISMATCH = 0.01  # L1; what CMAX counts as an incorrect transition
KEY_SCALE = (1 / (GOAL - LEFT), 1 / (2 * TOP_SPEED), 100.0)  # the actions lie far apart


class Method(NamedTuple):
    """The planner's grid, and the power of the errors whose sum a fit minimises."""

    grid: Discretisation
    power: int


class Search(NamedTuple):
    """How a plan is scored: on the record within `radius`, and elsewhere on a hill."""

    radius: float
    fallback: Hill | None  # None is the candidate itself


SEARCHES = {
    "toms": Search(0.015, TRUE_HILL),
    "rbms": Search(KEY_SCALE[2] / 2, TRUE_HILL),  # the record, however far
    "toms, candidate fallback": Search(0.015, None),
    "toms, non-optimistic fallback": Search(0.01, (-0.002, 3.5)),
}


def most_likely(record: Record, power: int, guess: Hill = TRUE_HILL) -> Hill:
    """Return the hill near `guess` that minimises the errors in velocity, raised to `power`."""
    x, v, action, _, next_v = record.T
    pull = next_v - v - (2 * action - 1) * THRUST

    def residuals(hill: Array) -> Array:
        return (hill[0] * np.cos(hill[1] * x) - pull) ** (power // 2)

    return tuple(leastsq(residuals, guess, full_output=True)[0].tolist())


def most_useful(record: Record, setup: Method, search: Search) -> Hill:
    """Return the hill whose plan fares best on `record`."""
    record = record[np.argsort(record[:, 0], kind="stable")]
    keys = record[:, :3] * KEY_SCALE

    def hill_at(offset: tuple[float, ...]) -> Hill:
        return tuple(np.add(TRUE_HILL, np.multiply(offset, SEARCH_STEPS)).tolist())

    def score(offset: tuple[float, ...]) -> float:
        hill = hill_at(offset)
        policy = plan(hill, setup.grid)
        if not policy.converged:
            return math.inf
        fallback = search.fallback or hill
        return replayed_steps(policy.bits, policy.points, record, keys, search.radius, fallback)

    # In whole sixteenths of a step, searches meet the same models and share their plans.
    fitted = np.subtract(most_likely(record, setup.power), TRUE_HILL) / SEARCH_STEPS
    starts = [(0.0, 0.0), tuple(np.round(16 * fitted) / 16)]
    return hill_at(search_model(score, starts, (1.0, 1.0), SEARCH_ROUNDS))


@kernel
def replayed_steps(
    bits: NDArray[np.uint8], points: int, record: Record, keys: Array, radius: float, hill: Hill
) -> int:
    """Return what `planning.toms.evaluate` does for a car's policy, without entering Python.

    `record` is sorted by position, and `keys` are its states and actions times KEY_SCALE.
    """
    unused = np.ones(len(record), dtype=np.bool_)
    key = np.empty(3)
    car = START
    for steps in range(EVALUATION_STEPS):
        if car[0] >= GOAL:
            return steps
        action = action_at(bits, grid_point(points, car))
        for column, value in enumerate((car[0], car[1], float(action))):
            key[column] = value * KEY_SCALE[column]
        row = take_nearest(keys, unused, key, radius)
        car = drive(hill, SMOOTH, car, action) if row < 0 else (record[row, 3], record[row, 4])
    return EVALUATION_STEPS


def steps_to_goal(agent: str, ground: Ground, setup: Method, limit: int, seed: int) -> int | None:
    """Drive once, learning on the way. Return the steps taken; None if `limit` was not enough.

    `agent` is one of SEARCHES, "mle", "cmax", "true model" or "nominal model".
    """
    car: Car = (START[0] + np.random.default_rng(seed).uniform(-0.1, 0.1), 0.0)
    hill = TRUE_HILL
    policy = plan(hill, setup.grid, ground if agent == "true model" else SMOOTH)
    successors = grid_successors(hill, setup.grid, SMOOTH)
    record = np.empty((limit, 5))
    steps = 0
    while (action := policy(car)) is not None:
        if steps == limit:
            return None
        after = drive(TRUE_HILL, ground, car, action)
        record[steps] = *car, action, *after
        steps += 1
        if agent == "cmax" and abs(after[1] - drive(hill, SMOOTH, car, action)[1]) > MISMATCH:
            point = grid_point(policy.points, car)
            successors[point, action] = point  # dearer than any route without it
            policy = Policy(successors)
        elif agent == "mle" and steps % UPDATE_EVERY == 0:
            hill = most_likely(record[:steps], setup.power, hill)
            policy = plan(hill, setup.grid)
        elif agent in SEARCHES and steps % UPDATE_EVERY == 0:
            policy = plan(most_useful(record[:steps], setup, SEARCHES[agent]), setup.grid)
        car = after
    return steps
