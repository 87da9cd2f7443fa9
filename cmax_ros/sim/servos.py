"""Servos of limited strength that are stable at any gain, solved together with the contacts.

An implicit PD law is a damper towards a wanted velocity w:

    τ = τ₀ + K (q* - q) + c (q̇* - q̇⁺) = c (w - q̇⁺),    c = D + K Δt,

where q̇⁺ is the velocity after the step. A MuJoCo friction constraint exerts (aref - q̈) / R, within
its bound, which is the same for aref = (w - q̇) / Δt and R = 1 / (c Δt). So each servo is the
friction of a tendon on its joint. MuJoCo's actuators lose their implicit damping when they
saturate, and an overloaded joint would then chatter.
"""

from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from cmax_ros.arrays import Array
from cmax_ros.sim.model import STEP, impedance

WEAKEST = 1e-9  # a bound of zero would remove the constraint


def add_servos(spec: mujoco.MjSpec, joints: Sequence[str]) -> None:
    """Give each of `joints` a servo."""
    for name in joints:
        tendon = spec.add_tendon(
            name=f"servo/{name}",
            frictionloss=WEAKEST,
            solref_friction=(0, -0.5 / STEP),  # which makes aref = -q̇ / Δt until driven
            solimp_friction=impedance(0.5),  # which makes R the tendon's invweight0
        )
        tendon.wrap_joint(name, 1.0)


class Servos:
    """The servos of one call to `add_servos`. Unless driven in a step, they want to stand still."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, joints: Sequence[str]) -> None:
        self._model = model
        self._data = data
        first = model.tendon(f"servo/{joints[0]}").id
        self._tendons = slice(first, first + len(joints))
        self._count = len(joints)
        self._from_end = np.count_nonzero(model.tendon_frictionloss[first:])  # of friction's rows

    def tune(self, damping: ArrayLike, limits: ArrayLike) -> None:
        """Set c in Nm s/rad, and the most Nm that each servo gives."""
        self._model.tendon_invweight0[self._tendons] = 1 / np.multiply(damping, STEP)
        self._model.tendon_frictionloss[self._tendons] = np.maximum(limits, WEAKEST)

    def drive(self, wanted: Array | float) -> None:
        """Set w, in rad/s. Call once, between the two halves of a step."""
        references = self._data.efc_aref[self._rows()]
        references += wanted / STEP

    def efforts(self) -> Array:
        """Return the Nm that each servo gave in the last step."""
        return self._data.efc_force[self._rows()].copy()

    def _rows(self) -> slice:
        first = self._data.ne + self._data.nf - self._from_end
        return slice(first, first + self._count)
