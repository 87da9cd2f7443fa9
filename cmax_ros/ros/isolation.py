"""Keep a simulation and a real arm apart, even on one ROS domain.

Every name between the executor and the simulator lies under `<namespace>/sim/`, where no real
driver may be. Each simulated joint state is marked, and each kind of driver reads only its own.
"""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from cmax_ros.errors import InputError
from cmax_ros.execution.profile import (
    FaultSignal,
    GripperProfile,
    Profile,
    RecoveryCall,
    load_profile,
)

SIMULATED = "cmax_simulator"  # the frame_id of a simulated joint state
CLOCK = "sim/clock"
PACE = "sim/pace"  # true asks the simulator for one more reading; false lets its clock run
TRIGGER = "std_srvs/srv/Trigger"  # stands in for each of a vendor's recovery calls
MANAGER_TYPES = "controller_manager_msgs/"


def select_profile(driver: str, simulate: bool) -> Profile:
    """Load a driver's profile, or with `simulate`, its likeness in the simulator."""
    profile = load_profile(driver)
    if simulate and profile.real:
        return _simulated(profile)
    for name in _names(profile):
        inside = name.startswith("sim/")
        if not profile.real and not inside:
            raise InputError(f"{driver}: a simulation's names must begin with sim/, unlike {name}")
        if profile.real and "sim" in PurePosixPath(name).parent.parts:
            raise InputError(f"{driver}: {name} is under sim/, which is the simulator's")
    return profile


def executor_link(profile: Profile) -> str:
    """Return the prefix of the names by which a planner and its executor talk."""
    return "link" if profile.real else "sim/link"


def renamed(profile: Profile, rename: Callable[[str], str]) -> Profile:
    """Return `profile` with `rename` applied to each of its ROS names."""

    def changed(part: Any, *fields: str) -> Any:
        if part is None:
            return None
        names = {field: getattr(part, field) for field in fields}
        return part.model_copy(update={key: name and rename(name) for key, name in names.items()})

    parts = {
        "gripper": changed(profile.gripper, "action", "joint_states"),
        "fault": changed(profile.fault, "topic"),
        "recovery": [changed(call, "name") for call in profile.recovery],
    }
    own = changed(profile, "trajectory_action", "joint_states", "robot_description")
    return own.model_copy(update=parts)


def _names(profile: Profile) -> list[str]:
    names: list[str] = []

    def note(name: str) -> str:
        names.append(name)
        return name

    renamed(profile, note)
    return names


def _simulated(profile: Profile) -> Profile:
    """Move every name under sim/, and put standard types in place of the vendor's."""
    # Without a gripper action, nothing would tell the simulator when to take up the part.
    gripper = profile.gripper or GripperProfile(type="GripperCommand", action="gripper_cmd")
    fault = profile.fault and FaultSignal(
        topic=profile.fault.topic, type="std_msgs/msg/Bool", field="data"
    )
    recovery = [
        call if call.type.startswith(MANAGER_TYPES) else RecoveryCall(name=call.name, type=TRIGGER)
        for call in profile.recovery
    ]
    changes = {
        "real": False,
        "robot_description": "robot_description",
        "gripper": gripper,
        "fault": fault,
        "recovery": recovery,
    }
    return renamed(profile.model_copy(update=changes), lambda name: f"sim/{name.lstrip('/')}")
