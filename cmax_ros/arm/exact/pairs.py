"""Cheap bounds, for many pairs of solids at once, on how near they are and how fast they close."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arrays import Array, Joints


@dataclass(frozen=True, eq=False)
class Solid:
    """A link, the held part or a convex piece of an obstacle."""

    shape: Shape
    points: Array  # its corners, in its frame
    frame: int  # of the chain; -1 is the base
    levers: Array  # the most that any point moves per unit of each joint, in any configuration
    link: int | None = None  # PyBullet's index, for a link
    margin: float = 0.0  # m that PyBullet adds around it


class Pairs:
    """Pairs as indices into `solids`. The first of each is the farther along the arm.

    `frames` below holds the chain's frames, then the base's.
    """

    def __init__(self, solids: list[Solid], pairs: list[tuple[int, int, float]]) -> None:
        self.solids = solids
        table = np.reshape(pairs, (-1, 3))
        self.first, self.second = table[:, :2].T.astype(int)
        self.slack = table[:, 2]  # m of overlap that is allowed; padding makes it negative
        self._moving = self.first.max(initial=0) + 1  # the arm's solids come first
        self._levers = np.array([solid.levers for solid in solids])
        self._between = self._levers[self.second] == 0  # joints that carry both add nothing
        low = np.array([solid.points.min(axis=0) for solid in solids])
        high = np.array([solid.points.max(axis=0) for solid in solids])
        self._centres = (low + high) / 2
        self._halves = (high - low) / 2
        self._radii = np.linalg.norm(self._halves, axis=1)
        self._frames = np.array([solid.frame for solid in solids])

    def speeds(self, frames: Array, step: Joints, prismatic: NDArray[np.bool_]) -> Array:
        """Bound how far each pair can close on an edge that starts at `frames` and adds `step`.

        A solid's lever about a joint is its distance from that axis at the start, plus all that
        the later joints can move it.
        """
        levers = self._levers[: self._moving]
        step = np.abs(step)
        later = np.cumsum((levers * step)[:, ::-1], axis=1)[:, ::-1] - levers * step
        arms = self._balls(frames)[:, None] - frames[:-1, :3, 3]
        along = np.einsum("sji,ji->sj", arms, frames[:-1, :3, 2])
        now = np.sqrt(np.abs(np.sum(arms**2, axis=2) - along**2))
        now += self._radii[: self._moving, None]
        levers = np.where(prismatic, levers, np.minimum(levers, now + later))
        return (levers[self.first] * self._between) @ step + 1e-12

    def lower_bounds(self, frames: Array, rows: NDArray[np.intp]) -> Array:
        """Return the distance from a ball around each first solid to a box around the second."""
        first = self.first[rows]
        second = self.second[rows]
        other = frames[self._frames[second], :3]
        local = np.einsum("kji,kj->ki", other[..., :3], self._balls(frames)[first] - other[..., 3])
        outside = np.maximum(np.abs(local - self._centres[second]) - self._halves[second], 0.0)
        return np.linalg.norm(outside, axis=1) - self._radii[first]

    def _balls(self, frames: Array) -> Array:
        own = frames[self._frames[: self._moving], :3]
        return np.einsum("kij,kj->ki", own[..., :3], self._centres[: self._moving]) + own[..., 3]
