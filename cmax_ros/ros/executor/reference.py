"""What a trajectory controller is commanding, from its `controller_state` topic."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from control_msgs.msg import JointTrajectoryControllerState
from rclpy.qos import QoSProfile, ReliabilityPolicy

from cmax_ros.arrays import Joints
from cmax_ros.ros.executor.joint_feed import JointFeed
from cmax_ros.ros.port import Port, drain, seconds


@dataclass(frozen=True, eq=False)
class Reference:
    """The controller's command at one moment."""

    time: float  # s, on the arm's clock
    phase: float | None  # s into its trajectory; older releases do not tell it
    positions: Joints  # continuous joints unwrapped as the feed's are
    moving: bool
    speed_scaling: float


class ReferenceFeed:
    """Keeps the newest reference of the controller whose node is called `controller`."""

    def __init__(self, port: Port, controller: str, feed: JointFeed) -> None:
        self._feed = feed
        self._message: Any = None
        self._tells_time = False
        self._turns: Joints | None = None
        self._subscription = port.node.create_subscription(
            JointTrajectoryControllerState,
            f"{controller}/controller_state",
            self._keep,
            QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT),
        )

    @property
    def is_published(self) -> bool:
        """Whether the controller has such a topic."""
        return bool(self._subscription.get_publisher_count())

    @property
    def has_news(self) -> bool:
        """Whether a reference waits to be taken. Only an active controller publishes one."""
        return self._message is not None

    @property
    def turns(self) -> Joints:
        """The whole turns, in rad, to add to a command. Without them the controller would jump."""
        return self._feed.turns if self._turns is None else self._turns

    def take(self) -> Reference | None:
        """Return the newest reference, if one has come since the last call."""
        drain(self._subscription, self._keep, 1)
        message = self._message
        self._message = None
        if message is None or self._feed.positions is None:
            return None
        point = message.reference
        by_name = dict(zip(message.joint_names, point.positions, strict=False))
        positions = np.array([by_name.get(name, np.nan) for name in self._feed.names])
        if not np.isfinite(positions).all():
            return None
        self._turns = positions - self._feed.unwrapped(positions)
        phase = seconds(point.time_from_start)
        self._tells_time |= bool(phase or seconds(message.feedback.time_from_start))
        return Reference(
            self._feed.on_arm_clock(message.header.stamp),
            phase if self._tells_time else None,
            positions - self._turns,
            any(abs(each) > 1e-6 for each in point.velocities),
            getattr(message, "speed_scaling_factor", 1.0),  # not in Jazzy's first releases
        )

    def _keep(self, message: Any) -> None:
        self._message = message
