"""What the simulator publishes: joint states, a clock, the robot's description and its TF."""

import math
import random
from typing import Any

from geometry_msgs.msg import Quaternion, TransformStamped, Vector3
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from cmax_ros.arm.geometry.poses import quaternion
from cmax_ros.arm.model.robot import Robot
from cmax_ros.execution.profile import Profile
from cmax_ros.ros.executor.joint_feed import driver_joints
from cmax_ros.ros.isolation import SIMULATED
from cmax_ros.ros.port import LATCHED
from cmax_ros.sim.sensors import Feedback

Row = tuple[str, float, float, float]  # a joint's name, position, velocity and effort


class StateTopics:
    """`untidy` reproduces drivers that shuffle joints, give NaN and publish the fingers apart."""

    def __init__(self, node: Node, profile: Profile, robot: Robot, untidy: bool) -> None:
        self._robot, self._untidy, self._random = robot, untidy, random.Random(0)
        self._joints, self._finger = driver_joints(profile, robot)
        self._arm = self._fingers = node.create_publisher(JointState, profile.joint_states, 10)
        if profile.gripper and profile.gripper.joint_states:
            self._fingers = node.create_publisher(JointState, profile.gripper.joint_states, 10)
        self._clock = node.create_publisher(Clock, "sim/clock", 1)
        self._tf = node.create_publisher(TFMessage, "sim/tf", 10)
        description = node.create_publisher(String, profile.robot_description, LATCHED)
        description.publish(String(data=robot.urdf))

    def publish(self, stamp: Any, feedback: Feedback) -> None:
        """Publish the joint states and the clock."""
        efforts = feedback.efforts
        rows: list[Row] = list(
            zip(
                self._joints,
                feedback.positions.tolist(),
                feedback.velocities.tolist(),
                [math.nan] * len(self._joints) if efforts is None else efforts.tolist(),
                strict=True,
            )
        )
        if self._finger and feedback.gripper is not None:
            finger = (self._finger, float(feedback.gripper), math.nan, math.nan)
            if self._untidy or self._fingers is not self._arm:
                self._fingers.publish(self._joint_state(stamp, [finger]))
            else:
                rows.append(finger)
        self._arm.publish(self._joint_state(stamp, rows))
        self._clock.publish(Clock(clock=stamp))

    def publish_transforms(self, stamp: Any, feedback: Feedback) -> None:
        """Publish every joint's transform, fixed ones included, if anything listens."""
        if not self._tf.get_subscription_count():
            return
        values = self._robot.joint_values(feedback.positions, feedback.gripper)
        transforms = []
        for name, joint in self._robot.tree.joints.items():
            pose = joint.transform(values.get(name, 0.0))
            stamped = TransformStamped(child_frame_id=joint.child)
            stamped.header.stamp, stamped.header.frame_id = stamp, joint.parent
            x, y, z = pose[:3, 3].tolist()
            stamped.transform.translation = Vector3(x=x, y=y, z=z)
            x, y, z, w = quaternion(pose).tolist()
            stamped.transform.rotation = Quaternion(x=x, y=y, z=z, w=w)
            transforms.append(stamped)
        self._tf.publish(TFMessage(transforms=transforms))

    def _joint_state(self, stamp: Any, rows: list[Row]) -> JointState:
        if self._untidy:
            self._random.shuffle(rows)
        name, position, velocity, effort = map(list, zip(*rows, strict=True))
        velocity = [math.nan] * len(rows) if self._untidy else velocity
        state = JointState(name=name, position=position, velocity=velocity, effort=effort)
        state.header.stamp, state.header.frame_id = stamp, SIMULATED
        return state
