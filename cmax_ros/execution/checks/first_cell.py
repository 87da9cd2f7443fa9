"""Lay out a first cell for an arm: a table, two stands and a part that pass every check."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice, product
from typing import Any

import numpy as np
from pinocchio.rpy import matrixToRpy
from scipy.optimize import least_squares

from cmax_ros.arm import ik
from cmax_ros.arm.exact.exclusions import random_postures
from cmax_ros.arm.geometry.meshes import hulls
from cmax_ros.arm.geometry.poses import from_rpy, tool_down
from cmax_ros.arm.geometry.shapes import Part, Shape
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.scenario import Cell
from cmax_ros.arrays import Array, Joints, Pose
from cmax_ros.errors import InputError
from cmax_ros.execution.checks.cell import require_cell
from cmax_ros.execution.task.approaches import APPROACH
from cmax_ros.execution.task.workspace import Workspace
from cmax_ros.execution.task_settings import TaskSettings
from cmax_ros.paths import shipped

MOST_CHECKED = 4  # layouts at each height that get the full checks
_SPREAD = 0.5  # rad about the base, from the middle to each stand
_RADII = (0.55, 0.4, 0.7, 0.3)  # shares of the arm's reach
_HEIGHTS = (0.05, 0.2, 0.4, 0.6, -0.2, -0.5)  # above its foot; below it for an arm that hangs
_BEARINGS = (0.0, np.pi / 2, -np.pi / 2, np.pi)


@dataclass(frozen=True, eq=False)
class Layout:
    """A cell and a start. Every figure is rounded as a scenario file would hold it."""

    cell: Cell
    start: Joints


def first_layout(robot: Robot) -> Layout:
    """Return a layout that `require_cell` accepts.

    Raises:
        InputError: None was found, with the commonest reason and what to do about it.
    """
    settings = TaskSettings()
    reasons = []
    layouts = (islice(_cells(robot, height), MOST_CHECKED) for height in _HEIGHTS)
    for cell, middle in chain.from_iterable(layouts):
        try:
            start = _start(cell, middle, settings)
            require_cell(cell, start, settings)
        except InputError as error:
            reasons.append(str(error))
        else:
            return Layout(cell, start)
    if reasons:
        [(reason, _)] = Counter(reasons).most_common(1)
        advice = "If two of its links may be that close, give --srdf with their disable_collisions"
    else:
        reason = (
            f"its {len(robot.joint_names)} joints cannot point the z axis of {robot.tool} down "
            f"and lower it {APPROACH} m"
        )
        advice = "If the arm or its end was mistaken, give --group or --tool"
    raise InputError(
        f"no first cell was found for {robot.name}: {reason}. {advice}. Otherwise copy "
        f"{shipped('config/examples/ur5.yaml')}, set robot (tool_offset aims the tool), start "
        "and the poses, and follow what `cmax check` says"
    )


def suction_tool(robot: Robot, link: str) -> dict[str, Any]:
    """Return the keys `tool` and `tool_offset` that set the flange on top of the first part."""
    zero = np.zeros(len(robot.joint_names))
    tool = robot.tool_pose(zero)
    frame = robot.frames(zero)[-1]
    last = len(robot.joint_names) - 1
    hand = [shape for each in robot.links() if each.joint == last for shape in each.shapes]
    corners = [hulls(shape.moved(frame))[0][0] for shape in hand]
    face = ((np.vstack([tool[:3, 3], *corners]) - tool[:3, 3]) @ tool[:3, 2]).max()
    centre = tool @ from_rpy((0, 0, face + _part(robot).size[2] / 2))
    offset = np.linalg.inv(robot.link_poses(zero)[link]) @ centre
    placement = {"position": (offset[:3, 3].round(4) + 0.0).tolist()}
    if not np.allclose(offset[:3, :3], np.eye(3)):
        placement["rpy"] = (matrixToRpy(offset[:3, :3]).round(7) + 0.0).tolist()
    return {"tool": link, "tool_offset": placement}


def _workspace(robot: Robot) -> tuple[Array, float]:
    """Return the mean x and y of the first hinge, and how far in m the tool gets from it."""
    postures = random_postures(robot)
    pivots = robot.frames(postures)[:, robot.prismatic.argmin(), :2, 3]
    tools = robot.tool_pose(postures)[:, :2, 3]
    if robot.prismatic[:2].all():  # a gantry, whose middle is as good as any place
        return tools.mean(axis=0), float(np.ptp(tools, axis=0).min() / 2)
    return pivots.mean(axis=0), float(np.linalg.norm(tools - pivots, axis=1).max())


def _cells(robot: Robot, height: float) -> Iterator[tuple[Cell, Pose]]:
    """Yield cells whose stands the arm can reach, each with a tool pose between the two."""
    centre, reach = _workspace(robot)
    foot = _foot(robot)
    part = _part(robot)
    top = round(foot + height * reach, 3)
    for bearing, radius in product(_BEARINGS, _RADII):
        poses = []
        for angle in (bearing + _SPREAD, bearing - _SPREAD, bearing):
            place = centre + radius * reach * np.array([np.cos(angle), np.sin(angle)])
            pose = _reachable(robot, np.array([*place.round(3), top + part.size[2] / 2]), angle)
            if pose is None:
                break
            poses.append(pose)
        else:
            plinth = 0.005 if height == _HEIGHTS[0] else 0.1 * reach  # a shoulder may need room
            floor = round(min(foot, top - 0.05 * reach) - plinth, 3)
            side = round(2.4 * reach, 1)
            obstacles = (
                _box("table", [side, side, 0.04], centre.round(2), floor),
                _stand("feeder", poses[0], part, floor),
                _stand("fixture", poses[1], part, floor),
            )
            yield Cell(robot, obstacles, part, poses[0], poses[1]), poses[2]


def _foot(robot: Robot) -> float:
    """Return the height of the underside of the nearest solid that the arm is mounted on."""
    carrying = [joint.parent for joint in robot.tree.path(robot.tool)]
    still = [link for link in robot.links() if link.joint < 0 and link.name in carrying]
    shapes = still[-1].shapes if still else ()
    return float(min((hulls(shape)[0][0][:, 2].min() for shape in shapes), default=0.0))


def _part(robot: Robot) -> Part:
    small = np.linalg.norm(robot.chain.origins[1:, :3, 3], axis=1).sum() < 0.5
    side = 0.03 if small else 0.04
    width = height = side
    if robot.gripper:
        closed = max(float(robot.gripper.widths[0]), 0.0)
        width = round(closed + min(side, (robot.gripper.max_width - closed) / 2), 3)
        back = np.linalg.inv(robot.chain.tool).astype(np.float64)
        wrist = len(robot.joint_names) - 1
        palm = [
            k for k in robot.links() if k.joint == wrist and k.name not in robot.gripper.fingers
        ]
        fronts = [hulls(s.moved(back))[0][0][:, 2].max() for link in palm for s in link.shapes]
        height = round(float(np.clip(-2 * (max(fronts, default=-1) + 0.002), 0.006, side)), 3)
    return Part((side, width, height), 0.02 if small else 0.1)


def _reachable(robot: Robot, position: Array, bearing: float) -> Pose | None:
    """Return a tool pose at `position`, pointing down, that the arm can descend onto."""
    yaws = [bearing, bearing + np.pi / 2, bearing + np.pi]
    if len(robot.joint_names) < 6:  # it may have no joint left to choose the yaw with
        yaws = [*_natural_yaws(robot, position), *yaws]
    for yaw in yaws:
        pose = tool_down(position.round(4), round(yaw, 4))
        tops = ik.solutions(robot, pose @ from_rpy((0, 0, -APPROACH)), count=4)
        if any(ik.straight_line(robot, top, pose) is not None for top in tops):
            return pose
    return None


def _natural_yaws(robot: Robot, position: Array) -> Iterator[float]:
    def error(q: Joints) -> Array:
        pose = robot.tool_pose(q)
        return np.r_[pose[:3, 3] - position, 0.2 * (pose[:3, 2] - [0, 0, -1])]

    guess = min(random_postures(robot)[:100], key=lambda q: np.linalg.norm(error(q)))
    found = least_squares(error, guess, bounds=(robot.lower, robot.upper), max_nfev=30)
    if found.cost < 1e-6:
        x = robot.tool_pose(found.x)[:3, 0]
        yield float(np.arctan2(x[1], x[0]))


def _box(name: str, size: list[float], middle: Array, top: float) -> Shape:
    return Shape(
        name, "box", np.round(size, 4), from_rpy(np.r_[middle, top - size[2] / 2].round(4))
    )


def _stand(name: str, tool: Pose, part: Part, floor: float) -> Shape:
    top = tool[2, 3] - part.size[2] / 2
    # Fingers reach below a flat part, so it needs a post that they can straddle.
    side = 2 * max(part.size) if part.size[2] >= 0.03 else round(0.7 * min(part.size[:2]), 3)
    return _box(name, [side, side, top - floor], tool[:2, 3], top)


def _start(cell: Cell, middle: Pose, settings: TaskSettings) -> Joints:
    """Return a free posture above `middle`, or raise InputError."""
    workspace = Workspace(cell, settings)
    with closing(workspace.exact):
        checker = workspace.checker(None)
        postures = ik.solutions(cell.robot, middle @ from_rpy((0, 0, -APPROACH))).round(3) + 0.0
        for posture in postures:
            if checker.free(posture):
                return posture
        reason = checker.objection(postures[0]) if len(postures) else "it is out of reach"
    raise InputError(f"the arm cannot point its tool down above the table: {reason}")
