"""Offsets to the command: a steady trim for the empty arm, and what ILC learns on each route."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.arm.trajectory.primitives import straight
from cmax_ros.arrays import Joints
from cmax_ros.execution.ilc.learning_control import LearningControl
from cmax_ros.execution.motion import Motion

NUDGE_SECONDS = 0.3  # at full speed
LARGEST_OFFSET = 0.045  # rad
TOOL_RADIUS = 0.1  # m; a turn of the tool counts as the distance it moves a point this far out


class Corrections:
    """Motions are planned, and learned from, without the trim. `trimmed` adds it for sending."""

    def __init__(self, robot: Robot, speed: float) -> None:
        self._robot, self._seconds = robot, NUDGE_SECONDS / np.sqrt(speed)
        self._trim = np.zeros(len(robot.joint_names))  # rad
        self.learned = LearningControl(robot)

    def trimmed(self, motion: Motion) -> Motion:
        if not self._trim.any():
            return motion
        offsets = 0 * motion.trajectory.positions if motion.offsets is None else motion.offsets
        return replace(motion, offsets=offsets + self._trim)

    def offset(self, at: Joints) -> Joints:
        """Return the whole offset with which the arm is being held `at` these joints."""
        return self._trim + self.learned.held_offset(at)

    def tool_error(
        self, at: Joints, measured: Joints, pinned: Iterable[int]
    ) -> tuple[float, Joints]:
        """Return how far off the tool is, in m, and the change of offset that would correct it.

        That is each joint's own shortfall, plus what makes up for the `pinned` ones.
        """
        target, tool = self._robot.tool_pose(np.array([at, measured]))
        shift = target[:3, 3] - tool[:3, 3]
        turn = TOOL_RADIUS * Rotation.from_matrix(target[:3, :3] @ tool[:3, :3].T).as_rotvec()
        free = np.ones(len(at), dtype=bool)
        free[list(pinned)] = False
        jacobian, shortfall = self._robot.jacobian(at) * free, (at - measured) * free
        jacobian[3:] *= TOOL_RADIUS
        left = np.concatenate([shift, turn]) - jacobian @ shortfall
        change = shortfall + np.linalg.lstsq(jacobian, left, rcond=1e-2)[0]
        return float(np.linalg.norm([shift, turn], axis=1).max()), change

    def nudge(self, at: Joints, offset: Joints, load: Part | None) -> Motion:
        """Return a motion to a new whole `offset`. Only what the empty arm needs is kept."""
        held = self.learned.held_offset(at)
        change = np.clip(offset, -LARGEST_OFFSET, LARGEST_OFFSET) - self.offset(at)
        if load is None:
            self._trim, held = self._trim + change, held - change
        ramp = straight(held, held + change, self._seconds)
        still = np.zeros_like(ramp.positions)
        return Motion(
            np.array([at, at]),
            ramp.times[[0, -1]],
            Trajectory(ramp.times, at + still, still, still),
            efforts=np.full_like(still, np.nan),
            load=load,
            touches=True,
            offsets=ramp.positions,
        )
