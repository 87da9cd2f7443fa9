"""Reshape a shortest route into a quick one, by random changes that are timed as they would run.

A shortest route asks as much of a slow joint as of a quick one. It also hugs its obstacles, which
leaves no room to blend: corners that stand further out allow wide blends, and are hardly longer.
"""

import numpy as np

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.constraints import TorqueBound
from cmax_ros.arm.collision.sampler import generator, sampling_bounds
from cmax_ros.arm.geometry.joint_paths import distinct, length
from cmax_ros.arm.trajectory.blending import BLEND_CLEARANCE, blend
from cmax_ros.arm.trajectory.quickening import TRAVEL_PRICE, quicken, working_space
from cmax_ros.arm.trajectory.timing import time_curve
from cmax_ros.arrays import JointPath

END_PRICE = 0.7  # s that a rad is worth on the straight lines at a station: short moves are slow
TRIALS = 400  # changes that are timed


def reshape(checker: Checker, path: JointPath, load: TorqueBound) -> tuple[JointPath, float]:
    """Return the quickest variant of `path` that was found and is free, and its price in s.

    That is its time, blended and at full speed, plus its travel's worth. Torques count only where
    `checker` bounds them, and then only in the choice between `path` and its variant.
    """
    if len(path := distinct(path)) < 2:
        return path, 0.0
    robot = checker.robot
    result, draft = np.array([path, path])
    limits = np.vstack([sampling_bounds(checker, path, path), robot.velocity, robot.acceleration])
    search = limits, generator(0), TRIALS, working_space(*path.shape)
    count, price = quicken(checker.compiled, result, len(path), draft, *search)
    if not checker.constraints.torque_bounds:
        return result[:count], price
    choices = [(each, _price_under(load, checker, each)) for each in (path, result[:count])]
    return min(choices, key=lambda choice: choice[1])


def _price_under(load: TorqueBound, checker: Checker, path: JointPath) -> float:
    blending = checker.replace(clearance=BLEND_CLEARANCE * checker.clearance)
    curve = blend(path, lambda rounded, _: blending.first_blocked(rounded) is None)
    trajectory, _ = time_curve(checker.robot, curve, 1.0, load)
    return trajectory.duration + TRAVEL_PRICE * length(trajectory.positions)
