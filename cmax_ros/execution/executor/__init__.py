"""The executor: run a motion, and say whether it arrived, missed or met a fault.

Everything in this folder runs in the executor node, next to the driver.
"""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import Joints
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.driver import Driver, Reading
from cmax_ros.execution.executor import commands
from cmax_ros.execution.executor.attribution import edge_at, locate_onset, transitions, with_push
from cmax_ros.execution.executor.back_off import SAG, BackOff
from cmax_ros.execution.executor.echo import echo_warning, echoes
from cmax_ros.execution.executor.evidence import died_of_contact, miss_stands
from cmax_ros.execution.executor.faults import LATCHED, TakeoverError, reflex, unresponsive
from cmax_ros.execution.executor.feedback import EXACT, efforts_of, positions_of
from cmax_ros.execution.executor.follower import Follower
from cmax_ros.execution.executor.gripper import GripperControl, judged_by
from cmax_ros.execution.executor.guarded import GuardedMove
from cmax_ros.execution.executor.identity import Identity
from cmax_ros.execution.executor.monitor import TrackingMonitor
from cmax_ros.execution.executor.slow_joints import SlowJoints
from cmax_ros.execution.executor.weighing import Weighing
from cmax_ros.execution.executor_settings import ExecutorSettings
from cmax_ros.execution.motion import ArmState, Motion, Outcome
from cmax_ros.execution.profile import GripperProfile

logger = logging.getLogger(__name__)

LOST = "the tool does not bear the part's weight: it has been lost, or was never taken"
PAUSES = 3  # for slow joints, in one motion
SPRING = 0.3  # share of ξ by which an arm may spring up when it lets go


