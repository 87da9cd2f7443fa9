"""The executor: run a motion, and say whether it arrived, missed or met a fault."""

import logging
import statistics
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import Joints
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.driver import Driver, Reading
from cmax_ros.execution.executor import commands
from cmax_ros.execution.executor.attribution import assign_blame, edge_at, transitions
from cmax_ros.execution.executor.back_off import SAG, Retreat, reflex, unresponsive
from cmax_ros.execution.executor.contact import ContactGuard
from cmax_ros.execution.executor.feedback import ECHO, echoes, positions_of
from cmax_ros.execution.executor.follower import Follower
from cmax_ros.execution.executor.gripper import Fingers
from cmax_ros.execution.executor.monitor import Trigger, Watch
from cmax_ros.execution.executor.slow_joints import SlowJoints
from cmax_ros.execution.executor_settings import ExecutorSettings
from cmax_ros.execution.motion import ArmState, Motion, Outcome

logger = logging.getLogger(__name__)

LATCHED = {Failure.DRIVER_FAULT, Failure.STALE_FEEDBACK, Failure.UNRESPONSIVE, Failure.REFLEX}
JOLT = 0.4  # s in which an arm with an unknown set point takes up a new trajectory
PAUSES = 3  # for slow joints, in one motion
BRISK = 0.2  # rad/s; slower motions say little about the feedback's delay


