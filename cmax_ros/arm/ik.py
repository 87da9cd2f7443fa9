"""Inverse kinematics by damped least squares, compiled: Δq = Jᵀ (J Jᵀ + λI)⁻¹ e."""

import functools
from collections.abc import Mapping
from types import MappingProxyType

import numpy as np
import pinocchio
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from cmax_ros.arm.model.posing import fill_frames
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arrays import Array, JointPath, Joints, Pose
from cmax_ros.compiled import borrowing

TOLERANCE = 1e-5  # m and rad, of a solution
DISTINCT = 0.1  # rad; solutions differ by at least this in some joint
LINE_TOLERANCE = 0.001  # m that the tool may leave a straight line
LINE_TILT = 0.005  # rad that it may turn away meanwhile
_LIMIT_MARGIN = 0.01  # rad or m that `solutions` keeps from a limit
_NONE: Mapping[int, float] = MappingProxyType({})
_inner = functools.partial(borrowing, from_python=False)


def solutions(
    robot: Robot,
    pose: Pose,
    near: Joints | None = None,
    pinned: Mapping[int, float] = _NONE,
    count: int = 64,
    seed: int = 0,
) -> JointPath:
    """Return up to `count` distinct solutions, spread over all there are; the nearest first.

    `pinned` holds joints at given values. A joint that can make whole turns takes the turn
    nearest to `near`.
    """
    if near is None:
        near = np.where(
            robot.continuous, 0.0, np.nan_to_num(robot.lower) / 2 + np.nan_to_num(robot.upper) / 2
        )
    near = np.asarray(near, dtype=float)
    # Joints with a whole turn are solved without limits, then brought to the best turn.
    turning = ~robot.prismatic & (robot.upper - robot.lower >= 2 * np.pi + 2 * _LIMIT_MARGIN)
    turning[list(pinned)] = False
    lower, upper = _bounds(robot, pinned, _LIMIT_MARGIN)
    low = np.where(turning, -np.pi, lower)
    high = np.where(turning, np.pi, upper)
    guesses = np.random.default_rng(seed).uniform(low, high, (max(4 * count, 128), len(near)))
    guesses[0] = near
    free = np.where(turning, np.inf, 0.0)
    found = _converge(robot, guesses, pose[None], low - free, high + free)
    found = found[~np.isnan(found[:, 0])]
    turns = np.round((near - found) / (2 * np.pi))
    turns = np.clip(
        turns, np.ceil((lower - found) / (2 * np.pi)), np.floor((upper - found) / (2 * np.pi))
    )
    found += 2 * np.pi * np.where(turning, turns, 0.0)
    return _spread(found[np.argsort(np.linalg.norm(found - near, axis=1))], count)


def solve(
    robot: Robot, pose: Pose, near: Joints, pinned: Mapping[int, float] = _NONE
) -> Joints | None:
    """Return the solution that a descent from `near` reaches, if it reaches one."""
    return next(iter(solve_each(robot, pose, np.array([near]), pinned)), None)


def solve_each(
    robot: Robot, pose: Pose, seeds: JointPath, pinned: Mapping[int, float] = _NONE
) -> JointPath:
    """Return the solutions that descents from `seeds` reach, in their order."""
    found = _converge(robot, seeds, pose[None], *_bounds(robot, pinned))
    return found[~np.isnan(found[:, 0])]


def straight_line(
    robot: Robot, start: Joints, end_pose: Pose, pinned: Mapping[int, float] = _NONE
) -> JointPath | None:
    """Return few waypoints, from `start`, that take the tool straight to `end_pose`.

    None if a limit or a singularity is in the way. Collisions are not checked.
    """
    return straight_lines(robot, np.array([start]), end_pose, pinned)[0]


