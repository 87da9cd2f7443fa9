"""Where a controller and its manager are, given the controller's action.

The plain simulator's actions lie directly under `sim/`, and so does its manager.
"""

from pathlib import PurePosixPath


def controller_name(action: str) -> str:
    """Return the name by which controller_manager knows the controller that serves `action`."""
    path = PurePosixPath(action)
    if path.parent.name != "sim":
        return path.parent.name
    return "gripper_controller" if path.name == "gripper_cmd" else "arm_controller"


def manager_name(action: str) -> str:
    """Return the name of that manager, which prefixes its services."""
    controller = PurePosixPath(action).parent
    return str(
        (controller if controller.name == "sim" else controller.parent) / "controller_manager"
    )