class Executor:
    """Implements `Arm` on a driver. It judges by measurements, never by the controller's word."""

    def __init__(
        self,
        driver: Driver,
        robot: Robot,
        settings: ExecutorSettings | None = None,
        on_transition: Callable[[Transition], object] | None = None,
    ) -> None:
        self.settings = settings or ExecutorSettings()
        self.fault: TaskError | None = None  # motions are refused until `recover` clears it
        self.warnings: dict[str, str] = {}  # by topic; each is logged once
        self._driver, self._robot, self._on_transition = driver, robot, on_transition
        self._follower = Follower(driver, robot, self.settings)
        self._feedback = self._follower.feedback
        self._fingers = Fingers(driver, self._feedback, robot, self.settings.grip_timeout)
        self._latencies: deque[float] = deque(maxlen=5)
        self._slow_joints = SlowJoints(self._follower, robot, self.settings.xi)
        self._retreat: Retreat | None = None  # owed since a fault

    def state(self) -> ArmState:
        """Measure the arm."""
        self._feedback.trace.clear()
        return self._state(self._feedback.measure())

    def move(self, motion: Motion, meanwhile: Callable[[], object] | None = None) -> Outcome:
        """Carry out `motion`. Nothing is watched while `meanwhile` runs."""
        self._follower.cancelled.clear()
        self._feedback.trace.clear()
        facts: list[Transition] = []
        fault, began, swing = None, 0, 0.0
        try:
            origin = self._admit(motion)
            began = len(self._feedback.trace) - 1
            rest, swing = self._attempt(motion, origin, facts, meanwhile, PAUSES)
        except TaskError as error:
            fault = error
            if error.failure in LATCHED:
                self.fault = error
            rest = self._rest_after(error, motion)

        if self._on_transition is not None:
            for transition in facts:
                self._on_transition(transition)
        trace = self._feedback.trace[began:]
        times = np.array([reading.time - trace[0].time for reading in trace])
        positions = positions_of(trace).reshape(-1, len(rest))
        return Outcome(tuple(facts), times, positions, self._state(rest), fault, swing)

    def grasp(self, part: Part) -> ArmState:
        """Close the fingers. The state says whether they stopped on something."""
        self._refuse_if_faulted()
        self._fingers.close(part.size[1])
        return self.state()

    def release(self) -> ArmState:
        """Open the fingers, unless they hold something that was there at start-up."""
        self._refuse_if_faulted()
        self._fingers.open()
        return self.state()

    def cancel(self) -> None:
        """Stop the running motion. Any thread may call this."""
        self._follower.cancelled.set()

    def recover(self) -> None:
        """Clear the fault, then back off from the miss that came with it."""
        self._follower.cancelled.clear()
        with suppress(TaskError):  # replace a stale target, if the controller is up to hear it
            self._driver.stop()
        self._driver.recover()
        first = reading = self._feedback.read()
        while reading.fault is not None:
            if reading.time - first.time > self.settings.stall_timeout:
                raise reflex(reading)
            reading = self._feedback.read()
        retreat, self._retreat = self._retreat, None
        if retreat is not None and retreat.starts_near(reading.positions):
            self._back_off(retreat)
        self.fault = None

    def _admit(self, motion: Motion) -> Joints:
        """Check that `motion` may be sent, and return where the arm is."""
        self._refuse_if_faulted()
        origin = self._follower.locate()
        if self._feedback.trace[-1].fault is not None:
            raise reflex(self._feedback.trace[-1])
        commands.check(motion, self._robot, origin, max(self.settings.xi, SAG))
        return origin

    def _attempt(
        self,
        motion: Motion,
        origin: Joints,
        facts: list[Transition],
        meanwhile: Callable[[], object] | None,
        pauses: int,
    ) -> tuple[Joints, float]:
        """Run `motion`, add its transitions to `facts`; return where it rests, and its swing."""
        watch = self._watch(motion, origin)

        def interrupt(reading: Reading) -> bool:
            if motion.load is not None and self._fingers.dropped(reading):
                raise TaskError(Failure.PART_DROPPED, "the part has slipped out of the fingers")
            return watch.trips(reading)

        rest = self._follower.follow(watch.sent, interrupt, meanwhile)
        if rest is not None:
            self._learn_driver(watch, rest)
            facts += transitions(motion, watch.log(), len(motion.waypoints) - 1, rest)
            return rest, watch.swing(self._follower.latency)

        if pauses and watch.trigger == "error" and (waited := self._slow_joints.wait(watch)):
            for joint, speed in self._slow_joints.speeds.items():
                name = self._robot.joint_names[joint]
                self._warn(name, f"{name} keeps up with only {speed:.2f} rad/s: lower the speed")
            log = watch.log()
            facts += transitions(motion, log, edge_at(motion, float(log.phases[-1])), None)
            return self._attempt(waited, waited.trajectory.positions[0], facts, None, pauses - 1)
        return self._miss(watch, watch.trigger or "error", facts), 0.0

    def _watch(self, motion: Motion, origin: Joints) -> Watch:
        settings, follower = self.settings, self._follower
        set_point = follower.set_point(origin)
        sent = commands.command(motion, self._robot, set_point)
        guard = None
        if settings.contact_guard and self._feedback.trace[-1].efforts is not None:
            doubt = 0.0 if self._latencies else settings.max_latency
            armed_after = JOLT if set_point is None else 0.0
            guard = ContactGuard(motion, sent, self._robot, settings, doubt, armed_after)
        latency = follower.latency if self._latencies else None
        return Watch(motion, sent, origin, settings, guard, latency, self._feedback.noise)

    def _miss(self, watch: Watch, trigger: Trigger, facts: list[Transition]) -> Joints:
        """Blame an edge and back off. A driver that moved nothing teaches nothing."""
        last = self._feedback.trace[-1]
        if not watch.moved() and not watch.strained(self._robot.effort) and last.fault is None:
            if trigger == "reflex":
                raise TaskError(
                    Failure.DRIVER_FAULT, "the controller refused the trajectory: is it active?"
                )
            if not self._follower.responds():
                raise unresponsive()

        watch.review_latency()
        blame = assign_blame(watch, trigger, self._robot.effort)
        retreat = Retreat.after(watch, blame, self._robot, self.settings)
        rest = last.positions
        try:
            if trigger == "reflex":
                self._retreat = retreat
                raise reflex(last)
            rest = self._back_off(retreat)
        finally:
            facts += transitions(watch.motion, watch.log(), blame.edge + 1, rest, blame)
        self._warn_if_xi_is_small(rest)
        return rest

    def _back_off(self, retreat: Retreat) -> Joints:
        self._retreat = retreat
        try:
            rest = retreat.run(self._follower, self._robot, self.settings.xi)
        except TaskError as error:
            if error.failure not in LATCHED:
                self._retreat = None
            raise
        self._retreat = None
        return rest

    def _learn_driver(self, watch: Watch, rest: Joints) -> None:
        """Take the feedback's delay, and signs of an echo, from a motion that arrived."""
        if np.abs(watch.sent.velocities).max() > BRISK:
            self._latencies.append(watch.fit_latency()[0])
            self._follower.latency = statistics.median(self._latencies)
        if watch.moved() and echoes(rest, watch.sent.positions[-1]):
            self._warn("echo", ECHO)

    def _warn_if_xi_is_small(self, rest: Joints) -> None:
        set_point, xi = self._follower.set_point(rest), self.settings.xi
        if set_point is not None and xi < SAG:
            usual = np.abs(rest - set_point).max() + 3 * self._feedback.noise
            if usual > xi:
                self._warn("xi", f"xi ({xi:g} rad) is under the arm's normal error ({usual:.3f})")

    def _warn(self, topic: str, text: str) -> None:
        if topic not in self.warnings:
            self.warnings[topic] = text
            logger.warning(text)

    def _refuse_if_faulted(self) -> None:
        if self.fault is not None:
            raise self.fault.with_traceback(None)

    def _rest_after(self, fault: TaskError, motion: Motion) -> Joints:
        """Return the best knowledge of where a stopped arm is."""
        if fault.failure not in LATCHED:
            with suppress(TaskError):
                return self._feedback.settle(self.settings.settle_timeout)
        latest = self._feedback.latest
        return motion.waypoints[0] if latest is None else latest.positions

    def _state(self, positions: Joints) -> ArmState:
        latest = self._feedback.latest
        if latest is None:
            return ArmState(0.0, positions, holding=False)
        return ArmState(latest.time, positions, self._fingers.holding(latest))
