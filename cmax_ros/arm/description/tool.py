"""Place the tool frame where a description does not."""

import logging
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from pinocchio.rpy import matrixToRpy

from cmax_ros.arm.description.semantics import rigid_links
from cmax_ros.arm.description.tree import Tree
from cmax_ros.arm.geometry.meshes import hulls
from cmax_ros.arm.geometry.poses import from_rotation, from_rpy
from cmax_ros.arrays import Pose

TOOL_LINK = "cmax_tool"  # added to the URDF when the tool frame is none of its links
_log = logging.getLogger(__name__)


def to_front_face(tree: Tree, wrist: str, tool: str) -> Pose | None:
    """Return the offset along z that takes link `tool` out of a flange that it lies deep in."""
    if not tree.bodies[tool].shapes:  # a bare frame was put there on purpose
        return None
    poses = tree.poses({})
    back = np.linalg.inv(poses[tool])
    depth = max(
        hulls(shape.moved(back @ poses[link]))[0][0][:, 2].max()
        for link in tree.below(wrist)
        for shape in tree.bodies[link].shapes
    )
    return from_rpy((0, 0, round(depth, 3))) if depth > 0.01 else None


def between_fingers(
    tree: Tree, wrist: str, grasp: Pose, tool: str, chosen: bool
) -> tuple[str, Pose | None]:
    """Return a link and an offset from it that put the tool frame between the fingertips."""
    poses = tree.poses({})
    offsets = {
        link: np.linalg.inv(poses[link]) @ poses[wrist] @ grasp
        for link in (tool, *([] if chosen else rigid_links(tree, wrist)))
    }
    for link, offset in offsets.items():
        aligned = abs(offset[1, 1]) > 0.99 and offset[2, 2] > 0.99
        if aligned and np.linalg.norm(offset[:2, 3]) < 0.005 and abs(offset[2, 3]) < 0.035:
            return link, None
    offset = offsets[tool]
    if offset[1, 1] + offset[1, 0] < 0:  # of the two equal grasps, the nearer to the link's axes
        offset = offset @ from_rotation((0, 0, 0), np.diag([-1, -1, 1]))
    if chosen:
        _log.warning(
            "Link %s is not between the fingertips, so the tool frame is put there, %.3f m from "
            "it. Set tool_offset to place it yourself.",
            tool,
            np.linalg.norm(offset[:3, 3]),
        )
    return tool, offset


def add_frame(urdf: Element, parent: str, offset: Pose) -> str:
    """Fix a new link to `parent`, and return its name."""
    name = TOOL_LINK
    while urdf.find(f"link[@name='{name}']") is not None:
        name += "_"
    SubElement(urdf, "link", name=name)
    joint = SubElement(urdf, "joint", name=f"{name}_joint", type="fixed")
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=name)
    rpy = matrixToRpy(offset[:3, :3])
    SubElement(joint, "origin", xyz=" ".join(map(str, offset[:3, 3])), rpy=" ".join(map(str, rpy)))
    return name
