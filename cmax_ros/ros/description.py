"""Take the robot's description from a running driver."""

from std_msgs.msg import String

from cmax_ros.errors import CmaxError
from cmax_ros.ros.port import LATCHED, Port

TIMEOUT = 20.0  # s; the driver may be starting too


def robot_description(port: Port, topic: str) -> str:
    """Return the URDF that is latched on `topic`."""
    received: list[String] = []
    subscription = port.node.create_subscription(String, topic, received.append, LATCHED)
    if not port.wait(lambda: received, TIMEOUT):
        raise CmaxError(f"no robot description on {topic} in {TIMEOUT:g} s: is the driver running?")
    port.node.destroy_subscription(subscription)
    return received[-1].data
