"""The `Driver` for any arm under ros2_control, the simulator node included."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rclpy.action import get_action_server_names_and_types_by_node
from std_msgs.msg import Bool

from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.arrays import Joints
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.driver import GoalState, Reading
from cmax_ros.execution.executor.faults import reflex
from cmax_ros.execution.profile import Profile
from cmax_ros.ros.controller_names import manager_name
from cmax_ros.ros.executor.faults import Faults
from cmax_ros.ros.executor.gripper_client import GripperClient, switched
from cmax_ros.ros.executor.joint_feed import JointFeed, driver_joints
from cmax_ros.ros.executor.manager import ControllerManager
from cmax_ros.ros.executor.tool_client import ToolClient
from cmax_ros.ros.executor.trajectory_client import TrajectoryClient
from cmax_ros.ros.isolation import PACE
from cmax_ros.ros.port import Port, open_port
from cmax_ros.ros.settings import NAMESPACE, PATIENCE, ExecutorParameters

SHORTEST_PERIOD = 0.007  # s between readings; feedback over 125 Hz is merged
UNATTENDED = 0.05  # s without a reading, after which queued joint states may be of any age
ASK_AGAIN = 0.25  # s


class RosDriver:
    """Use it from one thread. Every wait has a deadline on the steady clock."""

    def __init__(
        self, port: Port, profile: Profile, robot: Robot, settings: ExecutorParameters
    ) -> None:
        self._port = port
        self._profile = profile
        self._robot = robot
        self._timeout = settings.feedback_timeout if profile.real else PATIENCE
        self._grip_timeout = settings.grip_timeout
        self._feed = JointFeed(port, profile, robot)
        self.joints = self._feed.names  # as the driver calls them
        self._faults = Faults(port, profile, PATIENCE)
        answer_timeout = max(self._timeout, 2.0)
        self._arm = TrajectoryClient(port, profile.trajectory_action, self._feed, answer_timeout)
        self._manager = ControllerManager(port, manager_name(self._arm.name), self._feed.names)
        self._gripper = None
        if profile.gripper and profile.tool_problem(robot) is None:
            joint = driver_joints(profile, robot)[1] or profile.gripper.joint or ""
            self._gripper = GripperClient(port, profile.gripper, robot, joint)
        self._tool = ToolClient(port, profile.tool) if profile.tool else None
        self._pace = None if profile.real else port.node.create_publisher(Bool, PACE, 1)
        self._mock = False
        self._at_hand = False  # `attend` has taken a reading that `read` has not returned
        self._hardware_error: str | None = None  # once it has been reported

    def connect(self, timeout: float = PATIENCE) -> None:
        """Wait until the driver's controllers are active and its joint states arrive.

        Raises TaskError with what is missing after `timeout` s.
        """
        clients = [("FollowJointTrajectory", self._arm.name, self._arm.client)]
        if self._gripper and self._profile.gripper:
            clients.append((self._profile.gripper.type, self._gripper.name, self._gripper.client))
        for kind, name, client in clients:
            if not self._port.wait(client.server_is_ready, timeout):
                raise TaskError(Failure.DRIVER_FAULT, self._why_unserved(name, kind))
        if self._tool:
            self._tool.connect(timeout)
        heard = self._await_feedback(timeout)
        hardware = self._manager.hardware()
        if hardware and hardware.state != "active":
            raise TaskError(
                Failure.DRIVER_FAULT,
                f"the hardware {hardware.name} is {hardware.state}: activate it",
            )
        if not heard:
            raise TaskError(Failure.STALE_FEEDBACK, self._feed.complaint(timeout))
        self._mock = bool(hardware and hardware.mock)
        for _, name, _ in clients:
            self._require_active(name, min(timeout, PATIENCE))
        references = self._arm.references
        if references.is_published and not self._wait(lambda: references.has_news, timeout):
            raise TaskError(
                Failure.DRIVER_FAULT, f"{self._arm.controller} publishes no state: is it active?"
            )

    def read(self) -> Reading:
        """Wait for joint states newer than the last reading, and return the newest.

        When the hardware fails, its last positions are returned once more, with the fault.
        """
        feed = self._feed
        arm = self._arm
        at_hand = self._at_hand and not self._unattended(UNATTENDED)
        self._at_hand = False
        if feed.positions is None:
            self.connect()
        elif not (at_hand or self._await_feedback(self._timeout)):
            self._explain_silence()
        positions = feed.take() if feed.fresh or feed.positions is None else feed.positions
        self._faults.raise_if_interrupted()
        running = arm.goal is GoalState.ACTIVE
        arm.update()
        if running and arm.goal is GoalState.FAILED:
            self._explain_abort()
        return Reading(
            feed.time,
            positions,
            feed.efforts,
            feed.width,
            arm.goal,
            arm.progress(),
            self._faults.current or self._hardware_error,
            arm.set_point,
            arm.foreign_commands,
            self._mock,
            self._tool.gripped() if self._tool else None,
        )

    def attend(self) -> Joints:
        """Return the newest positions. While this is called often, `read` need not wait for them.

        Raises TaskError if the joint states have stopped.
        """
        feed = self._feed
        if self._unattended(UNATTENDED) or feed.positions is None:
            feed.expire()
            if not self._port.wait(lambda: feed.fresh, self._timeout):
                raise TaskError(Failure.STALE_FEEDBACK, feed.complaint(self._timeout))
        feed.drain()
        self._at_hand = True
        return feed.take() if feed.fresh or feed.positions is None else feed.positions

    @property
    def was_out_of_tolerance(self) -> bool:
        """Whether the controller has aborted the newest trajectory for a tolerance."""
        return self._arm.goal is GoalState.OUT_OF_TOLERANCE

    def relay_feedback(self, listener: Callable[[Any], object]) -> None:
        """Have `listener` hear the controller's feedback on our goals, in place of any other."""
        self._arm.on_feedback = listener

    def send(self, trajectory: Trajectory) -> None:
        """Start following `trajectory` now, in place of any other."""
        self._arm.follow(trajectory, clock_runs=not self._holds_clock)

    def stop(self) -> None:
        """Cancel our trajectory and hold the measured position. Somebody else's is left alone."""
        self._feed.drain()
        measured = not (self._unattended(self._timeout) or self._hardware_error)
        if self._feed.fresh and measured:
            self._feed.take()
        self._arm.stop(measured)

    def grip(self, width: float) -> None:
        """Start moving the fingers, whose result is ignored, since drivers disagree on it.

        A tool without fingers has only its result to show that it acted, so that is waited for.
        """
        if self._tool:
            self.rest()
            return self._tool.switch(hold=not width)
        if self._gripper is None:
            raise TaskError(Failure.INVALID_GOAL, str(self._profile.tool_problem(self._robot)))
        self._require_active(self._gripper.name, 0.0)
        result = self._gripper.send(width)
        if self._robot.gripper is None and not (
            self._wait(result.done, self._grip_timeout) and switched(result.result())
        ):
            raise TaskError(Failure.DRIVER_FAULT, f"{self._gripper.name} did not switch the tool")

    def recover(self) -> None:
        """Make the profile's recovery calls, and wait for the driver to be back.

        An arm that was only taken by somebody else has nothing to recover from.
        """
        if self._faults.current and self._await_feedback(self._timeout):
            # Such a driver goes for the controller's target once cleared, however stale that is.
            self._feed.take()
            if (held := self._arm.hold_measured()) is not None:
                self._wait(held.done, PATIENCE)
        hardware = self._manager.hardware()
        if self._faults.signalled or (hardware and hardware.failed) or not self._arm.is_taken:
            self._faults.recover()
        self.connect()
        self._hardware_error = None
        self._feed.take()
        self._arm.restart()

    def rest(self) -> None:
        """Say that nothing will be read for a while, so that a simulator need not wait."""
        if self._pace is not None:
            self._pace.publish(Bool(data=False))

    @property
    def _holds_clock(self) -> bool:
        return self._pace is not None and self._pace.get_subscription_count() > 0

    def _unattended(self, longer_than: float) -> bool:
        return time.monotonic() - self._feed.taken_at > longer_than

    def _wait(self, condition: Callable[[], object], timeout: float) -> bool:
        """Wait, with a simulator's clock running."""
        self.rest()
        return self._port.wait(condition, timeout)

    def _await_feedback(self, timeout: float) -> bool:
        """Say whether joint states newer than the last reading came within `timeout` s."""
        feed = self._feed
        if self._unattended(UNATTENDED):
            feed.expire()
        elif self._pace is None:
            time.sleep(max(feed.taken_at + SHORTEST_PERIOD - time.monotonic(), 0.0))
            feed.drain()
            if feed.fresh:
                self._port.keep_up()
                return True
        remaining = timeout
        while remaining > 0:
            if self._pace is not None:
                self._pace.publish(Bool(data=True))
            if self._port.wait(lambda: feed.fresh, min(ASK_AGAIN, remaining)):
                feed.drain()
                return True
            if self._arm.aborted and (hardware := self._manager.hardware()) and hardware.failed:
                break
            remaining -= ASK_AGAIN
        return False

    def _explain_abort(self) -> None:
        """Raise if the manager shows that sound hardware has merely lost its controller."""
        complaint = self._manager.complaint(self._arm.name)
        hardware = self._manager.hardware()
        if not complaint or not hardware or hardware.failed:
            return
        if self._profile.fault is not None:  # such a driver may stop its controller on a reflex
            self._wait(lambda: self._faults.current, ASK_AGAIN)
        if self._faults.current is None:
            raise TaskError(Failure.DRIVER_FAULT, complaint)

    def _explain_silence(self) -> None:
        """Raise why the joint states have ended, unless a reading must first tell of it."""
        if self._hardware_error is not None:
            raise reflex(self._hardware_error)
        hardware = self._manager.hardware()
        if hardware and hardware.failed:
            self._hardware_error = f"its hardware {hardware.name} has reported an error"
            return
        if self._arm.aborted and self._manager.has_answered:
            raise TaskError(
                Failure.DRIVER_FAULT,
                "the controller and its joint states were stopped, with no error",
            )
        if not self._arm.aborted or self._arm.goal is GoalState.FAILED:
            raise TaskError(Failure.STALE_FEEDBACK, self._feed.complaint(self._timeout))

    def _require_active(self, action: str, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while complaint := self._manager.complaint(action):
            if time.monotonic() >= deadline:
                raise TaskError(Failure.DRIVER_FAULT, complaint)
            self._wait(lambda: False, ASK_AGAIN)

    def _why_unserved(self, action: str, kind: str) -> str:
        node = self._port.node
        served = {
            each.rpartition("/")[2]
            for peer in node.get_node_names_and_namespaces()
            for name, kinds in get_action_server_names_and_types_by_node(node, *peer)
            for each in kinds
            if name == action
        }
        if others := served - {kind}:
            other = others.pop()
            advice = f": set gripper.type to {other} in the driver's profile" * ("Gripper" in kind)
            return f"{action} is a {other} action, not {kind}{advice}"
        return self._manager.complaint(action) or (
            f"nothing serves the action {action}: is the driver running, on this domain?"
        )


@contextmanager
def connect(profile: Profile, robot: Robot, xi: float = 0.05) -> Iterator[RosDriver]:
    """Yield a driver that is up, for use outside the nodes; raise TaskError if it is not."""
    with open_port("check", NAMESPACE) as port:
        driver = RosDriver(port, profile, robot, ExecutorParameters(xi=xi))
        driver.connect()
        yield driver
        driver.rest()
