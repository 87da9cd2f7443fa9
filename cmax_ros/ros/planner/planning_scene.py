"""Follow the world of a running move_group."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node

from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.scenario import followed_obstacles
from cmax_ros.errors import InputError

PERIOD = 0.2  # s between looks for move_group and for changes


class SceneFollower:
    """Calls `on_change` with all of move_group's collision objects, whenever they change.

    Its topic carries differences, which a late or slow subscriber can miss. So a message only
    prompts a request for the whole world. Without a move_group nothing happens.

    While the scene cannot be honoured, `fault` says why, and the arm must not move.
    """

    def __init__(
        self,
        node: Node,
        robot: Robot,
        on_change: Callable[[tuple[Shape, ...]], None],
        namespace: str = "/",
    ) -> None:
        from moveit_msgs.msg import PlanningScene, PlanningSceneComponents
        from moveit_msgs.srv import GetPlanningScene

        self._node = node
        self.fault: str | None = None
        self._robot = robot
        self._on_change = on_change
        self._stale = True
        self._delivered: object = None
        self._growth: object = None
        self._pending: Any = None
        parts = PlanningSceneComponents
        wanted = parts.WORLD_OBJECT_GEOMETRY | parts.OCTOMAP | parts.TRANSFORMS
        wanted |= parts.ROBOT_STATE_ATTACHED_OBJECTS | parts.LINK_PADDING_AND_SCALING
        self._request = GetPlanningScene.Request(
            components=PlanningSceneComponents(components=wanted)
        )
        prefix = namespace.rstrip("/")
        self._client: Any = node.create_client(GetPlanningScene, f"{prefix}/get_planning_scene")
        node.create_subscription(
            PlanningScene, f"{prefix}/monitored_planning_scene", self._notice, 100
        )
        node.create_timer(PERIOD, self._poll)

    def _notice(self, scene: Any) -> None:
        """Ask anew unless the arm has only moved. Every message repeats the padding."""
        state = scene.robot_state
        growth = scene.link_padding, scene.link_scale
        added = scene.world.collision_objects or scene.world.octomap.octomap.id
        whole = not (scene.is_diff and state.is_diff)  # as when an object is detached
        if whole or added or state.attached_collision_objects or growth != self._growth:
            self._stale = True
        self._growth = growth

    def _poll(self) -> None:
        if not self._client.service_is_ready():
            self._stale = True
            self._pending = None
        elif self._pending is None and self._stale:
            self._stale = False
            self._pending = self._client.call_async(self._request)
        elif self._pending is not None and self._pending.done():
            scene = self._pending.result().scene
            self._pending = None
            self._deliver(scene)

    def _deliver(self, scene: Any) -> None:
        attached = scene.robot_state.attached_collision_objects
        content = scene.world, attached, scene.link_padding, scene.link_scale
        if content == self._delivered:
            return
        self._delivered = content
        try:
            shapes = followed_obstacles(_plain(scene), self._robot)
        except InputError as error:
            self.fault = str(error)
            self._node.get_logger().error(f"Goals are cancelled and refused: {error}")
        else:
            self._on_change(shapes)
            self.fault = None


def _plain(value: Any) -> Any:
    """Return a ROS message as dicts and lists."""
    if hasattr(value, "get_fields_and_field_types"):
        return {name: _plain(getattr(value, name)) for name in value.get_fields_and_field_types()}
    if hasattr(value, "tolist"):
        return value.tolist()
    return [_plain(each) for each in value] if isinstance(value, list) else value
