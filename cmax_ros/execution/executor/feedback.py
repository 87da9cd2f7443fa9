"""Measurements of an arm through noisy feedback: quick when it is quiet, averaged when not."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from cmax_ros.arrays import Array, Joints
from cmax_ros.execution.driver import Driver, Reading

CALIBRATION = 16  # readings that tell quiet feedback from noisy
PRECISION = 0.0009  # rad; averaging aims at this standard error
MOST_AVERAGED = 60  # readings
REST_SPEED = 0.01  # rad/s
REST_WINDOW = 0.12  # s; longer than the period of a relay that repeats old values
ON_TARGET = 0.001  # rad
ECHO = (
    "the feedback looks like an echo of the commands, which would hide every miss "
    "(on an iiwa, set open_loop: false)"
)


def unwrap(positions: Joints, previous: Joints, continuous: NDArray[np.bool_]) -> Joints:
    """Add whole turns to the `continuous` joints, to bring them nearest to `previous`."""
    return positions + continuous * math.tau * np.round((previous - positions) / math.tau)


def echoes(measured: Joints, commanded: Joints) -> bool:
    """Say whether an arm that has just arrived is nearer its command than any encoder resolves."""
    return bool(np.abs(measured - commanded).max() < 1e-10)


def positions_of(readings: Sequence[Reading]) -> Array:
    """Stack the readings' positions, one row each."""
    return np.array([reading.positions for reading in readings])


def noise_of(positions: Array) -> float:
    """Return the standard deviation of the noise on a smooth signal, for the noisiest joint."""
    return float(np.diff(positions, 2, axis=0).std(axis=0).max() / math.sqrt(6))


class Feedback:
    """Reads a driver, and keeps the readings since `trace` was last cleared."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self.trace: list[Reading] = []
        self.latest: Reading | None = None
        self.noise = 0.0  # rad, one standard deviation
        self._calibrated = False

    def read(self) -> Reading:
        self.latest = self._driver.read()
        self.trace.append(self.latest)
        return self.latest

    def measure(self) -> Joints:
        """Return the positions of an arm that is at rest."""
        if not self._calibrated:
            readings = [self.read() for _ in range(CALIBRATION)]
            self.noise = noise_of(positions_of(readings))
            readings += [self.read() for _ in range(2 * (self._averaged - 1))]
            self.noise, self._calibrated = noise_of(positions_of(readings)), True
        return positions_of([self.read() for _ in range(self._averaged)]).mean(axis=0)

    def settle(
        self,
        timeout: float,
        target: Joints | None = None,
        interrupt: Callable[[Reading], bool] = lambda reading: False,
    ) -> Joints:
        """Wait for rest, `timeout` s or `interrupt`, and return the positions then.

        Rest is judged from positions alone. An arm on its `target` need not be watched for long.
        """
        count, readings = self._averaged, [self.read()]
        margin = 3 * self.noise / math.sqrt(count)
        earlier = 0  # the newest reading that is a whole window old
        while not interrupt(readings[-1]):
            now = readings[-1].time
            mean = positions_of(readings[-count:]).mean(axis=0)
            if now - readings[0].time >= timeout:
                return mean
            if len(readings) >= count and len(readings) > 1:
                if target is not None and np.abs(mean - target).max() < ON_TARGET:
                    return mean
                while now - readings[earlier + 1].time >= REST_WINDOW:
                    earlier += 1
                if now - readings[earlier].time >= REST_WINDOW and earlier + 1 >= count:
                    before = positions_of(readings[earlier + 1 - count : earlier + 1]).mean(axis=0)
                    if np.abs(mean - before).max() < REST_SPEED * REST_WINDOW + margin:
                        return mean
            readings.append(self.read())
        return readings[-1].positions

    @property
    def _averaged(self) -> int:
        return min(max(round((self.noise / PRECISION) ** 2), 1), MOST_AVERAGED)
