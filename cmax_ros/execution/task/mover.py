"""Send motions to the arm, and keep track of where it is, what it holds and what that cost."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cmax_ros.arm.explanations.payload import MassEstimate
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.trajectory.primitives import rows_at
from cmax_ros.arrays import Array, JointPath, Joints
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.ilc.corrections import Corrections
from cmax_ros.execution.motion import ArmState, Motion, Outcome
from cmax_ros.execution.observer import Observer
from cmax_ros.execution.report import CycleReport, MissReport
from cmax_ros.execution.task.learner import Learner
from cmax_ros.execution.task.session import Link
from cmax_ros.execution.task_settings import TaskSettings

SAME_PLACE = 0.025  # rad; an arm this near to a waypoint is taken to be at it
REPORT_PERIOD = 0.025  # s between the rows of a report's carry path
UNMOVED = 0.005  # rad
CORRECTIONS = 4
AIM = 0.6  # share of the tool's tolerance that corrections aim for


class Mover:
    """The task loop's hold on the arm."""

    def __init__(
        self,
        link: Link,
        robot: Robot,
        learner: Learner,
        settings: TaskSettings,
        observers: Sequence[Observer],
    ) -> None:
        self.link, self._arm, self.robot = link, link.arm, robot
        self._learner, self._settings, self._observers = learner, settings, observers
        self.corrections = Corrections(robot, settings.speed)
        self.at: Joints = np.full(len(robot.joint_names), np.inf)  # where the arm was last sent
        self.state = ArmState(0.0, self.at, holding=False)  # as last measured
        self.load: Part | None = None
        self._is_open = False
        self._weight: MassEstimate | None = None  # of the load, at its lift
        self.report = CycleReport()
        self.last: Outcome | None = None
        self.tracking_error = 0.0  # rad, root mean square over the last motion

    def locate(self) -> None:
        """Measure the arm, which may have been moved or have been stopped on its way."""
        self._rest(self.link.state(), self.at[None])
        self.link.take_wait()
        self._is_open = False
        if not self.state.holding:
            self.load = None  # somebody has taken it

    def follow(
        self, motion: Motion, meanwhile: Callable[[], object] | None = None, hold: bool = False
    ) -> bool:
        """Carry out `motion`, and return whether it arrived. `hold` keeps a tool correction."""
        for observer in self._observers:
            observer.planned(motion)
        outcome = self._move(
            replace(motion, offsets=self.corrections.learned.offsets(motion, hold)), meanwhile
        )
        self.report.steps += len(outcome.transitions)
        for observer in self._observers:
            observer.executed(motion, outcome)
        self._learner.learn(outcome.transitions)
        return self._conclude(motion, outcome)

    def align(self) -> TaskError | None:
        """Bring the measured tool pose to where the arm was sent, or return why not."""
        corrections, pinned = self.corrections, self._learner.belief.faults.pinned
        before = corrections.offset(self.at)
        for left in range(CORRECTIONS, -1, -1):
            distance, change = corrections.tool_error(self.at, self.state.positions, pinned)
            if distance <= self._settings.tool_tolerance * (AIM if left else 1.0):
                return None
            offset = corrections.offset(self.at) + change if left else before
            nudge = corrections.nudge(self.at, offset, self.load)
            self._conclude(nudge, self._move(nudge, None))
        return TaskError(
            Failure.TOOL_OFF_TARGET,
            f"the tool stays {1000 * distance:.0f} mm off its target, despite corrections",
        )

    def open(self) -> None:
        """Open the empty fingers, unless they are known to be open."""
        if not self._is_open:
            self.release()

    def grasp(self, part: Part) -> None:
        self._is_open = False
        self._grip(lambda: self._arm.grasp(part))
        if not self.state.holding:
            self.release()
            raise TaskError(Failure.GRASP_FAILED, "the fingers closed on nothing: is a part there?")
        self.load, self._weight = part, None

    def release(self) -> None:
        self._grip(self._arm.release)
        self.load, self._is_open = None, True

    def weigh(self) -> None:
        """On a real arm, weigh the part by the lift that has just ended."""
        if self._settings.real and self.last is not None:
            self._weight = self._learner.belief.weigh(self.last.transitions)
            self.check_payload()

    def check_payload(self) -> None:
        """Refuse to carry a load that is surely above a real arm's rating."""
        rated, weight = self._settings.rated_payload, self._weight
        if self.load is None or not (self._settings.real and rated):
            return
        least = self._learner.belief.faults.least_mass(self.load)
        least = least if weight is None else weight.mass - 3 * weight.deviation
        if least > rated:
            raise TaskError(
                Failure.OVER_PAYLOAD,
                f"the part weighs at least {least:.1f} kg, above the arm's rated {rated:g} kg",
            )

    def _move(self, motion: Motion, meanwhile: Callable[[], object] | None) -> Outcome:
        def once_started() -> None:
            if self.link.supervision.cancelled():
                self._arm.cancel()
            elif meanwhile is not None:
                meanwhile()

        sent = self.corrections.trimmed(motion)
        outcome = self.last = self.link.call(lambda: self._arm.move(sent, once_started))
        self.corrections.learned.update(motion, outcome)
        if outcome.missed:
            edge = outcome.transitions[-1]
            start, end, stop = np.array([edge.start, edge.predicted, edge.known_miss.measured])
            self.report.failed_motions += 1
            self.report.misses.append(MissReport(start=start, predicted=end, stopped=stop))
        if len(outcome.times):
            path = motion.trajectory
            errors = outcome.trace - rows_at(path.times, path.positions, outcome.times)
            self.tracking_error = float(np.sqrt(np.mean(errors**2)))
        if motion.load is not None:
            carried = self.report.carry_path.reshape(-1, len(self.at))
            self.report.carry_path = np.vstack([carried, _thinned(outcome)])
        return outcome

    def _conclude(self, motion: Motion, outcome: Outcome) -> bool:
        """Note where `motion` left the arm, and deal with a fault or a spent budget."""
        if not (outcome.missed or outcome.fault):
            self.at, self.state = motion.waypoints[-1], outcome.state
            return True
        self._rest(outcome.state, motion.waypoints)
        budget = self._settings.max_failures
        spent = outcome.missed and self.report.failed_motions >= budget
        if outcome.fault is not None:
            if outcome.fault.failure == Failure.PART_DROPPED:
                self.load = None
            self.link.recover(outcome.fault)
            self._rest(self.link.state(), motion.waypoints)
        if spent:
            raise TaskError(Failure.BUDGET_SPENT, f"the budget of {budget} failed motions is spent")
        return False

    def _rest(self, state: ArmState, waypoints: Array) -> None:
        self.state, robot = state, self.robot
        apart = np.abs(waypoints - state.positions).max(axis=1)
        if apart.min() < SAME_PLACE:
            self.at = waypoints[apart.argmin()]
        else:
            self.at = np.clip(state.positions, robot.lower, robot.upper)

    def _grip(self, call: Callable[[], ArmState]) -> None:
        """Move the fingers. After a fault, try again only if the arm is still where it was."""
        while True:
            try:
                self.state = self.link.call(call)
                return
            except TaskError as fault:
                self.link.recover(fault)
            before = self.state.positions
            self._rest(self.link.state(), self.at[None])
            if np.abs(self.state.positions - before).max() > UNMOVED:
                raise TaskError(
                    Failure.TOOL_OFF_TARGET, "the arm moved during the fault: send the goal again"
                )


def _thinned(outcome: Outcome) -> JointPath:
    """Return the first reading of each REPORT_PERIOD, and the last of all."""
    firsts = np.unique(outcome.times // REPORT_PERIOD, return_index=True)[1]
    return np.vstack([outcome.trace[firsts], outcome.trace[-1:]])
