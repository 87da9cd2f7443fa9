"""Put robots and shapes into a PyBullet world. The simulator and the exact model both do."""

import importlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from pinocchio.rpy import matrixToRpy

from cmax_ros.arm.meshes import hulls
from cmax_ros.arm.poses import quaternion
from cmax_ros.arm.robot import Robot
from cmax_ros.arm.shapes import Shape
from cmax_ros.arm.stored import digest, stored
from cmax_ros.arm.tree import Body
from cmax_ros.arrays import Pose

_TOKEN_MASS = 0.01  # kg, for a joint that would otherwise move nothing
_TOKEN_GYRATION = 0.03  # m, for a link whose inertia is missing or impossible


def _import_quietly() -> Any:
    """Import pybullet without the build date that its C code prints."""
    saved = os.dup(2)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        return importlib.import_module("pybullet")
    finally:
        os.dup2(saved, 2)
        os.close(saved)


pybullet = _import_quietly()


@dataclass(frozen=True)
class RobotBody:
    """A robot in a PyBullet world, and PyBullet's indices for its parts."""

    id: int
    arm: tuple[int, ...]  # of the arm's joints, in the robot's order
    joints: Mapping[str, int]  # of every joint
    links: Mapping[str, int]  # of every link; the base is -1


def load_body(client: int, robot: Robot) -> RobotBody:
    """Load `robot` with its base fixed, its fingers open and no self-collision.

    Masses and inertias are the URDF's. PyBullet knows nothing of mimic joints: command them.
    """
    text = _plain_urdf(robot)
    path = stored("bodies", digest(text) + ".urdf", lambda: text)
    flags = pybullet.URDF_USE_INERTIA_FROM_FILE | pybullet.URDF_IGNORE_VISUAL_SHAPES
    body = pybullet.loadURDF(str(path), useFixedBase=True, flags=flags, physicsClientId=client)
    joints, links = {}, {robot.base: -1}
    for index in range(pybullet.getNumJoints(body, physicsClientId=client)):
        info = pybullet.getJointInfo(body, index, physicsClientId=client)
        joints[info[1].decode()] = links[info[12].decode()] = index
    rest = np.clip(0.0, robot.lower, robot.upper)
    for name, value in robot.joint_values(rest).items():
        pybullet.resetJointState(body, joints[name], value, physicsClientId=client)
    return RobotBody(body, tuple(joints[name] for name in robot.joint_names), joints, links)


def load_shape(client: int, shape: Shape) -> list[int]:
    """Add `shape` as fixed bodies, one for each convex piece."""
    if shape.kind == "mesh":
        pose = np.eye(4)
        solids = [(pybullet.GEOM_MESH, {"vertices": points.tolist()}) for points, _ in hulls(shape)]
    else:
        pose, half = shape.pose, shape.size / 2
        solids = [
            {
                "box": (pybullet.GEOM_BOX, {"halfExtents": half}),
                "sphere": (pybullet.GEOM_SPHERE, {"radius": half[0]}),
                "cylinder": (pybullet.GEOM_CYLINDER, {"radius": half[0], "height": 2 * half[2]}),
            }[shape.kind]
        ]
    return [
        pybullet.createMultiBody(
            baseCollisionShapeIndex=pybullet.createCollisionShape(
                kind, **sizes, physicsClientId=client
            ),
            basePosition=pose[:3, 3],
            baseOrientation=quaternion(pose),
            physicsClientId=client,
        )
        for kind, sizes in solids
    ]


def _plain_urdf(robot: Robot) -> bytes:
    """Write only what PyBullet reads rightly: hulls as OBJ files, and an inertia on every link."""
    root, tree = Element("robot", name="robot"), robot.tree
    idle = {
        joint.child
        for joint in tree.joints.values()
        if joint.moves and tree.bodies[joint.child].mass < 1e-6
    }
    for name, body in tree.bodies.items():
        link = SubElement(root, "link", name=name)
        _add_inertial(link, body, _TOKEN_MASS if name in idle else body.mass)
        for shape in body.shapes:
            add_collision(link, shape)
    for name, joint in tree.joints.items():
        element = SubElement(root, "joint", name=name, type=joint.kind if joint.moves else "fixed")
        SubElement(element, "parent", link=joint.parent)
        SubElement(element, "child", link=joint.child)
        add_origin(element, joint.origin)
        if joint.moves:
            SubElement(element, "axis", xyz=_words(joint.axis))
            limits = {"effort": joint.effort, "velocity": joint.velocity}
            if joint.kind != "continuous":
                limits |= {"lower": joint.lower, "upper": joint.upper}
            SubElement(element, "limit", {key: str(value) for key, value in limits.items()})
    ElementTree.indent(root)  # PyBullet cuts long lines
    return ElementTree.tostring(root, encoding="utf-8")


def _add_inertial(link: Element, body: Body, mass: float) -> None:
    moments, axes = np.linalg.eigh(body.inertia)
    if mass != body.mass or moments[0] <= 0:
        moments = np.full(3, mass * _TOKEN_GYRATION**2)
    frame = np.eye(4)
    frame[:3, :3], frame[:3, 3] = axes * np.linalg.det(axes), body.centre
    inertial = SubElement(link, "inertial")
    add_origin(inertial, frame)
    SubElement(inertial, "mass", value=str(mass))
    ixx, iyy, izz = map(str, moments)
    SubElement(inertial, "inertia", ixx=ixx, iyy=iyy, izz=izz, ixy="0", ixz="0", iyz="0")


def add_collision(link: Element, shape: Shape) -> None:
    collision = SubElement(link, "collision")
    add_origin(collision, shape.pose)
    sizes = {
        "box": {"size": _words(shape.size)},
        "sphere": {"radius": str(shape.size[0] / 2)},
        "cylinder": {"radius": str(shape.size[0] / 2), "length": str(shape.size[2])},
        "mesh": {"filename": str(shape.mesh)},
    }
    SubElement(SubElement(collision, "geometry"), shape.kind, sizes[shape.kind])


def add_origin(element: Element, pose: Pose) -> None:
    SubElement(element, "origin", xyz=_words(pose[:3, 3]), rpy=_words(matrixToRpy(pose[:3, :3])))


def _words(values: Any) -> str:
    return " ".join(str(float(value)) for value in values)
