"""An imitation of controller_manager: which controllers run, and the hardware's lifecycle."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from controller_manager_msgs.msg import ControllerState, HardwareComponentState, HardwareInterface
from controller_manager_msgs.srv import (
    ListControllers,
    ListHardwareComponents,
    SetHardwareComponentState,
    SwitchController,
)
from lifecycle_msgs.msg import State
from rclpy.node import Node

STATES = {
    "unconfigured": State.PRIMARY_STATE_UNCONFIGURED,
    "inactive": State.PRIMARY_STATE_INACTIVE,
    "active": State.PRIMARY_STATE_ACTIVE,
}


@dataclass(frozen=True)
class Managed:
    """A loaded controller. `switch` starts or stops it, where it can."""

    type: str
    joints: list[str]  # those whose position it commands
    active: Callable[[], bool]
    switch: Callable[[bool], object]
    on_arm: bool = True  # a gripper is hardware of its own, which outlasts the arm's error

    @property
    def interfaces(self) -> list[str]:
        return [f"{joint}/position" for joint in self.joints]


class Manager:
    """Serves four of controller_manager's services under `name`, for one hardware component.

    `on_activate` is called when that component is activated.
    """

    def __init__(
        self,
        node: Node,
        name: str,
        hardware: str,
        controllers: dict[str, Managed],
        on_activate: Callable[[], object],
    ) -> None:
        self._hardware = hardware
        self._controllers = controllers
        self._on_activate = on_activate
        self._state = "active"
        self._claiming = set(controllers)  # as of the last switch: a hardware error leaves it stale
        for kind, service, callback in (
            (ListControllers, "list_controllers", self._list_controllers),
            (SwitchController, "switch_controller", self._switch),
            (ListHardwareComponents, "list_hardware_components", self._list_hardware),
            (SetHardwareComponentState, "set_hardware_component_state", self._set_hardware),
        ):
            node.create_service(kind, f"{name}/{service}", callback)

    def fail(self) -> None:
        """Do as after an error from `read()`: unconfigure the hardware, and stop all its users."""
        self._enter("unconfigured")

    def restart(self) -> None:
        """Activate the hardware and every controller, as some drivers do after a recovery."""
        self._enter("active")
        for controller in self._controllers.values():
            controller.switch(True)
        self._claiming = set(self._controllers)

    def _enter(self, state: str) -> None:
        self._state = state
        for controller in self._controllers.values():
            if controller.active() and not self._available(controller):
                controller.switch(False)

    def _available(self, controller: Managed) -> bool:
        if not controller.on_arm:
            return True
        return self._state == "active" if controller.joints else self._state != "unconfigured"

    def _list_controllers(self, _: Any, response: Any) -> Any:
        response.controller = [
            ControllerState(
                name=name,
                type=controller.type,
                state="active" if controller.active() else "inactive",
                claimed_interfaces=controller.interfaces if name in self._claiming else [],
                required_command_interfaces=controller.interfaces,
            )
            for name, controller in self._controllers.items()
        ]
        return response

    def _switch(self, request: Any, response: Any) -> Any:
        known = self._controllers
        stop = [n for n in request.deactivate_controllers if n in known and known[n].active()]
        start = [
            name
            for name in request.activate_controllers
            if name in known and (name in stop or not known[name].active())
        ]
        possible = [name for name in start if self._available(known[name])]
        asked = len(request.activate_controllers) + len(request.deactivate_controllers)
        if request.strictness > request.BEST_EFFORT and len(stop) + len(possible) < asked:
            response.message = "a controller is unknown, in that state already, or without hardware"
            return response
        for name in stop:
            known[name].switch(False)
        for name in possible:
            known[name].switch(True)
        if stop or possible:
            self._claiming = {name for name, controller in known.items() if controller.active()}
        response.ok = all(known[name].active() for name in start)
        return response

    def _list_hardware(self, _: Any, response: Any) -> Any:
        def interfaces(controller: Managed) -> Iterable[HardwareInterface]:
            for name in controller.interfaces if controller.on_arm else []:
                available = self._available(controller)
                yield HardwareInterface(
                    name=name, is_available=available, is_claimed=controller.active()
                )

        component = HardwareComponentState(
            name=self._hardware,
            type="system",
            plugin_name="cmax_ros/Simulator",
            state=self._lifecycle(),
            command_interfaces=[i for each in self._controllers.values() for i in interfaces(each)],
        )
        response.component = [component]
        return response

    def _set_hardware(self, request: Any, response: Any) -> Any:
        if request.name != self._hardware:
            return response
        target = request.target_state
        for label, number in STATES.items():
            if target.id == number or (not target.id and target.label == label):
                self._enter(label)
                response.ok = True
        if response.ok and self._state == "active":
            self._on_activate()
        response.state = self._lifecycle()
        return response

    def _lifecycle(self) -> State:
        return State(id=STATES[self._state], label=self._state)
