"""Sum the suspected boxes up as a few obstacles, each a box that a user can add to the scene."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cmax_ros.arm.space.boxes import Boxes, Suspects
from cmax_ros.arm.space.contact import Contact
from cmax_ros.arrays import Array, Indices

COVERED = 0.95  # chance that an obstacle's box is near to where it was truly touched


class Obstacle(NamedTuple):
    """One suspected thing."""

    box: Boxes  # of one
    touched: Indices  # its contacts, oldest first


def group(
    suspects: Suspects, contacts: Sequence[Contact], witnesses: Array, near: float
) -> list[Obstacle]:
    """Return the obstacles, the last touched first. `witnesses` (c, k, 3) stand for `contacts`.

    Each has the most typical of the boxes that are surest to come within `near` m of its contacts.
    """
    left = np.ones(len(contacts), dtype=bool)
    obstacles = []
    while left.any():
        rows = suspects.chosen[np.flatnonzero(left)[-1]]
        together = left & (suspects.touches[rows].mean(axis=0) >= 0.5)
        counts = suspects.touches[rows][:, together].sum(axis=1)
        rows = rows[counts == counts.max()]
        gaps = suspects.boxes[rows].gaps(witnesses[together].reshape(-1, 1, 3))
        short = np.maximum(gaps - near, 0.0).sum(axis=1)
        row = suspects.typical(rows[short <= short.min() + near])
        together &= suspects.touches[row]
        touched = np.flatnonzero(together)
        box = _covering(suspects.boxes[np.array([row])], [contacts[int(i)] for i in touched], near)
        obstacles.append(Obstacle(box, touched))
        left &= ~together
    return obstacles


def _covering(box: Boxes, contacts: Sequence[Contact], near: float) -> Boxes:
    """Return `box`, grown if need be until one of `contacts` is all but surely within `near` m.

    Points along a force's line give the same torques, so one touch may leave several links open.
    """
    doubtful = []
    for contact in reversed(contacts):
        [gaps] = box.gaps(contact.points[:, None])
        order = np.argsort(gaps)
        needed = order[: np.searchsorted(np.cumsum(contact.chances[order]), COVERED) + 1]
        if gaps[needed[-1]] <= near:
            return box
        doubtful.append((gaps[needed[-1]], contact.points[needed[contact.chances[needed] > 0]]))
    _, points = min(doubtful, key=lambda each: each[0])
    along = (points - box.centres) @ box.axes[0].T
    low = np.minimum(along.min(axis=0) + near / 2, -box.halves)
    high = np.maximum(along.max(axis=0) - near / 2, box.halves)
    return Boxes(box.centres + (low + high) / 2 @ box.axes[0], (high - low) / 2, box.axes)
