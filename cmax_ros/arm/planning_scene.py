"""MoveIt's planning scene, from a message, from YAML or from a `.scene` file, as shapes."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field

from cmax_ros.arm.meshes import mesh_file
from cmax_ros.arm.packages import resolve
from cmax_ros.arm.poses import from_quaternion, from_rotation
from cmax_ros.arm.shapes import Shape
from cmax_ros.arrays import Pose
from cmax_ros.errors import InputError
from cmax_ros.files import Number, Positive, Strict, parse, read_text, unknown

PRIMITIVES = {"box": 1, "sphere": 2, "cylinder": 3, "cone": 4}  # shape_msgs/SolidPrimitive
_DIMENSIONS = {"box": 3, "sphere": 1, "cylinder": 2, "cone": 2}
_SLAB = np.array([20.0, 20.0, 0.002])  # m; stands in for an endless plane
MAX_SCENE_BYTES = 50_000_000


def _listed(keys: str | tuple[str, ...]) -> BeforeValidator:
    """Accept a message's {x: 1, y: 2, z: 3} as well as a list."""

    def convert(value: Any) -> Any:
        complete = isinstance(value, dict) and set(value) == set(keys)
        return [value[key] for key in keys] if complete else value

    return BeforeValidator(convert)


def _kind(value: Any) -> Any:
    return next((name for name, code in PRIMITIVES.items() if value == code), str(value).lower())


def _corners(value: Any) -> Any:
    return value.get("vertex_indices") if isinstance(value, dict) else value


_Vector = Annotated[list[Number], Field(min_length=3, max_length=3), _listed("xyz")]
_Quaternion = Annotated[list[Number], Field(min_length=4, max_length=4), _listed("xyzw")]


class _Partial(Strict):
    """A message of which only some fields matter here."""

    model_config = ConfigDict(extra="ignore")


class _Pose(Strict):
    position: _Vector = Field(default=[0.0, 0.0, 0.0])
    orientation: _Quaternion = Field(default=[0.0, 0.0, 0.0, 1.0])

    @property
    def matrix(self) -> Pose:
        return from_quaternion(self.position, self.orientation)


class _Header(_Partial):
    frame_id: str = ""


class _Primitive(Strict):
    type: Annotated[Literal["box", "sphere", "cylinder", "cone"], BeforeValidator(_kind)]
    dimensions: list[Positive]
    polygon: Any = None


class _Mesh(Strict):
    vertices: list[_Vector] = Field(default=[])
    triangles: list[Annotated[tuple[int, int, int], BeforeValidator(_corners)]] = Field(default=[])
    resource: str | None = None  # a file in place of the two above, as Robowflex writes it
    dimensions: _Vector = Field(default=[1.0, 1.0, 1.0])


class _Plane(Strict):
    coef: Annotated[list[Number], Field(min_length=4, max_length=4)]


class CollisionObject(Strict):
    """moveit_msgs/CollisionObject."""

    id: str
    header: _Header = _Header()
    pose: _Pose = _Pose()
    primitives: list[_Primitive] = Field(default=[])
    primitive_poses: list[_Pose] = Field(default=[])
    meshes: list[_Mesh] = Field(default=[])
    mesh_poses: list[_Pose] = Field(default=[])
    planes: list[_Plane] = Field(default=[])
    plane_poses: list[_Pose] = Field(default=[])
    type: Any = None
    subframe_names: Any = None
    subframe_poses: Any = None
    operation: Any = None


class _Transform(Strict):
    translation: _Vector
    rotation: _Quaternion


class _Frame(_Partial):
    header: _Header = _Header()
    child_frame_id: str = ""
    transform: _Transform


class _World(Strict):
    collision_objects: list[CollisionObject] = Field(default=[])
    octomap: Any = None


class _Scene(_Partial):
    world: _World
    fixed_frame_transforms: list[_Frame] = Field(default=[])


def scene_shapes(
    scene: Mapping[str, Any], source: Path, frames: Mapping[str, Pose] | None
) -> tuple[Shape, ...]:
    """Return the world of a moveit_msgs/PlanningScene, given as plain dicts and lists."""
    parsed = parse(_Scene, scene, source)
    known = {"": np.eye(4), "world": np.eye(4), **(frames or {})}
    for frame in parsed.fixed_frame_transforms:  # MoveIt names the planning frame as the child
        if frame.header.frame_id not in known:
            placed = from_quaternion(frame.transform.translation, frame.transform.rotation)
            known[frame.header.frame_id] = known.get(frame.child_frame_id, np.eye(4)) @ placed
    shapes = []
    for item in parsed.world.collision_objects:
        frame_id = item.header.frame_id.lstrip("/")
        if frames is not None and frame_id not in known:
            raise unknown(f"frame (of '{item.id}' in {source})", frame_id, filter(None, known))
        origin = known.get(frame_id, np.eye(4)) @ item.pose.matrix
        try:
            shapes += [shape.moved(origin) for shape in _shapes(item, source.parent)]
        except ValueError as error:
            raise InputError(f"{source}: object '{item.id}': {error}") from None
    return tuple(shapes)


