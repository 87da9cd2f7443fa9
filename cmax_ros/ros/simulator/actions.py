"""The simulator's actions: a joint_trajectory_controller and a gripper, on the wire."""

from typing import Any

import control_msgs.action
import numpy as np
from builtin_interfaces.msg import Duration
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.node import Node
from rclpy.task import Future

from cmax_ros.arrays import Joints
from cmax_ros.execution.driver import GoalState
from cmax_ros.execution.profile import GripperProfile
from cmax_ros.ros.port import seconds, time_message
from cmax_ros.sim.controller import INVALID_GOAL, Controller, Tolerances

FEEDBACK_PERIOD = 0.05  # s, as ros2_control's
RESULT_TIMEOUT = 10  # s


class _OneGoal:
    """An action server on which a new goal takes the place of the running one."""

    def __init__(self, node: Node, action: Any, name: str) -> None:
        self.goal: Any = None
        self._node, self._action = node, action
        self._results: dict[bytes, Future] = {}
        self.server = ActionServer(
            node,
            action,
            name,
            self._await_result,
            goal_callback=self._consider,
            handle_accepted_callback=self._accept,
            cancel_callback=self._cancel,
            result_timeout=RESULT_TIMEOUT,
        )

    def start(self, request: Any) -> bool:
        """Begin on `request`, or say that it is rejected."""
        raise NotImplementedError

    def halt(self) -> None:
        """The running goal is being cancelled."""

    def preempted(self) -> Any:
        return self._action.Result()

    def end(self, result: Any, succeeded: bool) -> None:
        goal, self.goal = self.goal, None
        if goal.is_cancel_requested:
            goal.canceled()
        elif succeeded:
            goal.succeed()
        else:
            goal.abort()
        self._results[bytes(goal.goal_id.uuid)].set_result(result)
        self._node.executor.wake()

    def _consider(self, request: Any) -> GoalResponse:
        return GoalResponse.ACCEPT if self.start(request) else GoalResponse.REJECT

    def _accept(self, goal: Any) -> None:
        if self.goal is not None:
            self.end(self.preempted(), succeeded=False)
        self.goal = goal
        self._results[bytes(goal.goal_id.uuid)] = Future(executor=self._node.executor)
        goal.execute()

    async def _await_result(self, goal: Any) -> Any:
        key = bytes(goal.goal_id.uuid)
        result = await self._results[key]
        del self._results[key]
        return result

    def _cancel(self, goal: Any) -> CancelResponse:
        self.halt()
        return CancelResponse.ACCEPT


class TrajectoryAction(_OneGoal):
    """FollowJointTrajectory. Like the real one, it rejects a goal without giving a reason."""

    def __init__(self, node: Node, name: str, controller: Controller, joints: list[str]) -> None:
        self._controller, self._joints = controller, joints
        self._reported = -np.inf
        super().__init__(node, FollowJointTrajectory, name)

    def start(self, request: Any) -> bool:
        names, points = request.trajectory.joint_names, request.trajectory.points
        with_velocities = any(point.velocities for point in points)
        lengths = {len(point.positions) for point in points}
        lengths |= {len(point.velocities) for point in points if with_velocities}
        reason: str | None = "every point needs one value for each of the arm's joints"
        if sorted(names) == sorted(self._joints) and lengths == {len(names)}:
            order = [names.index(joint) for joint in self._joints]
            reason = self._controller.follow(
                np.array([seconds(point.time_from_start) for point in points]),
                np.array([point.positions for point in points])[:, order],
                np.array([p.velocities for p in points])[:, order] if with_velocities else None,
                Tolerances(
                    self._by_joint(request.path_tolerance),
                    self._by_joint(request.goal_tolerance),
                    seconds(request.goal_time_tolerance),
                ),
            )
        if reason:
            self._node.get_logger().info(f"Rejected a trajectory: {reason}")
        self._reported = -np.inf
        return reason is None

    def halt(self) -> None:
        self._controller.cancel()

    def preempted(self) -> Any:
        return FollowJointTrajectory.Result(error_code=INVALID_GOAL, error_string="preempted")

    def update(self, stamp: Any, measured: Joints) -> None:
        """Give feedback, or the result, after a step of the controller."""
        controller = self._controller
        if self.goal is None:
            return
        if controller.goal is not GoalState.ACTIVE:
            result = FollowJointTrajectory.Result(error_code=controller.error_code)
            self.end(result, controller.goal is GoalState.SUCCEEDED)
        elif seconds(stamp) >= self._reported + FEEDBACK_PERIOD:
            # The second comes at once, so that a client can tell the speed scaling.
            self._reported = seconds(stamp) if self._reported > -np.inf else 0.0
            feedback = FollowJointTrajectory.Feedback(joint_names=self._joints)
            feedback.header.stamp = stamp
            feedback.desired.positions = controller.desired.tolist()
            feedback.desired.time_from_start = time_message(Duration, controller.progress)
            feedback.actual.positions = measured.tolist()
            feedback.error.positions = (controller.desired - measured).tolist()
            self.goal.publish_feedback(feedback)

    def _by_joint(self, tolerances: list[Any]) -> Joints:
        given = {tolerance.name: max(tolerance.position, 0.0) for tolerance in tolerances}
        return np.array([given.get(joint, 0.0) for joint in self._joints])


class GripperAction(_OneGoal):
    """GripperCommand or ParallelGripperCommand. Without fingers, the position is a width."""

    def __init__(self, node: Node, profile: GripperProfile, controller: Controller) -> None:
        self._controller, self._parallel = controller, profile.type != "GripperCommand"
        super().__init__(node, getattr(control_msgs.action, profile.type), profile.action)

    def start(self, request: Any) -> bool:
        positions = np.atleast_1d(request.command.position)
        if len(positions) != 1 or not np.isfinite(positions[0]):
            return False
        fingers = self._controller.world.robot.gripper
        self._controller.grip(fingers.width(positions[0]) if fingers else positions[0])
        return True

    def update(self, position: float) -> None:
        """Give the result once the fingers have stopped."""
        if self.goal is None or (ending := self._controller.grip_result) is None:
            return
        result = self._action.Result(
            stalled=bool(ending.stalled), reached_goal=bool(ending.reached)
        )
        if self._parallel:
            result.state.position = [position]
        else:
            result.position = position
        self.end(result, ending.succeeded)
