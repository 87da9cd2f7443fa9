"""One pick and place: reach, grasp, lift, carry, lower, release, withdraw."""

from collections.abc import Callable
from functools import partial

import numpy as np

from cmax_ros.arm.insight import Insight
from cmax_ros.arm.joint_paths import key
from cmax_ros.arm.scenario import Cell
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.grasps import Approach
from cmax_ros.execution.motion_maker import Leg
from cmax_ros.execution.mover import Mover
from cmax_ros.execution.navigator import Navigator
from cmax_ros.execution.stands import Options, Stands


class Cycle:
    """Runs the two halves of a cycle. Each can be taken up again after a cancel."""

    def __init__(
        self,
        mover: Mover,
        navigator: Navigator,
        insight: Insight,
        phase: Callable[[str], object],
        rated_payload: float | None,
    ) -> None:
        self._mover, self._navigator, self._insight = mover, navigator, insight
        self._phase, self._rated_payload = phase, rated_payload
        self._entered: Approach | None = None  # the line that the tool is on
        self._opened = False
        self._turned = False  # the grasp in use
        self._intended: tuple[int, Options] | None = None  # the place chosen with it, and when

    def leave_stand(self) -> None:
        """Rise from a stand at which an earlier goal was interrupted."""
        approach, at = self._entered, self._mover.at
        if approach is not None and np.abs(approach.down - at).max(axis=1).min() < approach.travel:
            self._navigator.insist(approach.up, "rising from the stand")
        self._entered = None

    def pick(self, cell: Cell, stands: Stands, then_place: bool) -> None:
        """Return with the part held above its stand."""
        mover, navigator, unreachable = self._mover, self._navigator, set[bytes]()
        if not self._opened:
            mover.release()  # fingers that were shut on nothing at start-up
            self._opened = True
        while True:
            options = self._choose_grasp(cell, stands, unreachable, then_place)
            approach = options.at(mover.at)
            if approach is None:
                self._phase("reach")
                descent = Leg(options.approaches[0].down, None, at_stand=True)
                if not navigator.advance(options.ends.joints, descent):
                    unreachable.update(map(key, options.ends.joints))
            elif self._descend(approach, options, "grasp", None):
                mover.grasp(cell.part)
                mover.report.carry_path = mover.state.positions[None]
                if navigator.slide(approach.up, partial(self._prepare_carry, cell, approach)):
                    self._entered = None
                    self._check_payload()
                    return
                navigator.insist(approach.down, "setting the part back down")
                mover.release()
                self.leave_stand()

    def place(self, cell: Cell, stands: Stands) -> None:
        """Return with the part on its stand, and the tool above it."""
        mover, navigator = self._mover, self._navigator
        self._phase("carry")
        errors = []
        while True:
            if self._intended and self._intended[0] == self._insight.version:
                options = self._intended[1]
            else:
                options = stands.options("place", self._turned)
            if not options.approaches:
                raise TaskError(Failure.NO_ROUTE, "this grasp cannot reach the place pose")
            if approach := options.at(mover.at):
                if self._descend(approach, options, "place", Leg(approach.up, None, True)):
                    break
            elif navigator.advance(
                options.ends.joints, Leg(options.approaches[0].down, mover.load, True)
            ):
                errors.append(mover.tracking_error)
            elif self._intended is None:
                raise TaskError(Failure.NO_ROUTE, "the model has no route to the place pose")
            else:
                self._intended = None
        tool = cell.robot.tool_pose(mover.state.positions)
        mover.report.place_error = float(np.linalg.norm(tool[:3, 3] - cell.place[:3, 3]))
        mover.report.tracking_error = errors[-1] if errors else None
        mover.release()
        self._phase("withdraw")
        self._intended = None
        self.leave_stand()

    def _choose_grasp(
        self, cell: Cell, stands: Stands, unreachable: set[bytes], then_place: bool
    ) -> Options:
        """Choose the side to grasp from and, with foresight, the IK solution at each stand."""
        choices = []
        for turned in (False, True):
            picks = stands.options("pick", turned).without(unreachable)
            places = stands.options("place", turned) if then_place else picks
            choices.append((picks.doubt + places.doubt, turned, picks, places))
            if choices[-1][0] == 0:
                break
        doubt, self._turned, picks, places = min(choices, key=lambda choice: choice[:2])
        if doubt == np.inf:
            raise TaskError(Failure.NO_ROUTE, "the model has no route to the pick pose")
        self._intended = None
        if then_place and (ends := self._navigator.choose_ends(picks.ends, places.ends, cell.part)):
            pick, place = picks.at(ends[0]), places.at(ends[1])
            assert pick is not None and place is not None
            self._intended = self._insight.version, places.only(place)
            return picks.only(pick)
        return picks

    def _descend(self, approach: Approach, options: Options, phase: str, then: Leg | None) -> bool:
        """Bring the tool down onto the stand; after a miss, bring it back up and return False."""
        mover, navigator = self._mover, self._navigator
        if options.doubt:
            mover.retest(f"every way to {phase} the part")
        self._phase(phase)
        if (off_target := mover.align()) is None:
            self._entered = approach
            if navigator.slide(approach.down, navigator.preparation(then)) and not (
                off_target := mover.align()
            ):
                return True
        shortfall = mover.at - mover.state.positions
        self.leave_stand()
        if off_target and navigator.probe(shortfall):
            raise off_target
        return False

    def _prepare_carry(self, cell: Cell, approach: Approach) -> None:
        # Until a lift has been made, the part's weight, and so the carry's timing, is unknown.
        if self._intended and self._insight.experience.is_proven(approach.up, cell.part):
            self._navigator.prepare(approach.above, self._intended[1].ends.joints, cell.part)

    def _check_payload(self) -> None:
        rated, lift = self._rated_payload, self._mover.last
        weight = self._insight.weigh(lift.transitions) if rated and lift else None
        if rated and weight and weight.mass - 3 * weight.deviation > rated:
            raise TaskError(
                Failure.OVER_PAYLOAD,
                f"the part weighs about {weight.mass:.1f} kg, above the arm's rated {rated:g} kg",
            )
