"""Failures that nothing explains: CMAX's spheres, grown as far as experience allows.

Each sphere touches the point where a miss began and lies beyond it. The largest are nearly half
spaces; a success inside one rules it out.
"""

from collections.abc import Sequence

import numpy as np

from cmax_ros.arm.collision.constraints import Constraints, KeepOut
from cmax_ros.arm.diagnosis import Diagnosis
from cmax_ros.arm.explanations.hypothesis import Hypothesis
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import Array, JointPath

RADII = np.array([0.15, 0.4, 1.0, 3.0, 100.0])  # rad
INTRUSION = 0.04  # rad; a success only this far inside does not rule a sphere out
NEWEST = 40  # failures that are generalised


class Unexplained(Hypothesis):
    """Spheres beyond each of `failures`, along its motion and along its lagging joint."""

    def __init__(
        self, robot: Robot, failures: Sequence[Transition], successes: Sequence[Transition]
    ) -> None:
        self._failures = failures[-NEWEST:]
        self._spheres = [_grow(failure, successes) for failure in self._failures]
        name = robot.joint_names[np.bincount([f.known_miss.joint for f in failures]).argmax()]
        motions = "1 failed motion" if len(failures) == 1 else f"{len(failures)} failed motions"
        text = f"no known cause fits {motions}, in which {name} strayed most"
        self.diagnosis = Diagnosis("unknown", text, name)

    def risk(self, path: JointPath, load: Part | None) -> float:
        entered = [_depths(spheres, path).max(axis=1) > 0 for spheres in self._under(load)]
        return 1 - float(np.prod([1 - 0.8 * each.mean() for each in entered]))

    def cautions(self, load: Part | None, starts: JointPath, goals: JointPath) -> list[Constraints]:
        spheres = np.vstack([np.empty((0, starts.shape[1] + 1)), *self._under(load)])
        cautions = []
        for radius in RADII:
            chosen = spheres[spheres[:, -1] <= radius]
            for ends in (starts, goals):  # those on the clearest end cannot be avoided
                inside = _depths(chosen, ends) > 0
                chosen = chosen[~inside[:, inside.sum(axis=0).argmin()]]
            balls = (KeepOut(each[:-1], np.full(len(each) - 1, each[-1])) for each in chosen)
            cautions.append(Constraints(keep_outs=tuple(balls)))
        return cautions

    def _under(self, load: Part | None) -> list[Array]:
        pairs = zip(self._failures, self._spheres, strict=True)
        return [spheres for failure, spheres in pairs if failure.load in (None, load)]


def _grow(failure: Transition, successes: Sequence[Transition]) -> Array:
    """Return rows of centre and radius."""
    miss = failure.known_miss
    onward = failure.predicted - failure.start
    lagging = np.copysign(np.arange(len(onward)) == miss.joint, -miss.error)
    directions = (onward / np.linalg.norm(onward), lagging)
    spheres = np.array([[*(miss.onset + r * way), r] for way in directions for r in RADII])
    passed = [t.samples.positions for t in (*successes, failure) if failure.load in (None, t.load)]
    possible = _depths(spheres, np.vstack(passed)).max(axis=1, initial=0.0) < INTRUSION
    possible[0] = True  # the failed motion itself
    return spheres[possible]


def _depths(spheres: Array, points: JointPath) -> Array:
    """Return how far each point lies inside each sphere, (spheres, points)."""
    return spheres[:, -1:] - np.linalg.norm(spheres[:, None, :-1] - points, axis=2)
