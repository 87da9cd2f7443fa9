"""Balls round failures: the one form in which every agent says what is too near to one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from cmax_ros.arrays import Array, Mask


@dataclass(frozen=True, eq=False)
class Balls:
    """The points within `radii[i]` of `centres[i]`, by `norm`: 1 is Manhattan, 2 Euclidean."""

    centres: Array  # (k, n)
    radii: Array  # (k,)
    norm: float = 2

    @classmethod
    def around(cls, centres: Array, radius: float, norm: float = 2) -> "Balls":
        """Return balls of one `radius`, round one centre (n,) or many (k, n)."""
        centres = np.atleast_2d(centres)
        return cls(centres, np.full(len(centres), float(radius)), norm)

    def __len__(self) -> int:
        return len(self.radii)

    def where(self, kept: Mask) -> "Balls":
        """Return the balls that `kept`, (k,), marks."""
        return Balls(self.centres[kept], self.radii[kept], self.norm)

    def depths(self, points: Array) -> Array:
        """Return how far inside each ball each of `points` lies: (k, m), negative outside."""
        distances: Array = cdist(self.centres, points, "minkowski", p=self.norm)
        return self.radii[:, None] - distances

    def covers(self, point: Array) -> bool:
        """Tell whether any ball holds `point`, surface included. A k-d tree keeps this quick."""
        tree, largest = self._index
        near = tree.query_ball_point(point, largest, p=self.norm)
        if not near:
            return False
        distances = np.linalg.norm(self.centres[near] - point, self.norm, axis=1)
        return bool((distances <= self.radii[near]).any())

    @cached_property
    def _index(self) -> tuple[KDTree, float]:
        return KDTree(self.centres), float(self.radii.max(initial=0.0))
