"""Whose command a controller is following, and how far it has got with ours.

A trajectory controller tells its client nothing when a message on its topic replaces a goal. Only
its reference shows that: it leaves our trajectory, or the place where that ended.
"""

import math
from dataclasses import replace

import numpy as np

from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.arm.trajectory.primitives import rows_at
from cmax_ros.arrays import Joints
from cmax_ros.ros.executor.reference import Reference

SLACK = 0.05  # s by which two stamps of one moment may differ
UNTIMED_SLACK = 0.1  # s of doubt about a controller that does not tell its trajectory's time
DEPARTED = 0.004  # rad; more than interpolation explains
GRACE = 0.25  # s after a goal's end in which the controller settles on its own hold
BRAKING = 1.0  # s for which that hold may be in motion
UNSCALED = 0.9  # a measured rate of trajectory time above this is jitter
RATE_WINDOW = 0.02  # s; the least time over which that rate is taken


class TrajectoryClock:
    """One trajectory's own time, which speed scaling stretches. It `began` on the arm's clock."""

    def __init__(self, trajectory: Trajectory, began: float) -> None:
        self.trajectory = trajectory
        self._began = began
        self._mark = began, 0.0  # a time, and the phase then
        self._rate = 1.0
        self._told = False  # the mark is the controller's word

    def at(self, time: float, running: bool = True) -> float:
        """Return the phase at `time`. Once no longer `running`, a paused one counts on."""
        then, phase = self._mark
        rate = self._rate if running else self._rate or 1.0
        return max(phase + rate * (time - then), 0.0)

    def accepted(self, time: float) -> None:
        """Take the controller's own word for when it began."""
        if not self._told:
            self._began = time
            self._mark = time, 0.0

    def note(self, time: float, phase: float) -> None:
        """Take in that the controller was `phase` s into this trajectory at `time`."""
        then, before = self._mark
        if phase < time - self._began + SLACK and time > then + RATE_WINDOW * self._told:
            if self._told:
                rate = max((phase - before) / (time - then), 0.0)
                self._rate = rate if rate < UNSCALED else 1.0
            self._mark = time, phase
            self._told = True

    def follows(self, reference: Reference) -> bool:
        """Say whether `reference` may be this trajectory's, and take its time in if it is."""
        path = self.trajectory
        if reference.phase is not None:
            waiting = reference.time - reference.phase < self._began
            if _near(reference.positions, path.position(reference.phase)):
                earlier_hold = waiting and not reference.moving
                if self._mark[1] <= reference.phase < path.duration and not earlier_hold:
                    self.note(reference.time, reference.phase)
                overtaken = reference.time < self._mark[0]  # by the action's feedback
                restarted = reference.phase < self._mark[1] - SLACK and not overtaken
                return not restarted or self._at_end(reference)
        else:
            phases = self.at(reference.time) + np.linspace(-UNTIMED_SLACK, UNTIMED_SLACK, 201)
            if _near(reference.positions, rows_at(path.times, path.positions, phases)):
                return True
            waiting = reference.time < self._began + BRAKING / 2
        not_begun = reference.time < self._began + SLACK or (
            waiting and _near(reference.positions, path.positions[0])
        )
        return not_begun or self._at_end(reference)

    def _at_end(self, reference: Reference) -> bool:
        return _near(reference.positions, self.trajectory.positions[-1])


class Hold:
    """A controller that has had no goal of ours `since` a time on the arm's clock."""

    def __init__(self, since: float = -math.inf, target: Joints | None = None) -> None:
        """`target` is the end of a trajectory that succeeded, which the controller keeps."""
        self._since = since
        self._target = target
        self._last: Reference | None = None  # at rest

    def is_kept(self, reference: Reference) -> bool:
        """Say whether `reference` is still the controller's own hold, and no new trajectory."""
        age = reference.time - self._since
        if age < 0:  # overtaken by the goal's result
            return True
        last = self._last
        if self._target is not None and not _near(reference.positions, self._target):
            return False
        if last is None:
            if age > GRACE and not reference.moving:
                self._last = reference
            return not reference.moving or age < BRAKING
        self._last = replace(last, phase=reference.phase)
        return (reference.phase or 0.0) >= (last.phase or 0.0) and _near(
            reference.positions, last.positions
        )


def _near(positions: Joints, candidates: Joints) -> bool:
    return bool(np.abs(positions - candidates).max(axis=-1).min() < DEPARTED)
