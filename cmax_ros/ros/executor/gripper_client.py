"""A client of a gripper's action, in either of ros2_control's two types."""

from typing import Any

import control_msgs.action
from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient

from cmax_ros.arm.model.robot import Robot
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.profile import GripperProfile
from cmax_ros.ros.port import Port
from cmax_ros.ros.settings import PATIENCE


class GripperClient:
    """Moves `robot`'s fingers through their driving `joint`, or switches a tool that has none."""

    def __init__(self, port: Port, profile: GripperProfile, robot: Robot, joint: str) -> None:
        self.name = port.node.resolve_topic_name(profile.action)
        self._kind = getattr(control_msgs.action, profile.type)
        self.client = ActionClient(port.node, self._kind, profile.action)
        self._port = port
        self._profile = profile
        self._fingers = robot.gripper
        self._joint = joint

    def send(self, width: float) -> Any:
        """Send the goal for `width` m, or for 0 the one that holds; return its result's future."""
        profile = self._profile
        switch = profile.release if width else profile.hold
        position = self._fingers.position(width) if self._fingers else switch
        goal = self._kind.Goal()
        if profile.type == "GripperCommand":
            goal.command.position = position
            goal.command.max_effort = profile.max_effort
        else:
            goal.command.name = [self._joint]
            goal.command.position = [position]
            goal.command.effort = [profile.max_effort]
        handle = self._port.answer(self.client.send_goal_async(goal), PATIENCE)
        if handle is None or not handle.accepted:
            raise TaskError(
                Failure.DRIVER_FAULT,
                f"{self.name} did not accept a goal: is its controller active?",
            )
        return handle.get_result_async()  # rclpy keeps the goal until its result is taken


def switched(outcome: Any) -> bool:
    """Say whether a goal's `outcome` shows that the tool acted. A stall is aborted by default."""
    return bool(outcome.status == GoalStatus.STATUS_SUCCEEDED or outcome.result.stalled)
