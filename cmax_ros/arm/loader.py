"""Load an arm from its URDF or xacro, SRDF and joint limits."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any
from xml.etree import ElementTree

import numpy as np
from pydantic import BeforeValidator

from cmax_ros.arm.description.gripper import find_gripper
from cmax_ros.arm.description.limits import read_limits
from cmax_ros.arm.description.markup import MAX_DESCRIPTION_BYTES, parse_robot
from cmax_ros.arm.description.packages import resolve
from cmax_ros.arm.description.semantics import disabled_pairs, select_arm
from cmax_ros.arm.description.tool import add_frame, between_fingers, to_front_face
from cmax_ros.arm.description.tree import read_tree
from cmax_ros.arm.exact.exclusions import exclusions
from cmax_ros.arm.model.chain import build_chain
from cmax_ros.arm.model.dynamics import build_dynamics
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.scene.obstacles import Placement
from cmax_ros.errors import InputError
from cmax_ros.files import Strict, read_text, unknown
from cmax_ros.paths import shipped


def _text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, Path) else value


Text = Annotated[str, BeforeValidator(_text)]


class RobotFiles(Strict):
    """Where an arm is described. Each file is a path or a package:// address."""

    urdf: Text | None = None  # URDF or xacro; None if the text is given instead
    srdf: Text | None = None
    group: str | None = None  # by default, the SRDF's longest serial group
    tool: str | None = None  # by default, between the fingertips, or else the arm's last link
    tool_offset: Placement | None = None  # from that link to the tool frame
    joint_limits: Text | None = None  # MoveIt's joint_limits.yaml
    xacro_args: dict[str, Text] = {}  # noqa: RUF012


def builtin_robots() -> list[str]:
    """Return the names of the shipped arms."""
    return sorted(path.name.partition(".")[0] for path in shipped("urdf").glob("*.urdf.xacro"))


def load_robot(
    robot: str | RobotFiles = "panda", folder: Path = Path(), text: str | None = None
) -> Robot:
    """Load a shipped arm by name, or the user's own with paths relative to `folder`.

    `text` is URDF or xacro, as on /robot_description, and takes the place of the urdf file.
    """
    files = _builtin(robot) if isinstance(robot, str) else robot
    source = folder / "robot_description"
    if text is None:
        if files.urdf is None:
            raise InputError("robot.urdf is missing")
        source = resolve(files.urdf, folder)
        text = read_text(source, MAX_DESCRIPTION_BYTES)
    urdf, srdf = parse_robot(text, source, files.xacro_args), None
    if files.srdf:
        path = resolve(files.srdf, folder)
        srdf = parse_robot(read_text(path), path, files.xacro_args)

    tree = read_tree(urdf, source.parent)
    arm, tool = select_arm(tree, srdf, files.group, files.tool)
    gripper, grasp = find_gripper(tree, arm[-1].child) or (None, None)
    offset = files.tool_offset.pose if files.tool_offset else None
    if offset is None and grasp is not None:
        tool, offset = between_fingers(tree, arm[-1].child, grasp, tool, chosen=bool(files.tool))
    elif offset is None and not files.tool:
        offset = to_front_face(tree, arm[-1].child, tool)
    if offset is not None and not np.allclose(offset, np.eye(4)):
        tool = add_frame(urdf, tool, offset)
        tree = read_tree(urdf, source.parent)

    names = tuple(joint.name for joint in arm)
    limits = resolve(files.joint_limits, folder) if files.joint_limits else None
    fingers = gripper.joint_values(gripper.open) if gripper else {}
    loaded = Robot(
        name=urdf.get("name", "robot"),
        joint_names=names,
        tool=tool,
        gripper=gripper,
        disabled=frozenset(disabled_pairs(srdf)),
        dynamics=build_dynamics(tree, names, build_chain(tree, names, tool, fingers), fingers),
        tree=tree,
        urdf=ElementTree.tostring(urdf, encoding="unicode"),
        srdf=None if srdf is None else ElementTree.tostring(srdf, encoding="unicode"),
        **read_limits(tree, arm, limits),
    )
    if not any(link.joint >= 0 for link in loaded.links()):
        raise InputError(f"{source.name} gives the arm no <collision> shapes to plan with")
    return replace(loaded, disabled=exclusions(loaded))


def _builtin(name: str) -> RobotFiles:
    if name not in builtin_robots():
        raise unknown("robot", name, [*builtin_robots(), "or your own {urdf, srdf, group, tool}"])
    stem = shipped("urdf") / name
    return RobotFiles(
        urdf=f"{stem}.urdf.xacro", srdf=f"{stem}.srdf", joint_limits=f"{stem}_joint_limits.yaml"
    )
