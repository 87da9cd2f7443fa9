"""Time a curve within velocity, acceleration and torque limits by TOPP-RA, and then jerk."""

import numpy as np

from cmax_ros.arm.collision.constraints import TorqueBound
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.arm.trajectory.blending import Curve
from cmax_ros.arm.trajectory.reachability import quickest
from cmax_ros.arrays import Array, Mask

GRID_SPACING = 0.03  # rad between the points at which the limits are enforced
SAMPLE_PERIOD = 0.01  # s
SMOOTHING = 5  # samples
GENTLE = 0.4  # the `speed` whose accelerations hold under a ceiling
TORQUE_SHARE = 0.92  # of each limit; the rest is the controller's, to correct errors with
TORQUE_SLACK = 0.02  # of each limit, for accelerating where holding still already takes more
WEAKENED = 0.7  # of its rating
ROTOR = 0.01  # of its strength, that a joint's rotor may take at 1 rad/s²; a sound one has room


def time_curve(
    robot: Robot, curve: Curve, speed: float, load: TorqueBound, ceilings: Array | None = None
) -> tuple[Trajectory, Array]:
    """Return the quickest trajectory along `curve`, and the time at which it passes each waypoint.

    `speed` is a share of the velocity limits; accelerations go with its square. `ceilings` bound
    the rate of the curve's parameter at each point of its `timing_grid`. Where one is finite, the
    arm also accelerates gently.
    """
    spline = curve.spline
    grid = timing_grid(curve)
    rates = _rates(robot, curve, grid, speed, load, ceilings)

    # The path parameter accelerates uniformly between grid points.
    spans = 2 * np.diff(grid) / (rates[:-1] + rates[1:])
    arrivals = np.concatenate([[0.0], np.cumsum(spans)])
    times = np.linspace(0.0, arrivals[-1], int(arrivals[-1] / SAMPLE_PERIOD) + 3)
    piece = np.searchsorted(arrivals[1:-1], times, side="right")
    elapsed = times - arrivals[piece]
    gain = (np.diff(rates) / spans)[piece]
    rate = rates[piece] + gain * elapsed
    parameter = grid[piece] + (rates[piece] + rate) / 2 * elapsed
    velocities = spline(parameter, 1) * rate[:, None]
    velocities[-1] = 0.0
    smooth = _smoothed(times[1], spline(parameter), velocities)
    passed = np.interp(curve.stations, grid, arrivals) + (smooth.duration - times[-1]) / 2
    trajectory = smooth.within_jerk(robot.jerk)
    passed *= trajectory.duration / smooth.duration
    passed[[0, -1]] = 0.0, trajectory.duration
    return trajectory, passed


def weakened(robot: Robot, load: TorqueBound) -> Mask:
    """Mark the joints that have lost much of their strength, and so work near their limit."""
    return load.limits < WEAKENED * robot.effort


def timing_grid(curve: Curve) -> Array:
    """Return the parameters of `curve` at which the limits are enforced."""
    breaks = curve.spline.x
    steps = np.maximum(2, (np.diff(breaks) / GRID_SPACING).astype(int) + 1)  # of each piece
    before = np.concatenate([[0], np.cumsum(steps)])
    return np.unique(np.interp(np.arange(before[-1] + 1), before, breaks))


def _rates(
    robot: Robot, curve: Curve, grid: Array, speed: float, load: TorqueBound, ceilings: Array | None
) -> Array:
    """Return the quickest ṡ on `grid`, with each limit put as |a·s̈ + b·ṡ² + c| ≤ 1."""
    spline = curve.spline
    joints = spline(grid)
    tangent = spline(grid, 1)
    # Curvature jumps at the ends of a blend; take the larger side.
    sides = spline(np.array([grid - 1e-9, grid + 1e-9]), 2)
    bend = sides[np.abs(sides).sum(axis=2).argmax(axis=0), np.arange(len(grid))]
    still = np.zeros_like(joints)
    states = (
        np.vstack([joints] * 3),
        np.vstack([still, still, tangent]),
        np.vstack([still, tangent, bend]),
    )
    static, inertial, turning = robot.torques(*states, load.payload).reshape(3, *joints.shape)
    rotor = ROTOR * robot.strength * weakened(robot, load)
    inertial += rotor * tangent - static
    turning += rotor * bend - static
    torque = np.maximum(TORQUE_SHARE * load.limits, np.abs(static) + TORQUE_SLACK * load.limits)
    velocity, acceleration = robot.limits_at(speed)
    fastest = 1 / np.maximum(np.abs(tangent) / velocity, 1e-3).max(axis=1)
    if ceilings is not None:
        gentle = robot.limits_at(min(speed, GENTLE))[1]
        acceleration = np.where(np.isfinite(ceilings)[:, None], gentle, acceleration)
        fastest = np.minimum(fastest, ceilings)
    a = np.hstack([tangent / acceleration, inertial / torque])
    b = np.hstack([bend / acceleration, turning / torque])
    c = np.hstack([still, static / torque])
    squares = fastest**2
    quickest(grid, np.stack([a, b, c], axis=2), squares, np.empty((len(grid), 2 * a.shape[1], 3)))
    return np.asarray(np.sqrt(squares))


def _smoothed(period: float, positions: Array, velocities: Array) -> Trajectory:
    """Spread each step of acceleration over a moving average; the path moves about 2 mrad."""
    count = len(positions) + SMOOTHING - 1
    window = np.arange(count) - np.arange(SMOOTHING)[:, None]
    positions, velocities = (
        rows.take(window, axis=0, mode="clip").mean(axis=0) for rows in (positions, velocities)
    )
    times = np.linspace(0.0, period * (count - 1), count)
    return Trajectory(times, positions, velocities, np.gradient(velocities, period, axis=0))
