"""Convert between the public messages and the core's types."""

from collections.abc import Sequence
from typing import Any

import cmax_msgs.msg as msg
import numpy as np

from cmax_ros.arm.geometry.poses import from_quaternion, tool_down
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import Array, Joints, Pose
from cmax_ros.errors import InputError
from cmax_ros.execution.report import Report

NEWEST = 1000  # entries of the incorrect set that its topic carries


def transition_message(transition: Transition) -> msg.Transition:
    """Describe an attempted edge and its verdict."""
    miss = transition.miss
    load = transition.load
    error = miss.error if miss else transition.observed - transition.predicted
    return msg.Transition(
        start=transition.start.tolist(),
        predicted=transition.predicted.tolist(),
        observed=transition.observed.tolist(),
        error=float(np.abs(error).max()),
        loaded=load is not None,
        load=float(load.mass) if load else 0.0,
        incorrect=miss is not None,
        verdict=miss.trigger if miss else "arrived",
    )


def incorrect_set_message(incorrect: Sequence[Transition], joints: Sequence[str]) -> Any:
    """Describe the incorrect set, which is given oldest first."""
    entries = [transition_message(transition) for transition in incorrect[-NEWEST:]]
    return msg.IncorrectSet(joint_names=list(joints), total_count=len(incorrect), entries=entries)


def result_message(action: Any, report: Report) -> Any:
    """Return the result of `action`, which is PickPlace or MoveTo."""
    return action.Result(
        success=report.success,
        error_code=int(report.error_code),
        message=report.error or "",
        cycles_done=sum(cycle.success for cycle in report.cycles),
        failed_motions=sum(cycle.failed_motions for cycle in report.cycles),
        diagnosis=[finding.text for finding in report.diagnosis],
        report=report.model_dump_json(),
    )


def pick_place_arguments(goal: Any) -> dict[str, Any]:
    """Return a PickPlace goal as the arguments of `Task.pick_place`."""
    if goal.pick_only and goal.place_only:
        raise InputError("give pick_only or place_only, not both")
    part = None
    if goal.part_size or goal.part_mass:
        length, width, height = _numbers("part_size", goal.part_size, 3).tolist()
        if min(length, width, height) <= 0 or not 0 <= goal.part_mass < np.inf:
            raise InputError("part_size must be positive, and part_mass finite and not negative")
        part = Part((length, width, height), goal.part_mass)
    return {
        "cycles": goal.cycles,
        "pick": _pose("pick", goal.pick),
        "place": _pose("place", goal.place),
        "part": part,
        "pick_only": goal.pick_only,
        "place_only": goal.place_only,
    }


def move_target(goal: Any, joints: int) -> Joints | Pose:
    """Return a MoveTo goal as the argument of `Task.move_to`."""
    pose = _pose("pose", goal.pose)
    if (pose is not None) == bool(goal.joints):
        raise InputError("give either joints or pose.position")
    return _numbers("joints", goal.joints, joints) if pose is None else pose


def _pose(name: str, target: Any) -> Pose | None:
    if not (target.position or target.orientation or target.yaw):
        return None
    position = _numbers(f"{name}.position", target.position, 3)
    if not target.orientation:
        return tool_down(position, _numbers(f"{name}.yaw", [target.yaw], 1)[0])
    orientation = _numbers(f"{name}.orientation", target.orientation, 4)
    if abs(np.linalg.norm(orientation) - 1) > 0.05:
        raise InputError(f"{name}.orientation must be a unit quaternion, as x, y, z, w")
    return from_quaternion(position, orientation)


def _numbers(name: str, values: Sequence[float], count: int) -> Array:
    if len(values) != count:
        raise InputError(f"{name} takes {count} values, not {len(values)}")
    if not np.isfinite(values).all():
        raise InputError(f"{name} must be finite, not {list(values)}")
    return np.array(values)
