"""Checks of a cell on the planner's model alone. Nothing moves."""

from collections.abc import Iterator

import numpy as np

from cmax_ros.arm import ik
from cmax_ros.arm.belief import Belief
from cmax_ros.arm.collision.sampler import find_route
from cmax_ros.arm.geometry.joint_paths import length
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arrays import JointPath, Joints
from cmax_ros.errors import InputError
from cmax_ros.execution.checks.driver import Check, Verdict
from cmax_ros.execution.task.stations import Stand, Stands
from cmax_ros.execution.task.workspace import Workspace

DROP = 0.01  # m; a part with more air than this beneath it has no stand


def check_cell(workspace: Workspace, start: Joints) -> Iterator[Check]:
    """Check the start, both stands, and the routes between them."""
    cell = workspace.cell
    blocked = workspace.collision(start, None, at_stand=True)
    if blocked:
        yield Check("start", "failed", f"the arm starts in collision: {blocked.text}")
    else:
        yield Check("start", "ok", "the arm is free of collision")

    stands = Stands(workspace)
    prior = Belief.prior(cell.robot)
    names: tuple[Stand, Stand] = "pick", "place"
    usable = []
    for name in names:
        try:
            stands.check(name)
        except InputError as error:
            yield Check(name, "failed", str(error))
        else:
            usable.append(name)
            yield from _check_stand(workspace, stands, name, prior)
    if blocked or len(usable) < 2:
        return

    for turned in (False, True):
        picks, places = (stands.options(name, turned, prior).ends.joints for name in names)
        reach = _route(workspace, start[None], picks, None)
        carry = _route(workspace, picks, places, cell.part)
        if reach is not None and carry is not None:
            text = f"{length(reach):.1f} rad to reach the part, {length(carry):.1f} to carry it"
            yield Check("routes", "ok", text)
            return
    where = "the start to the pick pose" if reach is None else "the pick to the place pose"
    yield Check("routes", "failed", f"no route was found from {where}")


def _check_stand(
    workspace: Workspace, stands: Stands, name: Stand, prior: Belief
) -> Iterator[Check]:
    cell, robot = workspace.cell, workspace.cell.robot
    found = [
        each for turned in (False, True) for each in stands.options(name, turned, prior).approaches
    ]
    yield Check(name, "ok", f"reachable and free of collision, in {len(found)} ways")

    shares = np.array(
        [np.abs(robot.torques(each.down, payload=cell.part.mass)).max(axis=0) for each in found]
    )
    best = min(shares / robot.effort, key=np.max)
    text = f"holding the declared part takes {best.max():.0%} of the limit"
    verdict: Verdict = "ok" if best.max() < 1 else "failed"
    yield Check(f"{name} torque", verdict, f"{text} of {robot.joint_names[best.argmax()]}")

    resting = found[0].down[-1]
    sunk = robot.tool_pose(resting)
    sunk[2, 3] -= DROP
    lower = ik.solve(robot, sunk, resting)
    if lower is not None and workspace.exact.collision(lower[None], cell.part) is None:
        yield Check(f"{name} stand", "warning", "nothing in the scene is beneath the part")


def _route(
    workspace: Workspace, starts: JointPath, goals: JointPath, load: Part | None
) -> JointPath | None:
    if not (len(starts) and len(goals)):
        return None
    return find_route(workspace.checker(load), starts, goals)
