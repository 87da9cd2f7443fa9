"""Joint limits: the URDF's, changed by a MoveIt joint_limits.yaml where there is one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from cmax_ros.arm.description.tree import Joint, Tree
from cmax_ros.arrays import Joints
from cmax_ros.errors import InputError
from cmax_ros.files import Flag, Number, Strict, parse, read_yaml, unknown

RAMP = 0.5  # s to reach full speed, where the files give no acceleration
# For a hinge in rad, and for a slide in m:
DEFAULT_VELOCITY = (1.0, 0.25)  # per s, where the files give none
ABSURD_VELOCITY = (50.0, 10.0)  # per s; from here on it is a placeholder
MAX_TRAVEL = (50.0, 100.0)  # from zero
SLOWEST = 1e-4  # per s; a speed or acceleration under this is a placeholder
ABSURD_ACCELERATION = 1000.0  # per s²

# Parameters beside joint_limits by which move_group grows solids, and the values that do not.
_GROWTH = {
    f"default_{key}": float(key.endswith("scale"))
    for key in ("robot_padding", "robot_scale", "object_padding", "attached_padding")
}

# ros2_control's own placeholder is NaN.
_Maximum = Annotated[Number, BeforeValidator(lambda x: 0.0 if x != x or x == np.inf else x)]


class LimitsError(InputError):
    """The range of `joint`, from `lower` to `upper`, cannot be used."""

    def __init__(self, message: str, joint: str, lower: float, upper: float) -> None:
        super().__init__(message)
        self.joint = joint
        self.lower = lower
        self.upper = upper


class _Entry(Strict):
    """A joint's keys, as MoveIt, Pilz and ros2_control read them."""

    has_position_limits: Flag = True
    min_position: Number | None = None
    max_position: Number | None = None
    has_soft_limits: Flag = True
    soft_lower_limit: Number = -np.inf
    soft_upper_limit: Number = np.inf
    has_velocity_limits: Flag | None = None
    max_velocity: _Maximum = 0.0
    has_acceleration_limits: Flag = True
    max_acceleration: _Maximum = 0.0
    has_deceleration_limits: Flag = True
    max_deceleration: _Maximum = 0.0
    has_effort_limits: Flag = True
    max_effort: _Maximum = 0.0
    has_jerk_limits: Flag = True
    max_jerk: _Maximum = 0.0
    # These limit nothing.
    angle_wraparound: Flag = False
    k_position: Number = 0.0
    k_velocity: Number = 0.0

    @property
    def effort(self) -> float:
        """The effort limit in Nm or N; 0 if there is none."""
        return max(self.has_effort_limits * self.max_effort, 0.0)


class LimitsFile(Strict):
    """MoveIt's joint_limits.yaml. The default one changes nothing."""

    joint_limits: dict[str, _Entry] = Field(default={})
    default_velocity_scaling_factor: Number = 1.0
    default_acceleration_scaling_factor: Number = 1.0

    @property
    def scaling(self) -> tuple[float, float]:
        """The shares of the velocity and the acceleration limits that may be used."""
        factors = self.default_velocity_scaling_factor, self.default_acceleration_scaling_factor
        velocity, acceleration = (each if SLOWEST < each <= 1 else 1.0 for each in factors)
        return velocity, acceleration


def read_limits(path: Path, arguments: Mapping[str, str]) -> LimitsFile:
    """Read a joint_limits.yaml, plain or as a node's parameter file, or raise InputError.

    `arguments` fill each `$(var name)` in a joint's name; one that is not given is empty.
    """
    content = read_yaml(path)
    for key, value in _leaves(content):
        if (neutral := _GROWTH.get(key)) is not None and value != neutral:
            raise InputError(
                f"{path}: {key} is not applied from this file; remove it, and give link_padding "
                "or link_scale in the scenario's scene, or raise the planner's clearance"
            )
    sections = list(_sections(content))
    if not sections:
        raise InputError(f"{path}: joint_limits is missing")
    if any(section != sections[0] for section in sections):
        raise InputError(f"{path} holds {len(sections)} different joint_limits; keep one")
    given = {k: v for k, v in sections[0].items() if v is not None and k not in _GROWTH}
    factors = {k: v for k, v in _leaves(content) if k in LimitsFile.model_fields and v is not None}
    file = parse(LimitsFile, factors | given, path)  # the factors may be another node's

    def filled(name: str) -> str:
        return re.sub(r"\$\((?:var|arg) (\w+)\)", lambda match: arguments.get(match[1], ""), name)

    entries = {filled(name): entry for name, entry in file.joint_limits.items()}
    return file.model_copy(update={"joint_limits": entries})


def limited(tree: Tree, arm: Sequence[str], file: LimitsFile) -> Tree:
    """Return `tree` with the file's limits on every joint, and 0 for each placeholder speed.

    Raises:
        InputError: An entry is for no joint, or a joint of the `arm` has no usable range.
    """
    entries = file.joint_limits
    if not entries.keys() >= set(arm):  # else what is left over is another tool's, not a typo
        for name in entries:
            if name not in tree.joints:
                raise unknown("joint (in joint_limits)", name, arm)
    joints = {
        name: _limited(joint, entries.get(name, _Entry())) if joint.moves else joint
        for name, joint in tree.joints.items()
    }
    _check_ranges([joints[name] for name in arm])
    tree = replace(tree, joints={name: _bounded(joint) for name, joint in joints.items()})
    if min(file.scaling) < 1:
        tree = tree.noting(
            "scaling",
            f"the arm keeps to {file.scaling[0]:g} of its speed limits and {file.scaling[1]:g} of "
            "its acceleration limits; the robot's velocity_scaling and acceleration_scaling "
            "replace the factors in joint_limits",
        )
    if slow := [name for name in arm if not joints[name].velocity]:
        tree = tree.noting(
            "speeds",
            f"no usable speed limit is given for {', '.join(slow)}, so {DEFAULT_VELOCITY[0]:g} "
            f"rad/s or {DEFAULT_VELOCITY[1]:g} m/s is assumed; set max_velocity in joint_limits",
        )
    return tree


