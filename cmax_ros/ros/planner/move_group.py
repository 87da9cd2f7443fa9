"""A client of move_group's scene services, for which silence is an error."""

from typing import Any

from moveit_msgs.msg import MoveItErrorCodes, PlanningScene, PlanningSceneComponents
from moveit_msgs.srv import ApplyPlanningScene, GetPlanningScene, GetPositionFK

from cmax_ros.arm.geometry.poses import from_quaternion
from cmax_ros.arrays import Pose
from cmax_ros.errors import Failure, TaskError
from cmax_ros.ros.port import Port


class MoveGroup:
    """Use it from one thread at a time. Each method raises TaskError with SCENE_UNKNOWN.

    A move_group that has died looks ready for many seconds, so only an answer counts.
    """

    def __init__(self, port: Port, namespace: str, timeout: float) -> None:
        """`timeout` is the longest wait for an answer, in s."""
        self.prefix = f"/{namespace.strip('/')}".rstrip("/")
        self._port = port
        self._timeout = timeout
        create = port.node.create_client
        self._get = create(GetPlanningScene, f"{self.prefix}/get_planning_scene")
        self._apply = create(ApplyPlanningScene, f"{self.prefix}/apply_planning_scene")
        self._kinematics = create(GetPositionFK, f"{self.prefix}/compute_fk")

    def scene(self, components: int) -> PlanningScene:
        """Return these PlanningSceneComponents of the scene, as it is now."""
        wanted = PlanningSceneComponents(components=components)
        return self.ask(self._get, GetPlanningScene.Request(components=wanted)).scene

    def apply(self, changes: PlanningScene) -> bool:
        """Change the scene, and say whether move_group took every change."""
        return self.ask(self._apply, ApplyPlanningScene.Request(scene=changes)).success

    def locate(self, link: str) -> Pose | None:
        """Return the pose of `link` in the planning frame; None if that service is not offered."""
        if not self._kinematics.service_is_ready():
            return None
        request = GetPositionFK.Request(fk_link_names=[link])
        request.robot_state.is_diff = True
        answer = self.ask(self._kinematics, request)
        if answer.error_code.val != MoveItErrorCodes.SUCCESS:
            raise TaskError(
                Failure.SCENE_UNKNOWN, f"move_group's robot has no link {link}: is it another arm?"
            )
        pose = answer.pose_stamped[0].pose
        return pose_of(pose.position, pose.orientation)

    def ask(self, client: Any, request: Any) -> Any:
        """Return the answer of a service of move_group's, whose `client` is on this port."""
        if not self._port.wait(client.service_is_ready, self._timeout):
            raise TaskError(Failure.SCENE_UNKNOWN, self._why_absent(client.srv_name))
        future = client.call_async(request)
        if (answer := self._port.answer(future, self._timeout)) is None:
            client.remove_pending_request(future)
            raise TaskError(
                Failure.SCENE_UNKNOWN,
                f"{client.srv_name} did not answer in {self._timeout:g} s: has move_group died?",
            )
        return answer

    def _why_absent(self, service: str) -> str:
        graph = self._port.node.get_node_names_and_namespaces()
        others = {space for name, space in graph if name == "move_group"} - {self.prefix or "/"}
        if others:
            found = " or ".join(sorted(others))
            return f"nothing serves {service}: set move_group_namespace to {found}"
        return f"nothing serves {service}: is move_group running, on this domain?"


def pose_of(position: Any, orientation: Any) -> Pose:
    """Return a message's position and quaternion as a transform."""
    xyzw = orientation.x, orientation.y, orientation.z, orientation.w
    return from_quaternion((position.x, position.y, position.z), xyzw)
