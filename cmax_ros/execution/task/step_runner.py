"""Carry out a list of steps, as attempts of the control loop."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from cmax_ros.arm.belief.fault_model import FaultModel
from cmax_ros.arm.geometry.joint_paths import key, matching
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.job.steps import Approach, Grasp, Move, Release, Step
from cmax_ros.arm.transition import MassEstimate
from cmax_ros.arrays import Array, JointPath, Joints, Pose
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.task import rating
from cmax_ros.execution.task.alignment import OffTargetError, align
from cmax_ros.execution.task.approaches import ApproachLine
from cmax_ros.execution.task.confirmation import Confirmation
from cmax_ros.execution.task.grips import Hold
from cmax_ros.execution.task.loop import ControlLoop
from cmax_ros.execution.task.picking import Picking
from cmax_ros.execution.task.placing import Placing
from cmax_ros.execution.task.planner import MotionPlanner
from cmax_ros.execution.task.plans import Ending, JointProbe, Reach, Segment
from cmax_ros.execution.task.reporter import Reporter
from cmax_ros.execution.task.seating import InHand, Seating, StationError
from cmax_ros.execution.task.session import ArmSession
from cmax_ros.execution.task.sites import Site, Sites
from cmax_ros.execution.task.stations import Candidates, Stations
from cmax_ros.execution.task.visit import DetourError, Meanwhile, Visit
from cmax_ros.execution.task_settings import TaskSettings

MAX_EDGES = 20_000  # in one step; an agent that needs more is lost

Seated = TypeVar("Seated", bound=Seating)


@dataclass(frozen=True, eq=False)
class _Intention:
    """The approach to the next `station` that the grasp was chosen for, while these stand."""

    station: str
    stations: Stations
    faults: FaultModel
    candidates: Candidates


@dataclass(frozen=True, eq=False)
class _Taken:
    """How the part in the hand was picked."""

    hold: Hold
    pose: Pose  # of the station
    site: Site
    in_hand: InHand


class StepRunner:
    """A cancelled list can be run again: a part that it has taken is not taken again."""

    def __init__(
        self,
        loop: ControlLoop,
        planner: MotionPlanner,
        arm: ArmSession,
        sites: Sites,
        reporter: Reporter,
        settings: TaskSettings,
    ) -> None:
        self._loop = loop
        self._planner = planner
        self._workspace = planner.workspace
        self._arm = arm
        self._sites = sites
        self._reporter = reporter
        self._settings = settings
        self._visit = Visit(loop, planner, arm, settings)
        self._confirmation = Confirmation(arm, reporter)
        self._edge_limit = MAX_EDGES  # the cycle's count of edges at which this step gives up
        self._taken: _Taken | None = None
        self._intention: _Intention | None = None
        self._lifted: MassEstimate | None = None  # the load, as its lift weighed it

    @property
    def hold(self) -> Hold | None:
        """How the part in the hand is held, if there is one."""
        load = self._arm.load
        if self._taken and self._taken.hold.load is load:
            return self._taken.hold
        return Hold.of(load) if load else None

    @property
    def picked_at(self) -> Pose | None:
        """The station's pose when the part in the hand was picked, if this task picked it."""
        taken = self._taken
        return taken.pose if taken and taken.hold.load is self._arm.load else None

    def run(self, steps: Sequence[Step]) -> None:
        """Carry out `steps`, which handle one part at most. Raises TaskError if they cannot be."""
        self._visit.leave()
        first_grip = next((step for step in steps if isinstance(step, Grasp | Release)), None)
        if first_grip == Release() and self._arm.load is None:
            raise TaskError(Failure.INVALID_GOAL, "there is no part in the hand to place")
        index = 0
        while index < len(steps):
            self._edge_limit = self._reporter.cycle.steps + MAX_EDGES
            match steps[index : index + 2]:
                case [Move(goal), *_]:
                    self._move(goal)
                case [Approach(station), Grasp()]:
                    later = (each.station for each in steps[index + 2 :] if type(each) is Approach)
                    self._pick(station, next(later, None))
                case [Approach(station), Release()]:
                    with self._excusing_lost_weight():
                        self._place(station, is_last=index + 2 == len(steps))
            index += 1 if isinstance(steps[index], Move) else 2
        self._reporter.succeed()

    @contextmanager
    def _excusing_lost_weight(self) -> Iterator[None]:
        """A weight that goes feels like a contact, which is unlearned once the loss is plain."""
        try:
            yield
        except TaskError as error:
            if error.failure is Failure.PART_DROPPED and self._arm.unweighed:
                self._loop.drop(self._arm.unweighed)
            raise

    def _goals(self, goal: Array, load: Part | None) -> JointPath:
        self._loop.take_in_scene()
        return self._workspace.goals(goal, load, self._loop.belief.faults.pinned)

    def _move(self, goal: Array) -> None:
        arm = self._arm
        robot = self._workspace.cell.robot
        unknown_load = arm.state.holding and arm.load is None
        if unknown_load:
            arm.assume_load(self._workspace.cell.part)
        try:
            self._reporter.phase("move")
            while True:
                if matching(arm.at, goals := self._goals(goal, arm.load), robot.continuous) is None:
                    if not self._advance(goals):
                        raise TaskError(Failure.NO_ROUTE, "the model has no route to the goal")
                elif goal.ndim == 1 or align(self._loop, arm, self._settings.tool_tolerance):
                    return
        finally:
            if unknown_load:
                arm.assume_load(None)

    def _pick(self, station: str, destination: str | None) -> None:
        """Return with the part held clear of `station`, in the best grip for `destination`."""
        arm = self._arm
        if arm.load is not None and self._workspace.inventory.source == station:
            return
        if arm.state.holding:
            raise TaskError(
                Failure.ALREADY_HOLDING,
                "the gripper already holds something, and will not be opened on it",
            )
        unreachable: set[bytes] = set()
        arm.open()
        start = arm.at  # so that the choice stands while the arm is on its way
        while arm.load is None:
            hold, candidates = self._choose_grasp(station, destination, start, unreachable)
            if (line := candidates.at(arm.at)) is None:
                self._reporter.phase("reach")
                if not self._advance(candidates.ends.joints, candidates.lines):
                    unreachable.update(map(key, candidates.ends.joints))
                continue
            if destination is None:
                self._form_habit(station, hold, True, candidates, line)
            self._announce(candidates, "grasp")
            pick = partial(Picking.pick, load=hold.load)
            if seating := self._at(station, line, Picking, pick, None):
                pose = self._workspace.stations[station].pose
                self._taken = _Taken(hold, pose, seating.site, seating.in_hand)
                self._workspace.took(station)
                self._lift(line, hold.load)

    def _place(self, station: str, is_last: bool) -> None:
        """Return with the part on `station`, and the tool clear of it."""
        arm = self._arm
        hold = self.hold
        assert hold is not None
        load = hold.load
        taken = self._taken if self._taken and self._taken.hold is hold else None
        in_hand = taken.in_hand if taken else InHand()
        set_down = partial(Placing.set_down, load=load, in_hand=in_hand)
        self._reporter.phase("carry")
        seating = None
        anew = False  # the approach that was chosen ahead, or by habit, has no route
        while seating is None:
            candidates = self._candidates_to_place(station, hold, anew)
            if line := candidates.at(arm.at):
                self._form_habit(station, hold, False, candidates, line)
                self._announce(candidates, "place")
                withdrawal = self._preparing(Segment(line.outward[0], None, at_station=True))
                seating = self._at(station, line, Placing, set_down, withdrawal)
            elif not self._advance(candidates.ends.joints, candidates.lines):
                if anew or len(candidates.lines) > 1:
                    raise TaskError(
                        Failure.NO_ROUTE, f"the model has no route to the {station} pose"
                    )
                anew = True
        if seating.moved and seating.site.blind and taken:  # it may be the pick that has
            self._sites.doubt(taken.site)
        if seating.rests and in_hand.centring != "unconfirmed":
            tool = self._workspace.cell.robot.tool_pose(arm.state.positions)
            grip = tool[:3, 3] - tool[:3, :3] @ in_hand.shift
            aim = self._workspace.stations[station].pose @ hold.grip.offset
            self._reporter.placed(float(np.linalg.norm(grip - aim[:3, 3])))
        self._confirmation.carried(self._lifted, in_hand.centring, seating.rests)
        arm.release()
        self._visit.released()
        self._workspace.left(station, load.declared)
        self._confirmation.released()
        self._intention = None
        if is_last:
            self._reporter.succeed()
        self._reporter.phase("withdraw")
        self._visit.leave()
        self._confirmation.withdrawn(self._lifted)

    def _choose_grasp(
        self,
        station: str,
        destination: str | None,
        start: Joints,
        unreachable: set[bytes],
        anew: bool = False,
    ) -> tuple[Hold, Candidates]:
        """Choose the grip and, looking ahead, the IK solution at each station."""
        self._loop.take_in_scene()
        belief = self._loop.belief
        planner = self._planner
        names = [station, destination] if destination else [station]
        self._intention = None
        habit = None if unreachable or anew else planner.habits.follow(names, belief)
        if habit:
            hold, found = habit
            picks = found[0]
            places = found[-1]
        else:
            choice = planner.stations.choose(station, destination, start, unreachable, belief)
            hold = choice.hold
            picks = choice.picks
            places = choice.places
        if destination is None:
            return hold, picks
        if not (ends := planner.choose_ends(picks.exits, places.ends, hold.load, belief)):
            if habit:
                return self._choose_grasp(station, destination, start, unreachable, anew=True)
            return hold, picks
        pick = picks.ending_at(ends[0])
        place = places.at(ends[1])
        assert pick is not None and place is not None
        if not habit:
            chosen = (station, picks, pick), (destination, places, place)
            planner.habits.form(hold, True, chosen, belief)
        self._intention = _Intention(
            destination, planner.stations, belief.faults, places.only(place)
        )
        return hold, picks.only(pick)

    def _form_habit(
        self, station: str, hold: Hold, picks: bool, among: Candidates, line: ApproachLine
    ) -> None:
        if len(among.lines) > 1:  # or else nothing was chosen here
            self._planner.habits.form(hold, picks, [(station, among, line)], self._loop.belief)

    def _candidates_to_place(self, station: str, hold: Hold, anew: bool) -> Candidates:
        self._loop.take_in_scene()
        belief = self._loop.belief
        intention = self._intention
        stands = station, self._planner.stations, belief.faults
        if not anew:
            if intention and (intention.station, intention.stations, intention.faults) == stands:
                return intention.candidates
            if habit := self._planner.habits.follow([station], belief, hold):
                return habit[1][0]
        candidates = self._planner.stations.candidates(station, hold, False, belief)
        if not candidates.lines:
            raise TaskError(Failure.NO_ROUTE, f"this grasp cannot reach the {station} pose")
        return candidates

    def _advance(self, goals: JointPath, then: Sequence[ApproachLine] = ()) -> bool:
        """Make one motion towards `goals`, where the lines `then` begin. False: no route."""
        load = self._arm.load
        if self._reporter.cycle.steps > self._edge_limit:
            raise TaskError(Failure.NO_ROUTE, f"the goal was not reached in {MAX_EDGES} steps")
        rating.check_carried(load, self._lifted, self._loop.belief, self._settings)
        descent = Segment(then[0].inward[0], load, at_station=True) if then else None
        reach = Reach(goals, [line.down for line in then])
        return self._loop.attempt(reach, self._preparing(descent)) is not Ending.NO_ROUTE

    def _announce(self, candidates: Candidates, phase: str) -> None:
        checker = self._workspace.checker(self._arm.load)
        self._planner.walls.judge([x.down for x in candidates.lines], checker, self._loop.belief)
        if candidates.risk:
            self._arm.supervisor.ask_leave(f"every way to {phase} the part")
        self._reporter.phase(phase)

    def _at(
        self,
        station: str,
        line: ApproachLine,
        kind: type[Seated],
        act: Callable[[Seated], object],
        meanwhile: Meanwhile,
    ) -> Seated | None:
        """Go in along `line` and `act` there. After a miss, come out again and return None."""
        arm = self._arm
        visit = self._visit
        tolerance = self._settings.tool_tolerance
        if arm.take_pause():
            self._sites.age()
        try:
            rail = visit.enter(line)
            seating = kind(
                self._workspace, arm, visit, self._sites, station, rail, tolerance, meanwhile
            )
            act(seating)
            return seating
        except DetourError:
            visit.leave()
        except OffTargetError:
            # A joint that is stuck within ξ of its command spoils the tool's pose without a miss.
            probe = JointProbe(arm.at - arm.state.positions)
            visit.leave()
            if self._loop.attempt(probe) in (Ending.ARRIVED, Ending.NO_ROUTE):
                raise
        except StationError as error:
            self._reporter.stopped_at(error.diagnosis)
            visit.leave()
            raise
        return None

    def _lift(self, line: ApproachLine, load: Part) -> None:
        """Lift the part or, after a miss, put it back and rise without it."""
        belief = self._loop.belief
        meanwhile = None
        # Until a lift has been made, the part's weight, and so the carry's timing, is unknown.
        if self._intention and belief.experience.is_proven(line.up, load):
            goals = self._intention.candidates.ends.joints
            meanwhile = partial(self._planner.prepare_route, line.exit, goals, load, belief)
        self._lifted = None
        holds = partial(self._confirmation.lifted, load)
        if self._visit.lift(lambda: self._reporter.cycle.failed_motions, holds, meanwhile):
            self._lifted = self._arm.weight
            rating.check_carried(load, self._lifted, self._loop.belief, self._settings)

    def _preparing(self, segment: Segment | None) -> Meanwhile:
        return partial(self._planner.prepare, segment, self._loop.belief) if segment else None
