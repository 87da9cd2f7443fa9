"""Replay a route against the recorded failures, by TOMS's optimistic off-policy evaluation."""

import numpy as np
from scipy.spatial.distance import cdist

from cmax_ros.arm.belief.experience import Experience, Record
from cmax_ros.arm.collision.constraints import Constraints
from cmax_ros.arm.geometry.joint_paths import resample
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arrays import Array, JointPath, Joints
from cmax_ros.planning import toms
from cmax_ros.planning.balls import Balls

STEP = 0.03  # rad
NEAR = 0.15  # μ: summed over the joints, in rad
HEADING_WEIGHT = 0.15  # rad that a unit change of direction counts as
RADIUS = 0.15  # rad; sampled routes keep this far from where each miss was heading
NEWEST = 200  # failures that are replayed


class FailureReplay:
    """The known failures under `load`."""

    def __init__(self, experience: Experience, load: Part | None) -> None:
        self._experience = experience
        self._load = load
        records = [each for each in experience.failed.values() if each.transition.load == load]
        self._records = records[-NEWEST:]
        self._misses: toms.Dataset[Joints | Record, Joints] = toms.Dataset(
            [(r.transition.known_miss.onset, r.transition.predicted, r) for r in self._records],
            _place_and_heading,
            NEAR,
        )

    def evidence(self, path: JointPath) -> float:
        """Return the weight of evidence that `path` repeats a failure; 0 if it repeats none."""
        if not self._records:
            return 0.0
        now = self._experience.attempts
        points = resample(path, STEP)
        targets = iter(points[1:])
        nearby = toms.evaluate(
            points[0],
            lambda state: None if isinstance(state, Record) else next(targets, None),
            self._misses,
            lambda _, target: target,
            lambda _, __, led: led.rate.evidence(now) if isinstance(led, Record) else 0.0,
            len(points),
        )
        return max(nearby, self._experience.evidence(path, self._load))

    def keep_outs(self, starts: JointPath, goals: JointPath) -> Constraints:
        """Return a small ball beyond each miss, shrunk to leave a start and a goal free."""
        if not self._records:
            return Constraints()
        ways = [(r.transition.known_miss.onset, r.transition.predicted) for r in self._records]
        centres = np.array([onset + RADIUS / 2 * _heading(onset, end) for onset, end in ways])
        room = np.minimum(cdist(centres, starts).max(axis=1), cdist(centres, goals).max(axis=1))
        return Constraints(keep_outs=(Balls(centres, np.minimum(RADIUS, 0.8 * room + 1e-6)),))


def _heading(start: Joints, target: Joints) -> Array:
    return np.asarray((target - start) / (np.linalg.norm(target - start) + 1e-12))


def _place_and_heading(state: Joints | Record, target: Joints) -> Array:
    assert not isinstance(state, Record)
    return np.concatenate([state, HEADING_WEIGHT * _heading(state, target)])
