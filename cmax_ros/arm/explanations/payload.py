"""The torques that past motions needed, and the part's mass as the measured efforts tell it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.dynamics import TorqueRegressor
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import Array

NEWEST = 24  # transitions to weigh by
TRUSTED_ERROR = 0.04  # share of its limit within which an empty arm's effort must be predicted
LEAST_LEVER = 0.5  # Nm per kg; a joint that feels less says little about the mass


@dataclass(frozen=True)
class MassEstimate:
    """A measured mass, kg."""

    mass: float
    deviation: float


def is_heavy(part: Part, weight: MassEstimate | None) -> bool:
    """Return whether `part` surely weighs well over what was declared."""
    return weight is not None and weight.mass - 3 * weight.deviation > 1.1 * part.mass + 0.2


@functools.lru_cache(maxsize=1024)
def regressors(robot: Robot, transition: Transition) -> tuple[TorqueRegressor, TorqueRegressor]:
    """Return what holding still, and what moving as commanded, needed at each sample."""
    samples = transition.samples
    return (
        robot.dynamics.regressor(samples.positions),
        robot.dynamics.regressor(samples.positions, samples.velocities, samples.accelerations),
    )


class PayloadEstimator:
    """Reads efforts, for those joints whose efforts agreed with the model while the arm was empty.

    Drivers differ: some leave out the arm's own weight, some report currents or the wrong sign.
    """

    def __init__(self, robot: Robot, transitions: Sequence[Transition]) -> None:
        self._robot = robot
        self.trusted = np.zeros(len(robot.joint_names), dtype=bool)
        self._omits_gravity = False
        if empty := _with_efforts([each for each in transitions if each.load is None]):
            surplus, gravity, _ = self._surplus(empty)
            errors = [np.median(np.abs(surplus + k * gravity), axis=0) for k in (0, 1)]
            self._omits_gravity = bool(errors[1].sum() < errors[0].sum())
            self.trusted = errors[self._omits_gravity] < TRUSTED_ERROR * robot.effort

    def torque(self, joints: Array, efforts: Array) -> Array:
        """Return the whole motor torques that the reported `efforts` stand for."""
        return efforts + self._omits_gravity * self._robot.torques(joints)

    def weigh(self, loaded: Sequence[Transition]) -> MassEstimate | None:
        """Return the mass carried in `loaded`; None if the efforts cannot tell."""
        if not (usable := _with_efforts(loaded)):
            return None
        surplus, gravity, per_kg = self._surplus(usable)
        telling = self.trusted & (np.abs(per_kg) > LEAST_LEVER)
        if telling.sum() < 6:
            return None
        masses = (surplus + self._omits_gravity * gravity)[telling] / per_kg[telling]
        low, middle, high = np.quantile(masses, [0.3, 0.5, 0.7])
        return MassEstimate(max(float(middle), 0.0), float(high - low + 0.015 * abs(middle) + 0.03))

    def _surplus(self, transitions: Sequence[Transition]) -> tuple[Array, Array, Array]:
        """Return efforts beyond the bare arm's needs, its weight, and the torque of each kg."""
        still, moving = zip(*(regressors(self._robot, each) for each in transitions), strict=True)
        efforts = np.vstack([np.asarray(each.samples.efforts) for each in transitions])
        return (
            efforts - np.vstack([regressor.arm for regressor in moving]),
            np.vstack([regressor.arm for regressor in still]),
            np.vstack([regressor.per_kg for regressor in moving]),
        )


def estimate_mass(robot: Robot, successes: Sequence[Transition], part: Part) -> MassEstimate | None:
    """Return what `part` weighed in those `successes` that carried it; None if that is untold."""
    return PayloadEstimator(robot, successes).weigh([t for t in successes if t.load == part])


def _with_efforts(transitions: Sequence[Transition]) -> list[Transition]:
    measured = (t for t in transitions if t.samples.efforts is not None and len(t.samples.efforts))
    return list(measured)[-NEWEST:]
