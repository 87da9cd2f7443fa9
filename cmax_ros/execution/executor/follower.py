"""Run trajectories on a driver, under a deadline of our own, and keep track of its set point."""

import statistics
import threading
from collections import deque
from collections.abc import Callable

import numpy as np

from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.arm.trajectory.primitives import straight
from cmax_ros.arrays import Array, Joints
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.driver import Driver, GoalState, Reading
from cmax_ros.execution.executor import commands
from cmax_ros.execution.executor.faults import TakeoverError, controller_stopped, reflex, stopped
from cmax_ros.execution.executor.feedback import FeedbackReader
from cmax_ros.execution.executor.monitor import STILL
from cmax_ros.execution.executor.sag import Sag
from cmax_ros.execution.executor.senses import Senses
from cmax_ros.execution.executor_settings import ExecutorSettings

SLOWEST = 0.01  # the least speed scaling that is waited for
DISTURBED = 0.01  # rad; an arm that is this far from where it was left has another set point
BRAKING = 1.0  # s that a controller may take to bring its command to rest
INQUEST = 0.3  # s in which the cause of an aborted goal shows
SAG_GONE = 0.03  # rad; further than an arm springs up when it lets go
HAND_OVER_SECONDS = 0.2
HALT = 0.02  # s
HEAVY = 0.004  # rad of sag, above which a part's weight takes time to hand over
PROBE = 0.02  # rad
PROBE_SECONDS = 0.3
PROBED_JOINTS = 3


