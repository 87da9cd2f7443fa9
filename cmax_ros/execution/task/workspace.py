"""The planner's model of a cell: the compiled checker, and the exact model behind it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cmax_ros.arm.collision.checker import Checker, Upright
from cmax_ros.arm.exact import Collision, make_model
from cmax_ros.arm.geometry.shapes import Part, Shape
from cmax_ros.arm.scenario import Cell
from cmax_ros.arrays import JointPath
from cmax_ros.execution.task_settings import TaskSettings


class Workspace:
    """Checks motions in `cell`. The empty arm also keeps clear of a part on either stand."""

    def __init__(self, cell: Cell, settings: TaskSettings) -> None:
        self.cell, self._clearance = cell, settings.clearance
        self.exact = make_model(settings.model, cell.robot, cell.obstacles)
        self._checkers: dict[Part | None, Checker] = {}

    def change(self, cell: Cell) -> None:
        """Take a new scene, part or stands."""
        if cell.obstacles is not self.cell.obstacles:
            self.exact.set_obstacles(cell.obstacles)
        self.cell, self._checkers = cell, {}

    def checker(self, load: Part | None) -> Checker:
        """Return the checker for routes between the stands."""
        if load not in self._checkers:
            cell, upright = self.cell, None
            if cell.upright and load is not None:
                x, y, z = map(float, cell.pick[:3, 2])
                upright = Upright((x, y, z))
            obstacles = (*cell.obstacles, *self._resting_parts(load))
            self._checkers[load] = Checker(
                cell.robot, obstacles, load, self._clearance, upright=upright
            )
        return self._checkers[load]

    def collision(self, path: JointPath, load: Part | None, at_stand: bool) -> Collision | None:
        """Ask the exact model. `at_stand` lets the part rest, and the hand close in on it."""
        extra = () if at_stand else self._resting_parts(load)
        return self.exact.collision(np.atleast_2d(path), load, at_stand, extra)

    def _resting_parts(self, load: Part | None) -> Sequence[Shape]:
        cell = self.cell
        stands = () if load is not None else (("pick", cell.pick), ("place", cell.place))
        return [replace(cell.part.at(pose), name=f"the part at {name}") for name, pose in stands]
