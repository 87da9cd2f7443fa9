"""Read a URDF's elements into a tree. What cannot be read is refused by name, never dropped.

Pinocchio's reader and yourdfpy are not used, since both load faulty files without raising.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from cmax_ros.arm.description.markup import MAX_NUMBER, attribute, numbers
from cmax_ros.arm.description.mesh_addresses import MeshFinder
from cmax_ros.arm.description.tree import Body, Joint, Mimic, Tree, Visual
from cmax_ros.arm.geometry.meshes import is_empty
from cmax_ros.arm.geometry.poses import from_quaternion, from_rpy
from cmax_ros.arm.geometry.shapes import THINNEST, Shape
from cmax_ros.arrays import Array, Pose
from cmax_ros.errors import InputError
from cmax_ros.files import TooLargeError, about, require_count, unknown

MAX_LINKS = 500
MAX_SHAPES = 2000  # <collision> elements
MAX_OFFSET = 30.0  # m between two frames; more is in millimetres
MAX_SIZE = 100.0  # m of a primitive, which may be the floor
_MOVING = ("revolute", "continuous", "prismatic")
_KINDS = (*_MOVING, "fixed", "floating", "planar")
_GEOMETRIES = ("box", "cylinder", "sphere", "capsule", "mesh")


def read_tree(robot: Element, folder: Path) -> Tree:
    """Read a <robot> element from a file in `folder`, and rewrite its meshes as file:// addresses.

    Meshes are found but not opened.

    Raises:
        InputError: Names the link or joint that is wrong.
    """
    links = _by_name(robot, "link")
    if not links:
        raise InputError(
            "the URDF has no links; if it only defines macros, name the file that uses them"
        )
    require_count(len(links), MAX_LINKS, "links", "the URDF")
    require_count(len(robot.findall("joint")), MAX_LINKS, "joints", "the URDF")
    require_count(len(robot.findall("link/collision")), MAX_SHAPES, "collision shapes", "the URDF")
    unordered = [_joint(name, element) for name, element in _by_name(robot, "joint").items()]
    order, joints = _ordered(list(links), unordered)
    for joint in unordered:
        _check_leaders(joint, joints)
    meshes = MeshFinder((mesh.get("filename", "") for mesh in robot.iter("mesh")), folder)
    colours = {each.get("name"): each.find("color") for each in robot.findall("material")}
    bodies = {name: _body(name, links[name], meshes, colours) for name in order}
    return Tree(order[0], bodies, joints)


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for element in robot.findall(tag):
        name = attribute(element, "name", f"a <{tag}>")
        if found.setdefault(name, element) is not element:
            raise InputError(f"the URDF has two {tag}s named '{name}'")
    return found


def _ordered(links: list[str], joints: list[Joint]) -> tuple[list[str], dict[str, Joint]]:
    """Return the links and the joints, each after its parent."""
    parents: dict[str, Joint] = {}
    for joint in joints:
        for link in (joint.parent, joint.child):
            if link not in links:
                raise unknown(f"link (in joint {joint.name})", link, links)
        if (other := parents.setdefault(joint.child, joint)) is not joint:
            raise InputError(
                f"link {joint.child} is the child of both {other.name} and {joint.name}; "
                "a URDF cannot close a loop, so remove one"
            )
    order = [name for name in links if name not in parents]
    if len(order) != 1:
        raise InputError(f"the URDF's links must form one tree; its roots are {order}")
    ordered = {}
    for link in order:
        for joint in joints:
            if joint.parent == link:
                ordered[joint.name] = joint
                order.append(joint.child)
    if len(order) != len(links):
        raise InputError(f"these links form a loop: {', '.join(sorted({*links} - {*order}))}")
    return order, ordered


def _check_leaders(joint: Joint, joints: Mapping[str, Joint]) -> None:
    for _ in joints:
        if joint.mimic is None:
            return
        if joint.mimic.leader not in joints:
            raise unknown(f"joint (mimicked by {joint.name})", joint.mimic.leader, joints)
        joint = joints[joint.mimic.leader]
    raise InputError(f"joint {joint.name} mimics itself")


def _number(element: Element | None, key: str, default: float, owner: str) -> float:
    return float(numbers(element, key, str(default), owner)[0])


def _rating(element: Element | None, key: str, owner: str) -> float:
    """Return a limit or a mass, for which exporters write "inf" or the largest float."""
    with suppress(ValueError):
        if element is not None and abs(value := float(element.get(key, "0"))) > MAX_NUMBER:
            return float(np.copysign(MAX_NUMBER, value))
    return _number(element, key, 0, owner)


def _lengths(element: Element | None, key: str, default: str, owner: str, most: float) -> Array:
    values = numbers(element, key, default, owner)
    if (largest := np.abs(values).max()) > most:
        message = f"{owner}: {key} holds {largest:g}, over {most:g} m; a URDF's lengths are metres"
        raise TooLargeError(message, largest, most)
    return values


def _origin(element: Element | None, owner: str) -> Pose:
    origin = None if element is None else element.find("origin")
    position = _lengths(origin, "xyz", "0 0 0", owner, MAX_OFFSET)
    if origin is not None and "quat_xyzw" in origin.attrib:
        return from_quaternion(position, numbers(origin, "quat_xyzw", "0 0 0 1", owner))
    return from_rpy(position, numbers(origin, "rpy", "0 0 0", owner))


def _joint(name: str, element: Element) -> Joint:
    owner = f"joint {name}"
    kind = attribute(element, "type", owner)
    if kind not in _KINDS:
        raise unknown(f"type (of {owner})", kind, _KINDS)
    axis = np.array([1.0, 0.0, 0.0])
    lower = upper = velocity = effort = 0.0
    mimic = None
    if kind in _MOVING:
        axis = numbers(element.find("axis"), "xyz", "1 0 0", owner)
        if np.linalg.norm(axis) < 1e-9:
            raise InputError(f"{owner} has an axis of zero length")
        lower, upper = (-np.inf, np.inf) if kind == "continuous" else _range(element, owner)
        velocity = _rating(element.find("limit"), "velocity", owner)
        effort = _rating(element.find("limit"), "effort", owner)
        if (tag := element.find("mimic")) is not None:
            leader = attribute(tag, "joint", f"the <mimic> of {owner}")
            multiplier = _number(tag, "multiplier", 1, owner)
            mimic = Mimic(leader, multiplier, _number(tag, "offset", 0, owner))
    return Joint(
        name=name,
        kind=kind,
        parent=attribute(element.find("parent"), "link", f"the <parent> of {owner}"),
        child=attribute(element.find("child"), "link", f"the <child> of {owner}"),
        origin=_origin(element, owner),
        axis=axis / np.linalg.norm(axis),
        lower=lower,
        upper=upper,
        velocity=velocity,
        effort=effort,
        mimic=mimic,
    )


def _range(joint: Element, owner: str) -> tuple[float, float]:
    """Return the limits, narrowed to the safety controller's as in MoveIt."""
    limit = joint.find("limit")
    safety = joint.find("safety_controller")
    lower, upper = (_rating(limit, key, owner) for key in ("lower", "upper"))
    least, most = (_rating(safety, f"soft_{key}_limit", owner) for key in ("lower", "upper"))
    if least == most == 0:  # an exporter's empty form
        return lower, upper
    if limit is None:
        return least, most
    if lower < upper and max(lower, least) >= min(upper, most):
        raise InputError(
            f"{owner}: its <safety_controller> limits, {least:g} to {most:g}, leave nothing of "
            f"its range, {lower:g} to {upper:g}"
        )
    return max(lower, least), min(upper, most)