def motion_limits(arm: Sequence[Joint], file: LimitsFile) -> tuple[Joints, Joints, Joints]:
    """Return the limits of velocity and acceleration, under the file's scaling, and of jerk."""
    rows = []
    for joint in arm:
        entry = file.joint_limits.get(joint.name, _Entry())
        velocity = joint.velocity or DEFAULT_VELOCITY[joint.kind == "prismatic"]
        given = (
            entry.has_acceleration_limits * entry.max_acceleration,
            entry.has_deceleration_limits * abs(entry.max_deceleration),  # Pilz's is negative
        )
        speeding, braking = (x if SLOWEST < x < ABSURD_ACCELERATION else 0.0 for x in given)
        jerk = entry.max_jerk if entry.has_jerk_limits and entry.max_jerk > SLOWEST else np.inf
        rows.append((velocity, min(speeding or velocity / RAMP, braking or np.inf), jerk))
    velocities, accelerations, jerks = (np.array(rows) * [*file.scaling, 1.0]).T.copy()
    return velocities, accelerations, jerks


def _leaves(content: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    """Yield each value at any depth, with the last word of its name."""
    for key, value in content.items():
        yield from _leaves(value) if isinstance(value, dict) else [(str(key).split(".")[-1], value)]


def _sections(content: Mapping[Any, Any]) -> Iterator[Mapping[Any, Any]]:
    """Yield each mapping that holds joint_limits, under whatever node and namespace."""
    if "joint_limits" in content and "ros__parameters" not in content:
        yield content
        return
    for key, value in content.items():
        if key == "ros__parameters" and isinstance(value, dict):
            for section in _sections(_nested(value)):  # a node has other parameters too
                yield {k: v for k, v in section.items() if k in LimitsFile.model_fields}
        elif isinstance(value, dict):
            yield from _sections(value)


def _nested(parameters: Mapping[Any, Any]) -> dict[Any, Any]:
    """Return ROS parameters with each `a.b: 1` written as `a: {b: 1}`."""
    nested: dict[Any, Any] = {}

    def put(names: list[str], value: Any) -> None:
        if isinstance(value, dict):
            for key, inner in value.items():
                put([*names, *str(key).split(".")], inner)
            return
        level = nested
        for name in names[:-1]:
            if not isinstance(level.get(name), dict):
                level[name] = {}
            level = level[name]
        level[names[-1]] = value

    put([], parameters)
    return nested


def _limited(joint: Joint, entry: _Entry) -> Joint:
    slides = joint.kind == "prismatic"
    lower = joint.lower
    upper = joint.upper
    least = entry.min_position
    most = entry.max_position
    if lower == upper == 0 and least is not None and most is not None:  # the URDF gives no range
        lower = least
        upper = most
    if entry.has_position_limits or least != most:  # MoveIt does not read that flag
        lower = lower if least is None else max(lower, least)
        upper = upper if most is None else min(upper, most)
    if entry.has_soft_limits and entry.soft_lower_limit != entry.soft_upper_limit:
        lower = max(lower, entry.soft_lower_limit)
        upper = min(upper, entry.soft_upper_limit)

    def speed(value: float) -> float:
        if -DEFAULT_VELOCITY[slides] < value < -SLOWEST:  # MoveIt drops the sign
            return -value
        return value if SLOWEST < value < ABSURD_VELOCITY[slides] else 0.0

    velocity = speed(joint.velocity)
    given = speed(entry.max_velocity)
    if given and entry.has_velocity_limits is not False:  # MoveIt needs the flag to raise it
        velocity = given if entry.has_velocity_limits else min(given, velocity or given)
    effort = entry.effort or max(joint.effort, 0.0)
    return replace(joint, lower=lower, upper=upper, velocity=velocity, effort=effort)


def _bounded(joint: Joint) -> Joint:
    """Return `joint`, with a hinge's range of thousands of turns cut to one each way."""
    if joint.kind != "revolute" or min(-joint.lower, joint.upper) < MAX_TRAVEL[0]:
        return joint
    return replace(joint, lower=-2 * np.pi, upper=2 * np.pi)


def _check_ranges(arm: Sequence[Joint]) -> None:
    wide = [j for j in arm if j.kind == "revolute" and 30 <= max(-j.lower, j.upper) <= 720]
    for joint in arm:
        lower = joint.lower
        upper = joint.upper
        slides = joint.kind == "prismatic"
        bounded = _bounded(joint)
        if upper - lower < 1e-6 or np.isinf(lower) != np.isinf(upper):
            advice = "give it a lower and a higher limit, in the URDF or in joint_limits"
        elif joint in wide and len(wide) > 1:  # one joint alone may really turn that often
            advice = "they look like degrees, and must be radians"
        elif MAX_TRAVEL[slides] < max(-bounded.lower, bounded.upper) < np.inf:
            advice = f"they must be {'metres' if slides else 'radians'}"
        else:
            continue
        message = f"joint {joint.name} has unusable limits, {lower:g} to {upper:g}; {advice}"
        raise LimitsError(message, joint.name, lower, upper)
