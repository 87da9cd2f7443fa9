"""The flow of parts: a placed one is taken away, and a new one is fed."""

import math

from cmax_ros.arm.geometry.poses import tool_down
from cmax_ros.arm.scenario import Cell
from cmax_ros.arrays import Array, Pose
from cmax_ros.sim.model import Solid
from cmax_ros.sim.part import PartBody

AT_PICK = 0.02  # m; a part put back this near the pick pose stays
WITHDRAWN = 0.07  # m between tool and part
CLEAR = 0.005  # m around the pick pose, before a part is fed
AT_REST = 0.02  # m/s
LOST = 2.0  # m below the pick pose; nothing has caught the part
UPSIDE_DOWN = tool_down((0, 0, 0), 0.0)  # between the tool's frame and the part's


class Feeder:
    """Owns the one part that is in the cell at a time."""

    def __init__(self, part: PartBody, cell: Cell) -> None:
        self.part = part
        self.placements: list[Pose] = []  # as poses of the tool, so comparable with `cell.place`
        self.due = True  # a part waits to be taken away, or to be fed
        self._cell = cell
        part.remove(cell.pick @ UPSIDE_DOWN)

    @property
    def held(self) -> bool:
        return self.part.held

    def pose(self) -> Pose | None:
        """Return where the tool would be if it held the part squarely; None without a part."""
        return self.part.pose() @ UPSIDE_DOWN if self.part.present else None

    def attach(self) -> None:
        """Fix the part to the wrist, just as it lies."""
        self.part.attach()
        self.due = False

    def detach(self) -> None:
        self.part.detach()
        self.due = True

    def tend(self, tool: Array) -> None:
        """Take a released part away once the tool, at `tool`, has left it; then feed the next."""
        part = self.part
        pick = self._cell.pick[:3, 3]
        if part.present:
            position = part.position
            lost = position[2] < pick[2] - LOST
            if not lost and (math.dist(position, tool) < WITHDRAWN or part.speed > AT_REST):
                return
            if math.dist(position, pick) < AT_PICK < math.dist(self._cell.place[:3, 3], pick):
                return self._await_pick()
            self.placements.append(part.pose() @ UPSIDE_DOWN)
            part.remove(self._cell.pick @ UPSIDE_DOWN)
        if part.nearest(Solid.MOVING, CLEAR)[0] >= CLEAR:
            part.appear()
            self._await_pick()

    def _await_pick(self) -> None:
        # A suction tool goes to the part's centre, which stands for a cup that reaches down to it.
        self.part.collide_with_hand(self._cell.robot.gripper is not None)
        self.due = False
