"""Obstacles, as a scenario lists them or as MoveIt saves them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, model_validator

from cmax_ros.arm.description.packages import resolve
from cmax_ros.arm.geometry.meshes import hulls
from cmax_ros.arm.geometry.poses import from_quaternion, from_rpy
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arm.scene.dot_scene import read_dot_scene
from cmax_ros.arm.scene.planning_scene import scene_shapes
from cmax_ros.arrays import Array, Pose
from cmax_ros.errors import InputError
from cmax_ros.files import Number, Positive, Strict, parse, read_yaml

MAX_OBSTACLES = 2000
MAX_LENGTH = 1000.0  # m

Coordinate = Annotated[Number, Field(ge=-MAX_LENGTH, le=MAX_LENGTH)]
Length = Annotated[Positive, Field(le=MAX_LENGTH)]
Point = Annotated[list[Coordinate], Field(min_length=3, max_length=3)]
Extents = Annotated[list[Length], Field(min_length=3, max_length=3)]


class Placement(Strict):
    """A position, and at most one of three ways to give an orientation."""

    position: Point = Field(default=[0.0, 0.0, 0.0])
    yaw: Number | None = None
    rpy: Point | None = None
    orientation: Annotated[list[Coordinate], Field(min_length=4, max_length=4)] | None = None

    @model_validator(mode="after")
    def _one_orientation(self) -> "Placement":
        if sum(each is not None for each in (self.yaw, self.rpy, self.orientation)) > 1:
            raise ValueError("give only one of yaw, rpy and orientation")
        if self.orientation and abs(np.linalg.norm(self.orientation) - 1) > 0.05:
            raise ValueError("orientation must be a unit quaternion: x, y, z, w")
        return self

    @property
    def pose(self) -> Pose:
        if self.orientation:
            return from_quaternion(self.position, self.orientation)
        return from_rpy(self.position, self.rpy or (0.0, 0.0, self.yaw or 0.0))


class Obstacle(Placement):
    """One entry of `obstacles`."""

    name: str | None = None
    type: Literal["box", "cylinder", "sphere", "mesh"] = "box"
    position: Point
    size: Extents | None = None
    radius: Length | None = None
    height: Length | None = None
    mesh: str | None = None
    scale: Extents | None = None

    @model_validator(mode="before")
    @classmethod
    def _shorthands(cls, data: Any) -> Any:
        if isinstance(data, dict) and "mesh" in data:
            scale = data.get("scale", 1)
            return {"type": "mesh", **data, "scale": scale if type(scale) is list else [scale] * 3}
        return data

    @model_validator(mode="after")
    def _dimensions(self) -> "Obstacle":
        needed = {
            "box": ["size"],
            "cylinder": ["radius", "height"],
            "sphere": ["radius"],
            "mesh": ["mesh", "scale"],
        }[self.type]
        given = [key for key in ("size", "radius", "height", "mesh", "scale") if getattr(self, key)]
        if given != needed:
            raise ValueError(
                f"type {self.type} takes {' and '.join(needed)}; got {', '.join(given) or 'none'} "
                "(the types are box, cylinder, sphere and mesh)"
            )
        return self

    @property
    def extents(self) -> Array:
        width = 2 * (self.radius or 0.0)
        return np.array(self.size or self.scale or [width, width, self.height or width])


def parse_obstacles(
    entries: Sequence[Any], folder: Path, source: str = "obstacles"
) -> tuple[Shape, ...]:
    """Return the shapes of a scenario's list of obstacles. Meshes are relative to `folder`."""
    _check_count(len(entries), source)
    shapes = []
    for index, entry in enumerate(entries):
        spec = parse(Obstacle, entry, f"{source}[{index}]")
        mesh = resolve(spec.mesh, folder) if spec.mesh else None
        name = spec.name or f"{spec.type} {index + 1}"
        shapes.append(Shape(name, spec.type, spec.extents, spec.pose, mesh))
        if mesh:
            hulls(shapes[-1])  # a damaged mesh is refused now, not once the arm is moving
    return tuple(shapes)


def load_scene(path: Path | str, frames: dict[str, Pose] | None = None) -> tuple[Shape, ...]:
    """Return the shapes in MoveIt's planning-scene YAML or `.scene` file.

    `frames` are those that objects may be given in; without it, each is taken for the base.
    """
    path = Path(path)
    scene = read_dot_scene(path) if path.suffix.lower() == ".scene" else read_yaml(path)
    shapes = scene_shapes(scene, path, frames)
    _check_count(len(shapes), str(path))
    return shapes


def _check_count(count: int, source: str) -> None:
    if count > MAX_OBSTACLES:
        raise InputError(f"{source} has {count} obstacles; the limit is {MAX_OBSTACLES}")
