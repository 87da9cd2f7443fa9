"""Keep a simulation and a real arm apart, even on one ROS domain.

Every name between the executor and the simulator lies under `<namespace>/sim/`, where no real
driver may be. Each simulated joint state is marked, and each kind of driver reads only its own.
"""

from pathlib import PurePosixPath

from cmax_ros.errors import InputError
from cmax_ros.execution.profile import (
    FaultSignal,
    GripperProfile,
    Profile,
    RecoveryCall,
    load_profile,
)

SIMULATED = "cmax_simulator"  # the frame_id of a simulated joint state
PACE = "sim/pace"  # true asks the simulator for one more reading; false lets its clock run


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


def _names(profile: Profile) -> list[str]:
    gripper, fault = profile.gripper, profile.fault
    names = [profile.trajectory_action, profile.joint_states, profile.robot_description]
    names += [call.name for call in profile.recovery]
    names += [gripper.action, gripper.joint_states or profile.joint_states] if gripper else []
    return [*names, fault.topic] if fault else names


def _simulated(profile: Profile) -> Profile:
    """Move every name under sim/, and put standard types in place of the vendor's."""

    def inside(name: str) -> str:
        return f"sim/{name.lstrip('/')}"

    # Without a gripper action, nothing would tell the simulator when to take up the part.
    gripper = profile.gripper or GripperProfile(type="GripperCommand", action="gripper_cmd")
    fingers = {
        "action": inside(gripper.action),
        "joint_states": gripper.joint_states and inside(gripper.joint_states),
    }
    fault = profile.fault and FaultSignal(
        topic=inside(profile.fault.topic), type="std_msgs/msg/Bool", field="data"
    )
    recovery = [
        RecoveryCall(name=inside(call.name), type="std_srvs/srv/Trigger")
        for call in profile.recovery
    ]
    changes = {
        "real": False,
        "trajectory_action": inside(profile.trajectory_action),
        "joint_states": inside(profile.joint_states),
        "robot_description": "sim/robot_description",
        "gripper": gripper.model_copy(update=fingers),
        "fault": fault,
        "recovery": recovery,
    }
    return profile.model_copy(update=changes)
