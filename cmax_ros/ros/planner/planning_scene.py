"""Follow the world of a running move_group."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rclpy.node import Node

from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.scenario import fixed_frames
from cmax_ros.arm.scene.planning_scene import scene_shapes
from cmax_ros.errors import InputError

PERIOD = 0.2  # s between looks for move_group and for changes


class SceneFollower:
    """Calls `on_change` with all of move_group's collision objects, whenever they change.

    Its topic carries differences, which a late or slow subscriber can miss. So a message only
    prompts a request for the whole world. Without a move_group nothing happens.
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
        self._frames = fixed_frames(robot)
        self._on_change = on_change
        self._stale = True
        self._world = None
        self._pending: Any = None
        parts = PlanningSceneComponents
        wanted = parts.WORLD_OBJECT_GEOMETRY | parts.TRANSFORMS | parts.ROBOT_STATE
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
        if not scene.is_diff or scene.world.collision_objects:  # not just the arm moving
            self._stale = True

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
        if scene.world == self._world:
            return
        self._world = scene.world
        try:
            shapes = scene_shapes(_plain(scene), Path("move_group's scene"), self._frames)
        except InputError as error:
            self._node.get_logger().error(f"The obstacles are left as they were: {error}")
        else:
            self._on_change(shapes)


def _plain(value: Any) -> Any:
    """Return a ROS message as dicts and lists."""
    if hasattr(value, "get_fields_and_field_types"):
        return {name: _plain(getattr(value, name)) for name in value.get_fields_and_field_types()}
    if hasattr(value, "tolist"):
        return value.tolist()
    return [_plain(each) for each in value] if isinstance(value, list) else value
