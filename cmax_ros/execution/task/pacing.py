"""How fast a segment may run, by what is known of it."""

from collections.abc import Callable

import numpy as np

from cmax_ros.arm.belief import Belief
from cmax_ros.arm.belief.fault_model import SPACING
from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.geometry.joint_paths import resample
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.execution.task.plans import Segment

UNTRIED = 0.6  # share of the configured speed, before any failure
WARY = 0.35  # likewise, after one
CRAWL = 0.2  # likewise, where an overload is expected
AT_STATION = 0.6  # a further share, on untried lines to and from a station
ERROR_RANGE = 0.015  # rad; a motion is not sped up beyond a tracking error that ranges this widely
SLOWEST = 0.25  # share of the velocity limits; at this, error is not down to speed


class Pacing:
    """`speed` is the configured share of the limits; `roomy` checks that a load has room for it."""

    def __init__(self, speed: float, roomy: Callable[[Part | None], Checker]) -> None:
        self.crawl = CRAWL * speed
        self._speed = speed
        self._roomy = roomy
        self._followable: dict[Part | None, float] = {}  # the top speed under each load

    def speed_of(self, segment: Segment, belief: Belief) -> float:
        """Return the share of the velocity limits at which `segment` is to run."""
        speed = self._speed * self._pace(segment, belief)
        return min(speed, self._followable.get(segment.load, 1.0))

    def note(self, load: Part | None, speed: float, error_range: float) -> None:
        """Learn how fast the arm can follow, from its tracking error's range (rad) at `speed`.

        The error of a compliant arm grows with its acceleration, so with the square of its speed.
        """
        known = self._followable.get(load, 1.0)
        followable = np.clip(speed * np.sqrt(ERROR_RANGE / max(error_range, 1e-9)), SLOWEST, 1.0)
        if error_range > 1.25 * ERROR_RANGE or (speed == known and followable > 1.25 * known):
            self._followable[load] = round(float(followable), 2)

    def _pace(self, segment: Segment, belief: Belief) -> float:
        load = segment.load
        steers = belief.faults.steers
        care = AT_STATION if segment.at_station else 1.0
        if belief.experience.failed and not steers:
            return WARY * care  # unexplained, a motion is proven only at the pace it was tried
        if belief.experience.is_proven(segment.waypoints, load):
            roomy = segment.at_station or self._roomy(load).first_blocked(segment.waypoints) is None
            return 1.0 if roomy else UNTRIED
        if steers and _overloads(segment, belief):
            return CRAWL  # so that a miss comes where the overload begins, and can be backed out of
        unweighed = steers and load and not (segment.at_station or belief.mass(load))
        return (WARY if belief.experience.failed or unweighed else UNTRIED) * care


def _overloads(segment: Segment, belief: Belief) -> bool:
    """Return whether the arm could not hold still all along `segment`, with its load as weighed."""
    bound = belief.torque_bound(segment.load)
    points = resample(segment.waypoints, SPACING)
    torques = belief.faults.robot.torques(points, payload=bound.payload)
    return bool((np.abs(torques) > bound.limits).any())
