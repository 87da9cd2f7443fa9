"""How the planner and the executor each know that the other is alive."""

import uuid
from typing import Any

from std_msgs.msg import String

from cmax_ros.ros.base import CellNode
from cmax_ros.ros.isolation import executor_link
from cmax_ros.ros.settings import PATIENCE

PERIOD = 0.05  # s


class Heartbeat:
    """Beats, and counts its own beats since the peer's last.

    Counting, where a clock would not, forgives a pause of this process itself.
    """

    def __init__(self, node: CellNode[Any], own: str, peer: str) -> None:
        link = executor_link(node.profile)
        timeout = node.settings.peer_timeout
        self._limit = (timeout if node.profile.real else max(timeout, PATIENCE)) / PERIOD
        self._identity = String(data=uuid.uuid4().hex)
        self._peer: str | None = None
        self._unanswered = 0
        self._replaced = False
        self._publisher = node.create_publisher(String, f"{link}/{own}_alive", 1)
        node.create_subscription(String, f"{link}/{peer}_alive", self._hear, 1)
        node.every(PERIOD, self._beat)

    @property
    def lost(self) -> bool:
        """Say whether the peer has fallen silent, or been replaced, since `expect`."""
        return self._unanswered > self._limit or self._replaced

    def expect(self) -> None:
        """Start afresh, with whichever peer is there now."""
        self._peer = None
        self._unanswered = 0
        self._replaced = False

    def _beat(self) -> None:
        self._unanswered += 1
        self._publisher.publish(self._identity)

    def _hear(self, message: String) -> None:
        self._replaced |= self._peer not in (None, message.data)
        self._peer = message.data
        self._unanswered = 0
