"""The force against a tool that travels in a straight line, as the joints' efforts tell it."""

from dataclasses import replace

import numpy as np

from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.space.body import solids
from cmax_ros.arm.space.contact import locate, prepare
from cmax_ros.arm.touch import Push
from cmax_ros.arrays import Array
from cmax_ros.execution.driver import Reading
from cmax_ros.execution.executor.feedback import efforts_of, positions_of
from cmax_ros.execution.executor.monitor import TrackingMonitor

STRAIN = 6.0  # N by which motors push harder when the tool has met something
RUBBING = 175.0  # N more, times the share of their strength that is friction, as that varies
LEVER = 0.1  # m from the tool within which a station's push usually acts
MISFIT = 0.15  # share of each joint's torque that such a push may leave unexplained
UNLIKELY = 30.0  # of the squared misfit, in standard deviations
FITS = 0.9  # how well one push must account for the torques, for its place to be believed
RULED_OUT = 0.001  # chance


class Strain:
    """Judges pushes in the motion that `monitor` watches, along the unit vector `direction`."""

    def __init__(self, robot: Robot, monitor: TrackingMonitor, direction: Array) -> None:
        self._robot = robot
        self._monitor = monitor
        self._direction = direction
        prepare(robot, monitor.motion.load)

    @property
    def least(self) -> float:
        """The N by which motors that push harder show that the tool has met something."""
        return STRAIN + RUBBING * self._monitor.senses.touch.identification.fit.usual_friction

    def since(self, before: list[Reading], now: list[Reading]) -> Push | None:
        """Return the push that would account for the change in the efforts, if there are any."""
        touch = self._monitor.senses.touch
        torques = []
        for readings in (before, now):
            if (efforts := efforts_of(readings)) is None or touch.push is None:
                return None
            joints = np.median(positions_of(readings), axis=0)
            whole = touch.torques(joints, np.median(efforts, axis=0))
            torques.append(whole - self._robot.torques(joints))
        return touch.push and replace(touch.push, torque=torques[0] - torques[1])

    def force(self, push: Push) -> tuple[float, Array]:
        """Return the N of `push` against the tool's travel, and the Jacobian there."""
        jacobian = self._robot.jacobian(push.joints)
        # By virtual work, in which a joint that is still, and so stuck in its friction, has no say.
        path = self._monitor.motion.trajectory
        onward = path.velocities[
            np.linalg.norm(path.positions - push.joints, axis=1)[1:-1].argmin() + 1
        ]
        onward = onward / (jacobian[:3] @ onward @ self._direction + 1e-12)
        return float(-push.torque @ onward), jacobian

    def is_at_tool(self, push: Push, least: float = 0.0) -> bool:
        """Say whether over `least` N near the tool, against its travel, account for `push`."""
        force, jacobian = self.force(push)
        if force <= least:
            return False
        # The torques that a push of this size would give, wherever on the hand or part it acts.
        wrench = force * np.array([0.5, 0.5, 0.5, LEVER, LEVER, LEVER])
        left = push.torque + force * self._direction @ jacobian[:3]
        spread = np.diag(push.spread**2 + (MISFIT * push.torque) ** 2)
        covariance = jacobian.T * wrench**2 @ jacobian + spread
        return bool(left @ np.linalg.solve(covariance, left) < UNLIKELY)

    def is_on_arm(self, push: Push) -> bool:
        """Say whether a link accounts for `push`, and no point of the hand or the part does.

        A forearm that sinks onto something gives torques much like those of a station.
        """
        motion = self._monitor.motion
        travel = motion.trajectory.positions[-1] - motion.trajectory.positions[0]
        felt = locate(
            self._robot,
            push.joints,
            motion.load,
            torque=push.torque,
            spread=push.spread,
            velocity=travel,
        )
        if felt is None or felt.fit < FITS:
            return False
        moving = solids(self._robot, motion.load)
        hand = [each.name for each in moving if each.joint == moving[-1].joint]
        return bool(felt.chances @ np.isin(felt.links, hand) < RULED_OUT)
