"""The heavy-object task, on a lattice of the tool's pose and one redundant joint."""

import functools
import itertools
import math

import numpy as np
from scipy.spatial.transform import Rotation

from cmax_ros.arm import ik
from cmax_ros.arm.geometry.poses import from_rpy, tool_down
from cmax_ros.arrays import Array, JointPath, Joints
from cmax_ros.bench.thesis.panda import ELBOW_UP, STEADY, Physics, panda

Cell = tuple[int, ...]  # x, y, z, roll, pitch, yaw, upper-arm roll

CELLS = 10  # along each axis
ORIGIN = np.array([0.42, -0.36, 0.12, -math.pi, -math.pi, -math.pi, -1.5])  # the centre of cell 0
STEP = np.array([0.02, 0.08, 0.04, *[math.tau / CELLS] * 3, 0.3])  # m and rad
ANGLES = slice(3, 6)  # they wrap, and are zero with the tool pointing down
REDUNDANT = 2  # the joint that the last axis sets
UP = 4  # the action that moves two cells
LIFT = (4, 0)  # ticks of a brisk lift, in which a light part rises two cells and a heavy one less
LARGEST_TURN = 1.5  # rad; cells whose joints differ more are on different branches of the IK
DOWN = tool_down((0, 0, 0), 0.0)

MASS = 6.0  # kg
TILT = (5, 4, 5)  # at the start and the goal: pitched by one cell
# x and y of the start, its redundant joint, y of the box, and x and y of the goal, in cells
LAYOUTS = list(
    itertools.product(range(3, 8), (8, 9), (4, 5, 6), (5.5, 6.0, 6.5), range(3, 8), (1, 2))
)
RIM = 4  # the first cell above the bin
OBSTACLE = np.array([0.075, 0.05, 0.25])  # m: half of its depth and width, and its top
CLEARANCE = np.array([0.025, 0.025, 0.1])  # m from the tool to the part's sides and underside


@functools.cache
def joints(cell: Cell) -> Joints | None:
    """Return the one configuration that stands for `cell`; None if it is out of reach."""
    point = ORIGIN + STEP * cell
    guess = ELBOW_UP.copy()
    guess[0] = math.atan2(point[1], point[0]) - point[6] / 2
    return ik.solve(
        panda(), from_rpy(point[:3], point[ANGLES]) @ DOWN, guess, {REDUNDANT: point[6]}
    )


def cell_at(q: Joints) -> Cell:
    """Return the cell that a configuration lies in, or the nearest."""
    pose = panda().tool_pose(q) @ DOWN.T
    angles = Rotation.from_matrix(pose[:3, :3]).as_euler("xyz", suppress_warnings=True)
    cell = np.rint((np.r_[pose[:3, 3], angles, q[REDUNDANT]] - ORIGIN) / STEP).astype(int)
    cell[ANGLES] %= CELLS
    return tuple(cell.clip(0, CELLS - 1).tolist())


@functools.cache
def _neighbour(cell: Cell, action: int) -> Cell | None:
    axis, backwards = divmod(action, 2)
    moved = cell[axis] + (-1 if backwards else 1)
    if ANGLES.start <= axis < ANGLES.stop:
        moved %= CELLS
    neighbour = (*cell[:axis], moved, *cell[axis + 1 :])
    if not 0 <= moved < CELLS or (here := joints(cell)) is None:
        return None
    there = joints(neighbour)
    return None if there is None or np.abs(there - here).max() > LARGEST_TURN else neighbour


