"""A scenario file: the cell that the planner is told of, and the simulator's own section."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, StrictBool

from cmax_ros.arm.description.packages import resolve
from cmax_ros.arm.geometry.poses import tool_down
from cmax_ros.arm.geometry.shapes import Part, Shape
from cmax_ros.arm.loader import RobotFiles, load_robot
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.scene.obstacles import Extents, Placement, Point, load_scene, parse_obstacles
from cmax_ros.arrays import Joints, Pose
from cmax_ros.errors import InputError
from cmax_ros.files import Number, Strict, parse, read_yaml, unknown
from cmax_ros.paths import shipped

DEFAULT_SCENARIO = "heavy_4"


@dataclass(frozen=True, eq=False)
class Cell:
    """All that the planner is told. `pick` and `place` are poses of the tool."""

    robot: Robot
    obstacles: tuple[Shape, ...]
    part: Part
    pick: Pose
    place: Pose
    upright: bool = False  # keep the part upright while it is carried


@dataclass(frozen=True, eq=False)
class Scenario:
    """A cell, and what only the simulator may read."""

    path: Path
    cell: Cell
    start: Joints
    simulation: dict[str, Any]


class _Object(Strict):
    size: Extents
    mass: Number = Field(ge=0, le=10_000)


class _Rest(Placement):
    """Where the part's centre rests. The tool comes down the part's own z axis."""

    position: Point


class _File(Strict):
    robot: Any
    start: list[Number]
    obstacles: list[Any] | None = None
    scene: str | None = None
    object: _Object
    pick: _Rest
    place: _Rest
    upright: StrictBool = False
    simulation: dict[str, Any] | None = None


def shipped_scenarios() -> dict[str, Path]:
    """Return the shipped cells and examples by name."""
    folders = (shipped("config/scenarios"), shipped("config/examples"))
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}


def load_scenario(name: Path | str | None = None, description: str | None = None) -> Scenario:
    """Load a scenario file, or a shipped one by name.

    `description` is URDF text, as on /robot_description, to use in place of the robot's file.
    """
    path = _find(str(name or DEFAULT_SCENARIO))
    file = parse(_File, read_yaml(path), path)
    source = file.robot
    if not isinstance(source, str):
        source = parse(RobotFiles, source, f"{path}: robot")
    try:
        robot = load_robot(source, path.parent, description)
        obstacles = parse_obstacles(file.obstacles or [], path.parent)
        if file.scene:
            obstacles += load_scene(resolve(file.scene, path.parent), fixed_frames(robot))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    try:
        start = robot.within_limits(file.start)
    except InputError as error:
        raise InputError(f"{path}: start: {error}") from None
    length, width, height = file.object.size
    if robot.gripper and width >= robot.gripper.max_width:
        raise InputError(
            f"{path}: object.size[1] is {width:g} m, but the fingers that close across it "
            f"open only {robot.gripper.max_width:.3f} m"
        )
    down = tool_down((0, 0, 0), 0.0)
    part = Part((length, width, height), file.object.mass)
    cell = Cell(robot, obstacles, part, file.pick.pose @ down, file.place.pose @ down, file.upright)
    return Scenario(path.resolve(), cell, start, file.simulation or {})


def fixed_frames(robot: Robot) -> dict[str, Pose]:
    """Return the links that the arm does not move, in which a scene may place its objects."""
    moving = robot.tree.below(robot.tree.joints[robot.joint_names[0]].child)
    poses = robot.link_poses(np.zeros(len(robot.joint_names)))
    return {link: pose for link, pose in poses.items() if link not in moving}


def _find(name: str) -> Path:
    path, known = Path(name).expanduser(), shipped_scenarios()
    if name in known and not path.is_file():
        return known[name]
    if name.isidentifier() and not path.exists():
        raise unknown("scenario", name, [*known, "or the path of a file"])
    return path
