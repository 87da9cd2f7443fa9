"""A fixed lattice in joint space, with two moves per joint.

A *point* is a configuration measured in cells; the lattice's own points are whole numbers. Every
edge costs its Manhattan length in cells, so the Manhattan distance is an admissible heuristic.
"""

import itertools
import math
from collections.abc import Mapping

import numpy as np

from cmax_ros.arm.model.robot import Robot
from cmax_ros.arrays import Array, JointPath, Joints
from cmax_ros.compiled import kernel
from cmax_ros.errors import InputError

METRES_PER_RADIAN = 0.25  # a prismatic joint's step, relative to a revolute one's
MAX_JOINTS = 12

# One joint's cells: first … last, which wrap round if the period is finite.
AXIS = np.dtype(
    [(name, "f8") for name in ("origin", "step", "first", "last", "period")] + [("stride", "i8")]
)


class Lattice:
    """Cells `step` rad apart. A `pinned` joint has one cell, at its pinned value."""

    def __init__(self, robot: Robot, step: float, pinned: Mapping[int, float] | None = None):
        axes = self.axes = np.zeros(len(robot.lower), AXIS)
        turn = round(math.tau / step)
        axes["step"] = np.where(robot.prismatic, step * METRES_PER_RADIAN, step)
        axes["step"][robot.continuous] = math.tau / turn
        axes["period"] = np.where(robot.continuous, turn, np.inf)
        lower = np.where(robot.continuous, 0.0, robot.lower)
        upper = np.where(robot.continuous, 0.0, robot.upper)
        axes["origin"] = (lower + upper) / 2
        axes["last"] = np.floor((upper - lower) / 2 / axes["step"] - 1e-9).clip(0)
        axes["first"] = -axes["last"]
        axes["last"][robot.continuous] = turn - 1
        for joint, value in (pinned or {}).items():
            axes[joint] = (value, axes["step"][joint], 0, 0, np.inf, 0)
        sizes = (axes["last"] - axes["first"] + 1).astype(int).tolist()
        if len(sizes) > MAX_JOINTS or math.prod(sizes) >= 2**62:
            raise InputError(
                f"a lattice of {len(sizes)} joints with a step of {step} rad is too large: the "
                f"limits are {MAX_JOINTS} joints and 2^62 cells"
            )
        axes["stride"] = np.cumprod([1, *sizes[:-1]])
        self._wraps = np.isfinite(axes["period"])

    def point(self, joints: Array) -> Array:
        """Convert one configuration, or rows of them, to cells."""
        point = (joints - self.axes["origin"]) / self.axes["step"]
        point[..., self._wraps] %= self.axes["period"][self._wraps]
        return point

    def joints(self, point: Array) -> Array:
        """Convert one point, or rows of them, to joint values."""
        return self.axes["origin"] + point * self.axes["step"]

    def corners(self, point: Array) -> Array:
        """Return the lattice points round `point`: only itself, if it is one."""
        sides = np.array([np.floor(point + 1e-6), np.ceil(point - 1e-6)])
        sides[:, self._wraps] %= self.axes["period"][self._wraps]
        sides = sides.clip(self.axes["first"], self.axes["last"])
        return np.array(list(itertools.product(*(sorted({*pair}) for pair in sides.T.tolist()))))

    def unwrap(self, start: Joints, path: JointPath) -> JointPath:
        """Turn continuous joints by whole turns, so that `path` goes the short way from `start`."""
        moves = np.diff(path, axis=0, prepend=start[None])
        return path - math.tau * np.cumsum(np.rint(moves / math.tau), axis=0) * self._wraps


@kernel
def short_way(difference: float, period: float) -> float:
    """Reduce a difference of less than one period to at most half of one."""
    if abs(difference) <= period / 2:
        return difference
    return difference - math.copysign(period, difference)
