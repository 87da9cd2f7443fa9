"""The task's hold on the arm: where it is, what it holds, and the offsets of its command."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

import numpy as np

from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.transition import MassEstimate, Transition
from cmax_ros.arrays import JointPath, Joints
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.ilc.corrections import Corrections
from cmax_ros.execution.motion import Arm, ArmState, Motion, Outcome
from cmax_ros.execution.task.cancel_token import CancelToken
from cmax_ros.execution.task.plans import (
    SAME_PLACE,
    Ending,
    Given,
    Glide,
    MotionPlan,
    Nudge,
    Situation,
    Slide,
)
from cmax_ros.execution.task.reporter import Reporter
from cmax_ros.execution.task.supervisor import Supervisor
from cmax_ros.execution.task_settings import TaskSettings

MOVED = "the arm moved during the fault: send the goal again"
UNMOVED = 0.005  # rad
PAUSE = 30.0  # s at rest, in which somebody may have changed the cell


class ArmSession:
    """Sends plans and grips to `arm`. Each method raises TaskError on a fault that stays."""

    def __init__(
        self,
        arm: Arm,
        robot: Robot,
        settings: TaskSettings,
        token: CancelToken,
        reporter: Reporter,
    ) -> None:
        self.at: Joints = np.full(len(robot.joint_names), np.inf)  # where the arm was last sent
        self.state = ArmState(0.0, self.at, holding=False)  # as last measured
        self.load: Part | None = None
        self.attempted: tuple[Transition, ...] = ()  # in the last motion that had any edges
        self.touched: Joints | None = None  # measured where the last motion met its station
        self.gave_way = False  # or rather something that bore nothing
        self.reaction: Joints | None = None  # Nm that it put on the joints, if it was leant on
        self.way = np.empty(0), np.empty(0)  # the times and the joints measured in that motion
        self.weight: MassEstimate | None = None  # of what the tool bore, as last weighed
        self.unweighed: list[Transition] = []  # misses since which nothing has shown the part
        self.corrections = Corrections(robot, settings.speed)
        self.supervisor = Supervisor(arm, settings, token, reporter)
        self._arm = arm
        self._robot = robot
        self._budget = settings.max_failures
        self._token = token
        self._reporter = reporter
        self._is_open = False
        self._missed = False
        self._paused = False
        self._identity: Mapping[str, Any] | None = None  # for an executor that knows nothing
        self._background = ThreadPoolExecutor(1, "cmax_planning")
        self._jobs: list[Future[object]] = []

    @property
    def situation(self) -> Situation:
        """What a plan starts from."""
        return Situation(
            self.at, self.state.positions, self.load, self._missed, self.state.unit_guessed
        )

    def locate(self) -> None:
        """Measure the arm, which may have been moved or have been stopped on its way."""
        self._rest(self.supervisor.measure(), self.at[None])
        if (identity := self._identity) is not None and not (identity and self.state.identified):
            self.supervisor.call(lambda: self._arm.recall(identity))
            self._identity = identity or None
        self.corrections.bound(self.state.xi)
        self.supervisor.take_wait()
        self._is_open = False
        if not self.state.holding:
            self.load = None  # somebody has taken it

    def take_pause(self) -> bool:
        """Say whether the arm has stood for long, since this was last asked."""
        paused = self._paused
        self._paused = False
        return paused

    def remind(self, identity: Mapping[str, Any] | None) -> None:
        """Have an executor that knows nothing of the arm start from `identity`, at each goal."""
        self._identity = identity

    def assume_load(self, part: Part | None) -> None:
        """Take what the fingers hold, which the task did not grasp, to be `part`."""
        self.load = part

    def execute(self, plan: MotionPlan, meanwhile: Callable[[], object] | None) -> Outcome:
        """Carry out `plan`. `meanwhile` runs on another thread, so that the arm stays watched."""
        motion = plan.motion
        self.touched = None
        if motion is None:
            return Outcome((), np.empty(0), np.empty((0, len(self.at))), self.state)
        if plan.misgiving:
            self.supervisor.ask_leave(plan.misgiving)
        if isinstance(plan.target, Nudge):
            outcome = self._as_part_of_last_edge(motion, self._send(motion, None))
            if outcome.missed:
                self._reporter.planned(motion)
                self._reporter.executed(motion, outcome)
        else:
            self._reporter.planned(motion)
            sent = motion
            if not isinstance(plan.target, Given):  # which is sent as it came
                hold = isinstance(plan.target, Slide | Glide)
                sent = replace(motion, offsets=self.corrections.offsets(motion, hold))
            outcome = self._send(sent, meanwhile, not isinstance(plan.target, Glide | Given))
            self._reporter.executed(motion, outcome)
        self.attempted = outcome.transitions or self.attempted
        self._missed = outcome.missed
        self.touched = outcome.touched
        self.gave_way = outcome.gave_way
        self.reaction = outcome.reaction
        self.way = outcome.times, outcome.trace
        if outcome.transitions:
            self.weight = outcome.weight
        if outcome.state.judged_by or (outcome.weight and outcome.weight.is_something):
            self.unweighed = []
        elif outcome.missed and motion.load is not None:
            self.unweighed.append(outcome.transitions[-1])
        return outcome

    def conclude(self, plan: MotionPlan, outcome: Outcome) -> Ending:
        """Note where `plan` left the arm, and deal with a fault or a spent budget."""
        while self._jobs:
            self._jobs.pop().result()  # any error of theirs, now that the outcome has been learned
        if outcome.arrived or plan.motion is None:
            self.at = plan.end if outcome.touched is None else outcome.state.positions
            self.state = outcome.state
            return Ending.ARRIVED
        self._rest(outcome.state, plan.motion.waypoints)
        if outcome.fault is not None:
            if outcome.fault.failure == Failure.PART_DROPPED:
                self.load = None
            self.supervisor.recover(outcome.fault)
            self._rest(self.supervisor.measure(), plan.motion.waypoints)
        if outcome.missed and self._reporter.cycle.failed_motions >= self._budget:
            raise TaskError(
                Failure.BUDGET_SPENT, f"the budget of {self._budget} failed motions is spent"
            )
        return Ending.MISSED if outcome.missed else Ending.INTERRUPTED

    def try_out(self, motion: Motion) -> bool:
        """Say whether `motion` arrives. It is an experiment, so a miss is no failed motion."""
        outcome = self._send(motion, None)
        self._rest(outcome.state, motion.waypoints[-1:] if outcome.arrived else motion.waypoints)
        if outcome.fault is not None:
            self.supervisor.recover(outcome.fault)
            self._rest(self.supervisor.measure(), motion.waypoints)
        return outcome.arrived

    def open(self) -> None:
        """Open the empty fingers, unless they are known to be open."""
        if not self._is_open:
            self.release()

    def grasp(self, part: Part) -> bool:
        """Close on `part`. If the tool finds nothing, open it again and say False."""
        self._is_open = False
        self._grip(lambda: self._arm.grasp(part))
        if not self.state.holding:
            self.release()
            return False
        self.load = part
        self.weight = None
        self.unweighed = []
        self._reporter.grasped(self.state.positions)
        return True

    def adopt(self, part: Part) -> None:
        """Take over `part`, which is in the hand already. Raises TaskError if nothing is."""
        self.locate()
        self._grip(lambda: self._arm.adopt(part))
        if not self.state.holding:
            self.release()
            raise TaskError(Failure.GRASP_FAILED, "the gripper holds nothing")
        self.load = part

    def release(self) -> None:
        """Open the fingers."""
        self._grip(self._arm.release)
        self.load = self.weight = None
        self._is_open = True

    def forget(self) -> None:
        """Drop the offsets learned on each route and, at the next goal, the arm's identity."""
        self._identity = {}
        self.corrections.forget()

    def close(self) -> None:
        """Wait for any planning that is still going on in the background."""
        self._background.shutdown()

    def _send(
        self, motion: Motion, meanwhile: Callable[[], object] | None, repeats: bool = True
    ) -> Outcome:
        """ILC learns only from a motion that `repeats`; one at a station differs each time."""

        def started() -> None:
            if self._token.stops_motion():  # the executor forgets a cancel that came just before
                self._arm.cancel()
            elif meanwhile is not None:
                self._jobs.append(self._background.submit(meanwhile))

        sent = self.corrections.trimmed(motion)
        try:
            outcome = self.supervisor.call(lambda: self._arm.move(sent, started))
        finally:
            wait(self._jobs)  # they share the agent, which is about to learn
        self._identity = outcome.identity or self._identity
        self.corrections.update(motion, outcome if repeats else replace(outcome, phases=None))
        if motion.load is not None:
            self._reporter.carried(outcome)
        return outcome

    def _as_part_of_last_edge(self, nudge: Motion, outcome: Outcome) -> Outcome:
        """A nudge is no edge of its own: its miss belongs to the edge that led there."""
        if not outcome.missed or nudge.offsets is None:
            return replace(outcome, transitions=())
        failure = outcome.transitions[-1]
        change = nudge.offsets[-1] - nudge.offsets[0]
        last = self.attempted[-1] if self.attempted else None
        led_here = last is not None and np.array_equal(last.predicted, failure.predicted)
        start = last.start if last and led_here else failure.predicted - change - UNMOVED
        miss = replace(failure.known_miss, velocity=change / nudge.trajectory.duration)
        return replace(outcome, transitions=(replace(failure, start=start, miss=miss),))

    def _rest(self, state: ArmState, waypoints: JointPath) -> None:
        self._paused |= state.time - self.state.time > PAUSE
        self.state = state
        apart = np.abs(waypoints - state.positions).max(axis=1)
        if apart.min() < SAME_PLACE:
            self.at = waypoints[apart.argmin()]
        else:
            self.at = np.clip(state.positions, self._robot.lower, self._robot.upper)

    def _grip(self, call: Callable[[], ArmState]) -> None:
        """Move the fingers. After a fault, try again only if the arm is still where it was."""
        while True:
            try:
                self.state = self.supervisor.call(call)
                return
            except TaskError as fault:
                self.supervisor.recover(fault)
            before = self.state.positions
            self._rest(self.supervisor.measure(), self.at[None])
            if np.abs(self.state.positions - before).max() > UNMOVED:
                raise TaskError(Failure.TOOL_OFF_TARGET, MOVED)