def straight_lines(
    robot: Robot, starts: JointPath, end_pose: Pose, pinned: Mapping[int, float] = _NONE
) -> list[JointPath | None]:
    """Return the `straight_line` from each of `starts`, which all give the tool one pose."""
    if not len(starts):
        return []
    first = robot.tool_pose(starts[0])
    shift = end_pose[:3, 3] - first[:3, 3]
    turn = pinocchio.log3(end_pose[:3, :3] @ first[:3, :3].T)
    steps = int(max(np.linalg.norm(shift) / 0.004, np.linalg.norm(turn) / 0.02)) + 1
    shares = np.linspace(0, 1, steps + 1)[:, None]
    poses = np.tile(first, (steps + 1, 1, 1))
    poses[:, :3, 3] += shares * shift
    poses[:, :3, :3] = np.array([pinocchio.exp3(each) for each in shares * turn]) @ first[:3, :3]
    guesses = np.repeat(starts, steps + 1, axis=0)
    dense = _converge(robot, guesses, poses, *_bounds(robot, pinned))
    dense = dense.reshape(len(starts), steps + 1, -1)
    dense[:, 0] = starts
    smooth = np.abs(np.diff(dense, axis=1)).max(axis=(1, 2)) <= 0.15  # and so without NaN
    kept = np.zeros(dense.shape[:2], dtype=bool)
    kept[:, 0] = smooth
    chain = robot.chain
    along = shift / np.sqrt(shift @ shift + 1e-6)
    work = np.empty(starts.shape[1]), np.empty((starts.shape[1], 4, 4))
    _thin(chain.columns, chain.prismatic, chain.tool.copy(), poses, along, dense, kept, *work)
    return [line[rows] if rows[0] else None for line, rows in zip(dense, kept, strict=True)]


def _bounds(
    robot: Robot, pinned: Mapping[int, float], margin: float = 0.0
) -> tuple[Joints, Joints]:
    margins = np.minimum(margin, (robot.upper - robot.lower) / 100)
    lower = robot.lower + margins
    upper = robot.upper - margins
    for joint, value in pinned.items():
        lower[joint] = upper[joint] = value
    return lower, upper


def _spread(found: JointPath, count: int) -> JointPath:
    """Keep the first row, then again and again the row farthest from those kept."""
    kept: list[int] = []
    distances = np.full(len(found), np.inf)
    apart = cdist(found, found, "chebyshev")
    for _ in range(min(count, len(found))):
        if distances[farthest := int(distances.argmax())] < DISTINCT:
            break
        kept.append(farthest)
        np.minimum(distances, apart[farthest], out=distances)
    return found[sorted(kept)]


def _converge(
    robot: Robot, guesses: JointPath, poses: Array, lower: Joints, upper: Joints
) -> JointPath:
    """Solve each row, or fill it with NaN.

    The rows go through `poses` again and again, and on the way each starts from the one before.
    """
    chain = robot.chain
    flanges = np.ascontiguousarray(poses @ np.linalg.inv(chain.tool))
    rows = np.array(guesses, dtype=float, order="C")
    work = np.empty((len(lower), 4, 4)), np.empty((len(lower) + 6, 7))
    # Under six joints, only a sliver of poses is exact, and a file's 1.57 for π/2 misses it.
    tolerance = TOLERANCE if len(lower) >= 6 else LINE_TILT / 2
    _descend_rows(chain.columns, chain.prismatic, lower, upper, flanges, rows, tolerance, *work)
    if len(lower) < 6:
        offsets = robot.tool_pose(rows)[:, :3, 3] - np.resize(poses[:, :3, 3], (len(rows), 3))
        rows[np.linalg.norm(offsets, axis=1) > LINE_TOLERANCE / 2] = np.nan
    return rows


@borrowing
def _descend_rows(
    origins: Array,
    prismatic: NDArray[np.bool_],
    lower: Joints,
    upper: Joints,
    targets: Array,
    rows: JointPath,
    tolerance: float,
    frames: Array,
    work: Array,
) -> None:
    n = len(lower)
    jacobian = work[:n]  # Jᵀ
    system = work[n:]  # [J Jᵀ + λI | e]
    for k in range(len(rows)):
        q = rows[k]
        goal = k % len(targets)
        for i in range(n):
            q[i] = min(max(rows[k - 1, i] if goal else q[i], lower[i]), upper[i])
        error = best = np.inf
        for iteration in range(0 if goal and np.isnan(rows[k - 1, 0]) else 60):
            error = _linearise(origins, prismatic, q, targets[goal], frames, jacobian, system)
            if error < TOLERANCE / 10 or (iteration % 8 == 0 and error > 0.8 * best):
                break
            best = error if iteration % 8 == 0 else best
            _step(jacobian, system, 0.05 * error**2 + 1e-9, lower, upper, q)
        if not error < tolerance:
            for i in range(n):
                q[i] = np.nan


