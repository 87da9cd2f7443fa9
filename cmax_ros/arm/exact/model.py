"""What every exact model offers, and how far it may step along an edge without missing a hit."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cmax_ros.arm.geometry.meshes import hulls
from cmax_ros.arm.geometry.shapes import Part, Shape
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arrays import Array, JointPath, Joints

RESOLUTION = 0.002  # m; no point of the arm moves farther than this unchecked
RESTING = 0.002  # m that a part may sink into its stand
PART = "the held part"


@dataclass(frozen=True)
class Collision:
    """The first edge of a path that collides, and a sentence that names both bodies."""

    edge: int
    text: str


class ExactModel(ABC):
    """Checks the arm against itself, the scene and its part. The fingers are open.

    Links that the arm cannot move are not checked against the scene, so the base may stand in
    its table. Joint limits are not checked.
    """

    def collision(
        self,
        path: JointPath,
        held: Part | None = None,
        touching: bool = False,
        extra: Sequence[Shape] = (),
    ) -> Collision | None:
        """Check one configuration or a path of them, with `extra` obstacles for this call only.

        `touching` lets the held part rest on its stand.
        """
        rows = np.atleast_2d(np.asarray(path, dtype=float))
        edges = zip(rows, rows[1:] if len(rows) > 1 else rows, strict=False)
        for edge, bodies in enumerate(self._sweep(list(edges), held, touching, extra)):
            if bodies:
                return Collision(edge, f"{bodies[0]} collides with {bodies[1]}")
        return None

    @abstractmethod
    def set_obstacles(self, obstacles: Sequence[Shape]) -> None:
        """Replace the scene."""

    @abstractmethod
    def close(self) -> None:
        """Release the back end."""

    @abstractmethod
    def _sweep(
        self,
        edges: list[tuple[Joints, Joints]],
        held: Part | None,
        touching: bool,
        extra: Sequence[Shape],
    ) -> Iterator[tuple[str, str] | None]:
        """For each edge in turn, yield the names of two bodies that collide on it, or None."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def levers(robot: Robot, frame: int, shapes: Sequence[Shape]) -> Array:
    """Bound how far any point of `shapes`, posed in `frame`, moves per unit of each joint."""
    bounds = np.zeros(len(robot.joint_names))
    points = np.vstack([vertices for shape in shapes for vertices, _ in hulls(shape)])
    reach, from_axis = (np.linalg.norm(points[:, :k], axis=1).max() for k in (3, 2))
    for i in range(frame, -1, -1):
        bounds[i] = 1.0 if robot.prismatic[i] else from_axis if i == frame else reach
        reach += np.linalg.norm(robot.chain.origins[i, :3, 3])
        reach += max(abs(robot.lower[i]), abs(robot.upper[i])) if robot.prismatic[i] else 0.0
    return bounds
