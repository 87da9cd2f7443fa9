"""A joint that stays put, whatever it is told."""

from collections.abc import Sequence

import numpy as np

from cmax_ros.arm.collision.constraints import Constraints
from cmax_ros.arm.diagnosis import Diagnosis
from cmax_ros.arm.explanations.hypothesis import Hypothesis
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import JointPath

STILL = 0.025  # rad; a joint that changed by less has not been seen to move
NOISE = 0.001  # rad
ALONE = 0.3  # of the stuck joint's torque, as shares of their limits, that any other may feel


def motionless_joint(robot: Robot, failure: Transition) -> int | None:
    """Return the joint at fault, if it alone resisted and has not moved since the motion began."""
    miss = failure.known_miss
    joint = miss.joint
    seen = np.vstack([failure.samples.positions, miss.measured])[:, joint]
    others = np.arange(len(miss.origin)) != joint
    if not miss.felt or np.abs(seen - miss.origin[joint]).max() > STILL:
        return None
    if miss.effort_jump is None or abs(miss.error[joint]) > STILL:
        alone = np.abs(miss.error[others]).max(initial=0.0) < 0.6 * abs(miss.error[joint]) + 1e-3
    else:  # felt early: the joint must have been asked for more than it did, and be pushed alone
        asked = abs(miss.commanded[joint] - miss.origin[joint])
        told = np.abs(failure.predicted - failure.start)
        if max(asked, told[joint]) < NOISE / 2 and told.max() > STILL:
            return None  # it was to stay while others moved, so it only bore a push
        lags = (
            np.ptp(seen) < 0.5 * asked + NOISE and miss.effort_jump[joint] * miss.error[joint] < 0
        )
        spread = 0.0 if miss.effort_spread is None else miss.effort_spread
        pushes = np.maximum(np.abs(miss.effort_jump) - 4 * spread, 0.0) / robot.strength
        own = abs(miss.effort_jump[joint]) / robot.strength[joint]
        alone = lags and pushes[others].max(initial=0.0) < ALONE * own
    return joint if alone else None


class StuckJoint:
    """Fits a failure in which one joint never moved, unless a success has moved it."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot

    def plausibility(self, failure: Transition, successes: Sequence[Transition]) -> float:
        miss = failure.known_miss
        joint = motionless_joint(self._robot, failure)
        if joint is None:
            return 0.0
        at = miss.origin[joint]
        # A joint that was told to stay, and seems not to have, shows only a glitch of the feedback.
        told = (t for t in successes if np.ptp([t.start[joint], t.predicted[joint], at]) > STILL)
        seen = (np.append(t.samples.positions[:, joint], t.observed[joint]) for t in told)
        return float(all(np.abs(each - at).max() < 2 * STILL for each in seen))

    def explain(
        self, failures: Sequence[Transition], successes: Sequence[Transition]
    ) -> Hypothesis:
        pinned: dict[int, float] = {}
        for failure in failures:
            miss = failure.known_miss
            readings = [*failure.samples.positions, miss.origin, miss.measured, failure.observed]
            pinned.setdefault(miss.joint, float(np.median(readings, axis=0)[miss.joint]))
        return Stuck(self._robot, pinned)


class Stuck(Hypothesis):
    """These joints stay at these values."""

    def __init__(self, robot: Robot, pinned: dict[int, float]) -> None:
        self.pinned = pinned
        names = [robot.joint_names[joint] for joint in pinned]
        text = "; ".join(
            f"{name} is stuck at {value:z.3f} {'m' if robot.prismatic[joint] else 'rad'}"
            for name, (joint, value) in zip(names, pinned.items(), strict=True)
        )
        self.diagnosis = Diagnosis("stuck_joint", text, names[0])

    def risk(self, path: JointPath, load: Part | None) -> float:
        return float(np.abs(path[:, list(self.pinned)] - list(self.pinned.values())).max() > STILL)

    def cautions(self, load: Part | None, starts: JointPath, goals: JointPath) -> list[Constraints]:
        return [Constraints(pinned=self.pinned)]
