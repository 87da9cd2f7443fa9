"""An arm's limits: the URDF's, changed by a MoveIt joint_limits.yaml where there is one."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import StrictBool

from cmax_ros.arm.description.tree import Joint, Tree
from cmax_ros.arrays import Joints
from cmax_ros.errors import InputError
from cmax_ros.files import Number, Strict, parse, read_yaml, unknown

DEFAULT_VELOCITY = 1.0  # rad/s or m/s, where the files give none
DEFAULT_EFFORT = 1000.0  # Nm or N, where the files give none: in effect, no limit
RAMP = 0.5  # s to reach full speed, where the files give no acceleration


class _Entry(Strict):
    has_position_limits: StrictBool = True
    min_position: Number | None = None
    max_position: Number | None = None
    has_velocity_limits: StrictBool = True
    max_velocity: Number = 0.0
    has_acceleration_limits: StrictBool = True
    max_acceleration: Number = 0.0
    has_effort_limits: StrictBool = True
    max_effort: Number = 0.0
    # Read by other tools, and of no use here:
    has_deceleration_limits: StrictBool = False
    max_deceleration: Number = 0.0
    has_jerk_limits: StrictBool = False
    max_jerk: Number = 0.0
    angle_wraparound: StrictBool = False


class _LimitsFile(Strict):
    joint_limits: dict[str, _Entry]
    default_velocity_scaling_factor: Number = 1.0  # the driver's profile sets the speed instead
    default_acceleration_scaling_factor: Number = 1.0


def read_limits(tree: Tree, arm: Sequence[Joint], path: Path | None) -> dict[str, Joints]:
    """Return the arrays lower, upper, velocity, acceleration and effort."""
    entries = parse(_LimitsFile, read_yaml(path), path).joint_limits if path else {}
    for name in entries.keys() - tree.joints.keys():
        raise unknown(f"joint (in {path})", name, (joint.name for joint in arm))
    rows = [_limits(joint, entries.get(joint.name, _Entry())) for joint in arm]
    keys = ("lower", "upper", "velocity", "acceleration", "effort")
    return dict(zip(keys, np.array(rows).T.copy(), strict=True))


def _limits(joint: Joint, entry: _Entry) -> tuple[float, ...]:
    lower, upper = joint.lower, joint.upper
    if entry.has_position_limits:  # it may narrow the URDF's range, never widen it
        lower = lower if entry.min_position is None else max(lower, entry.min_position)
        upper = upper if entry.max_position is None else min(upper, entry.max_position)
    if lower >= upper or np.isinf(lower) != np.isinf(upper):
        raise InputError(f"joint {joint.name} has unusable limits, {lower:g} to {upper:g}")
    velocity = entry.has_velocity_limits * entry.max_velocity or joint.velocity or DEFAULT_VELOCITY
    acceleration = entry.has_acceleration_limits * entry.max_acceleration or velocity / RAMP
    effort = entry.has_effort_limits * entry.max_effort or joint.effort or DEFAULT_EFFORT
    if min(velocity, acceleration, effort) < 0:
        raise InputError(
            f"joint {joint.name} has a negative velocity, acceleration or effort limit"
        )
    return lower, upper, velocity, acceleration, effort
