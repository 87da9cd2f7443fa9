"""Small smooth trajectories that need no planner: a straight move, or a retrace."""

import numpy as np

from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.arrays import Array, Joints

STEP = 0.01  # s between the samples of trajectories made here
SHORTEST = 0.2  # s


def rows_at(times: Array, rows: Array, at: Array) -> Array:
    """Interpolate `rows`, one for each of `times`, at each of `at`. The ends hold."""
    index = np.interp(at, times, np.arange(len(times)))
    before = np.minimum(index.astype(int), len(times) - 2)
    return rows[before] + (index - before)[:, None] * (rows[before + 1] - rows[before])


def retrace(
    path: Trajectory,
    begin: float,
    end: float,
    start: Joints,
    velocity: Joints,
    acceleration: Joints,
) -> tuple[Trajectory, Array]:
    """Go from rest at `start` along `path`, from its time `begin` to its time `end`, either way.

    Returns the new trajectory, within the two limits, and the time of `path` at each sample.
    """
    offset = start - path.position(begin)
    span = end - begin

    def in_unit_time(count: int) -> tuple[Array, Array, Array, Array]:
        share, rate, change = (row[:, None] for row in minimum_jerk(np.linspace(0, 1, count)))
        phases = begin + span * share[:, 0]
        tangent = span * rows_at(path.times, path.velocities, phases) - offset
        bend = span**2 * rows_at(path.times, path.accelerations, phases)
        positions = rows_at(path.times, path.positions, phases) + (1 - share) * offset
        return phases, positions, tangent * rate, bend * rate**2 + tangent * change

    _, _, speeds, changes = in_unit_time(200)
    duration = max(
        SHORTEST,
        (np.abs(speeds) / velocity).max(),
        np.sqrt((np.abs(changes) / acceleration).max()),
    )
    phases, positions, speeds, changes = in_unit_time(int(duration / STEP) + 1)
    times = np.linspace(0, duration, len(phases))
    return Trajectory(times, positions, speeds / duration, changes / duration**2), phases


def straight(start: Joints, end: Joints, duration: float) -> Trajectory:
    """Return a smooth straight move from rest to rest."""
    times = np.linspace(0, duration, int(duration / STEP) + 1)
    share, rate, change = (np.outer(row, end - start) for row in minimum_jerk(times / duration))
    return Trajectory(times, start + share, rate / duration, change / duration**2)


def minimum_jerk(x: Array) -> tuple[Array, Array, Array]:
    """Return the minimum-jerk step from 0 to 1, and its first two derivatives."""
    return x**3 * (10 - 15 * x + 6 * x**2), 30 * (x * (1 - x)) ** 2, 60 * x * (1 - x) * (1 - 2 * x)
