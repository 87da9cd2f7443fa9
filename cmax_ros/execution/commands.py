"""Build and check the trajectories that go to the driver."""

import numpy as np

from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.arrays import Array, Joints
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.motion import Motion

STEP = 0.01  # s between the samples of trajectories made here
SHORTEST = 0.2  # s
BLEND = 0.3  # s over which the last set point is handed over to a new trajectory
LIMIT_SLACK = 0.02  # rad; as far as noise may put a start beyond a limit
SPEED_SLACK = 1.1  # timing meets the limits only at its grid points


def rows_at(times: Array, rows: Array, at: Array) -> Array:
    """Interpolate `rows`, one for each of `times`, at each of `at`. The ends hold."""
    index = np.interp(at, times, np.arange(len(times)))
    before = np.minimum(index.astype(int), len(times) - 2)
    return rows[before] + (index - before)[:, None] * (rows[before + 1] - rows[before])


def check(motion: Motion, robot: Robot, measured: Joints, tolerance: float) -> None:
    """Refuse a motion that is malformed, breaks a limit or starts away from the arm."""
    path, names = motion.trajectory, robot.joint_names
    tables = [path.positions, path.velocities, path.accelerations, motion.efforts]
    tables += [] if motion.offsets is None else [motion.offsets]
    shape, ends = (len(path.times), len(names)), (len(motion.waypoint_times), len(names))
    if any(table.shape != shape for table in tables) or motion.waypoints.shape != ends:
        raise _refusal(f"its arrays do not all have one row a sample and {len(names)} joints")
    tables += [path.times, motion.waypoints, motion.waypoint_times]
    if not all(np.isfinite(table).all() for table in tables if table is not motion.efforts):
        raise _refusal("it holds a value that is not finite")
    if min(shape[0], ends[0]) < 2 or path.times[0] != 0 or (np.diff(path.times) <= 0).any():
        raise _refusal("it needs two or more samples and waypoints, at times that rise from zero")
    if np.abs(path.velocities[-1]).max() > 1e-3:
        raise _refusal("it does not end at rest")

    beyond = np.maximum(robot.lower - path.positions, path.positions - robot.upper)
    chords = np.diff(path.positions, axis=0) / np.diff(path.times)[:, None]
    speeds = np.abs(np.vstack([path.velocities, chords])).max(axis=0)
    for excess, allowed, text in (
        (beyond.max(axis=0), beyond[0].clip(0, LIMIT_SLACK) + 1e-3, "passes its limit by {} rad"),
        (speeds, SPEED_SLACK * robot.velocity, "would move at {} rad/s, above its limit"),
        (np.abs(path.positions[0] - measured), tolerance, "starts {} rad from where it is"),
    ):
        joint = int(np.argmax(excess - allowed))
        if (excess > allowed)[joint]:
            raise _refusal(f"{names[joint]} {text.format(round(float(excess[joint]), 3))}")


def command(motion: Motion, robot: Robot, set_point: Joints | None) -> Trajectory:
    """Return what to send: the motion plus its offsets, leaving from the controller's set point.

    An arm rests a little off its set point, so starting from the measurement would be a jolt.
    """
    path = motion.trajectory
    shift = np.zeros_like(path.positions) if motion.offsets is None else motion.offsets
    if set_point is not None:
        share = (path.times / min(BLEND, path.duration)).clip(0, 1)
        shift = shift + np.outer(1 - _ease(share)[0], set_point - path.positions[0] - shift[0])
    rate = np.gradient(shift, path.times, axis=0)
    velocities = (path.velocities + rate).clip(-robot.velocity, robot.velocity)
    velocities[-1] = 0.0
    return Trajectory(
        path.times,
        (path.positions + shift).clip(robot.lower, robot.upper),
        velocities,
        path.accelerations + np.gradient(rate, path.times, axis=0),
    )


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
    offset, span = start - path.position(begin), end - begin

    def in_unit_time(count: int) -> tuple[Array, Array, Array, Array]:
        share, rate, change = (row[:, None] for row in _ease(np.linspace(0, 1, count)))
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
    share, rate, change = (np.outer(row, end - start) for row in _ease(times / duration))
    return Trajectory(times, start + share, rate / duration, change / duration**2)


def _ease(x: Array) -> tuple[Array, Array, Array]:
    """Return the minimum-jerk step from 0 to 1, and its first two derivatives."""
    return x**3 * (10 - 15 * x + 6 * x**2), 30 * (x * (1 - x)) ** 2, 60 * x * (1 - x) * (1 - 2 * x)


def _refusal(reason: str) -> TaskError:
    return TaskError(Failure.INVALID_GOAL, f"the trajectory was not sent: {reason}")
