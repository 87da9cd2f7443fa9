"""Reshape a shortest route into a quick one.

A shortest route asks as much of a slow joint as of a quick one. It also hugs its obstacles, which
leaves no room to blend: corners that stand further out allow wide blends, and are hardly longer.
"""

import numpy as np

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.constraints import TorqueBound
from cmax_ros.arm.geometry.joint_paths import distances, distinct, length
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.trajectory.blending import blend
from cmax_ros.arm.trajectory.timing import time_curve
from cmax_ros.arrays import Array, JointPath

BLEND_CLEARANCE = 0.8  # share of a route's clearance that its blends must keep
BULGES = (1.0, 1.15, 1.35)  # how much further the corners may stand from the straight line
SHIFTS = np.geomspace(0.2, 0.02, 24)  # rad; the size of each round's random moves of a corner
TRIALS = 96  # moves in a round
TRAVEL_PRICE = 0.2  # s that a rad of joint travel is worth
END_PRICE = 0.7  # s, likewise, on the straight lines at a station: short moves are slow


def reshape(checker: Checker, path: JointPath, load: TorqueBound) -> tuple[JointPath, float]:
    """Return the quickest of `path` and the variants that `checker` allows, and its price in s."""
    if len(path := distinct(path)) < 2:
        return path, 0.0
    choices = [path]
    if len(path) > 2:
        shapes = (path, _spare_slow_joints(checker, path))
        variants = [_bulge(shape, factor) for shape in shapes for factor in BULGES][1:]
        choices += [each for each in variants if checker.first_blocked(each) is None]
    prices = [_price(checker, each, load) for each in choices]
    return choices[np.argmin(prices)], min(prices)


def _price(checker: Checker, path: JointPath, load: TorqueBound) -> float:
    """Return the seconds that `path` takes, blended and at full speed, plus its travel's worth."""
    blending = checker.replace(clearance=BLEND_CLEARANCE * checker.clearance)
    curve = blend(path, lambda rounded, _: blending.first_blocked(rounded) is None)
    trajectory, _ = time_curve(checker.robot, curve, 1.0, load)
    return trajectory.duration + TRAVEL_PRICE * length(trajectory.positions)


def _spare_slow_joints(checker: Checker, path: JointPath) -> JointPath:
    """Move the corners at random, keeping each move that is free and shortens `_least_time`."""
    random = np.random.default_rng(0)
    path = path.copy()
    movable = [j not in checker.constraints.pinned for j in range(path.shape[1])]
    for round_, shift in enumerate(SHIFTS):
        corner = 1 + round_ % (len(path) - 2)
        trials = np.tile(path, (TRIALS, 1, 1))
        trials[1:, corner] += movable * random.normal(0.0, shift, (TRIALS - 1, path.shape[1]))
        prices = _least_time(checker.robot, trials)
        better = np.argsort(prices)[: np.count_nonzero(prices < prices[0])]
        before, moved, after = trials[better, corner - 1 : corner + 2].transpose(1, 0, 2)
        free = checker.free_each(before, moved) & checker.free_each(moved, after)
        path = trials[better[free.argmax()]] if free.any() else path
    return path


def _least_time(robot: Robot, paths: Array) -> Array:
    """Estimate the price of each of `paths`, by each joint's time to go one way and come back."""
    steps = np.diff(paths, axis=1)
    ways = np.array([steps.clip(min=0).sum(axis=1), -steps.clip(max=0).sum(axis=1)])
    peak = np.minimum(np.sqrt(ways * robot.acceleration), robot.velocity) + 1e-9
    seconds = (ways / peak + peak / robot.acceleration).sum(axis=0)
    travel = np.linalg.norm(steps, axis=2).sum(axis=1)
    return np.asarray(np.linalg.norm(seconds, 12, axis=1) + TRAVEL_PRICE * travel)


def _bulge(path: JointPath, factor: float) -> JointPath:
    shares = distances(path)[1:-1, None] / length(path)
    chord = path[0] + shares * (path[-1] - path[0])
    return np.vstack([path[0], chord + factor * (path[1:-1] - chord), path[-1]])
