"""Read the forces of the last step's contacts."""

from itertools import permutations

import mujoco
import numpy as np

from cmax_ros.arrays import Array
from cmax_ros.sim.model import Solid

UPWARDS = 0.9  # cosine; a stand that pushes the part this way is only bearing it
_MOVING, _PART, _FIXED = map(int, (Solid.MOVING, Solid.PART, Solid.FIXED))  # flags are slow


class Contacts:
    """With elliptic cones, the first row of a contact is its normal force."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._data = data
        self._kinds = model.geom_contype.tolist()
        self._bodies = model.geom_bodyid.tolist()

    def forces(self, part: int, holding: bool) -> tuple[float, float]:
        """Sum the newtons on the arm, and on the body `part` if that is held.

        Return those of collisions, and those of a station: a stand that bears the held part, or
        a hand that presses down on a resting one.
        """
        data = self._data
        total = bearing = 0.0
        if not data.ncon:
            return total, bearing
        contacts = data.contact
        for index, (first, second) in enumerate(contacts.geom.tolist()):
            kinds = self._kinds[first] | self._kinds[second]
            on_second = self._bodies[second] == part
            on_part = on_second or self._bodies[first] == part
            row = contacts.efc_address[index]
            if row < 0 or not (kinds & _MOVING or (on_part and holding)):
                continue
            force = float(data.efc_force[row])
            rise = contacts.frame[index, 2]  # the normal points from the first to the second
            rise = rise if on_second else -rise
            if on_part and not holding:
                bearing += force * (rise < -UPWARDS)
            elif on_part and (kinds & _FIXED or kinds == _PART) and rise > UPWARDS:
                bearing += force
            else:
                total += force
        return total, bearing

    def overlap(self) -> tuple[int, int, float] | None:
        """Return the bodies of the link and the hidden obstacle that overlap most, and the m."""
        contacts = self._data.contact
        for index in np.argsort(contacts.dist):
            for link, other in permutations(contacts.geom[index].tolist()):
                if self._kinds[link] & _MOVING and self._kinds[other] == Solid.HIDDEN:
                    return self._bodies[link], self._bodies[other], -float(contacts.dist[index])
        return None

    def pushes(self, body: int, other: int) -> list[Array]:
        """Return the direction of each force with which `body` presses on `other`."""
        contacts = self._data.contact
        signs = {(body, other): 1.0, (other, body): -1.0}
        found = []
        for index, (first, second) in enumerate(contacts.geom.tolist()):
            sign = signs.get((self._bodies[first], self._bodies[second]))
            row = contacts.efc_address[index]
            if sign and row >= 0 and self._data.efc_force[row] > 0:
                found.append(np.multiply(sign, contacts.frame[index, :3]))
        return found
