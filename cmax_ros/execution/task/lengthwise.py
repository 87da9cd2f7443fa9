"""Feel where a part lies along the fingers, which neither centre it that way nor tell of it.

One open finger dips just beyond each end of the part, and meets nothing if that lies as modelled.
If it lands, the other end should have drawn back, and is found by bisection.
"""

import math

import numpy as np

from cmax_ros.arm.geometry.poses import from_rpy
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arrays import Array
from cmax_ros.execution.task.grips import corners, finger, fingertips
from cmax_ros.execution.task.plans import Glide, Slide
from cmax_ros.execution.task.rail import Rail
from cmax_ros.execution.task.session import ArmSession
from cmax_ros.execution.task.visit import Visit
from cmax_ros.execution.task.workspace import Workspace

PLAY = 0.003  # m by which an end may be off unnoticed
FURTHEST = 0.028  # m within which it is looked for
FINE = 0.006  # m to which it is narrowed down
CHAMFER = 0.003  # m at a fingertip's edge, which land on a heavy part but push a light one aside
HOVER = 0.012  # m above the part's top at which the fingertips travel
LEAD = 0.003  # m above it from which they creep
DIP = 0.006  # m below it to which they go
SLACK = 0.004  # m by which the command may go further, as a soft arm trails it
ASTRAY = 0.0015  # m from its place at which a finger is sent there again
SOFTLY = 0.6  # share of the creep at which they land, as they give less than the palm
SHARP = 0.001  # m; an end that is rounded or slopes by more tells nothing


class Lengthwise:
    """Feels for the ends of the part at `station`, which was found `offset` m up its `rail`.

    Places are the tool's, in m along and across the fingers from where it would grip.
    """

    def __init__(
        self,
        workspace: Workspace,
        arm: ArmSession,
        visit: Visit,
        rail: Rail,
        load: Part,
        offset: float,
        aside: Array,
    ) -> None:
        """The hand fits around the part when it is `aside` of the rail."""
        self._workspace = workspace
        self._robot = robot = workspace.cell.robot
        self._arm = arm
        self._visit = visit
        self._rail = rail
        self._load = load
        self._offset = offset
        self._points = corners(load, np.eye(4))  # in the tool's frame, whose z points down
        rim = fingertips(robot) - self._points[:, 2].min()
        self._level = rail.pose(rim)  # the fingertips are level with the modelled top
        self._level[:3, 3] += aside
        self._hover = HOVER + max(offset, 0.0)
        self._rise = Glide(rail, rim + self._hover, None, rail.shift(rim, self._level))
        self._dip = min(DIP, float(np.ptp(self._points[:, 2])) / 2)
        self._ways: list[Slide] = []  # by which the hand has left the rail
        self._strays = {1: 0.0, -1: 0.0}  # m by which it goes further beyond each end than sent

    def find(self) -> float | None:
        """Return the m by which the part lies along the tool's x; ±inf if further than is felt.

        None if an end could not be felt for. The hand is left above the part. Raises DetourError.
        """
        if self._rise.to > self._rail.top:  # the fingers would not be clear of the part
            return None
        found: float | None = 0.0
        for end in (1, -1):
            if (felt := self._probe(end, PLAY)) is None:
                found = None
            elif felt[0] and (drawn_back := self._drawn_back(-end)):
                found = end * drawn_back
                break
        along = found if found and math.isfinite(found) else 0.0
        back = self._rail_at(along, 0.0) if self._ways else None
        for slide in back[:1] if back else [Slide(way.line[::-1]) for way in self._ways[::-1]]:
            self._visit.make(slide)
        return found

    def _drawn_back(self, end: int) -> float:
        """Return by how much an `end` falls short; 0 if what lay beyond the other is no part."""
        least = 0.0
        most = math.inf
        inside = PLAY + CHAMFER
        while most - least > FINE:
            if least > FURTHEST - FINE / 4 or (felt := self._probe(end, -inside)) is None:
                return math.inf
            landed, beyond = felt
            if landed and not least:
                return 0.0
            # Where the arm rests says more than where it was sent, but must not stall the search.
            inside = float(np.clip(-beyond, inside - FINE / 5, inside + FINE / 5))
            least, most = (least, inside) if landed else (inside, most)
            inside = (least + min(most, FURTHEST)) / 2 if least < FURTHEST - FINE else FURTHEST
        return (least + most) / 2 - CHAMFER / 2

    def _probe(self, end: int, beyond: float) -> tuple[bool, float] | None:
        """Dip a finger `beyond` m past an `end`, ±1. None if the model has no room for that.

        Return whether it landed, and how far beyond it truly was. It dips again, with the arm's
        error made up for, if that error may have decided the outcome.
        """
        for _ in range(2):
            sent = beyond - self._strays[end]
            if (felt := self._dip_at(end, sent)) is None:
                return None
            landed, truly = felt
            if (beyond - truly if landed else truly - beyond) < ASTRAY:
                break
            self._strays[end] = truly - sent
        return felt

    def _dip_at(self, end: int, beyond: float) -> tuple[bool, float] | None:
        x, y, z = self._points.T
        edge = (end * x > (end * x).max() - SHARP) & (z < z.min() + SHARP)
        for side in (1, -1) if edge.any() else ():
            tip = finger(self._robot, side)
            flush = end * ((end * x).max() - (end * tip[:, 0]).min())
            across = (y[edge].min() + y[edge].max() - tip[:, 1].min() - tip[:, 1].max()) / 2
            if way := self._rail_at(flush + end * beyond, across):
                landed, along = self._dip_along(*way)
                return landed, end * (along - flush)
        return None

    def _dip_along(self, slide: Slide, rail: Rail) -> tuple[bool, float]:
        arm = self._arm
        visit = self._visit
        if not self._ways:
            visit.make(self._rise)
        visit.make(slide)
        self._ways.append(slide)
        # The arm may rest a little off its command, and it is the fingertip that must dip.
        top = self._offset + rail.top - rail.height(arm.state.positions)
        enough = self._offset - self._dip + SHARP
        with visit.beside(rail):
            deepest = top - self._dip - SLACK
            visit.make(
                Glide(rail, deepest, top + LEAD, None, rail.top + HOVER, enough=enough, pace=SOFTLY)
            )
            stop = arm.state.positions if arm.touched is None else arm.touched
            landed = rail.height(stop) > enough + SHARP / 2
            tool = self._robot.tool_pose(arm.state.positions)
        return landed, float((tool - self._level)[:3, 3] @ self._level[:3, 0])

    def _rail_at(self, along: float, across: float) -> tuple[Slide, Rail] | None:
        """Return the way over to a place, and the rail down there, if both are free."""
        workspace = self._workspace
        rise = self._rise
        start = self._rail.joints(rise.to) + (0.0 if rise.shift is None else rise.shift)
        above, level = (self._level @ from_rpy((along, across, -z)) for z in (self._hover, 0.0))
        over = self._rail.straight(self._arm.at if self._ways else start, above)
        if over is None or (down := self._rail.straight(over[-1], level)) is None:
            return None
        rail = self._visit.rail(down)
        loaded = workspace.checker(self._load)
        empty = loaded.replace(held=None, upright=None, clearance=loaded.clearance / 2)
        dipped = np.vstack([over, down, rail.joints(-self._dip)])
        if empty.first_blocked(over) is not None or workspace.collision(dipped, None, True):
            return None
        return None if rail.bottom > self._offset - HOVER else (Slide(over), rail)
