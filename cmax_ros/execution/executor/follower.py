"""Run trajectories on a driver, under a deadline of our own, and remember its set point."""

import threading
from collections.abc import Callable

import numpy as np

from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.arm.trajectory.primitives import straight
from cmax_ros.arrays import Joints
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.driver import Driver, GoalState, Reading
from cmax_ros.execution.executor.feedback import Feedback
from cmax_ros.execution.executor.monitor import STILL
from cmax_ros.execution.executor_settings import ExecutorSettings

SLOWEST = 0.01  # the least speed scaling that is waited for
DISTURBED = 0.01  # rad; an arm that is this far from where it was left has another set point
PROBE = 0.02  # rad
PROBE_SECONDS = 0.3
PROBED_JOINTS = 3


class Follower:
    """Sends one trajectory at a time, and waits for it to be over."""

    def __init__(self, driver: Driver, robot: Robot, settings: ExecutorSettings) -> None:
        self.feedback = Feedback(driver)
        self.cancelled = threading.Event()
        self.latency = 0.0  # s
        self._driver, self._robot, self._settings = driver, robot, settings
        self._left: tuple[Joints, Joints] | None = None  # the set point, and the arm under it

    def set_point(self, measured: Joints) -> Joints | None:
        """Return what the controller is holding, unless something else has moved the arm."""
        if self._left is None:
            return None
        target, rest = self._left
        return (
            target if np.abs(measured - rest).max() < DISTURBED + 5 * self.feedback.noise else None
        )

    def locate(self) -> Joints:
        """Measure the arm; one reading will do if it is still where it was left."""
        if self._left is not None:
            rest = self._left[1]
            if np.abs(self.feedback.read().positions - rest).max() < 4.5 * self.feedback.noise:
                return rest
        return self.feedback.measure()

    def follow(
        self,
        trajectory: Trajectory,
        interrupt: Callable[[Reading], bool],
        meanwhile: Callable[[], object] | None = None,
    ) -> Joints | None:
        """Return where the arm settles; or stop it and return None, as soon as `interrupt` says."""
        interrupted = False

        def over(reading: Reading) -> bool:
            nonlocal interrupted
            if self.cancelled.is_set():
                raise TaskError(Failure.CANCELLED, "the motion was cancelled")
            interrupted = interrupt(reading)
            return interrupted

        self._left = None
        target = trajectory.positions[-1]
        try:
            self._driver.send(trajectory)
            if meanwhile is not None:
                meanwhile()
            self._wait(trajectory.duration, over)
            if not interrupted:
                rest = self.feedback.settle(self._settings.settle_timeout, target, over)
        except BaseException:
            self._driver.stop()
            raise
        if interrupted:
            self._driver.stop()
            return None
        self._left = target, rest
        return rest

    def hold(self) -> Joints:
        """Stop the controller pushing at its target, and return where the arm settles."""
        self._left = None
        self._driver.stop()
        return self.feedback.settle(self._settings.settle_timeout)

    def responds(self) -> bool:
        """Tell a stuck arm from a dead driver, by turning joints near the tool a little."""
        robot = self._robot
        for joint in range(len(robot.joint_names))[::-1][:PROBED_JOINTS]:
            start = self.feedback.measure().clip(robot.lower, robot.upper)
            end = start.copy()
            step = PROBE / 4 if robot.prismatic[joint] else PROBE
            end[joint] += step if start[joint] + step < robot.upper[joint] else -step
            reached = self.follow(straight(start, end, PROBE_SECONDS), faulted)
            if reached is None:
                return False
            if abs(reached[joint] - start[joint]) > STILL + self.feedback.noise:
                self.follow(straight(end, start, PROBE_SECONDS), faulted)
                return True
        self.hold()
        return False

    def _wait(self, duration: float, over: Callable[[Reading], bool]) -> None:
        """Wait until the trajectory's time has run out, whatever the controller claims."""
        patience = self._settings.stall_timeout
        first = advanced = reading = self.feedback.read()
        while not over(reading) and reading.progress < duration + self.latency:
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


def faulted(reading: Reading) -> bool:
    """Say whether the arm or its controller has stopped by itself."""
    return reading.fault is not None or reading.goal is GoalState.FAILED
