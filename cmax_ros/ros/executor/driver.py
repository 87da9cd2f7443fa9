"""The `Driver` for any arm under ros2_control, the simulator node included."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import control_msgs.action
from rclpy.action import ActionClient
from std_msgs.msg import Bool

from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.driver import Reading
from cmax_ros.execution.profile import Profile
from cmax_ros.ros.executor.faults import Faults
from cmax_ros.ros.executor.joint_feed import JointFeed, driver_joints
from cmax_ros.ros.executor.trajectory_client import TrajectoryClient
from cmax_ros.ros.isolation import PACE
from cmax_ros.ros.port import Port, open_port
from cmax_ros.ros.settings import NAMESPACE, PATIENCE, ExecutorParameters

SHORTEST_PERIOD = 0.002  # s between readings; faster feedback is merged
UNATTENDED = 0.05  # s without a reading, after which queued joint states may be of any age
TOLERANCE = 0.6  # rad; the executor stops the arm long before, but a back-off may stray
ASK_AGAIN = 0.25  # s


class RosDriver:
    """Use it from one thread. Every wait has a deadline on the steady clock."""

    def __init__(
        self, port: Port, profile: Profile, robot: Robot, settings: ExecutorParameters
    ) -> None:
        self._port, self._profile, self._robot = port, profile, robot
        self._timeout = settings.feedback_timeout if profile.real else PATIENCE
        self._feed = JointFeed(port, profile, robot)
        self._faults = Faults(port, profile, PATIENCE)
        tolerance = max(TOLERANCE, 2 * settings.xi)
        self._arm = TrajectoryClient(
            port, profile.trajectory_action, self._feed, tolerance, max(self._timeout, 2.0)
        )
        self._actions = {self._arm.name: self._arm.client}
        self._gripper = None
        if profile.gripper and (robot.gripper or not profile.real):
            kind = getattr(control_msgs.action, profile.gripper.type)
            self._gripper = ActionClient(port.node, kind, profile.gripper.action)
            self._actions[port.node.resolve_topic_name(profile.gripper.action)] = self._gripper
        self._pace = None if profile.real else port.node.create_publisher(Bool, PACE, 1)

    def connect(self, timeout: float = PATIENCE) -> None:
        """Wait until the driver's actions are there, and its joint states arrive."""
        for name, client in self._actions.items():
            if not self._port.wait(client.server_is_ready, timeout):
                raise TaskError(
                    Failure.DRIVER_FAULT,
                    f"nothing serves the action {name}: is the driver running, on this domain?",
                )
        self._await_feedback(timeout)

    def read(self) -> Reading:
        """Wait for joint states newer than the last reading, and return the newest."""
        feed = self._feed
        if feed.positions is None:
            self.connect()
        else:
            self._await_feedback(self._timeout)
        positions, goal = feed.take(), self._arm.state()
        progress = self._arm.progress()
        return Reading(
            feed.time, positions, feed.efforts, feed.width, goal, progress, self._faults.current
        )

    def send(self, trajectory: Trajectory) -> None:
        """Start following `trajectory` now, in place of any other."""
        self._arm.follow(trajectory, clock_runs=not self._holds_clock)

    def stop(self) -> None:
        """Cancel the trajectory and hold the measured position."""
        self._feed.drain()
        if self._feed.fresh and not self._unattended(self._timeout):
            self._feed.take()
        self._arm.stop(measured=not self._unattended(self._timeout))

    def grip(self, width: float) -> None:
        """Start moving the fingers. What the gripper then reports is ignored: drivers disagree."""
        profile, fingers = self._profile.gripper, self._robot.gripper
        if self._gripper is None or profile is None:
            return
        goal = getattr(control_msgs.action, profile.type).Goal()
        position = fingers.position(width) if fingers else float(width)
        if profile.type == "GripperCommand":
            goal.command.position, goal.command.max_effort = position, float(profile.max_effort)
        else:
            goal.command.name = [driver_joints(self._profile, self._robot)[1] or ""]
            goal.command.position, goal.command.effort = [position], [profile.max_effort]
        handle = self._port.answer(self._gripper.send_goal_async(goal), PATIENCE)
        if handle is None or not handle.accepted:
            raise TaskError(Failure.DRIVER_FAULT, f"{profile.action} did not accept a goal")
        handle.get_result_async()  # rclpy keeps the goal until its result is taken

    def recover(self) -> None:
        """Make the profile's recovery calls, and wait for the driver to be back."""
        self._faults.recover()
        self.connect()

    def rest(self) -> None:
        """Say that nothing will be read for a while, so that a simulator need not wait."""
        if self._pace is not None:
            self._pace.publish(Bool(data=False))

    @property
    def _holds_clock(self) -> bool:
        return self._pace is not None and self._pace.get_subscription_count() > 0

    def _unattended(self, longer_than: float) -> bool:
        return time.monotonic() - self._feed.taken_at > longer_than

    def _await_feedback(self, timeout: float) -> None:
        feed = self._feed
        if self._unattended(UNATTENDED):
            feed.expire()
        elif self._pace is None:
            time.sleep(max(feed.taken_at + SHORTEST_PERIOD - time.monotonic(), 0.0))

        def fresh() -> bool:
            return feed.fresh

        remaining = timeout
        while remaining > 0:
            if self._pace is not None:
                self._pace.publish(Bool(data=True))
            if self._port.wait(fresh, min(ASK_AGAIN, remaining)):
                feed.drain()
                return
            remaining -= ASK_AGAIN
        raise TaskError(Failure.STALE_FEEDBACK, feed.complaint(timeout))


@contextmanager
def connect(profile: Profile, robot: Robot, xi: float = 0.05) -> Iterator[RosDriver]:
    """Yield a driver that is up, for use outside the nodes; raise TaskError if it is not."""
    with open_port("check", NAMESPACE) as port:
        driver = RosDriver(port, profile, robot, ExecutorParameters(xi=xi))
        driver.connect()
        yield driver
        driver.rest()
