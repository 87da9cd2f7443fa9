"""Driver profiles: everything that differs between one arm's ROS 2 driver and another's."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from cmax_ros.errors import InputError
from cmax_ros.files import Number, Strict, parse, read_yaml
from cmax_ros.paths import shipped


class GripperProfile(Strict):
    """A gripper action. Its goal is a position of the gripper's driving joint."""

    type: Literal["GripperCommand", "ParallelGripperCommand"]
    action: str
    joint: str | None = None  # the driver's name for the driving joint; default: the robot's
    joint_states: str | None = None  # where that joint is published, if not with the arm's
    max_effort: Number = Field(default=20.0, ge=0)


class FaultSignal(Strict):
    """A topic on which `field` is true or non-zero while the arm has stopped itself."""

    topic: str
    type: str
    field: str


class RecoveryCall(Strict):
    """One step in clearing a fault. `type` says whether it is a service or an action."""

    name: str
    type: str = Field(pattern=r"^\w+/(srv|action)/\w+$")
    request: dict[str, Any] = Field(default_factory=dict)


class Profile(Strict):
    """How to reach an arm, and how carefully to treat it. The defaults suit a real one."""

    real: bool = True
    trajectory_action: str
    joint_states: str = "/joint_states"
    robot_description: str = "/robot_description"
    joints: list[str] | None = None  # the driver's names, base first; default: the robot's
    gripper: GripperProfile | None = None
    speed: Number = Field(default=0.1, gt=0, le=1)  # share of the velocity and acceleration limits
    rated_payload: Number | None = Field(default=None, gt=0)  # kg
    max_failures: int = Field(default=3, ge=1, le=1000, strict=True)  # failed motions per cycle
    fault: FaultSignal | None = None
    recovery: list[RecoveryCall] = Field(default_factory=list)  # called in order by `resume`


def profile_names() -> list[str]:
    """Return the names of the shipped profiles."""
    return sorted(path.stem for path in shipped("config/drivers").glob("*.yaml"))


def load_profile(name: str | Path) -> Profile:
    """Load a shipped profile by name, or the user's own from a file."""
    names = profile_names()
    path = shipped(f"config/drivers/{name}.yaml") if name in names else Path(name)
    if not path.exists():
        raise InputError(f"unknown driver '{name}': give a profile file or {', '.join(names)}")
    return parse(Profile, read_yaml(path), str(path))
