"""Spheres that cover a robot's links.

Planes cut each convex piece into cells, and each cell gets a ball round its corners. The cells
fill the piece and a ball holds all of a convex cell, so no point of the piece is left out.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull

from cmax_ros.arm.collision.kernels.layout import SKIN
from cmax_ros.arm.geometry.meshes import hulls
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arrays import Array
from cmax_ros.stored import digest, stored

OVERHANG = 0.02  # m that a ball may stand out of its piece before its cell is cut in two
MOST_SPHERES = 6  # of one piece; the exact test decides wherever they are too coarse
_VERSION = 1  # of the cached fits


@dataclass(frozen=True, eq=False)
class SphereCover:
    """Covering spheres, each fixed to a frame of the chain (-1: the base)."""

    joint: NDArray[np.int64]  # (k,)
    link: NDArray[np.int64]  # (k,) index into `robot.links()`
    centres: Array  # (k, 3) in the joint's frame
    radii: Array  # (k,)


def fit(robot: Robot, gripper_position: float | None = None) -> SphereCover:
    """Return the spheres that the checker uses for `robot`."""
    rows = np.array(
        [
            [link.joint, index, *ball]
            for index, link in enumerate(robot.links(gripper_position))
            for shape in link.shapes
            for vertices, _ in hulls(shape)
            for ball in cover(vertices)
        ]
    ).reshape(-1, 7)
    return SphereCover(rows[:, 0].astype(int), rows[:, 1].astype(int), rows[:, 2:5], rows[:, 5])


def cover(vertices: Array) -> Array:
    """Cover the hull of `vertices` and its skin. Each row is x, y, z, radius and core.

    The core is the radius of a ball about the same centre that lies inside the hull and skin.
    """
    name = digest(_VERSION, OVERHANG, MOST_SPHERES, SKIN, (vertices.round(7) + 0.0).tobytes())
    path = stored("spheres", name, lambda: cut_and_cover(vertices).tobytes())
    return np.fromfile(path).reshape(-1, 5)


def cut_and_cover(vertices: Array) -> Array:
    """Compute what `cover` caches."""
    planes = ConvexHull(vertices, qhull_options="QJ").equations

    def fitted(cell: Array) -> tuple[Array, Array]:
        centre, radius = enclosing_ball(cell)
        depth = -np.max(planes[:, :3] @ centre + planes[:, 3])
        return cell, np.array([*centre, radius + SKIN, depth + SKIN])

    cells = [fitted(vertices)]
    while len(cells) < MOST_SPHERES:
        cells.sort(key=lambda cell: cell[1][3] - cell[1][4])
        corners, (*_, radius, core) = cells[-1]
        if radius - core < OVERHANG:
            break
        cells[-1:] = [fitted(half) for half in _halves(corners)]
    return np.array([ball for _, ball in cells])


def enclosing_ball(points: Array) -> tuple[Array, float]:
    """Return a ball round `points`, nearly the smallest, by Bădoiu and Clarkson's iteration."""
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    squares = np.sum(points**2, axis=1)
    for step in range(4, 40):
        centre = centre + (points[np.argmax(squares - points @ (2 * centre))] - centre) / step
    return centre, float(np.linalg.norm(points - centre, axis=1).max())


def _halves(corners: Array) -> list[Array]:
    """Cut a convex cell across its longest direction; return the corners of both parts."""
    cell = ConvexHull(corners, qhull_options="QJ")
    points = corners
    corners = corners[cell.vertices]
    _, axes = np.linalg.eigh(np.cov(corners.T))
    heights = points @ axes[:, np.ptp(corners @ axes, axis=0).argmax()]
    heights -= (heights.min() + heights.max()) / 2
    one = cell.simplices.ravel()
    other = np.roll(cell.simplices, 1, axis=1).ravel()
    crossing = (heights[one] < 0) != (heights[other] < 0)
    one = one[crossing]
    other = other[crossing]
    shares = (heights[one] / (heights[one] - heights[other]))[:, None]
    rim = points[one] + shares * (points[other] - points[one])
    under = heights[cell.vertices] < 0
    return [np.vstack([corners[under], rim]), np.vstack([corners[~under], rim])]
