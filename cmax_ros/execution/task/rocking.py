"""Tilts of a part that tell a flat stand from the rim of a nest.

A flat stand stops the part's lowest corner at one level, however the part is tilted. A corner that
nothing bears dips below that level.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from cmax_ros.arm.geometry.poses import from_rpy
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arrays import Array, Joints, Pose
from cmax_ros.execution.task.grips import corners
from cmax_ros.execution.task.rail import Rail
from cmax_ros.execution.task.workspace import Workspace

ROCK = 0.004  # m by which each edge of the part is lowered
MOST_TILT = 0.15  # rad about each of its sides
CORNERS = (1, 1), (-1, -1), (1, -1), (-1, 1)  # any one wall leaves one of the first two free
SHARES = 1.0, 0.6, 0.35  # of those tilts; the first that the joints and the scene leave room for
CLEAR = 0.005  # m above the stand at which the part is turned
ASIDE = 0.02  # m by which a nest may be off
RESOLUTION = 2e-4  # m


@dataclass(frozen=True, eq=False)
class Tilt:
    """A `shift` of the joints, in rad, that lowers one corner of the part by `drop` m."""

    shift: Joints
    drop: float
    overhang: float  # m by which that corner would dip over the edge of the modelled stand


def tilts(
    workspace: Workspace,
    rail: Rail,
    load: Part,
    station: Pose,
    height: float,
    reaction: Joints | None,
) -> list[Tilt]:
    """Return a tilt for each corner of a part that rests at `height`; none if there is no room.

    The corner that is furthest from where the stand's `reaction` (Nm) acts comes first.
    """
    robot = workspace.cell.robot
    pose = rail.pose(height)
    points = corners(load, pose)
    pivot = (points.min(axis=0) + points.max(axis=0)) / 2
    pivot += rail.up * ((points - pivot) @ rail.up).min()
    axes = station[:3, :3].T
    sides = axes[np.argsort(np.abs(axes @ rail.up))[:2]]
    extents = np.ptp(points @ sides.T, axis=0)
    angles = np.minimum(2 * ROCK / extents, MOST_TILT)
    order = list(CORNERS)
    if reaction is not None:
        wrench = np.linalg.lstsq(robot.jacobian(rail.joints(height)).T, reaction)[0]
        moment = wrench[3:] + np.cross(pose[:3, 3] - pivot, wrench[:3])
        borne = sides @ np.cross(rail.up, moment) / extents
        order.sort(key=lambda signs: float(borne @ signs))

    def borne_at(shift: Joints | float) -> float | None:
        """Return the level of the lowest corner when the model's stand bears the part."""

        def joints(depth: float) -> Joints:
            return rail.joints(3 * ROCK - depth) + shift

        depth = first_met(lambda x: bool(workspace.collision(joints(x), load, False)), 6 * ROCK)
        return None if depth is None else lowest(load, robot.tool_pose(joints(depth)), rail)

    def tilt(slopes: Array) -> Tilt | None:
        turn = Rotation.from_rotvec(np.cross(rail.up, slopes @ sides)).as_matrix()
        tilted = pose.copy()
        tilted[:3, :3] = turn @ pose[:3, :3]
        tilted[:3, 3] = pivot + turn @ (pose[:3, 3] - pivot)
        drop = lowest(load, pose, rail) - lowest(load, tilted, rail)
        shift = rail.shift(height, tilted)
        if shift is None or workspace.collision(rail.joints(height + drop) + shift, load, True):
            return None
        low = None if level is None else borne_at(shift)
        return Tilt(shift, drop, 0.0 if level is None or low is None else max(level - low, 0.0))

    def is_clear(first: Tilt, second: Tilt) -> bool:
        """Say whether the part stays off its stand, as the joints turn from one to the other."""
        ends = [rail.joints(height + each.drop + CLEAR) + each.shift for each in (first, second)]
        tools = robot.tool_pose(np.linspace(ends[0], ends[1], 7))
        levels = (lowest(load, tool, rail) for tool in tools)
        return min(levels) > lowest(load, pose, rail) + CLEAR / 2

    level = borne_at(0.0)
    for share in SHARES:
        found = [each for signs in order if (each := tilt(share * angles * signs))]
        if len(found) == len(CORNERS) and all(map(is_clear, found, found[1:])):
            return found
    return []


def is_nested(workspace: Workspace, rail: Rail, load: Part) -> bool:
    """Say whether the model has a wall beside the part at its station, that it might land on."""
    pose = rail.pose(CLEAR / 2)
    axes = pose[:3, :3].T
    for side in axes[np.argsort(np.abs(axes @ rail.up))[:2]]:
        for way in (ASIDE, -ASIDE):
            shift = rail.shift(CLEAR / 2, from_rpy(way * side) @ pose)
            if shift is not None and workspace.collision(
                rail.joints(CLEAR / 2) + shift, load, True
            ):
                return True
    return False


def lowest(load: Part, tool: Pose, rail: Rail) -> float:
    """Return the level of the part's lowest corner, in m along the rail."""
    return float((corners(load, tool) @ rail.up).min())


def first_met(meets: Callable[[float], bool], deepest: float) -> float | None:
    """Return the least depth, of up to `deepest` m, at which something `meets`."""
    if not meets(deepest):
        return None
    clear = 0.0
    while deepest - clear > RESOLUTION:
        middle = (clear + deepest) / 2
        clear, deepest = (clear, middle) if meets(middle) else (middle, deepest)
    return deepest
