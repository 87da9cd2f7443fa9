"""Read MotionBenchMaker's problems: a MoveIt planning scene and a request with a joint goal."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arm.loader import load_robot
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.scene.obstacles import load_scene
from cmax_ros.arrays import Joints
from cmax_ros.errors import InputError
from cmax_ros.files import Number, parse, read_yaml


@dataclass(frozen=True, eq=False)
class Problem:
    """One query for the Panda."""

    name: str  # family/number
    robot: Robot
    obstacles: tuple[Shape, ...]
    start: Joints
    goal: Joints
    gripper_position: float | None  # as the request gives it, even past the gripper's limit


class _JointState(BaseModel):
    name: list[str]
    position: list[Number]


class _State(BaseModel):
    joint_state: _JointState


class _JointConstraint(BaseModel):
    joint_name: str
    position: Number


class _Goal(BaseModel):
    joint_constraints: list[_JointConstraint]


class _Request(BaseModel):
    start_state: _State
    goal_constraints: list[_Goal] = Field(min_length=1)


class _Matrix(BaseModel):
    entry_names: list[str] = []
    entry_values: list[list[bool]] = []


class _ProblemScene(BaseModel):
    allowed_collision_matrix: _Matrix = _Matrix()


def find_requests(folder: Path) -> list[Path]:
    """Return the request files in `folder`, which is one family or holds several."""
    requests = sorted([*folder.glob("request*.yaml"), *folder.glob("*/request*.yaml")])
    if not requests:
        raise InputError(f"{folder} holds no problems: FAMILY/request0001.yaml, scene0001.yaml, …")
    return requests


def load_problem(path: Path) -> Problem:
    """Read a request, and the scene of the same number beside it."""
    number = path.stem.removeprefix("request")
    scene_path = path.with_name(f"scene{number}.yaml")
    request = parse(_Request, read_yaml(path), path)
    matrix = parse(_ProblemScene, read_yaml(scene_path), scene_path).allowed_collision_matrix
    robot = _panda(
        frozenset(
            frozenset((one, other))
            for one, row in zip(matrix.entry_names, matrix.entry_values, strict=False)
            for other, allowed in zip(matrix.entry_names, row, strict=False)
            if not allowed
        )
    )
    state = request.start_state.joint_state
    start = dict(zip(state.name, state.position, strict=False))
    goal = {
        each.joint_name: each.position for each in request.goal_constraints[0].joint_constraints
    }
    if missing := [name for name in robot.joint_names if name not in start or name not in goal]:
        raise InputError(f"{path} lacks a start or a goal for {missing[0]}; it must be for a Panda")
    ends = np.array([[values[name] for name in robot.joint_names] for values in (start, goal)])
    fingers = start.get(robot.gripper.joint) if robot.gripper else None
    name = f"{path.absolute().parent.name}/{number}"
    return Problem(name, robot, load_scene(scene_path), ends[0], ends[1], fingers)


@functools.cache
def _panda(forbidden: frozenset[frozenset[str]]) -> Robot:
    """Return the Panda, with every pair of links checked that its SRDF or the scene forbids."""
    robot = load_robot("panda")
    return replace(robot, disabled=robot.disabled - forbidden)
