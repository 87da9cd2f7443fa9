"""The tool's way into a station and out again, whatever fails on it."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from cmax_ros.arm.geometry.joint_paths import length, resample
from cmax_ros.arrays import Array, JointPath, Joints
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.task.alignment import align
from cmax_ros.execution.task.approaches import ApproachLine, Legs, backwards
from cmax_ros.execution.task.loop import ControlLoop
from cmax_ros.execution.task.planner import MotionPlanner
from cmax_ros.execution.task.plans import Ending, Glide, Slide
from cmax_ros.execution.task.rail import Rail
from cmax_ros.execution.task.session import MOVED, ArmSession
from cmax_ros.execution.task_settings import TaskSettings

OFF_LINE = 0.05  # rad
KEPT_RAILS = 64
UNLIFTED = 0.001  # m
PUT_BACK = 0.01  # m over which a part creeps back to where it was taken

Meanwhile = Callable[[], object] | None


class DetourError(Exception):
    """A move at a station missed, or somebody took the arm away: leave, and come anew."""


class Visit:
    """Knows the line that the tool is on, also from a cancelled goal to the next."""

    def __init__(
        self, loop: ControlLoop, planner: MotionPlanner, arm: ArmSession, settings: TaskSettings
    ) -> None:
        self.cramped: set[str] = set()  # stations beside which the hand has met something
        self.shift: Joints | None = None  # rad beside its rail at which the part has been taken
        self._loop = loop
        self._planner = planner
        self._arm = arm
        self._tolerance = settings.tool_tolerance
        self._creep = settings.creep_speed / (1 + settings.real)  # which has a reflex to stay under
        self._rails = functools.lru_cache(KEPT_RAILS)(self._rail)
        self._line: ApproachLine | None = None
        self._outward = False  # the part has been taken or released, so the way on is the way out
        self._taken_at: float | None = None  # the height to put a part back at that would not lift
        self._beside: Rail | None = None  # on which the hand has gone down next to its line

    def enter(self, line: ApproachLine) -> Rail:
        """Go from the start of `line` to its last leg, and return that. Raises DetourError."""
        rail = self._rails(line, False)
        self.shift = None
        # A guarded move finds its own height.
        free = rail.up if self._arm.state.feels and self._arm.load else None
        for leg in line.inward[:-1]:
            self.align()
            self._line = line
            self._outward = False
            self.make(Slide(leg))
        self.align(free)
        self._line = line
        self._outward = False
        return rail

    def make(self, move: Slide | Glide, meanwhile: Meanwhile = None) -> None:
        """Make a move on the line. Raises DetourError unless it arrives."""
        if self._make(move, meanwhile) is not Ending.ARRIVED:
            raise DetourError

    def rail(self, leg: JointPath) -> Rail:
        """Return the rail that goes down `leg` and beyond."""
        return Rail(self._planner.workspace.cell.robot, leg, self._creep)

    @contextmanager
    def beside(self, rail: Rail) -> Iterator[None]:
        """Have the tool come back up `rail`, which is next to its line: now, or when it leaves."""
        self._beside = rail
        yield
        self.make(Glide(rail, rail.top))
        self._beside = None

    def align(self, free: Array | None = None, closely: bool = False) -> None:
        """Correct the tool's pose, in free space. Raises DetourError, or OffTargetError."""
        if not align(self._loop, self._arm, self._tolerance, free, closely):
            raise DetourError

    def lift(
        self, failures: Callable[[], int], holds: Callable[[], bool], meanwhile: Meanwhile
    ) -> bool:
        """Take the part out. After a miss, which `failures` counts, put it back and say False.

        Unless the tool then `holds` it, raise TaskError; but let go only down at the station.
        """
        assert self._line is not None
        self._outward = True
        moves = self._moves(self._line, outward=True)
        rail = self._rails(self._line, True)
        height = rail.height(self._arm.at)
        if self.shift is not None:  # straight up, since its nest may lie aside with it
            moves.insert(0, Glide(rail, rail.top, None, self.shift))
        before = failures()
        try:
            for move in moves:
                if self._make(move, meanwhile if move is moves[-1] else None) is not Ending.ARRIVED:
                    break
        finally:
            self._taken_at = height if failures() > before else None
        if self._taken_at is not None:
            self.leave()
            return False
        if not holds():
            self._taken_at = height
            self.leave()
            text = "the tool came up without the part, or that weighs far less than declared"
            raise TaskError(Failure.GRASP_FAILED, text)
        self._line = None
        return True

    def released(self) -> None:
        """Note that the tool has let go at the station."""
        self._outward = True

    def leave(self) -> None:
        """Leave the tool's station, if it is at one. A part too heavy to lift stays there."""
        arm = self._arm
        line = self._line
        if (beside := self._beside) and _distance(beside.path, arm.at) < OFF_LINE:
            self._make(Glide(beside, beside.top))
        self._beside = None
        if line and _distance(np.vstack([line.down, line.up]), arm.at) < length(line.down):
            try:
                if self._taken_at is not None and arm.load is not None:
                    self._put_back(line, self._taken_at)
                for move in self._ahead(self._moves(line, self._outward)):
                    if not self._insist(move, "rising from the station"):
                        break
            except TaskError as error:
                if error.failure == Failure.NO_ROUTE:
                    self._line = None  # the next goal looks for another way out
                raise
        self._line = None
        self._taken_at = None

    def _put_back(self, line: ApproachLine, height: float) -> None:
        arm = self._arm
        what = "setting the part back down"
        near = height + PUT_BACK
        down = Glide(self._rails(line, True), height, near, self.shift, near)
        moves = self._ahead([*map(Slide, backwards(line.outward)[:-1]), down])
        if moves == [down] and down.rail.height(arm.state.positions) < height + UNLIFTED:
            moves = []
        if not all(self._insist(move, what) for move in moves):
            raise TaskError(Failure.TOOL_OFF_TARGET, MOVED)
        workspace = self._planner.workspace
        station = workspace.inventory.source
        load = arm.load
        arm.release()
        self._outward = False
        if station and load:
            workspace.left(station, load.declared)

    def _rail(self, line: ApproachLine, outward: bool) -> Rail:
        leg = line.outward[0][::-1] if outward else line.inward[-1]
        if outward and np.array_equal(leg, line.inward[-1]):
            return self._rails(line, False)
        return self.rail(leg)

    def _moves(self, line: ApproachLine, outward: bool) -> list[Slide | Glide]:
        """Return the moves away from the station: by the way out, or else back by the way in."""
        legs: Legs = line.outward if outward else backwards(line.inward)
        rail = self._rails(line, outward)
        return [Glide(rail, rail.top), *map(Slide, legs[1:])]

    def _ahead(self, moves: list[Slide | Glide]) -> list[Slide | Glide]:
        """Return `moves` from the last one whose leg the arm is on."""
        distances = np.array([_distance(move.line, self._arm.at) for move in moves])
        return moves[np.flatnonzero(distances <= distances.min() + OFF_LINE / 5)[-1] :]

    def _make(self, move: Slide | Glide, meanwhile: Meanwhile = None) -> Ending:
        """Make `move`, again after each interruption that leaves the arm on its line."""
        while (ending := self._loop.attempt(move, meanwhile)) is Ending.INTERRUPTED:
            if _distance(move.line, self._arm.at) >= OFF_LINE:  # only a route leads back
                self._line = None
                self._taken_at = None
                break
        return ending

    def _insist(self, move: Slide | Glide, what: str) -> bool:
        """Bring the tool to the end of `move` by any IK solution, until the budget is spent.

        Return False if somebody has taken the arm elsewhere.
        """
        arm = self._arm
        end = move.line[-1] if isinstance(move, Slide) else move.rail.joints(move.to)
        way = move
        while (ending := self._make(way)) is Ending.MISSED:
            sparing = None
            if way is move:
                joint = arm.attempted[-1].known_miss.joint
                sparing = self._planner.sparing_line(end, joint, arm.situation, self._loop.belief)
            if sparing is None:
                arm.supervisor.ask_leave(what)
                way = move
            elif isinstance(move, Glide) and move.guarded_from is not None:
                rail = self.rail(sparing)
                way = replace(move, rail=rail, to=0.0, creep_from=PUT_BACK, guarded_from=PUT_BACK)
            else:
                way = Slide(sparing)
        return ending is Ending.ARRIVED


def _distance(path: JointPath, joints: JointPath) -> float:
    """Return how far `joints` is from `path`, in rad of the joint that is furthest."""
    return float(np.abs(resample(path, OFF_LINE / 5) - joints).max(axis=1).min())
