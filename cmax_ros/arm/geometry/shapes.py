"""Solids: obstacles, the part, and the pieces of a robot's links."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from cmax_ros.arrays import Array, Pose
from cmax_ros.files import TooLargeError

THINNEST = 1e-4  # m given to a solid that is flat
THICKEST = 10.0  # m across a solid's shortest side
LONGEST = 1000.0  # m


def require_metres(extents: Array) -> None:
    """Raise TooLargeError if a solid with these full lengths is plainly in millimetres."""
    for size, limit in ((extents.min(), THICKEST), (extents.max(), LONGEST)):
        if size > limit:
            lengths = " by ".join(f"{each:g}" for each in extents)
            message = f"it measures {lengths} m; lengths are in metres, not millimetres"
            raise TooLargeError(message, size, limit)


@dataclass(frozen=True, eq=False)
class Shape:
    """A solid centred on `pose`. A cylinder's axis is z."""

    name: str
    kind: Literal["box", "cylinder", "sphere", "mesh"]
    size: Array  # full extents along x, y and z in m; for a mesh, its scale factors
    pose: Pose = field(default_factory=lambda: np.eye(4))
    mesh: Path | None = None

    def moved(self, transform: Pose) -> "Shape":
        """Return this shape carried by `transform`."""
        return replace(self, pose=transform @ self.pose)


@dataclass(frozen=True)
class Part:
    """The box to be carried, as declared. When held, it is centred on the tool frame."""

    size: tuple[float, float, float]  # m; the fingers close across size[1]
    mass: float  # kg

    def at(self, pose: Pose) -> Shape:
        """Return the part's solid, centred on `pose`."""
        return Shape("part", "box", np.array(self.size), pose)
