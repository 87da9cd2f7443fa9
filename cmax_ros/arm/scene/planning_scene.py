"""MoveIt's planning scene, from a message, from YAML or from a `.scene` file, as shapes."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field

from cmax_ros.arm.description.packages import resolve
from cmax_ros.arm.geometry.meshes import mesh_file
from cmax_ros.arm.geometry.poses import from_quaternion, from_rotation
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arrays import Pose
from cmax_ros.errors import InputError
from cmax_ros.files import Number, Positive, Strict, parse, unknown

PRIMITIVES = {"box": 1, "sphere": 2, "cylinder": 3, "cone": 4}  # shape_msgs/SolidPrimitive
DIMENSIONS = {"box": 3, "sphere": 1, "cylinder": 2, "cone": 2}
_SLAB = np.array([20.0, 20.0, 0.002])  # m; stands in for an endless plane
_log = logging.getLogger(__name__)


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

    @property
    def matrix(self) -> Pose:
        return from_quaternion(self.translation, self.rotation)


class _Frame(_Partial):
    header: _Header = _Header()
    child_frame_id: str = ""
    transform: _Transform


class _VirtualJoints(_Partial):
    transforms: list[_Transform] = Field(default=[])


class _RobotState(_Partial):
    multi_dof_joint_state: _VirtualJoints = _VirtualJoints()


class _Octree(_Partial):
    data: Any = None


class _Octomap(_Partial):
    octomap: _Octree = _Octree()


class _World(Strict):
    collision_objects: list[CollisionObject] = Field(default=[])
    octomap: _Octomap = _Octomap()


class _Scene(_Partial):
    world: _World
    robot_state: _RobotState = _RobotState()
    fixed_frame_transforms: list[_Frame] = Field(default=[])


def scene_shapes(
    scene: Mapping[str, Any], source: Path, frames: Mapping[str, Pose] | None
) -> tuple[Shape, ...]:
    """Return the world of a moveit_msgs/PlanningScene, given as plain dicts and lists."""
    parsed = parse(_Scene, scene, source)
    if parsed.world.octomap.octomap.data:
        _log.warning("%s holds an octomap, which is ignored.", source)
    mounts = parsed.robot_state.multi_dof_joint_state.transforms  # where the base is in the world
    world = np.linalg.inv(mounts[0].matrix) if mounts else np.eye(4)
    known = {"": world, "world": world, **(frames or {})}
    for frame in parsed.fixed_frame_transforms:  # MoveIt names the planning frame as the child
        if frame.header.frame_id not in known:
            known[frame.header.frame_id] = (
                known.get(frame.child_frame_id, world) @ frame.transform.matrix
            )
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
        values, needed = primitive.dimensions, DIMENSIONS[primitive.type]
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
