"""Ask ros2_control's controller manager what is running. Nothing here changes anything."""

from dataclasses import dataclass
from typing import Any

from controller_manager_msgs.srv import ListControllers, ListHardwareComponents

from cmax_ros.ros.controller_names import controller_name
from cmax_ros.ros.port import Port

TIMEOUT = 2.0  # s
FAILED = ("unconfigured", "finalized")  # where an error in read() or write() leaves a component
MOCK = "mock_components/"


@dataclass(frozen=True)
class HardwareStatus:
    """The component that drives the arm's joints."""

    name: str
    state: str  # a lifecycle label
    mock: bool

    @property
    def failed(self) -> bool:
        """Whether it has reported an error."""
        return self.state in FAILED


class ControllerManager:
    """The manager called `name`. Not every driver has one, so each answer may be None."""

    def __init__(self, port: Port, name: str, joints: list[str]) -> None:
        self.has_answered = False
        self._port = port
        self._joints = set(joints)
        self._controllers = port.node.create_client(ListControllers, f"{name}/list_controllers")
        self._components = port.node.create_client(
            ListHardwareComponents, f"{name}/list_hardware_components"
        )

    def hardware(self) -> HardwareStatus | None:
        """Return the arm's hardware."""
        answer = self._ask(self._components, ListHardwareComponents)
        for component in answer.component if answer else ():
            driven = {each.name.rpartition("/")[0] for each in component.command_interfaces}
            if driven & self._joints:
                mock = component.plugin_name.startswith(MOCK)
                return HardwareStatus(component.name, component.state.label, mock)
        return None

    def complaint(self, action: str) -> str | None:
        """Say what to do if the controller that serves `action` is known not to be active."""
        name = controller_name(action)
        answer = self._ask(self._controllers, ListControllers)
        for controller in answer.controller if answer else ():
            if controller.name == name and controller.state != "active":
                return (
                    f"the controller {name} is {controller.state}: activate it, with "
                    f"`ros2 control set_controller_state {name} active`"
                )
        return None

    def _ask(self, client: Any, service: Any) -> Any:
        if not client.service_is_ready():
            return None
        future = client.call_async(service.Request())
        answer = self._port.answer(future, TIMEOUT)
        if answer is None:
            client.remove_pending_request(future)
        self.has_answered |= answer is not None
        return answer
