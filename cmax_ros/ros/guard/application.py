"""What the guard learns of the application through move_group, and what it tells it there."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from action_msgs.msg import GoalStatus, GoalStatusArray
from moveit_msgs.msg import (
    AttachedCollisionObject,
    CollisionObject,
    ObjectColor,
    PlanningScene,
    PlanningSceneComponents,
)
from rclpy.serialization import serialize_message
from std_msgs.msg import ColorRGBA

from cmax_ros.arm.exact.collision_objects import collision_object
from cmax_ros.arm.geometry.shapes import Part, Shape
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.scene.followed import SOURCE
from cmax_ros.arm.scene.planning_scene import Scene, read_scene
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.guard.loads import as_load, on_tool
from cmax_ros.ros.planner.cdr import plain
from cmax_ros.ros.planner.move_group import MoveGroup
from cmax_ros.ros.port import LATCHED, Port, drain, goal_statuses
from cmax_ros.view.figures import SUSPECTED

OWN_ID = "cmax_suspected"
QUEUE = 100
PLANNING = "move_action"
ACTIONS = PLANNING, "execute_trajectory"  # move_group's
ATTACHED = PlanningSceneComponents.ROBOT_STATE_ATTACHED_OBJECTS


class Application:
    """Use it from one thread. Its methods raise TaskError if move_group does not answer."""

    def __init__(self, port: Port, namespace: str, timeout: float, robot: Robot) -> None:
        self.shown_at = 0.0  # when the scene was last changed, on the steady clock
        self._robot = robot
        self._move_group = MoveGroup(port, namespace, timeout)
        prefix = self._move_group.prefix
        self._weights: dict[str, float] = {}  # kg by id; move_group does not keep them
        self._held: tuple[object, Part | None] = None, None
        self._shown: Sequence[Shape] | None = None
        create = port.node.create_subscription
        topic = f"{prefix}/attached_collision_object"
        self._attachments = create(AttachedCollisionObject, topic, self._on_attached, QUEUE)
        self.status_topics = [f"{prefix}/{action}/_action/status" for action in ACTIONS]
        self._statuses = [
            create(GoalStatusArray, topic, partial(self._on_statuses, action), LATCHED, raw=True)
            for action, topic in zip(ACTIONS, self.status_topics, strict=True)
        ]
        self._running: dict[str, set[bytes]] = {action: set() for action in ACTIONS}
        self._executed: set[bytes] = set()  # those that sent the guard a trajectory
        self._weighed: set[bytes] = set()  # those that began before the load was last asked for
        self._unplanned = False

    @property
    def shows_any(self) -> bool:
        """Whether the guard has an object in the planning scene."""
        return bool(self._shown)

    def load(self) -> Part | None:
        """Return what is attached to the tool now."""
        self._listen()
        goals = self._goals
        attached = self._move_group.scene(ATTACHED).robot_state.attached_collision_objects
        self._listen()
        weights = [self._weights.get(each.object.id, 0.0) for each in attached]
        if (attached, weights) != self._held[0]:
            kind = "moveit_msgs/AttachedCollisionObject"
            items = [plain(serialize_message(each), kind) for each in attached]
            content = {"world": {}, "robot_state": {"attached_collision_objects": items}}
            held = on_tool(self._robot, read_scene(content, SOURCE, None).attachments)
            mass = sum(self._weights.get(each.name, 0.0) for each in held)
            self._held = (attached, weights), as_load(self._robot, held, mass)
        self._weighed = goals
        return self._held[1]

    def expects_trajectory(self) -> bool:
        """Say whether move_group has taken a goal since the `load` was last asked for."""
        self._listen()
        return bool(self._goals - self._weighed - self._executed)

    def take_trajectory(self) -> Part | None:
        """Return the load of one that has arrived. Only if it was not expected is that asked."""
        self._listen()
        goals = self._goals
        is_known = goals and goals <= self._weighed - self._executed
        self._executed = goals
        return self._held[1] if is_known else self.load()

    def without_load(self, scene: Scene) -> Scene:
        """Return `scene` less what `load` stands for."""
        held = on_tool(self._robot, scene.attachments)
        return replace(scene, attachments=tuple(x for x in scene.attachments if x not in held))

    def found_no_route(self) -> bool:
        """Say whether move_group has given a goal up unplanned, since this was last asked."""
        self._listen()
        unplanned = self._unplanned
        self._unplanned = False
        return unplanned

    def show(self, boxes: Sequence[Shape], is_there: bool | None = None) -> None:
        """Make `boxes` the guard's object in the planning scene.

        `is_there` says whether move_group is known to have one: it loses them when it restarts.
        """
        if boxes is self._shown and is_there in (None, bool(boxes)):
            return
        changes = PlanningScene(is_diff=True)
        changes.robot_state.is_diff = True
        if boxes:
            red, green, blue = SUSPECTED
            colour = ColorRGBA(r=red, g=green, b=blue, a=0.35)
            changes.object_colors = [ObjectColor(id=OWN_ID, color=colour)]
            changes.world.collision_objects = [self._object(boxes)]
            if not self._move_group.apply(changes):
                raise TaskError(Failure.SCENE_UNKNOWN, f"move_group refused the object {OWN_ID}")
        elif self._shown or is_there:
            removal = CollisionObject(id=OWN_ID, operation=CollisionObject.REMOVE)
            changes.world.collision_objects = [removal]
            self._move_group.apply(changes)
        self._shown = boxes
        self.shown_at = time.monotonic()

    @property
    def _goals(self) -> set[bytes]:
        return set().union(*self._running.values())

    def _object(self, boxes: Sequence[Shape]) -> CollisionObject:
        parts = [collision_object(OWN_ID, box, self._robot.base) for box in boxes]
        whole = CollisionObject(id=OWN_ID, header=parts[0].header, operation=CollisionObject.ADD)
        whole.primitives = [each.primitives[0] for each in parts]
        whole.primitive_poses = [each.pose for each in parts]
        return whole

    def _listen(self) -> None:
        drain(self._attachments, self._on_attached, QUEUE)
        for each in self._statuses:
            drain(each, each.callback, 1)

    def _on_attached(self, message: AttachedCollisionObject) -> None:
        self._weighed = set()
        self._weights.pop(message.object.id, None)
        if message.object.operation != CollisionObject.REMOVE and 0 < message.weight < 1e4:
            self._weights[message.object.id] = message.weight

    def _on_statuses(self, action: str, data: bytes) -> None:
        statuses = goal_statuses(data)
        unexecuted = self._running[action] - self._executed
        given_up = any(statuses.get(goal) == GoalStatus.STATUS_ABORTED for goal in unexecuted)
        self._unplanned |= given_up and action == PLANNING
        self._running[action] = {
            goal for goal, status in statuses.items() if status < GoalStatus.STATUS_CANCELING
        }
