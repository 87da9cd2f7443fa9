"""Open and close the gripper, and judge from its width alone whether it holds a part."""

from cmax_ros.arm.model.robot import Robot
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.driver import Driver, Reading
from cmax_ros.execution.executor.feedback import Feedback

GAP = 0.003  # m; fingers this near to shut or to fully open hold nothing
CHANGE = 0.0002  # m
BRIEF_STALL = 0.03  # s that prove a stop at the expected width
LONG_STALL = 1.0  # s that prove a stop at any other
SLIP = 0.005  # m by which fingers close on losing a part, at least


class Fingers:
    """The gripper. A tool without fingers, as for suction, is trusted to do as it is told."""

    def __init__(self, driver: Driver, feedback: Feedback, robot: Robot, timeout: float) -> None:
        self._driver, self._feedback, self._timeout = driver, feedback, timeout
        self._open = robot.gripper.max_width if robot.gripper else 1.0
        self._closed = False  # as last commanded
        self._inherited = True  # the fingers have not been seen empty since start-up
        self._grasped_width = 0.0

    def holding(self, reading: Reading) -> bool:
        if reading.width is None:
            return self._closed
        between = GAP < reading.width < self._open - GAP / 3
        self._inherited &= between
        return between and (self._closed or self._inherited)

    def dropped(self, reading: Reading) -> bool:
        """Say whether the fingers have closed further since they stopped on the part."""
        if reading.width is None or self._grasped_width <= GAP:
            return False
        return reading.width < max(self._grasped_width - SLIP, GAP)

    def close(self, expected: float) -> None:
        self.holding(self._feedback.read())
        self._move(0.0, expected)
        self._grasped_width = self._feedback.read().width or 0.0

    def open(self) -> None:
        reading = self._feedback.read()
        if self.holding(reading) and self._inherited and reading.width is not None:
            raise TaskError(
                Failure.ALREADY_HOLDING,
                f"the fingers were {1000 * reading.width:.0f} mm apart at start-up and may "
                "hold a part: take it out and open or close them fully",
            )
        before = reading.width
        after = self._move(self._open, self._open)
        if before is not None and after is not None and after < min(before + GAP, self._open - GAP):
            self._closed = True
            raise TaskError(Failure.DRIVER_FAULT, "the gripper did not open")
        self._grasped_width = 0.0

    def _move(self, width: float, expected: float) -> float | None:
        """Command `width`, and return the width at which the fingers stop."""
        self._driver.grip(width)
        self._closed = width == 0.0
        changed = reading = self._feedback.read()
        deadline, period = reading.time + self._timeout, 0.0
        while reading.width is not None and changed.width is not None:
            if abs(reading.width - changed.width) > CHANGE:
                # A gripper may report far less often than the arm does.
                period, changed = reading.time - changed.time, reading
            on_part = period > 0 and abs(reading.width - expected) < GAP
            as_expected = on_part or abs(reading.width - width) < GAP
            stall = max(BRIEF_STALL, 2.5 * period) if as_expected else LONG_STALL
            if abs(reading.width - width) < CHANGE or reading.time - changed.time >= stall:
                break
            if reading.time > deadline:
                raise TaskError(
                    Failure.DRIVER_FAULT, f"the fingers did not stop within {self._timeout:g} s"
                )
            reading = self._feedback.read()
        return reading.width
