"""The parts of moveit_msgs/PlanningScene that we read, as plain dicts and lists hold them."""

from difflib import get_close_matches
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from cmax_ros.arm.geometry.poses import from_quaternion
from cmax_ros.arm.scene.octomap import MAX_OCTOMAP_BYTES
from cmax_ros.arrays import Pose
from cmax_ros.files import Flag, Number, Strict

MAX_OBSTACLES = 2000
MAX_COORDINATE = 1e7  # m; a map's origin may be far away
PRIMITIVES = {"box": 1, "sphere": 2, "cylinder": 3, "cone": 4}  # shape_msgs/SolidPrimitive
DIMENSIONS = {"box": 3, "sphere": 1, "cylinder": 2, "cone": 2}


def _listed(keys: str) -> BeforeValidator:
    """Accept a message's {x: 1, y: 2, z: 3} as well as a list."""

    def convert(value: Any) -> Any:
        complete = isinstance(value, dict) and set(value) == set(keys)
        return [value[key] for key in keys] if complete else value

    return BeforeValidator(convert)


def _kind(value: Any) -> Any:
    text = str(value).strip().lower()
    return next((name for name, code in PRIMITIVES.items() if text == str(code)), text)


def _table(rows: Any) -> Any:
    """Return a mesh's points or triangles as (k, 3). There may be too many to check one by one."""
    try:
        if not isinstance(rows, np.ndarray):
            rows = [
                row.get("vertex_indices", [row.get(key) for key in "xyz"])
                if isinstance(row, dict)
                else row
                for row in rows
            ]
        table = np.array(rows, dtype=float).reshape(len(rows), 3)
    except (TypeError, ValueError, OverflowError):
        table = np.array(np.nan)
    if not (np.abs(table) <= MAX_COORDINATE).all():
        raise ValueError("each entry must hold three finite numbers")
    return table


def _octets(data: Any) -> Any:
    try:
        octets = (
            data if isinstance(data, bytes) else np.array(data, np.int16).astype("u1").tobytes()
        )
    except (TypeError, ValueError, OverflowError):
        raise ValueError("it must be a list of bytes") from None
    if len(octets) > MAX_OCTOMAP_BYTES:
        raise ValueError(f"the limit is {MAX_OCTOMAP_BYTES / 1e6:g} MB; raise its resolution")
    return octets


_Bounded = Annotated[Number, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
_Vector = Annotated[list[_Bounded], Field(min_length=3, max_length=3), _listed("xyz")]
_Quaternion = Annotated[list[_Bounded], Field(min_length=4, max_length=4), _listed("xyzw")]
_Table = Annotated[Any, BeforeValidator(_table)]


class _Partial(Strict):
    """A message whose other fields add no solid and move none."""

    model_config = ConfigDict(extra="ignore")

    @model_validator(mode="before")
    @classmethod
    def _spelt_right(cls, data: Any) -> Any:
        for key in data.keys() - cls.model_fields.keys() if isinstance(data, dict) else ():
            for meant in get_close_matches(str(key), cls.model_fields, 1, 0.88):
                raise ValueError(f"unknown key '{key}'; write {meant}")
        return data


class PoseMessage(Strict):
    """geometry_msgs/Pose."""

    position: _Vector = Field(default=[0.0, 0.0, 0.0])
    orientation: _Quaternion = Field(default=[0.0, 0.0, 0.0, 1.0])

    @property
    def matrix(self) -> Pose:
        """The pose as a transform."""
        return from_quaternion(self.position, self.orientation)


class _Header(_Partial):
    frame_id: str = ""


class Primitive(Strict):
    """shape_msgs/SolidPrimitive."""

    type: Annotated[Literal["box", "sphere", "cylinder", "cone"], BeforeValidator(_kind)]
    dimensions: list[Annotated[_Bounded, Field(ge=0)]]
    polygon: Any = None


class MeshMessage(Strict):
    """shape_msgs/Mesh."""

    vertices: _Table = Field(default_factory=lambda: np.empty((0, 3)))
    triangles: _Table = Field(default_factory=lambda: np.empty((0, 3)))
    resource: str | None = None  # a file in place of the two above, as Robowflex writes it
    dimensions: _Vector = Field(default=[1.0, 1.0, 1.0])


class Plane(Strict):
    """shape_msgs/Plane."""

    coef: Annotated[list[_Bounded], Field(min_length=4, max_length=4)]


class CollisionObject(Strict):
    """moveit_msgs/CollisionObject."""

    id: str
    header: _Header = _Header()
    pose: PoseMessage = PoseMessage()
    primitives: list[Primitive] = Field(default=[])
    primitive_poses: list[PoseMessage] = Field(default=[])
    meshes: list[MeshMessage] = Field(default=[])
    mesh_poses: list[PoseMessage] = Field(default=[])
    planes: list[Plane] = Field(default=[])
    plane_poses: list[PoseMessage] = Field(default=[])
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


class _Attached(_Partial):
    link_name: str
    object: CollisionObject
    touch_links: list[str] = Field(default=[])


class _RobotState(_Partial):
    multi_dof_joint_state: _VirtualJoints = _VirtualJoints()
    attached_collision_objects: list[_Attached] = Field(default=[])


class _Octree(_Partial):
    id: str = "OcTree"
    binary: Flag = False
    resolution: Number = 0.0
    data: Annotated[bytes, BeforeValidator(_octets)] = b""


class Octomap(_Partial):
    """octomap_msgs/OctomapWithPose."""

    header: _Header = _Header()
    origin: PoseMessage = PoseMessage()
    octomap: _Octree = _Octree()


class _World(Strict):
    collision_objects: list[CollisionObject] = Field(default=[])
    octomap: Octomap = Octomap()


class _Padding(Strict):
    link_name: str
    padding: Number = Field(le=1)


class _Scale(Strict):
    link_name: str
    scale: Number = Field(le=10)


class PlanningScene(_Partial):
    """moveit_msgs/PlanningScene."""

    world: _World
    robot_state: _RobotState = _RobotState()
    fixed_frame_transforms: list[_Frame] = Field(default=[])
    link_padding: list[_Padding] = Field(default=[])
    link_scale: list[_Scale] = Field(default=[])
