"""Whole, finite and fresh joint values, out of the joint states that drivers really publish."""

import math
import time
from typing import Any

import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from cmax_ros.arm.model.robot import Robot
from cmax_ros.arrays import Joints
from cmax_ros.errors import InputError
from cmax_ros.execution.executor.feedback import unwrap
from cmax_ros.execution.profile import Profile
from cmax_ros.ros.isolation import SIMULATED
from cmax_ros.ros.port import Port, seconds

QUEUE = 20  # messages; several publishers may share a topic, each with a few joints
CLOCK_JUMP = 1.0  # s by which stamps may outrun the steady clock between two readings


def driver_joints(profile: Profile, robot: Robot) -> tuple[list[str], str | None]:
    """Return the driver's names for the arm's joints and, if it has fingers, for theirs."""
    arm = list(profile.joints or robot.joint_names)
    if len(arm) != len(robot.joint_names):
        raise InputError(
            f"the driver's profile names {len(arm)} joints, but {robot.name} has "
            f"{len(robot.joint_names)}"
        )
    if profile.gripper is None or robot.gripper is None:
        return arm, None
    return arm, profile.gripper.joint or robot.gripper.joint


class JointFeed:
    """Merges messages by joint name, and judges their age by arrival, never by their stamps."""

    def __init__(self, port: Port, profile: Profile, robot: Robot) -> None:
        self.names, self._finger = driver_joints(profile, robot)
        self.time = 0.0  # s on the arm's clock, which never jumps
        self.taken_at = -math.inf  # on the steady clock
        self.positions: Joints | None = None  # unwrapped
        self.efforts: Joints | None = None
        self._robot, self._real = robot, profile.real
        self._values: dict[str, tuple[float, float]] = {}  # position and effort
        self._waiting = set(self.names)  # not heard of since the last reading
        self._stamp = self._taken_stamp = -math.inf
        self._foreign = False
        topics = [profile.joint_states]
        if self._finger and profile.gripper and profile.gripper.joint_states:
            topics.append(profile.gripper.joint_states)
        self._subscriptions = [self._subscribe(port, topic) for topic in dict.fromkeys(topics)]

    @property
    def fresh(self) -> bool:
        """Say whether every joint of the arm has a value newer than the last reading."""
        return not self._waiting and (self._finger is None or self._finger in self._values)

    @property
    def width(self) -> float | None:
        gripper = self._robot.gripper
        return gripper.width(self._values[self._finger][0]) if gripper and self._finger else None

    def drain(self) -> None:
        """Merge all that is queued. A spin for each message could not keep up with 1 kHz."""
        for subscription in self._subscriptions:
            with subscription.handle:
                for _ in range(QUEUE):
                    taken = subscription.handle.take_message(JointState, False)
                    if taken is None:
                        break
                    self._merge(taken[0])

    def expire(self) -> None:
        """Count nothing that has arrived so far as fresh."""
        self.drain()
        self._waiting = set(self.names)

    def take(self) -> Joints:
        """Make the merged values the current reading."""
        now = time.monotonic()
        positions, efforts = np.array([self._values[name] for name in self.names]).T
        if self.positions is not None:
            positions = unwrap(positions, self.positions, self._robot.continuous)
            stamped, steady = self._stamp - self._taken_stamp, now - self.taken_at
            self.time += stamped if 0 < stamped < steady + CLOCK_JUMP else steady
        self.positions = positions
        self.efforts = efforts if np.isfinite(efforts).all() and efforts.any() else None
        self.taken_at, self._taken_stamp = now, self._stamp
        self._waiting = set(self.names)
        return positions

    def on_arm_clock(self, stamp: Any) -> float:
        """Convert one of the driver's stamps."""
        return self.time + seconds(stamp) - self._taken_stamp

    def complaint(self, timeout: float) -> str:
        """Say why nothing fresh has come."""
        topic = self._subscriptions[0].topic_name
        if self._foreign and not self._values:
            kind = "simulated" if self._real else "not the simulator's"
            return f"the joint states on {topic} are {kind}, and were ignored"
        missing = [
            name for name in (*self.names, self._finger) if name and name not in self._values
        ]
        if self._values and missing:
            return (
                f"the joint states give no position for {', '.join(missing)}; they name "
                f"{', '.join(self._values)}: set the joints in the driver's profile"
            )
        if self._values and len(self._waiting) < len(self.names):
            topic += f" for {', '.join(sorted(self._waiting))}"
        return f"stale feedback: no joint states on {topic} in {timeout:g} s"

    def _subscribe(self, port: Port, topic: str) -> Any:
        quality = QoSProfile(depth=QUEUE, reliability=ReliabilityPolicy.BEST_EFFORT)
        return port.node.create_subscription(JointState, topic, self._merge, quality)

    def _merge(self, message: JointState) -> None:
        if (message.header.frame_id == SIMULATED) == self._real:
            self._foreign = True
            return
        names, stamp = message.name, seconds(message.header.stamp)
        repeated = not self._real and stamp == self._taken_stamp  # while its clock is held
        if len(message.position) != len(names) or repeated:
            return
        efforts = message.effort if len(message.effort) == len(names) else [math.nan] * len(names)
        for name, position, effort in zip(names, message.position, efforts, strict=True):
            if math.isfinite(position):
                self._values[name] = position, effort
                self._waiting.discard(name)
        if self.names[0] in names:  # a gripper may keep another clock
            self._stamp = stamp