class Carry:
    """One instance: the kinematic model, as `planning.Model`, and the truth.

    Args:
        seed: Consecutive ones give different layouts, until all have been used.
        trap: The part starts in a snug bin, and the lift out of it is brisk. So the only way out
            falls short, which breaks CMAX's assumption once every such move is distrusted.
    """

    def __init__(self, seed: int, trap: bool) -> None:
        self.trap = trap
        order = np.random.default_rng(0).permutation(len(LAYOUTS))
        x, y, redundant, box, *goal = LAYOUTS[order[seed % len(LAYOUTS)]]
        self.start: Cell = (x, y, 3, *TILT, redundant)
        self.goal: Cell = (*goal, 6, *TILT)
        self.obstacle = np.array([*(ORIGIN[:2] + STEP[:2] * (5, box)), 0.0])
        places = ORIGIN[:3] + STEP[:3] * np.moveaxis(np.indices((CELLS,) * 3), 0, -1)
        inside = (np.abs(places - self.obstacle) < OBSTACLE + CLEARANCE).all(axis=-1)
        if trap:
            inside[x - 1 : x + 2, y - 1 : y + 2, :RIM] = True
            inside[self.start[:3]] = False
        self.blocked = set(map(tuple, np.argwhere(inside).tolist()))
        self.successor = functools.cache(self._successor)
        self.heuristic = functools.cache(self._heuristic)

    def actions(self, cell: Cell) -> range:
        return range(14)

    def _successor(self, cell: Cell, action: int) -> Cell | None:
        """A move stops short of the obstacle, and of any cell out of reach."""
        reached = None
        for _ in range(1 + (action == UP)):
            neighbour = _neighbour(cell, action)
            if neighbour is None or self._collides(neighbour):
                break
            reached = cell = neighbour
        return reached

    def cost(self, cell: Cell, action: int) -> float:
        return 2.0 if action == UP else 1.0

    def is_goal(self, cell: Cell) -> bool:
        return cell[:6] == self.goal

    def _heuristic(self, cell: Cell) -> float:
        return sum(abs(a - b) for a, b in zip(cell, self.goal, strict=False))

    def execute(self, cell: Cell, action: int) -> Cell:
        """Move in physics. As in the thesis, the next move begins at the centre of the cell."""
        target = self.successor(cell, action)
        reached = cell if target is None else _landing(cell, target, self.ticks(cell, target))
        return reached if self.is_valid(reached) else cell

    def ticks(self, cell: Cell, target: Cell) -> tuple[int, int]:
        """Return the ticks of the move between two cells, and of settling after it."""
        return LIFT if self._in_bin(cell) and target[2] > cell[2] else STEADY

    def is_valid(self, cell: Cell) -> bool:
        """Tell whether the arm can hold the part in `cell` without touching anything."""
        inside = min(cell) >= 0 and max(cell) < CELLS and not self._collides(cell)
        return inside and joints(cell) is not None

    def _collides(self, cell: Cell) -> bool:
        return cell[:3] in self.blocked or (self._in_bin(cell) and cell[ANGLES] != TILT)

    def _in_bin(self, cell: Cell) -> bool:
        return self.trap and cell[:3] == self.start[:3]

    def features(self, cells: Array) -> Array:
        """Describe rows of cells by their offsets from the goal and the obstacle's corners."""
        points = ORIGIN + STEP * cells
        corners = self.obstacle + OBSTACLE * [(-1, -1, 1), (1, 1, 1)]
        turns = (cells[:, ANGLES] - TILT) * STEP[ANGLES]
        offsets = [(points[:, :3] - corner) / STEP[:3] for corner in corners]
        lengths = np.hstack([cells[:, :3] - self.goal[:3], *offsets, cells[:, 6:] - CELLS / 2])
        return np.hstack([lengths / 2, 2 * np.sin(turns), 2 * np.cos(turns) - 2])


@functools.cache
def _physics() -> Physics:
    return Physics(MASS)


@functools.lru_cache(maxsize=4096)
def measured(cell: Cell, target: Cell, ticks: tuple[int, int]) -> JointPath:
    """Return the joints after each tick of a move between two cells within reach."""
    ends = np.array([joints(cell), joints(target)])
    return _physics().move(ends[0], ends[1], ticks)


@functools.cache
def _landing(cell: Cell, target: Cell, ticks: tuple[int, int]) -> Cell:
    return cell_at(measured(cell, target, ticks)[-1])
