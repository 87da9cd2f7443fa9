"""The imitated joint_trajectory_controller on the wire: its action and its three topics."""

from pathlib import PurePosixPath
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration
from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTrajectoryControllerState, SpeedScalingFactor
from rclpy.node import Node
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from cmax_ros.execution.driver import GoalState
from cmax_ros.ros.port import LATCHED, seconds, time_message
from cmax_ros.ros.simulator.actions import OneGoal
from cmax_ros.sim.controller import AT_REST, Controller, Tolerances
from cmax_ros.sim.sensors import JointSample

FEEDBACK_PERIOD = 0.05  # s, as ros2_control's
MALFORMED = "each point needs a value for each joint and no effort, and the last must rest"
NO_LIMIT = -1.0  # a tolerance that turns the controller's own off


class TrajectoryController(OneGoal):
    """Serves `action`, with the topics beside it. It rejects a goal without giving a reason."""

    def __init__(self, node: Node, action: str, controller: Controller, joints: list[str]) -> None:
        super().__init__(node, FollowJointTrajectory, action)
        self._controller = controller
        self._joints = joints
        self._reported = -np.inf
        own = PurePosixPath(action).parent
        self._state = node.create_publisher(
            JointTrajectoryControllerState, f"{own}/controller_state", 1
        )
        node.create_subscription(JointTrajectory, f"{own}/joint_trajectory", self._steer, 1)
        node.create_subscription(
            SpeedScalingFactor, f"{own}/speed_scaling_input", self._scale, LATCHED
        )

    def start(self, request: Any) -> bool:
        points = self._points(request.trajectory)
        tolerances = self._tolerances(request)
        reason = self._controller.follow(**points, tolerances=tolerances) if points else MALFORMED
        if reason:
            self._node.get_logger().info(f"Rejected a trajectory: {reason}")
        self._reported = -np.inf
        return reason is None

    def halt(self) -> None:
        self._controller.cancel()

    def update(self, stamp: Any, measured: JointSample) -> None:
        """Publish the state, and give feedback or the result, after a step of the controller."""
        controller = self._controller
        if controller.active and self._state.get_subscription_count():
            reference, actual, error = self._tracking(measured)
            state = JointTrajectoryControllerState(
                joint_names=self._joints,
                reference=reference,
                feedback=actual,
                error=error,
                output=JointTrajectoryPoint(positions=reference.positions),
                speed_scaling_factor=float(controller.speed_scaling),
            )
            state.header.stamp = stamp
            self._state.publish(state)
        if self.goal is None:
            return
        if controller.goal is not GoalState.ACTIVE:
            result = FollowJointTrajectory.Result(error_code=controller.error_code)
            self.end(result, controller.goal is GoalState.SUCCEEDED)
        elif seconds(stamp) >= self._reported + FEEDBACK_PERIOD:
            # The second comes at once, so that a client can tell the speed scaling.
            self._reported = seconds(stamp) if self._reported > -np.inf else 0.0
            desired, actual, error = self._tracking(measured)
            feedback = FollowJointTrajectory.Feedback(
                joint_names=self._joints, desired=desired, actual=actual, error=error
            )
            feedback.header.stamp = stamp
            self.goal.publish_feedback(feedback)

    def _tracking(self, measured: JointSample) -> list[JointTrajectoryPoint]:
        """Return the reference, the measured state and their difference."""
        controller = self._controller
        reference = JointTrajectoryPoint(
            positions=controller.desired.tolist(),
            velocities=controller.desired_velocity.tolist(),
            time_from_start=time_message(Duration, controller.reference_time),
        )
        actual = JointTrajectoryPoint(
            positions=measured.positions.tolist(),
            velocities=measured.velocities.tolist(),
            time_from_start=time_message(Duration, measured.time - controller.began),
        )
        error = controller.desired - measured.positions
        turns = np.round(error / (2 * np.pi)) * controller.world.robot.continuous
        return [
            reference,
            actual,
            JointTrajectoryPoint(positions=(error - 2 * np.pi * turns).tolist()),
        ]

    def _steer(self, trajectory: JointTrajectory) -> None:
        points = self._points(trajectory)
        if reason := self._controller.steer(**points) if points else MALFORMED:
            self._node.get_logger().info(f"Ignored a trajectory: {reason}")

    def _scale(self, scaling: SpeedScalingFactor) -> None:
        if 0 <= scaling.factor < np.inf:
            self._controller.scale_speed(scaling.factor)

    def _points(self, trajectory: JointTrajectory) -> dict[str, Any] | None:
        """Return the tables in the arm's order of joints, with times from now."""
        names = trajectory.joint_names
        points = trajectory.points
        if sorted(names) != sorted(self._joints) or not points or any(p.effort for p in points):
            return None
        if any(abs(velocity) > AT_REST for velocity in points[-1].velocities):
            return None
        order = [names.index(joint) for joint in self._joints]
        start = seconds(trajectory.header.stamp)
        delay = start - self._controller.world.time if start else 0.0
        tables = {"times": delay + np.array([seconds(point.time_from_start) for point in points])}
        for field in ("positions", "velocities", "accelerations"):
            rows = [getattr(point, field) for point in points]
            lengths = set(map(len, rows))
            if lengths == {len(names)}:
                tables[field] = np.array(rows)[:, order]
            elif field == "positions" or not lengths <= {0, len(names)}:
                return None
        return tables

    def _tolerances(self, request: Any) -> Tolerances:
        """Read a goal's tolerances. One that makes no sense discards them all."""
        given = [*request.path_tolerance, *request.goal_tolerance]
        goal_time = seconds(request.goal_time_tolerance)
        values = [goal_time, *(each.position for each in given)]
        if any(each.name not in self._joints for each in given):
            return Tolerances()
        if any(value < 0 and value != NO_LIMIT for value in values):
            return Tolerances()
        path, goal = (
            np.array([limits.get(joint, 0.0) for joint in self._joints]).clip(min=0.0)
            for limits in (
                {each.name: each.position for each in request.path_tolerance},
                {each.name: each.position for each in request.goal_tolerance},
            )
        )
        return Tolerances(path, goal, max(goal_time, 0.0))
