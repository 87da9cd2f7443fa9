"""The ways of reaching a station: IK solutions above it, each with its straight line down."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cmax_ros.arm import ik
from cmax_ros.arm.geometry.joint_paths import length
from cmax_ros.arm.geometry.poses import from_rpy
from cmax_ros.arrays import JointPath, Joints, Pose
from cmax_ros.errors import InputError
from cmax_ros.execution.task.workspace import Workspace

APPROACH = 0.1  # m, back along the tool's z
SOLUTIONS = 48
HALF_TURN = from_rpy(rpy=(0.0, 0.0, np.pi))  # the hand may take a box from either side


@dataclass(frozen=True, eq=False)
class ApproachLine:
    """A straight line of the tool, from above a station down to the part's centre."""

    down: JointPath

    @property
    def above(self) -> Joints:
        """Where it begins."""
        return np.asarray(self.down[0])

    @property
    def up(self) -> JointPath:
        """The way back."""
        return self.down[::-1]

    @property
    def travel(self) -> float:
        """Its length in joint space, rad."""
        return length(self.down)


def approaches(
    workspace: Workspace,
    name: str,
    pose: Pose,
    near: Joints | None = None,
    pinned: Mapping[int, float] | None = None,
) -> list[ApproachLine]:
    """Return the ways down to the tool pose called `name`, or raise InputError with the reason."""
    cell = workspace.cell
    robot = cell.robot
    pinned = pinned or {}
    where = f"the {name} pose at ({', '.join(f'{x:g}' for x in pose[:3, 3])})"
    if robot.gripper and cell.part.size[1] >= robot.gripper.max_width:
        raise InputError(
            f"the object is {cell.part.size[1]:g} m wide (size[1]), but the fingers open only"
            f" {robot.gripper.max_width:.3g} m"
        )
    tops = ik.solutions(robot, pose @ from_rpy((0.0, 0.0, -APPROACH)), near, pinned, SOLUTIONS)
    lines = [
        line for top in tops if (line := ik.straight_line(robot, top, pose, pinned)) is not None
    ]
    if not lines:
        raise InputError(f"{where} is unreachable: no IK solution descends {APPROACH} m onto it")

    loaded = workspace.checker(cell.part)
    for clearance in (loaded.clearance, loaded.clearance / 4, 0.0):
        arm = loaded.replace(
            held=None, upright=None, clearance=min(clearance, loaded.clearance / 2)
        )
        carrying = loaded.replace(clearance=clearance)
        if clear := [x for x in lines if carrying.free(x[0]) and arm.first_blocked(x) is None]:
            break
    # The hand and the part take the same way in every solution, so one line speaks for them.
    line = (clear or lines)[0]
    resting = [cell.part.at(pose)] if robot.gripper else []
    collision = workspace.collision(line, cell.part, at_station=True)
    collision = collision or workspace.exact.collision(line, extra=resting)
    if collision or not clear:
        tight = filter(None, [carrying.objection(line[0]), *map(arm.objection, line, line[1:])])
        reason = collision.text if collision else next(tight, "it is too tight")
        raise InputError(f"{where} is blocked: {reason}")
    return [ApproachLine(line) for line in clear]
