"""Read a FollowJointTrajectory goal as the controller will, to know where the arm should be."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.arrays import Array, Joints, Mask
from cmax_ros.errors import InputError
from cmax_ros.execution.executor.feedback import unwrap
from cmax_ros.ros.port import seconds

PERIOD = 0.02  # s between samples
SHORTEST = 0.05  # s for which a goal to stay put is watched
LONGEST = 3600.0  # s


class JointNamesError(InputError):
    """A goal names other joints than the arm's."""

    def __init__(self, given: Sequence[str], joints: Sequence[str]) -> None:
        self.given = tuple(given)
        self.joints = tuple(joints)
        super().__init__(f"its joints are {', '.join(given)}, and not {', '.join(joints)}")


def sampled(goal: Any, joints: Sequence[str], measured: Joints, continuous: Mask) -> Trajectory:
    """Return the command that `goal` gives an arm at `measured`, with the goal as its original.

    Raises:
        InputError: Says what is wrong with the goal.
    """
    message = goal.trajectory
    names = list(message.joint_names)
    if sorted(names) != sorted(joints) or goal.multi_dof_trajectory.points:
        raise JointNamesError([*names, *goal.multi_dof_trajectory.joint_names], joints)
    times = np.array([seconds(point.time_from_start) for point in message.points])
    if not len(times) or times[0] < 0 or times[-1] > LONGEST or (np.diff(times) <= 0).any():
        raise InputError(f"it needs points at times that rise, from 0 to at most {LONGEST:g} s")
    knots = _knots(message.points, len(names))[:, :, [names.index(name) for name in joints]]
    knots[0] += unwrap(knots[0, 0], measured, continuous) - knots[0, 0]
    if times[0] > 0:  # the controller gets to the first point from where the arm is
        times = np.append(0.0, times)
        knots = np.insert(knots, 0, 0.0, axis=1)
        knots[0, 0] = measured
    elif len(times) == 1:
        times = np.array([0.0, SHORTEST])
        knots = np.repeat(knots, 2, axis=1)
    clock = np.linspace(0.0, times[-1], math.ceil(times[-1] / PERIOD) + 2)
    positions, velocities, accelerations = _hermite(times, knots, clock)
    if len(knots) == 1:
        velocities[-1] = 0.0  # straight pieces stop dead
    return Trajectory(clock, positions, velocities, accelerations, goal)


def goal_tolerances(goal: Any, joints: Sequence[str]) -> Joints:
    """Return the rad by which `goal` lets each joint end off its target, if it sets any."""
    given = {each.name: each.position for each in goal.goal_tolerance if each.position > 0}
    return np.array([given.get(name, np.inf) for name in joints])


def _knots(points: Sequence[Any], count: int) -> Array:
    """Return (d, k, n): positions, then velocities and accelerations as far as all give them."""
    tables: list[list[Any]] = []
    for field in ("positions", "velocities", "accelerations"):
        rows = [getattr(point, field) for point in points]
        lengths = set(map(len, rows))
        if lengths == {0} and tables:
            break
        if lengths != {count}:
            raise InputError(
                f"each point needs {count} {field}{', or none has any' * bool(tables)}"
            )
        tables.append(rows)
    knots = np.array(tables)
    if not np.isfinite(knots).all():
        raise InputError("it holds a value that is not finite")
    return knots


def _hermite(times: Array, knots: Array, clock: Array) -> list[Array]:
    """Return position, velocity and acceleration on linear, cubic or quintic pieces."""
    given = len(knots)
    orders = np.arange(given)
    spans = np.diff(times)
    scale = spans[None, :, None] ** orders[:, None, None]
    ends = np.concatenate([knots[:, :-1] * scale, knots[:, 1:] * scale])
    piece = np.searchsorted(times[1:-1], clock, side="right")
    span = spans[piece, None]
    powers = np.vander((clock - times[piece]) / span[:, 0], 2 * given, increasing=True)
    weights = (powers @ _basis(given)).swapaxes(0, 1)  # (m, 3, ends)
    values = weights @ ends.swapaxes(0, 1)[piece]
    return [values[:, order] / span**order for order in range(3)]


@cache
def _basis(given: int) -> Array:
    """Return (derivative, power, end value): Hermite's polynomials for `given` values an end."""
    count = 2 * given
    slope = np.diag(np.arange(1.0, count), 1)  # turns coefficients into the derivative's
    slopes = np.array([np.linalg.matrix_power(slope, order) for order in range(3)])
    at_ends = np.vander([0.0, 1.0], count, increasing=True)
    conditions = (at_ends @ slopes[:given]).swapaxes(0, 1).reshape(count, count)
    return np.asarray(slopes @ np.linalg.inv(conditions))
