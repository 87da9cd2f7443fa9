"""Convex hulls, and the convex pieces of a mesh that is not convex."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull, QhullError

from cmax_ros.arrays import Array

Mesh = tuple[Array, NDArray[np.int64]]  # vertices (v, 3), and triangles (f, 3) wound outwards

HULL_TOLERANCE = 0.0003  # m that a point may stick out of a thinned hull
_FEW = 160  # vertices; a hull with no more is kept as it is


def hull(points: Array) -> Mesh:
    """Return the convex hull of `points`, without the vertices that hardly change it."""
    solid = _solid(points)
    points = solid.points[solid.vertices]
    if len(points) > _FEW:
        solid = _solid(points[np.r_[points.argmin(axis=0), points.argmax(axis=0)]])
        while len(points := points[_heights(solid, points).max(axis=1) > HULL_TOLERANCE]):
            heights = _heights(solid, points)
            farthest = heights.argmax(axis=0)[heights.max(axis=0) > HULL_TOLERANCE]
            solid = _solid(np.vstack([solid.points[solid.vertices], points[farthest]]))
    used, faces = np.unique(solid.simplices, return_inverse=True)
    faces = faces.reshape(-1, 3).astype(np.int64)
    a, b, c = solid.points[solid.simplices].transpose(1, 0, 2)
    inwards = np.sum(np.cross(b - a, c - a) * solid.equations[:, :3], axis=1) < 0
    faces[inwards] = faces[inwards, ::-1]
    return solid.points[used], faces


def decompose(vertices: Array, faces: NDArray[np.int64]) -> list[Mesh]:
    """Return convex pieces that cover the mesh."""
    return [hull(vertices)]


def _solid(points: Array) -> ConvexHull:
    try:
        return ConvexHull(points)
    except QhullError:  # flat: give it a hair of thickness
        hairs = 1e-5 * np.vstack([np.eye(3), -np.eye(3)])
        return ConvexHull((points[:, None] + hairs).reshape(-1, 3), qhull_options="QJ")


def _heights(solid: ConvexHull, points: Array) -> Array:
    """Return how far each point lies above each face's plane."""
    return points @ solid.equations[:, :3].T + solid.equations[:, 3]
