"""Send motions to the arm, and keep track of where it is, what it holds and what that cost."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.spatial.transform import Rotation

from cmax_ros.arm.explanations.weighing import Weight
from cmax_ros.arm.robot import Robot
from cmax_ros.arm.shapes import Part
from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.arrays import Array, JointPath, Joints, Pose
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution import commands
from cmax_ros.execution.ilc import LearningControl
from cmax_ros.execution.learner import Learner
from cmax_ros.execution.motion import Arm, ArmState, Motion, Outcome
from cmax_ros.execution.observer import Observer
from cmax_ros.execution.report import CycleReport, MissReport
from cmax_ros.execution.supervision import Supervision
from cmax_ros.execution.task_settings import TaskSettings

Result = TypeVar("Result")

SAME_PLACE = 0.025  # rad; an arm this near to a waypoint is taken to be at it
RESUMABLE = {Failure.REFLEX, Failure.DRIVER_FAULT, Failure.STALE_FEEDBACK, Failure.UNRESPONSIVE}
REPORT_PERIOD = 0.025  # s between the rows of a report's carry path
UNMOVED = 0.005  # rad
RECOVERIES = 10  # in a row; backing out of an overload can trip the reflex again
CORRECTIONS = 4
CORRECTION_SECONDS = 0.3  # at full speed
LARGEST_CORRECTION = 0.045  # rad
TOOL_RADIUS = 0.1  # m; a turn of the tool counts as the distance it moves a point this far out


class Mover:
    """The task loop's hold on the arm."""

    def __init__(
        self,
        arm: Arm,
        robot: Robot,
        learner: Learner,
        settings: TaskSettings,
        supervision: Supervision,
        observers: Sequence[Observer],
    ) -> None:
        self._arm, self.robot, self._learner, self._settings = arm, robot, learner, settings
        self._supervision, self._observers = supervision, observers
        self.control = LearningControl(robot)
        self.at: Joints = np.full(len(robot.joint_names), np.inf)  # where the arm was last sent
        self.state = ArmState(0.0, self.at, holding=False)  # as last measured
        self.load: Part | None = None
        self._is_open = False
        self._weight: Weight | None = None  # of the load, at its lift
        self.report = CycleReport()
        self._trim = np.zeros(len(robot.joint_names))  # rad; cancels the empty arm's steady error
        self.last: Outcome | None = None
        self.tracking_error = 0.0  # rad, root mean square over the last motion
        self._idle_since = time.perf_counter()

    def locate(self) -> None:
        """Measure the arm, which may have been moved or have been stopped on its way."""
        self._idle_since = time.perf_counter()
        self._rest(self._persist(self._arm.state), self.at[None])
        self._is_open = False
        if not self.state.holding:
            self.load = None  # somebody has taken it

    def follow(
        self, motion: Motion, meanwhile: Callable[[], object] | None = None, hold: bool = False
    ) -> bool:
        """Carry out `motion`, and return whether it arrived. `hold` keeps a tool correction."""
        for observer in self._observers:
            observer.planned(motion)
        outcome = self._move(replace(motion, offsets=self.control.offsets(motion, hold)), meanwhile)
        self.report.steps += len(outcome.transitions)
        for observer in self._observers:
            observer.executed(motion, outcome)
        self._learner.learn(outcome.transitions)
        return self._conclude(motion, outcome)

    def align(self) -> TaskError | None:
        """Bring the measured tool pose to where the arm was sent, or return why not."""
        tolerance, pose = self._settings.tool_tolerance, self.robot.tool_pose(self.at)
        before = self._trim + self.control.held_offset(self.at)
        for attempt in range(CORRECTIONS + 1):
            error = _pose_error(self.robot.tool_pose(self.state.positions), pose)
            distance = max(np.linalg.norm(error[:3]), np.linalg.norm(error[3:]))
            if distance <= tolerance * (0.6 if attempt < CORRECTIONS else 1.0):
                return None
            if attempt < CORRECTIONS:
                self._nudge(self._correction(error))
        self._nudge(before - self._trim - self.control.held_offset(self.at))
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
            self._weight = self._learner.insight.weigh(self.last.transitions)
            self.check_payload()

    def check_payload(self) -> None:
        """Refuse to carry a load that is surely above a real arm's rating."""
        rated, weight = self._settings.rated_payload, self._weight
        if self.load is None or not (self._settings.real and rated):
            return
        least = self._learner.insight.least_mass(self.load)
        least = least if weight is None else weight.mass - 3 * weight.deviation
        if least > rated:
            raise TaskError(
                Failure.OVER_PAYLOAD,
                f"the part weighs at least {least:.1f} kg, above the arm's rated {rated:g} kg",
            )

    def retest(self, what: str) -> None:
        """Allow a motion that is expected to fail. On a real arm, that takes a `resume`."""
        if self._settings.real:
            error = TaskError(Failure.NO_ROUTE, f"no route is left: {what} is expected to fail")
            if not self._settings.wait_for_resume:
                raise error
            self._pause(error)

    def _correction(self, error: Array) -> Joints:
        """Return each joint's own shortfall, plus what makes up for those that are stuck."""
        free = np.ones(len(self.at), dtype=bool)
        free[list(self._learner.insight.pinned)] = False
        jacobian = self.robot.jacobian(self.at) * free
        jacobian[3:] *= TOOL_RADIUS
        shortfall = (self.at - self.state.positions) * free
        return shortfall + np.linalg.lstsq(jacobian, error - jacobian @ shortfall, rcond=1e-2)[0]

    def _nudge(self, change: Joints) -> None:
        """Shift the command. What the empty arm needs is kept; what a load needs is not."""
        held, trim = self.control.held_offset(self.at), self._trim
        wanted = np.clip(trim + held + change, -LARGEST_CORRECTION, LARGEST_CORRECTION) - trim
        if self.load is None:
            self._trim, shift = trim + wanted - held, wanted - held
            held, wanted = held - shift, held
        ramp = commands.straight(held, wanted, CORRECTION_SECONDS / np.sqrt(self._settings.speed))
        still = np.zeros_like(ramp.positions)
        efforts = np.full_like(still, np.nan)
        motion = Motion(
            np.array([self.at, self.at]),
            ramp.times[[0, -1]],
            Trajectory(ramp.times, self.at + still, still, still),
            efforts,
            self.load,
            touches=True,
            offsets=ramp.positions,
        )
        self._conclude(motion, self._move(motion, None))

    def _move(self, motion: Motion, meanwhile: Callable[[], object] | None) -> Outcome:
        def once_started() -> None:
            if self._supervision.cancelled():
                self._arm.cancel()
            elif meanwhile is not None:
                meanwhile()

        sent = motion
        if self._trim.any():
            offsets = 0 * motion.trajectory.positions if motion.offsets is None else motion.offsets
            sent = replace(motion, offsets=offsets + self._trim)
        outcome = self.last = self._timed(lambda: self._arm.move(sent, once_started))
        self.control.update(motion, outcome)
        if outcome.missed:
            edge = outcome.transitions[-1]
            start, end, stop = np.array([edge.start, edge.predicted, edge.known_miss.measured])
            self.report.failed_motions += 1
            self.report.misses.append(MissReport(start=start, predicted=end, stopped=stop))
        if len(outcome.times):
            path = motion.trajectory
            errors = outcome.trace - commands.rows_at(path.times, path.positions, outcome.times)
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
            self._recover(outcome.fault)
            self._rest(self._persist(self._arm.state), motion.waypoints)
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
                self.state = self._timed(call)
                return
            except TaskError as fault:
                self._recover(fault)
            before = self.state.positions
            self._rest(self._persist(self._arm.state), self.at[None])
            if np.abs(self.state.positions - before).max() > UNMOVED:
                raise TaskError(
                    Failure.TOOL_OFF_TARGET, "the arm moved during the fault: send the goal again"
                )

    def _persist(self, call: Callable[[], ArmState]) -> ArmState:
        """Make `call` to the arm, again after each fault that is recovered from."""
        while True:
            try:
                return self._timed(call)
            except TaskError as fault:
                self._recover(fault)

    def _recover(self, fault: TaskError) -> None:
        """Return once `fault` is cleared; raise it if nobody can clear it."""
        settings = self._settings
        unasked = 0 if settings.real else RECOVERIES  # a simulation with nobody to ask
        while fault.failure in RESUMABLE:
            if settings.wait_for_resume:
                self._pause(fault)
            elif fault.failure != Failure.REFLEX or (unasked := unasked - 1) < 0:
                break
            try:
                return self._timed(self._arm.recover)
            except TaskError as again:
                fault = again
        raise fault

    def _pause(self, cause: TaskError) -> None:
        def announce() -> None:
            for observer in self._observers:
                observer.paused(cause)

        self._supervision.pause(announce)
        self._idle_since = time.perf_counter()

    def _timed(self, call: Callable[[], Result]) -> Result:
        """Make `call` to the arm, counting the time since the last as waiting for the planner."""
        self._supervision.check()
        self.report.planning_seconds += time.perf_counter() - self._idle_since
        try:
            return call()
        finally:
            self._idle_since = time.perf_counter()


def _thinned(outcome: Outcome) -> JointPath:
    """Return the first reading of each REPORT_PERIOD, and the last of all."""
    firsts = np.unique(outcome.times // REPORT_PERIOD, return_index=True)[1]
    return np.vstack([outcome.trace[firsts], outcome.trace[-1:]])


def _pose_error(measured: Pose, target: Pose) -> Array:
    """Return the shift, in m, and the turn, scaled by TOOL_RADIUS, from `measured` to `target`."""
    turn = Rotation.from_matrix(target[:3, :3] @ measured[:3, :3].T).as_rotvec()
    return np.concatenate([target[:3, 3] - measured[:3, 3], TOOL_RADIUS * turn])
