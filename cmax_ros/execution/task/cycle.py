"""One pick and place: reach, grasp, lift, carry, lower, release, withdraw."""

from collections.abc import Callable
from functools import partial

import numpy as np

from cmax_ros.arm.belief.fault_model import FaultModel
from cmax_ros.arm.geometry.joint_paths import key
from cmax_ros.arm.scenario import Cell
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.task.generator import Leg
from cmax_ros.execution.task.grasps import Approach
from cmax_ros.execution.task.learner import Learner
from cmax_ros.execution.task.mover import Mover
from cmax_ros.execution.task.navigator import Navigator
from cmax_ros.execution.task.stations import Options, Stands


class Cycle:
    """Runs the two halves of a cycle. Each can be taken up again after a cancel.

    `stands()` returns them in the newest scene.
    """

    def __init__(
        self,
        mover: Mover,
        navigator: Navigator,
        learner: Learner,
        stands: Callable[[], Stands],
        phase: Callable[[str], object],
    ) -> None:
        self._mover, self._navigator, self._learner = mover, navigator, learner
        self._stands, self._phase = stands, phase
        self._entered: Approach | None = None  # the line that the tool is on
        self._lift_failed = False  # on that line, so the part belongs back on its stand
        self._turned = False  # the grasp in use
        self._intended: tuple[FaultModel, Options] | None = None  # the place chosen with it

    def leave_stand(self) -> None:
        """Rise from the stand that the tool is at, if any. A part too heavy to lift stays there."""
        mover, approach = self._mover, self._entered
        if approach and np.abs(approach.down - mover.at).max(axis=1).min() < approach.travel:
            try:
                if self._lift_failed and mover.load is not None:
                    self._put_back(approach)
                self._navigator.insist(approach.up, "rising from the stand")
            except TaskError as error:
                if error.failure == Failure.NO_ROUTE:
                    self._entered = None  # the next goal looks for another way out
                raise
        self._entered, self._lift_failed = None, False

    def pick(self, cell: Cell, then_place: bool) -> None:
        """Return with the part held above its stand."""
        mover, navigator, unreachable = self._mover, self._navigator, set[bytes]()
        mover.open()
        while mover.load is None:
            options = self._choose_grasp(cell, unreachable, then_place)
            approach = options.at(mover.at)
            if approach is None:
                self._phase("reach")
                descent = Leg(options.approaches[0].down, None, at_stand=True)
                if not navigator.advance(options.ends.joints, descent):
                    unreachable.update(map(key, options.ends.joints))
            elif self._descend(approach, options, "grasp", None):
                mover.grasp(cell.part)
                mover.report.carry_path = mover.state.positions[None]
                self._lift(cell, approach)

    def place(self, cell: Cell) -> None:
        """Return with the part on its stand, and the tool above it."""
        mover, navigator = self._mover, self._navigator
        self._phase("carry")
        while True:
            stands = self._stands()
            if self._intended and self._intended[0] is self._learner.belief.faults:
                options = self._intended[1]
            else:
                options = stands.options("place", self._turned, self._learner.belief)
            if not options.approaches:
                raise TaskError(Failure.NO_ROUTE, "this grasp cannot reach the place pose")
            descent = Leg(options.approaches[0].down, mover.load, at_stand=True)
            if approach := options.at(mover.at):
                if self._descend(approach, options, "place", Leg(approach.up, None, True)):
                    break
            elif navigator.advance(options.ends.joints, descent):
                mover.report.tracking_error = mover.tracking_error
            elif self._intended is None:
                raise TaskError(Failure.NO_ROUTE, "the model has no route to the place pose")
            else:
                self._intended = None
        tool = cell.robot.tool_pose(mover.state.positions)
        mover.report.place_error = float(np.linalg.norm(tool[:3, 3] - cell.place[:3, 3]))
        mover.release()
        self._phase("withdraw")
        self._intended = None
        self.leave_stand()

    def _choose_grasp(self, cell: Cell, unreachable: set[bytes], then_place: bool) -> Options:
        """Choose the side to grasp from and, with foresight, the IK solution at each stand."""
        stands, choices = self._stands(), []
        for turned in (False, True):
            picks = stands.options("pick", turned, self._learner.belief).without(unreachable)
            places = stands.options("place", turned, self._learner.belief) if then_place else picks
            choices.append((picks.doubt + places.doubt, turned, picks, places))
            if choices[-1][0] == 0:
                break
        doubt, self._turned, picks, places = min(choices, key=lambda choice: choice[:2])
        if doubt == np.inf:
            stand = "place" if picks.approaches else "pick"
            raise TaskError(Failure.NO_ROUTE, f"the model has no route to the {stand} pose")
        self._intended = None
        if then_place and (ends := self._navigator.choose_ends(picks.ends, places.ends, cell.part)):
            pick, place = picks.at(ends[0]), places.at(ends[1])
            assert pick is not None and place is not None
            self._intended = self._learner.belief.faults, places.only(place)
            return picks.only(pick)
        return picks

    def _descend(self, approach: Approach, options: Options, phase: str, then: Leg | None) -> bool:
        """Bring the tool down onto the stand; after a miss, bring it back up and return False."""
        mover, navigator = self._mover, self._navigator
        if options.doubt:
            mover.link.retest(f"every way to {phase} the part")
        self._phase(phase)
        if (off_target := mover.align()) is None:
            self._entered = approach
            arrived = navigator.slide(approach.down, navigator.preparation(then))
            if arrived and (off_target := mover.align()) is None:
                return True
        shortfall = mover.at - mover.state.positions
        self.leave_stand()
        if off_target and navigator.probe(shortfall):
            raise off_target
        return False

    def _lift(self, cell: Cell, approach: Approach) -> None:
        """Lift the part or, after a miss, put it back and rise without it."""
        mover = self._mover
        failures = mover.report.failed_motions
        try:
            self._navigator.slide(approach.up, partial(self._prepare_carry, cell, approach))
        finally:
            self._lift_failed = mover.report.failed_motions > failures
        if self._lift_failed:
            self.leave_stand()
        else:
            self._entered = None
            mover.weigh()

    def _put_back(self, approach: Approach) -> None:
        self._navigator.insist(approach.down, "setting the part back down")
        if off_target := self._mover.align():
            raise off_target
        self._mover.release()

    def _prepare_carry(self, cell: Cell, approach: Approach) -> None:
        # Until a lift has been made, the part's weight, and so the carry's timing, is unknown.
        if self._intended and self._learner.belief.experience.is_proven(approach.up, cell.part):
            self._navigator.prepare(approach.above, self._intended[1].ends.joints, cell.part)