def _shapes(item: CollisionObject, folder: Path) -> Iterator[Shape]:
    def posed(solids: list[Any], poses: list[_Pose]) -> Iterator[tuple[Any, Pose]]:
        if poses and len(poses) != len(solids):
            raise ValueError(f"it has {len(solids)} shapes but {len(poses)} poses")
        matrices = [pose.matrix for pose in poses] or [np.eye(4)] * len(solids)
        return zip(solids, matrices, strict=True)

    for primitive, pose in posed(item.primitives, item.primitive_poses):
        values, needed = primitive.dimensions, _DIMENSIONS[primitive.type]
        if len(values) != needed:
            raise ValueError(f"a {primitive.type} takes {needed} dimensions, not {len(values)}")
        if primitive.type == "box":
            yield Shape(item.id, "box", np.array(values), pose)
        elif primitive.type == "sphere":
            yield Shape(item.id, "sphere", np.full(3, 2 * values[0]), pose)
        else:  # height, then radius; a cone is taken for the cylinder around it
            yield Shape(item.id, "cylinder", np.array([*[2 * values[1]] * 2, values[0]]), pose)
    for mesh, pose in posed(item.meshes, item.mesh_poses):
        path = resolve(mesh.resource, folder) if mesh.resource else _inline_mesh(mesh)
        yield Shape(item.id, "mesh", np.array(mesh.dimensions), pose, path)
    for plane, pose in posed(item.planes, item.plane_poses):
        yield Shape(item.id, "box", _SLAB, pose @ _plane_pose(plane))


def _inline_mesh(mesh: _Mesh) -> Path:
    faces = np.array(mesh.triangles, dtype=np.int64)
    if not len(faces) or faces.min() < 0 or faces.max() >= len(mesh.vertices):
        raise ValueError("its mesh has no triangles, or one names a vertex that is not there")
    return mesh_file((np.array(mesh.vertices), faces))


def _plane_pose(plane: _Plane) -> Pose:
    length = np.linalg.norm(plane.coef[:3])
    if length == 0:
        raise ValueError("its plane has no normal")
    normal = np.array(plane.coef[:3]) / length
    x = np.linalg.svd(normal[None])[2][1]
    axes = np.column_stack([x, np.cross(normal, x), normal])
    return from_rotation(-plane.coef[3] / length * normal, axes)


def read_dot_scene(path: Path) -> dict[str, Any]:
    """Return a `.scene` file, old style or new, in the layout of the PlanningScene message."""
    lines = _Lines(path)
    objects = []
    while (line := lines.text()).startswith("*"):
        posed = lines.width() > 1  # the new style gives each object a pose, and subframes
        item: dict[str, Any] = {"id": line[1:].strip(), "pose": lines.pose() if posed else {}}
        for _ in range(lines.count()):
            kind = lines.text().lower()
            plural, poses, solid = _read_solid(kind, lines)
            item.setdefault(plural, []).append(solid)
            item.setdefault(poses, []).append(lines.pose())
            lines.numbers(4)  # its colour
        for _ in range(lines.count() if posed else 0):
            lines.text()
            lines.pose()
        objects.append(item)
    if line != ".":
        raise lines.expected("'* name' or the closing '.'")
    return {"world": {"collision_objects": objects}}


class _Lines:
    """The lines of a `.scene` file after the first, which holds the scene's name."""

    def __init__(self, path: Path) -> None:
        lines = enumerate(read_text(path, MAX_SCENE_BYTES).splitlines(), start=1)
        self._left = [(n, line.strip()) for n, line in lines if n > 1 and line.strip()][::-1]
        self._path, self._number = path, 1

    def text(self) -> str:
        if not self._left:
            raise InputError(f"{self._path} ends early; a .scene file closes with a '.' line")
        self._number, line = self._left.pop()
        return line

    def width(self) -> int:
        return len(self._left[-1][1].split()) if self._left else 0

    def numbers(self, count: int) -> list[float]:
        try:
            values = [float(word) for word in self.text().split()]
        except ValueError:
            values = []
        if len(values) != count or not np.isfinite(values).all():
            raise self.expected(f"{count} number(s)")
        return values

    def count(self) -> int:
        return int(self.numbers(1)[0])

    def pose(self) -> dict[str, list[float]]:
        return {"position": self.numbers(3), "orientation": self.numbers(4)}

    def expected(self, what: str) -> InputError:
        return InputError(f"{self._path}, line {self._number}: expected {what}")


def _read_solid(kind: str, lines: _Lines) -> tuple[str, str, dict[str, Any]]:
    if kind == "mesh":
        vertices, triangles = map(int, lines.numbers(2))
        points = [lines.numbers(3) for _ in range(vertices)]
        corners = [lines.numbers(3) for _ in range(triangles)]
        return "meshes", "mesh_poses", {"vertices": points, "triangles": corners}
    if kind == "plane":
        return "planes", "plane_poses", {"coef": lines.numbers(4)}
    if kind not in PRIMITIVES:
        raise lines.expected(f"one of: {', '.join(PRIMITIVES)}, mesh, plane")
    values = lines.numbers(_DIMENSIONS[kind])
    values = values if kind == "box" else values[::-1]  # this file has the radius first
    return "primitives", "primitive_poses", {"type": kind, "dimensions": values}
