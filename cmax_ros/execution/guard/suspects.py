"""Where an unseen obstacle may be, as boxes for a planner that knows only free and occupied.

Such a planner takes any route that is free, however near. So it is given every cell with even a
small chance of being occupied, and fewer only when that would leave it no route.
"""

from collections import deque

import numpy as np

from cmax_ros.arm.belief import Belief
from cmax_ros.arm.collision.sampler import find_route
from cmax_ros.arm.explanations.obstacle import Obstructed
from cmax_ros.arm.geometry.convex import areas
from cmax_ros.arm.geometry.meshes import hulls
from cmax_ros.arm.geometry.poses import from_rotation
from cmax_ros.arm.geometry.shapes import Part, Shape
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.scene.octomap import merged
from cmax_ros.arm.space.body import inside
from cmax_ros.arm.space.grid import Grid
from cmax_ros.arm.space.hazard import Hazard
from cmax_ros.arrays import Array, Indices, JointPath, Joints, Mask
from cmax_ros.execution.task.workspace import Workspace

CHANCES = (0.02, 0.06, 0.15, 0.4, 0.8)  # of being occupied, above which a cell is given, by level
ROOM = 0.02  # m left around the arm wherever it has to stand
PASSAGE = 0.015  # m that a route must keep, for another planner to find one too
ENDS = 8  # the newest ends of trajectories, to which the application will likely return
DEEP = 0.003  # m inside the arm
LIKELY = 0.5  # chance that a contact is, since its place is only estimated
MOVED = 0.005  # rad


class SuspectedSpace:
    """Keeps the boxes in step with the belief, and clear of where the arm is and has to be."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._ends: deque[Joints] = deque(maxlen=ENDS)
        self._faults: object = None  # that `_hazard` is of
        self._contacts: set[object] = set()
        self._hazard: Hazard | None = None
        self._least_level = 0
        self._level = 0
        self._made: tuple[Belief, Joints, Part | None] | None = None  # what `_boxes` is for
        self._cells: Indices = np.empty((0, 3), np.intp)
        self._boxes: tuple[Shape, ...] = ()

    def aim(self, end: Joints) -> None:
        """Note that the application wants the arm at `end`."""
        kept = [each for each in self._ends if np.abs(each - end).max() > MOVED]
        self._ends = deque([*kept, end], ENDS)

    def shrink(self) -> None:
        """Give fewer cells, until something is next touched or refused."""
        self._level = self._least_level = min(self._level + 1, len(CHANCES))
        self._made = None

    def insist(self) -> None:
        """Choose the cells afresh, since those given have let a doomed trajectory through."""
        self._least_level = 0
        self._faults = None

    def is_outdated(self, belief: Belief) -> bool:
        """Say whether `boxes` will look for routes, which needs the newest scene."""
        return belief.faults is not self._faults and _obstruction(belief) is not None

    def boxes(self, belief: Belief, joints: Joints, load: Part | None) -> tuple[Shape, ...]:
        """Return the boxes for an arm at `joints`: the same object while they are the same."""
        if belief.faults is not self._faults:
            self._refit(belief, joints, load)
        made = self._made
        if made and made[::2] == (belief, load) and np.abs(made[1] - joints).max() < MOVED:
            return self._boxes
        self._made = belief, joints, load
        cells = self._occupied(self._level, belief, joints, load)
        if not np.array_equal(cells, self._cells):
            self._cells = cells
            self._boxes = _shapes(self._hazard.rates, cells) if self._hazard else ()
        return self._boxes

    def _refit(self, belief: Belief, joints: Joints, load: Part | None) -> None:
        """Choose the most cells that still leave a route to the newest end."""
        self._faults = belief.faults
        self._hazard = self._made = None
        if (obstruction := _obstruction(belief)) is None:
            return
        if obstruction.contacts.keys() - self._contacts:
            self._least_level = 0
        self._contacts = set(obstruction.contacts)
        goal = (self._ends[-1] if self._ends else joints)[None]
        self._hazard = obstruction.towards(goal, load)[1]
        checker = self._workspace.checker(load).replace(clearance=PASSAGE)
        self._level = self._least_level
        while self._level < len(CHANCES) - 1:
            boxes = _shapes(self._hazard.rates, self._occupied(self._level, belief, joints, load))
            among = checker.replace(obstacles=(*checker.obstacles, *boxes))
            if find_route(among, joints[None], goal, effort=0.1) is not None:
                return
            self._level += 1

    def _occupied(self, level: int, belief: Belief, joints: Joints, load: Part | None) -> Indices:
        if self._hazard is None or level == len(CHANCES):
            return np.empty((0, 3), np.intp)
        grid = self._hazard.rates
        cells = np.argwhere(grid.values > -np.log1p(-CHANCES[level]))
        cells = cells[belief.swept.depths(grid.points(cells)) < 0]
        robot = self._workspace.cell.robot
        for posture in (joints, *self._ends):
            cells = cells[~_near_arm(robot, posture, load, grid.points(cells), grid.pitch)]
        return cells


def runs_into(robot: Robot, obstruction: Obstructed, path: JointPath, load: Part | None) -> bool:
    """Say whether a place that was touched likely comes inside the arm, on these close rows."""
    near = path[obstruction.beside(path, load)]
    return len(near) > 0 and any(
        contact.chances @ inside(robot, load, near, contact.points, DEEP) > LIKELY
        for contact in obstruction.contacts.values()
    )


def _obstruction(belief: Belief) -> Obstructed | None:
    return next((each for each in belief.faults.hypotheses if isinstance(each, Obstructed)), None)


def _near_arm(robot: Robot, joints: Joints, load: Part | None, centres: Array, side: float) -> Mask:
    """Mark the cubes that may be within ROOM of any link, the base's too, or of the load."""
    solids = [(load.at(robot.tool_pose(joints)), 0.0)] if load else []
    moving = robot.gripper.fingers if robot.gripper else ()
    shut = robot.link_poses(joints, robot.gripper.closed) if robot.gripper else {}
    for name, pose in robot.link_poses(joints).items():
        body = robot.tree.bodies[name]
        poses = [pose, shut[name]] if name in moving else [pose]
        solids += [(shape.moved(each), body.padding) for shape in body.shapes for each in poses]
    near = np.zeros(len(centres), dtype=bool)
    for shape, padding in solids:
        room = ROOM + padding
        for vertices, faces in hulls(shape):
            beyond = np.maximum(vertices.min(axis=0) - centres, centres - vertices.max(axis=0))
            rows = np.flatnonzero((beyond < room + side / 2).all(axis=1))
            normals = areas(vertices[faces])
            normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
            planes = np.sum(normals * vertices[faces[:, 0]], axis=1)
            planes += room + side / 2 * np.abs(normals).sum(axis=1)
            near[rows] |= (centres[rows] @ normals.T < planes).all(axis=1)
    return near


def _shapes(grid: Grid, cells: Indices) -> tuple[Shape, ...]:
    corners = grid.points(merged(np.stack([cells, cells + 1], axis=1)) - 0.5)
    return tuple(
        Shape("suspected obstacle", "box", high - low, from_rotation((low + high) / 2, np.eye(3)))
        for low, high in corners
    )
