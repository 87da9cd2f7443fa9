"""Write a robot out again in the narrow form of URDF that every back end reads alike."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from pinocchio.rpy import matrixToRpy

from cmax_ros.arm.description.tree import Body
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arrays import Pose
from cmax_ros.stored import digest, stored

_TOKEN_MASS = 0.01  # kg, for a joint that would otherwise move nothing
_TOKEN_GYRATION = 0.03  # m, for a link whose inertia is missing or impossible


def plain_urdf(robot: Robot, scheme: str = "") -> Path:
    """Return a URDF file with hulls as OBJ files, an inertia on every link and no mimics.

    `scheme` goes before each mesh's path.
    """
    root = Element("robot", name="robot")
    tree = robot.tree
    idle = {
        joint.child
        for joint in tree.joints.values()
        if joint.moves and tree.bodies[joint.child].mass < 1e-6
    }
    for name, body in tree.bodies.items():
        link = SubElement(root, "link", name=name)
        _add_inertial(link, body, _TOKEN_MASS if name in idle else body.mass)
        for shape in body.shapes:
            _add_collision(link, shape, scheme)
    for name, joint in tree.joints.items():
        element = SubElement(root, "joint", name=name, type=joint.kind if joint.moves else "fixed")
        SubElement(element, "parent", link=joint.parent)
        SubElement(element, "child", link=joint.child)
        _add_origin(element, joint.origin)
        if joint.moves:
            SubElement(element, "axis", xyz=_words(joint.axis))
            limits = {"effort": joint.effort, "velocity": joint.velocity}
            if joint.kind != "continuous":
                limits |= {"lower": joint.lower, "upper": joint.upper}
            SubElement(element, "limit", {key: str(value) for key, value in limits.items()})
    ElementTree.indent(root)  # PyBullet cuts long lines
    text = ElementTree.tostring(root, encoding="utf-8")
    return stored("bodies", digest(text) + ".urdf", lambda: text)


def _add_inertial(link: Element, body: Body, mass: float) -> None:
    moments, axes = np.linalg.eigh(body.inertia)
    if mass != body.mass or moments[0] <= 0:
        moments = np.full(3, mass * _TOKEN_GYRATION**2)
    moments[0] = max(moments[0], 1.001 * (moments[2] - moments[1]))  # as in any real solid
    frame = np.eye(4)
    frame[:3, :3] = axes * np.linalg.det(axes)
    frame[:3, 3] = body.centre
    inertial = SubElement(link, "inertial")
    _add_origin(inertial, frame)
    SubElement(inertial, "mass", value=str(mass))
    ixx, iyy, izz = map(str, moments)
    SubElement(inertial, "inertia", ixx=ixx, iyy=iyy, izz=izz, ixy="0", ixz="0", iyz="0")


def _add_collision(link: Element, shape: Shape, scheme: str) -> None:
    collision = SubElement(link, "collision")
    _add_origin(collision, shape.pose)
    sizes = {
        "box": {"size": _words(shape.size)},
        "sphere": {"radius": str(shape.size[0] / 2)},
        "cylinder": {"radius": str(shape.size[0] / 2), "length": str(shape.size[2])},
        "mesh": {"filename": f"{scheme}{shape.mesh}"},
    }
    SubElement(SubElement(collision, "geometry"), shape.kind, sizes[shape.kind])


def _add_origin(element: Element, pose: Pose) -> None:
    SubElement(element, "origin", xyz=_words(pose[:3, 3]), rpy=_words(matrixToRpy(pose[:3, :3])))


def _words(values: Any) -> str:
    return " ".join(str(float(value)) for value in values)