@borrowing
def _thin(
    origins: Array,
    prismatic: NDArray[np.bool_],
    tool: Pose,
    poses: Array,
    along: Array,
    lines: Array,
    kept: NDArray[np.bool_],
    q: Joints,
    frames: Array,
) -> None:
    """Mark few rows of each line whose first is `kept`, between which the tool keeps to `poses`.

    It may be early or late `along` them. Each edge is the longest that bisection finds.
    """
    n = len(origins)
    last = len(poses) - 1
    for line in range(len(lines)):
        a = 0 if kept[line, 0] else last
        while a < last:
            good = a + 1
            bad = last + 1
            b = last
            while bad - good > 1:
                follows = True
                for k in range(a + 1, b):
                    for i in range(n):
                        share = (k - a) / (b - a)
                        q[i] = (1 - share) * lines[line, a, i] + share * lines[line, b, i]
                    fill_frames(origins, prismatic, q, frames)
                    if not _is_on_line(frames[n - 1], tool, poses[k], along):
                        follows = False
                        break
                good = b if follows else good
                bad = bad if follows else b
                b = (good + bad) // 2
            kept[line, good] = True
            a = good


@_inner
def _is_on_line(frame: Array, tool: Pose, pose: Pose, along: Array) -> bool:
    offset = ahead = tilt = 0.0
    for r in range(3):
        for c in range(4):
            error = -pose[r, c]
            for k in range(4):
                error += frame[r, k] * tool[k, c]
            if c < 3:
                tilt = max(tilt, abs(error))
        offset += error**2
        ahead += error * along[r]
    return offset - ahead**2 < (0.95 * LINE_TOLERANCE) ** 2 and tilt < LINE_TILT


@_inner
def _linearise(
    origins: Array,
    prismatic: NDArray[np.bool_],
    q: Joints,
    target: Pose,
    frames: Array,
    jacobian: Array,
    system: Array,
) -> float:
    """Fill in the last frame's Jacobian and its error e, and return the size of e."""
    fill_frames(origins, prismatic, q, frames)
    frame = frames[len(q) - 1]
    for i in range(len(q)):
        row = jacobian[i]
        x = frame[0, 3] - frames[i, 0, 3]
        y = frame[1, 3] - frames[i, 1, 3]
        z = frame[2, 3] - frames[i, 2, 3]
        a = row[3] = frames[i, 0, 2]
        b = row[4] = frames[i, 1, 2]
        d = row[5] = frames[i, 2, 2]
        if prismatic[i]:
            row[0] = a
            row[1] = b
            row[2] = d
            row[3] = 0.0
            row[4] = 0.0
            row[5] = 0.0
        else:
            row[0] = b * z - d * y
            row[1] = d * x - a * z
            row[2] = a * y - b * x
    cosine = -0.5
    sine = 0.0
    distance = 0.0
    for r in range(3):
        u = (r + 1) % 3
        v = (r + 2) % 3
        system[r, 6] = target[r, 3] - frame[r, 3]
        system[3 + r, 6] = 0.0
        for c in range(3):
            system[3 + r, 6] += 0.5 * (frame[u, c] * target[v, c] - frame[v, c] * target[u, c])
            cosine += 0.5 * frame[r, c] * target[r, c]
        sine += system[3 + r, 6] ** 2
        distance += system[r, 6] ** 2
    angle = np.arctan2(np.sqrt(sine), cosine)
    for r in range(3):
        system[3 + r, 6] *= angle / (np.sqrt(sine) + 1e-300)
    return float(np.sqrt(distance + angle**2))


@_inner
def _step(
    jacobian: Array, system: Array, damping: float, lower: Joints, upper: Joints, q: Joints
) -> None:
    """Take one damped step, without the joints that the error presses against a limit."""
    for i in range(len(q)):
        pull = 0.0
        for r in range(6):
            pull += jacobian[i, r] * system[r, 6]
        pressed = (q[i] <= lower[i] and pull <= 0) or (q[i] >= upper[i] and pull >= 0)
        for r in range(6 * pressed):
            jacobian[i, r] = 0.0
    for r in range(6):
        for c in range(6):
            system[r, c] = damping * (r == c)
            for i in range(len(q)):
                system[r, c] += jacobian[i, r] * jacobian[i, c]
    for pivot in range(6):  # Gauss-Jordan; the matrix is positive definite
        for r in range(6):
            factor = (r != pivot) * system[r, pivot] / system[pivot, pivot]
            for c in range(pivot, 7):
                system[r, c] -= factor * system[pivot, c]
    for i in range(len(q)):
        for r in range(6):
            q[i] += jacobian[i, r] * system[r, 6] / system[r, r]
        q[i] = min(max(q[i], lower[i]), upper[i])