def _body(
    name: str, element: Element, meshes: MeshFinder, colours: Mapping[str | None, Element | None]
) -> Body:
    owner = f"link {name}"
    frame = _origin(element.find("inertial"), owner)
    mass = _rating(element.find("inertial/mass"), "value", owner)
    keys = ("ixx", "ixy", "ixz", "ixy", "iyy", "iyz", "ixz", "iyz", "izz")
    moments = [_number(element.find("inertial/inertia"), key, 0, owner) for key in keys]
    inertia = frame[:3, :3] @ np.reshape(moments, (3, 3)) @ frame[:3, :3].T
    shapes = [s for each in element.findall("collision") for s in _shapes(name, each, meshes)]
    visuals = []
    for visual in element.findall("visual"):
        colour = visual.find("material/color")
        if colour is None and (material := visual.find("material")) is not None:
            colour = colours.get(material.get("name"))
        with suppress(InputError):  # only pictures need it, and they can show the collision shapes
            rgba = None if colour is None else tuple(numbers(colour, "rgba", "1 1 1 1", owner))
            visuals += [Visual(name, shape, rgba) for shape in _shapes(name, visual, meshes)]
    visuals = visuals or [Visual(name, shape, None) for shape in shapes]
    return Body(mass, frame[:3, 3], inertia, tuple(shapes), tuple(visuals))


def _shapes(link: str, element: Element, meshes: MeshFinder) -> list[Shape]:
    """Return the solids of a <collision> or <visual>: none if it is empty, three for a capsule."""
    geometry = element.find("geometry/*")
    if geometry is None:
        raise InputError(f"link {link} has a <{element.tag}> without geometry")
    if geometry.tag not in _GEOMETRIES:
        raise unknown(f"geometry (in link {link})", geometry.tag, _GEOMETRIES)
    owner = f"the {geometry.tag} of link {link}"
    pose = _origin(element, f"link {link}")
    if geometry.tag == "mesh":
        address = attribute(geometry, "filename", owner)
        with about(f"link {link}"):
            path = meshes.find(address)
        geometry.set("filename", f"file://{path}")
        scale = numbers(geometry, "scale", "1 1 1", owner)
        return [] if is_empty(path) else [Shape(link, "mesh", scale, pose, path)]

    def dimensions(key: str, default: str = "0") -> Array:
        attribute(geometry, key, owner)
        values = _lengths(geometry, key, default, owner, MAX_SIZE)
        if values.min() < 0:
            raise InputError(f"{owner} has a negative {key}")
        return values

    if geometry.tag == "box":
        size = dimensions("size", "0 0 0")
    else:
        size = np.repeat(2 * dimensions("radius"), 3)
    if geometry.tag in ("cylinder", "capsule"):
        [size[2]] = dimensions("length")
    if not size.any():
        return []
    size = np.maximum(size, THINNEST)
    if geometry.tag == "box":
        return [Shape(link, "box", size, pose)]
    if geometry.tag == "sphere":
        return [Shape(link, "sphere", size, pose)]
    ends = (-size[2] / 2, size[2] / 2) if geometry.tag == "capsule" else ()
    caps = [Shape(link, "sphere", size[[0, 0, 0]], pose @ from_rpy((0, 0, z))) for z in ends]
    return [Shape(link, "cylinder", size, pose), *caps]
