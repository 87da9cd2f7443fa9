"""Notice a contact from the efforts, long before the position error shows it."""

from collections import deque

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.arrays import Array, Joints
from cmax_ros.execution.executor_settings import ExecutorSettings
from cmax_ros.execution.motion import Motion

WINDOW = 0.05  # s; a rise within this time is sudden
JITTER = 0.03  # s by which feedback and trajectory may be out of step
GRID = 0.005  # s
MODEL_MARGIN = 1.25  # on the arm's own inertia
NEAR_STATION = 0.03  # m of tool travel in which the stand may take or give up the part's weight


class ContactGuard:
    """Fires when an effort changes, against the motion, by more than the motion can explain.

    Only changes count, so a steady unknown load, or a driver that leaves gravity out, is harmless.
    """

    def __init__(
        self,
        motion: Motion,
        sent: Trajectory,
        robot: Robot,
        settings: ExecutorSettings,
        extra_latency: float,
        armed_after: float,
    ) -> None:
        """`extra_latency` is how many s older the feedback may be than is known."""
        grid = np.arange(0, sent.duration + WINDOW + JITTER + extra_latency + 2 * GRID, GRID)
        samples = np.searchsorted(sent.times, grid).clip(max=len(sent.times) - 1)
        ended = (grid > sent.duration)[:, None]
        ahead = round(JITTER / GRID)
        size = 2 * ahead + round((WINDOW + extra_latency) / GRID) + 1

        def spread(moving: Array, resting: Array) -> Array:
            """How far a torque ranges around each moment; the arm rests before and after."""
            rows = np.vstack([resting[:1], np.where(ended, resting[-1], moving[samples])])
            window = {"size": size, "axis": 0, "mode": "nearest", "origin": (size - 1) // 2 - ahead}
            return (maximum_filter1d(rows, **window) - minimum_filter1d(rows, **window))[1:]

        state = sent.positions, sent.velocities, sent.accelerations
        bare = robot.torques(*state)
        gravity = robot.torques(sent.positions)
        allowed = MODEL_MARGIN * spread(bare, gravity) + spread(gravity, gravity)
        if motion.load is not None:
            mass = motion.load.mass + settings.unknown_payload
            ends = sent.positions[[0, -1]]
            resting = robot.torques(ends, payload=mass) - gravity[[0, -1]]
            allowed += spread(robot.torques(*state, payload=mass) - bare, resting)
        allowed += settings.contact_threshold * robot.effort
        allowed[grid < armed_after] = np.inf
        if motion.touches:
            allowed[_near_ends(sent, robot)[samples]] = np.inf
        allowed[:, np.isnan(motion.efforts).any(axis=0)] = np.inf  # the model expects nothing
        self._allowed = allowed
        self._velocities = sent.velocities[samples]
        self._loaded = motion.load is not None
        self._recent: deque[tuple[float, Joints]] = deque()

    def fires(self, phase: float, efforts: Joints) -> bool:
        """Take in the efforts measured `phase` s into the trajectory."""
        recent = self._recent
        recent.append((phase, efforts))
        while len(recent) > 2 and phase - recent[0][0] > WINDOW:
            recent.popleft()
        row = min(max(int(phase / GRID), 0), len(self._allowed) - 1)
        then, before = recent[0]
        rise = efforts - before
        allowed = self._allowed[row]
        if not (np.abs(rise) > allowed).any():
            return False
        if phase - then > WINDOW:  # slow or dropped feedback: allow for the whole gap
            first = min(max(int(then / GRID), 0), row)
            allowed = self._allowed[first : row + 1][:: -round(WINDOW / GRID)].sum(axis=0)
        sudden = np.abs(rise) > allowed
        if self._loaded:  # a saturated joint that has caught up eases off just as suddenly
            sudden &= (np.abs(efforts) > np.abs(before)) | (efforts * before < 0)
        return bool(sudden.any() and rise @ self._velocities[row] > 0)


def _near_ends(path: Trajectory, robot: Robot) -> Array:
    """Mark the samples at which the tool has barely left its start or nearly reached its end."""
    tool = robot.tool_pose(path.positions)[:, :3, 3]
    return np.linalg.norm(tool[:, None] - tool[[0, -1]], axis=2).min(axis=1) < NEAR_STATION
