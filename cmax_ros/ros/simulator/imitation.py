"""A whole ros2_control driver in Python, under the names that its profile gives."""

from functools import partial
from pathlib import PurePosixPath
from typing import Any

from rclpy.node import Node
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from cmax_ros.execution.driver import GoalState
from cmax_ros.execution.profile import Profile
from cmax_ros.ros.controller_names import controller_name, manager_name
from cmax_ros.ros.executor.joint_feed import driver_joints
from cmax_ros.ros.isolation import TRIGGER
from cmax_ros.ros.settings import SimulatorParameters
from cmax_ros.ros.simulator.actions import GripperAction
from cmax_ros.ros.simulator.manager import Managed, Manager
from cmax_ros.ros.simulator.topics import JointStates, stamp_of
from cmax_ros.ros.simulator.trajectory_controller import TrajectoryController
from cmax_ros.sim.controller import Controller

GRIPPER_TYPES = {
    "GripperCommand": "position_controllers/GripperActionController",
    "ParallelGripperCommand": "parallel_gripper_action_controller/GripperActionController",
}


class Imitation:
    """The controller manager, its three controllers, and a vendor's fault signal and recovery."""

    paced = True  # it never needs its clock to run

    def __init__(
        self, node: Node, profile: Profile, settings: SimulatorParameters, controller: Controller
    ) -> None:
        self.hardware = controller.hardware
        self._controller = controller
        self._dies = settings.dies_on_reflex
        robot = controller.world.robot
        joints, finger = driver_joints(profile, robot)
        self._states = JointStates(node, profile, robot, settings.untidy)
        self._broadcasting = True
        self._arm: TrajectoryController | None = TrajectoryController(
            node, profile.trajectory_action, controller, joints
        )
        self._gripper = profile.gripper and GripperAction(node, profile.gripper, controller)
        self._fault = profile.fault and node.create_publisher(Bool, profile.fault.topic, 1)

        self._vendor_calls = [call.name for call in profile.recovery if call.type == TRIGGER]
        self._calls_made = 0
        for index, name in enumerate(self._vendor_calls):
            node.create_service(Trigger, name, partial(self._recover, index))
        requests = {PurePosixPath(call.name).name: call.request for call in profile.recovery}
        self._restarts_itself = "switch_controller" not in requests
        self._manager = Manager(
            node,
            manager_name(profile.trajectory_action),
            requests.get("set_hardware_component_state", {}).get("name", "simulator"),
            self._controllers(profile, joints, finger),
            lambda: self._vendor_calls or self.hardware.recover(),
        )

    def step(self) -> bool:
        """Run for one period, and publish what a driver would."""
        controller = self._controller
        feedback = controller.advance()
        if self.hardware.failed:
            self._manager.fail()
        if self._arm and self._dies and controller.goal is GoalState.FAILED:
            self._arm.server.destroy()
            self._arm = None
        if self._arm:
            self._arm.update(stamp_of(feedback), feedback)
        if self._gripper:
            self._gripper.update(float(feedback.gripper or 0.0))
        if self._fault:
            self._fault.publish(Bool(data=controller.fault is not None))
        self.repeat()
        return True

    def repeat(self) -> None:
        """Publish the newest joint states."""
        self._states.publish(self.hardware.feedback, self._broadcasting)

    def check(self) -> None:
        """It has no other process to watch."""

    def close(self) -> None:
        """Nor any to end."""

    def _controllers(
        self, profile: Profile, joints: list[str], finger: str | None
    ) -> dict[str, Managed]:
        arm = self._controller
        gripper = self._gripper
        controllers = {
            "joint_state_broadcaster": Managed(
                "joint_state_broadcaster/JointStateBroadcaster",
                [],
                lambda: self._broadcasting,
                partial(setattr, self, "_broadcasting"),
            ),
            controller_name(profile.trajectory_action): Managed(
                "joint_trajectory_controller/JointTrajectoryController",
                joints,
                lambda: arm.active,
                lambda on: arm.activate() if on else arm.deactivate(),
            ),
        }
        # Under any other name, the gripper is a vendor's own node.
        if gripper and profile.gripper and profile.gripper.action.endswith("/gripper_cmd"):
            controllers[controller_name(profile.gripper.action)] = Managed(
                GRIPPER_TYPES[profile.gripper.type],
                [finger or "tool"],
                lambda: gripper.active,
                gripper.switch,
                on_arm=False,
            )
        return controllers

    def _recover(self, index: int, _: Any, response: Trigger.Response) -> Trigger.Response:
        """Clear a reflex once the vendor's calls have all been made, in their order."""
        response.success = index in (0, self._calls_made)
        self._calls_made = index + 1 if response.success else 0
        if self._calls_made == len(self._vendor_calls):
            response.success = self.hardware.recover()
            if response.success and self._restarts_itself:
                self._manager.restart()
        return response