class Follower:
    """Sends one trajectory at a time, and waits for it to be over."""

    def __init__(self, driver: Driver, robot: Robot, settings: ExecutorSettings) -> None:
        self.senses = Senses(robot, settings)
        self.feedback = FeedbackReader(driver, self.senses)
        self.sag = Sag(robot, settings.unknown_payload)
        self.load: Part | None = None  # whose sag is made up for
        self.lifted = np.zeros((1, len(robot.joint_names)))  # rad so added to the last command
        self.cancelled = threading.Event()
        self._driver = driver
        self.robot = robot
        self._settings = settings
        self._latencies: deque[float] = deque(maxlen=5)
        self._left: tuple[Joints, Joints] | None = None  # the set point, and the arm under it
        self._tells_set_point = False
        self._most_lift = 0.0  # rad
        self._held_up = self.lifted[-1]  # rad by which the set point still is

    @property
    def latency(self) -> float | None:
        """The feedback's delay in s; None until a motion has measured it."""
        return statistics.median(self._latencies) if self._latencies else None

    def note_latency(self, seconds: float) -> None:
        """Take in one motion's measurement of the feedback's delay."""
        self._latencies.append(seconds)

    def forget(self) -> None:
        """Drop all that has been learned of the arm."""
        self._latencies.clear()
        self.senses.forget()
        self.sag.recall({})

    def carry(self, load: Part | None, most: float) -> None:
        """Make up for up to `most` rad of sag under `load`, from the next trajectory on."""
        self.load = load
        self._most_lift = most

    def stopped_at(self, rest: Joints) -> None:
        """Note that a stop of our own has left the arm at `rest`, sagging below its set point."""
        lift = self.sag.offsets(rest[None], self.load, self._most_lift)[0]
        if lift.any() and not self._tells_set_point:
            self._left = rest, rest
            self._held_up = lift

    def hand_over(self, measured: Joints, tolerated: float) -> None:
        """Let the station bear the part, if the arm would else spring up by over `tolerated`."""
        self.load = None
        if (
            np.abs(self._held_up).max() > tolerated
            and (held := self.set_point(measured)) is not None
        ):
            self.step(measured, held, HAND_OVER_SECONDS)

    def set_point(self, measured: Joints) -> Joints | None:
        """Return what the controller is holding: as it says, or else as it was left.

        Like every trajectory that is given to `follow`, it leaves out what makes up for sag.
        """
        latest = self.feedback.latest
        if latest is not None and latest.set_point is not None:
            self._tells_set_point = True
            return latest.set_point - self._held_up
        if self._left is None:
            return None
        target, rest = self._left
        undisturbed = np.abs(measured - rest).max() < DISTURBED + 5 * self.feedback.noise
        return target if undisturbed else None

    def locate(self) -> Joints:
        """Measure the arm; one reading will do if it is still where it was left."""
        if self._left is not None:
            rest = self._left[1]
            if np.abs(self.feedback.read().positions - rest).max() < 4.5 * self.feedback.noise:
                return rest
        measured = self.feedback.measure()
        if self._left is None or np.abs(measured - self._left[1]).max() > SAG_GONE:
            self._held_up = np.zeros_like(measured)  # somebody else has commanded it
        return measured

    def after_stop(self) -> Joints:
        """Return the positions of an arm that was just stopped, once its command is at rest."""
        first = reading = self.feedback.read()
        while self._tells_set_point and reading.set_point is None and not stopped(reading):
            if reading.time - first.time > BRAKING:
                break
            reading = self.feedback.read()
        if reading.fault is not None:
            raise reflex(reading.fault)
        return reading.positions

    def joined(
        self, path: Trajectory, measured: Joints, offsets: Array | None = None
    ) -> Trajectory:
        """Return `path` plus `offsets`, leaving from the set point or else from `measured`."""
        if path.original is not None:
            return path
        set_point = self.set_point(measured)
        return commands.join(
            path, measured if set_point is None else set_point, self.robot, offsets
        )

    def follow(
        self,
        trajectory: Trajectory,
        interrupt: Callable[[Reading], bool],
        started: Callable[[], object] | None = None,
        leans: Callable[[], bool] = lambda: False,
    ) -> Joints | None:
        """Send a `joined` trajectory, and return where the arm settles.

        As soon as `interrupt` says so, stop the arm and return None. If `leans` then says so, the
        arm is not stopped, and `rest_on` must follow at once.
        """
        interrupted = False
        rest = None
        target = trajectory.positions[-1]

        def over(reading: Reading) -> bool:
            nonlocal interrupted
            if self.cancelled.is_set():
                raise TaskError(Failure.CANCELLED, "the motion was cancelled")
            interrupted = interrupt(reading)
            return interrupted

        def over_or_there(reading: Reading) -> bool:
            """An application is waiting, so an arm that is near its target need not settle."""
            nonlocal rest
            if not over(reading) and reading.progress >= trajectory.duration:
                rest = self.feedback.near(target)
            return interrupted or rest is not None

        self._left = None
        command = trajectory
        lift = self.sag.offsets(trajectory.positions, self.load, self._most_lift)
        if trajectory.original is None and (lift.any() or self._held_up.any()):
            set_point = trajectory.positions[0] + self._held_up
            command = commands.join(trajectory, set_point, self.robot, lift)
        self.lifted = command.positions - trajectory.positions
        self._held_up = np.zeros_like(target)  # a stop holds the measured position
        try:
            self._driver.send(command)
            if started is not None:
                started()
            self._wait(trajectory.duration, over if trajectory.original is None else over_or_there)
            if not interrupted and rest is None:
                rest = self.feedback.settle(self._settings.settle_timeout, target, over)
        except TakeoverError:
            raise
        except BaseException:
            self._driver.stop()
            raise
        if interrupted or rest is None:
            if not leans():
                self._driver.stop()
            return None
        self._left = target, rest
        self._held_up = self.lifted[-1]
        return rest

    def lean(self, sent: Trajectory, since: float, until: float, seconds: float) -> list[Reading]:
        """Move the command from one time of `sent` to another; return the readings meanwhile."""
        start, end = (sent.position(t) + sent.sample(self.lifted, t) for t in (since, until))
        return self._command(start, end, seconds)

    def rest_on(self, sent: Trajectory, progress: float, overrun: float) -> Joints:
        """End `sent`, which has met its station `progress` s in, and return where the arm is.

        A stop would hold the measured position, from which the model's errors can lift the part
        off again. So the command stays where it was `overrun` s before, unless it holds a heavy
        part up: the station takes that.
        """
        lift = sent.sample(self.lifted, progress)
        heavy = np.abs(lift).max() > HEAVY
        measured = self.feedback.trace[-1].positions
        end = measured if heavy else sent.position(progress - overrun) + lift
        seconds = HAND_OVER_SECONDS if heavy else HALT + overrun / 4
        self._command(sent.position(progress) + lift, end, seconds)
        self._held_up = lift * (not heavy)
        self._left = end - self._held_up, self.feedback.measure()
        return self._left[1]

    def step(self, start: Joints, end: Joints, seconds: float) -> Joints:
        """Go straight from the measured `start` to `end`, and return where the arm settles."""
        rest = self.follow(self.joined(straight(start, end, seconds), start), stopped)
        if rest is None:
            raise self.cause_of_stop()
        return rest

    def hold(self) -> Joints:
        """Stop the controller pushing at its target, and return where the arm settles."""
        self._left = None
        self._held_up = np.zeros_like(self._held_up)
        self._driver.stop()
        return self.feedback.settle(self._settings.settle_timeout)

    def responds(self) -> bool:
        """Tell a stuck arm from a dead driver, by turning joints near the tool a little."""
        robot = self.robot
        for joint in range(len(robot.joint_names))[::-1][:PROBED_JOINTS]:
            self.after_stop()
            start = self.feedback.measure().clip(robot.lower, robot.upper)
            end = start.copy()
            turn = PROBE / 4 if robot.prismatic[joint] else PROBE
            end[joint] += turn if start[joint] + turn < robot.upper[joint] else -turn
            reached = self.step(start, end, PROBE_SECONDS)
            if abs(reached[joint] - start[joint]) > STILL + self.feedback.noise:
                self.step(reached, start, PROBE_SECONDS)
                return True
        self.hold()
        return False

    def cause_of_stop(self) -> TaskError:
        """Return the fault behind the newest reading, in which the arm or its goal had stopped.

        ros2_control aborts a goal in the same way when a controller is deactivated and when the
        hardware fails. Only then does the feedback end too, or freeze behind a relay.
        """
        readings = self.feedback.trace[-1:]
        try:
            while readings[-1].fault is None and readings[-1].time - readings[0].time < INQUEST:
                readings.append(self.feedback.read())
        except TaskError as error:
            if error.failure is not Failure.STALE_FEEDBACK:
                return error
            return reflex("its controller aborted the motion, and its joint states ended")
        if readings[-1].fault is not None:
            return reflex(readings[-1].fault)
        if self.feedback.frozen(readings[len(readings) // 2 :]):
            return reflex("its controller aborted the motion, and its joint states froze")
        return controller_stopped()

    def _command(self, start: Joints, end: Joints, seconds: float) -> list[Reading]:
        """Send a straight line as it is, against a station, and return the readings meanwhile."""
        began = len(self.feedback.trace)
        self._driver.send(straight(start, end, seconds))
        try:
            self._wait(seconds, stopped)
        except TakeoverError:
            raise
        except BaseException:
            self._driver.stop()
            raise
        if stopped(self.feedback.trace[-1]):
            raise self.cause_of_stop()
        return self.feedback.trace[began:]

    def _wait(self, duration: float, over: Callable[[Reading], bool]) -> None:
        """Wait until the trajectory's time has run out, whatever the controller claims."""
        patience = self._settings.stall_timeout
        end = duration + (self.latency or 0.0)
        first = advanced = reading = self.feedback.read()
        while not over(reading) and reading.progress < end:
            if reading.goal is GoalState.OUT_OF_TOLERANCE:
                return
            if reading.progress > advanced.progress:
                advanced = reading
            late = reading.time - first.time > duration / SLOWEST + patience
            if late or reading.time - advanced.time > patience:
                raise TaskError(
                    Failure.UNRESPONSIVE,
                    f"the controller stalled {reading.progress:.1f} s into a {duration:.1f} s "
                    "trajectory: is it paused, or its speed scaled to zero?",
                )
            reading = self.feedback.read()