class Executor:
    """Implements `Arm` on a driver. It judges by measurements, never by the controller's word."""

    def __init__(
        self,
        driver: Driver,
        robot: Robot,
        settings: ExecutorSettings | None = None,
        on_transition: Callable[[Transition], object] | None = None,
        gripper: GripperProfile | None = None,
    ) -> None:
        """`on_transition` hears of each attempted edge. `gripper` has the hand's peculiarities."""
        self.settings = settings or ExecutorSettings()
        self.fault: TaskError | None = None  # motions are refused until `recover` clears it
        self.warnings: dict[str, str] = {}  # by topic; each is logged once
        # Hears where an application's trajectory has arrived, before anything is learned from it.
        self.on_arrival: Callable[[Joints], object] = lambda _: None
        self._driver = driver
        self._robot = robot
        self._on_transition = on_transition
        self._follower = Follower(driver, robot, self.settings)
        self._feedback = self._follower.feedback
        self._senses = self._follower.senses
        self._identity = Identity(self._follower)
        timeout = self.settings.grip_timeout
        self._gripper = GripperControl(driver, self._feedback, robot, timeout, gripper)
        self._weighing = Weighing(self._senses)
        self._slow_joints = SlowJoints(self._follower, robot, self.settings.xi)
        self._owed: BackOff | None = None  # since a fault
        self._echo_tested = False
        self._touched: Joints | None = None  # where the newest motion met its station
        self._gave_way = False
        self._reaction: Joints | None = None

    def state(self) -> ArmState:
        """Measure the arm, wherever others have left it. Raises TaskError if the driver fails."""
        self._feedback.restart()
        self._feedback.take_over()
        self._feedback.read()
        with self._watching_for_takeover():
            return self._state(self._feedback.measure())

    def move(self, motion: Motion, started: Callable[[], object] | None = None) -> Outcome:
        """Carry out `motion`, and return what happened. A fault is part of that, and not raised.

        `started` is called once the motion has been sent, and must return at once.
        """
        self._follower.cancelled.clear()
        self._feedback.restart()
        facts: list[Transition] = []
        began = 0
        fault = arrived = self._touched = self._reaction = None
        self._gave_way = False
        try:
            origin = self._admit(motion)
            began = len(self._feedback.trace) - 1
            rest, arrived = self._attempt(motion, origin, facts, started, PAUSES)
            weighed = self._gripper.blind and motion.trajectory.original is None
            if motion.load and weighed and self._weighing.lacks(motion.load):
                facts[:] = [fact for fact in facts if fact.miss is None]  # it touched nothing
                self._gripper.lose()
                raise TaskError(Failure.PART_DROPPED, LOST)
        except TaskError as error:
            fault = error
            if error.failure in LATCHED:
                self.fault = error
            rest = self._rest_after(error, motion)

        weight = self._senses.weigh()
        if motion.load is not None and weight:
            facts = [replace(fact, weight=weight) for fact in facts]
        if self._on_transition is not None:
            for transition in facts:
                self._on_transition(transition)
        trace = self._feedback.trace[began:]
        phases = None
        if arrived is not None and arrived.motion is motion and not self._identity.sag_changed:
            late = self._follower.latency or 0.0
            phases = np.maximum.accumulate([0.0, *(each.progress - late for each in trace[1:])])
        state = self._state(rest)
        if self._gripper.silent_at_rest:  # its width is from before the motion
            state = replace(state, judged_by=None)
        return Outcome(
            tuple(facts),
            np.array([reading.time - trace[0].time for reading in trace]),
            positions_of(trace).reshape(-1, len(rest)),
            state,
            fault,
            0.0 if arrived is None else arrived.error_range(self._follower.latency or 0.0),
            phases,
            efforts_of(trace),
            self._identity.news(),
            self._follower.sag.compliance(motion.load),
            self._touched,
            weight,
            self._follower.latency,
            self._gave_way,
            self._reaction,
        )

    def grasp(self, part: Part) -> ArmState:
        """Close the fingers, and say in the state whether they hold. Raises TaskError."""
        return self._grip(lambda: self._gripper.close(part.width), loaded=True)

    def adopt(self, part: Part) -> ArmState:
        """Grasp `part`, which was in the hand at start-up, so that it may be released."""
        state = self.grasp(part)
        self._gripper.adopt()
        return state

    def release(self) -> ArmState:
        """Open the fingers. Raises TaskError if they hold something that was there at start-up."""

        def let_go() -> None:
            if self._follower.load is not None:
                self._follower.hand_over(self._feedback.measure(), SPRING * self.settings.xi)
            self._gripper.open()

        self._follower.cancelled.clear()
        return self._grip(let_go, loaded=False)

    def recall(self, identity: Mapping[str, Any]) -> None:
        """Start from an `Outcome`'s `identity`, or from nothing. Raises TaskError."""
        holding = self.state().holding
        self._identity.recall(identity, self._feedback.trace[-1], holding)

    def cancel(self) -> None:
        """Stop the running motion. Any thread may call this."""
        self._follower.cancelled.set()

    def recover(self) -> None:
        """Clear the fault, then back off from the miss that came with it. Raises TaskError."""
        self._follower.cancelled.clear()
        with suppress(TaskError):  # replace a stale target, if the controller is up to hear it
            self._driver.stop()
        self._driver.recover()
        self._feedback.take_over()
        first = reading = self._feedback.read()
        while reading.fault is not None:
            if reading.time - first.time > self.settings.stall_timeout:
                raise reflex(reading.fault)
            reading = self._feedback.read()
        owed = self._owed
        self._owed = None
        if owed is not None and owed.starts_near(reading.positions):
            self._back_off(owed)
        self.fault = None

    def _admit(self, motion: Motion) -> Joints:
        """Check that `motion` may be sent, and return where the arm is."""
        self._refuse_if_faulted()
        if motion.trajectory.original is None:
            origin = self._follower.locate()
        else:  # its author knows where the arm is, and is waiting
            self._feedback.take_over()
            origin = self._feedback.read().positions
        if (cause := self._feedback.trace[-1].fault) is not None:
            raise reflex(cause)
        commands.check(motion, self._robot, origin, max(self.settings.xi, SAG))
        return origin

    def _attempt(
        self,
        motion: Motion,
        origin: Joints,
        facts: list[Transition],
        started: Callable[[], object] | None,
        pauses: int,
    ) -> tuple[Joints, TrackingMonitor | None]:
        """Run `motion` and add to `facts`. Return where it rests and, on arrival, its monitor."""
        monitor = self._monitor(motion, origin)
        guarded = motion.guard and GuardedMove(motion.guard, monitor, self._follower)

        def interrupt(reading: Reading) -> bool:
            if motion.load is not None and self._gripper.dropped(reading):
                raise TaskError(Failure.PART_DROPPED, "the part has slipped out of the tool")
            missed = monitor.trips(reading)
            return guarded.ends() if guarded else missed

        try:
            rest = self._follower.follow(
                monitor.sent, interrupt, started, lambda: bool(guarded and guarded.rests)
            )
            if guarded and guarded.touched:
                self._touched, rest = guarded.finish()
                self._gave_way = guarded.gave_way
                self._reaction = guarded.reaction
                facts += transitions(motion, monitor.log(), len(motion.waypoints) - 1, rest)
                return rest, None
            if monitor.trigger == "reflex":
                raise self._follower.cause_of_stop()
            may_wait = pauses and monitor.trigger == "error"
            waited = self._slow_joints.wait(monitor) if may_wait else None
        except TaskError as fault:
            is_reflex = fault.failure is Failure.REFLEX
            if not (is_reflex or died_of_contact(monitor, fault)):
                raise
            self._owe_back_off(monitor, facts)
            raise fault if is_reflex else reflex(None) from None

        if rest is not None:
            if motion.trajectory.original is not None:
                self.on_arrival(rest)
            self._learn_driver(monitor)
            facts += transitions(motion, monitor.log(), len(motion.waypoints) - 1, rest)
            return rest, monitor
        if waited is not None:
            for joint, speed in self._slow_joints.speeds.items():
                name = self._robot.joint_names[joint]
                self._warn(name, f"{name} keeps up with only {speed:.2f} rad/s: lower the speed")
            log = monitor.log()
            facts += transitions(motion, log, edge_at(motion, float(log.phases[-1])), None)
            return self._attempt(waited, waited.trajectory.positions[0], facts, None, pauses - 1)
        return self._miss(monitor, facts), None

    def _monitor(self, motion: Motion, origin: Joints) -> TrackingMonitor:
        follower = self._follower
        follower.carry(motion.load, self._identity.most_lift(self.settings.xi))
        self._senses.begin(motion)
        if self._gripper.blind and motion.trajectory.original is None:
            self._weighing.begin(motion)
        sent = follower.joined(motion.trajectory, origin, motion.offsets)
        noise = self._feedback.noise
        return TrackingMonitor(
            motion, sent, origin, self.settings, self._senses, follower.latency, noise
        )

    def _owe_back_off(self, monitor: TrackingMonitor, facts: list[Transition]) -> None:
        """Record the miss that tripped a reflex, to be backed off from after recovery."""
        if not monitor.readings:
            return
        monitor.review_latency()
        onset = locate_onset(monitor, "reflex")
        self._owed = BackOff.after(monitor, onset, self._robot, self.settings)
        facts += transitions(
            monitor.motion, monitor.log(), onset.edge + 1, onset.miss.measured, onset
        )

    def _miss(self, monitor: TrackingMonitor, facts: list[Transition]) -> Joints:
        """Record the edge that failed, and back off. A stopped or dead driver teaches nothing."""
        last = self._feedback.trace[-1]
        answered = monitor.moved() or monitor.strained()
        if not answered and not self._follower.responds():
            raise unresponsive()

        monitor.review_latency()
        onset = locate_onset(monitor, monitor.trigger or "error")

        self._identity.learn_from_miss(monitor, onset.miss)
        if monitor.motion.load is not None and self._gripper.blind:
            self._weighing.suspect()

        def record(rest: Joints) -> None:
            # A contact is clearest a little after the stop, when the arm has run into it.
            push = self._senses.clearest if monitor.trigger == "contact" else None
            felt = replace(onset, miss=with_push(onset.miss, push))
            facts.extend(transitions(monitor.motion, monitor.log(), onset.edge + 1, rest, felt))

        try:
            rest = self._back_off(BackOff.after(monitor, onset, self._robot, self.settings))
        except TaskError as fault:
            if miss_stands(monitor, fault, self._feedback.trace):
                record(last.positions)
            else:
                self._owed = None
            raise
        record(rest)
        self._warn_if_xi_is_small(rest)
        return rest

    def _back_off(self, way: BackOff) -> Joints:
        try:
            return way.run(self._follower, self._robot, self.settings.xi)
        except TaskError as error:
            if error.failure in LATCHED and not isinstance(error, TakeoverError):
                self._owed = way
            raise

    def _grip(self, action: Callable[[], None], loaded: bool) -> ArmState:
        self._refuse_if_faulted()
        self._feedback.restart()
        latest = self._feedback.latest
        with (
            self._watching_for_takeover(),
            self._senses.gripping(None if latest is None else latest.positions, loaded),
        ):
            action()
            return self._state(self._feedback.measure())

    @contextmanager
    def _watching_for_takeover(self) -> Iterator[None]:
        try:
            yield
        except TakeoverError as error:
            self.fault = error
            raise

    def _learn_driver(self, monitor: TrackingMonitor) -> None:
        """Learn of the arm, and look for signs of an echo, from a motion that arrived."""
        self._identity.learn(monitor)
        began_on_command = np.abs(monitor.origin - monitor.sent.positions[0]).max() < EXACT
        if self._feedback.exact and began_on_command and not self._echo_tested and monitor.moved():
            self._echo_tested = True
            if echoes(self._feedback, monitor.sent.positions[-1]):
                self._warn("echo", echo_warning(self._feedback.trace[-1].mock))

    def _warn_if_xi_is_small(self, rest: Joints) -> None:
        set_point = self._follower.set_point(rest)
        xi = self.settings.xi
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
                rest = self._feedback.settle(self.settings.settle_timeout)
                if fault.failure is Failure.CANCELLED:
                    self._follower.stopped_at(rest)
                return rest
        latest = self._feedback.latest
        return motion.waypoints[0] if latest is None else latest.positions

    def _state(self, positions: Joints) -> ArmState:
        latest = self._feedback.latest
        if latest is None:
            return ArmState(0.0, positions, False, self.settings.xi)
        holding = self._gripper.holding(latest)
        xi = self.settings.xi
        feels: Literal["efforts", "positions"] | None = None
        if not (latest.mock or "echo" in self.warnings):
            feels = "positions" if latest.efforts is None else "efforts"
        known = self._identity.known
        identification = self._senses.touch.identification
        scale = identification.fit.scale
        guessed = bool(identification.takes_amperes(scale) and not scale.measured)
        return ArmState(
            latest.time, positions, holding, xi, judged_by(latest), known, feels, guessed
        )
