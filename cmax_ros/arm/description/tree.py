"""A URDF's links and joints, checked, before any of them is taken for an arm."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from cmax_ros.arm.description.markup import attribute, numbers
from cmax_ros.arm.description.packages import resolve
from cmax_ros.arm.geometry.kinematics import JointTransforms, z_along
from cmax_ros.arm.geometry.meshes import convex
from cmax_ros.arm.geometry.poses import from_rpy
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arrays import Array, Pose
from cmax_ros.errors import InputError
from cmax_ros.files import unknown

MAX_LINKS = 500
_KINDS = ("revolute", "continuous", "prismatic", "fixed", "floating", "planar")


@dataclass(frozen=True)
class Mimic:
    """A joint whose value is `multiplier` times its leader's, plus `offset`."""

    leader: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True, eq=False)
class Joint:
    """A URDF joint. A limit that the file leaves out is 0."""

    name: str
    kind: str
    parent: str
    child: str
    origin: Pose
    axis: Array
    lower: float
    upper: float
    velocity: float
    effort: float
    mimic: Mimic | None

    @property
    def moves(self) -> bool:
        return self.kind in ("revolute", "continuous", "prismatic")

    def transform(self, value: float) -> Pose:
        """Return the child's pose in the parent's frame."""
        if not self.moves or value == 0:
            return self.origin
        motion, back = self._motion
        return motion.at(np.array([value]))[0] @ back

    @cached_property
    def _motion(self) -> tuple[JointTransforms, Pose]:
        """The joint in a frame whose z is its axis, and the way from that frame to the child's."""
        turn = z_along(self.axis)
        slides = np.array([self.kind == "prismatic"])
        return JointTransforms((self.origin @ turn)[None], slides), turn.T


@dataclass(frozen=True, eq=False)
class Visual:
    """A shape to draw, posed in its link's frame."""

    link: str
    shape: Shape
    colour: tuple[float, ...] | None  # red, green, blue and alpha, where the URDF gives them


@dataclass(frozen=True, eq=False)
class Body:
    """A URDF link. Without an <inertial> element it is massless."""

    mass: float
    centre: Array
    inertia: Array  # (3, 3) about the centre, along the link's axes
    shapes: tuple[Shape, ...]  # for collisions; each is convex
    visuals: tuple[Visual, ...]


@dataclass(frozen=True, eq=False)
class Tree:
    """Links and joints, each after its parent."""

    root: str
    bodies: Mapping[str, Body]
    joints: Mapping[str, Joint]

    def poses(self, values: Mapping[str, float]) -> dict[str, Pose]:
        """Return every link's pose; see `complete` for joints left out of `values`."""
        values = self.complete(values)
        poses = {self.root: np.eye(4)}
        for name, joint in self.joints.items():
            poses[joint.child] = poses[joint.parent] @ joint.transform(values.get(name, 0.0))
        return poses

    def complete(self, values: Mapping[str, float]) -> dict[str, float]:
        """Give each moving joint a value: followers follow, and the rest stay nearest to zero."""

        def value(joint: Joint) -> float:
            if joint.name in values:
                return float(values[joint.name])
            if mimic := joint.mimic:
                return mimic.multiplier * value(self.joints[mimic.leader]) + mimic.offset
            return min(max(0.0, joint.lower), joint.upper)

        return {name: value(joint) for name, joint in self.joints.items() if joint.moves}

    def path(self, link: str) -> list[Joint]:
        """Return the joints from the root to `link`."""
        joints = []
        for joint in reversed(list(self.joints.values())):
            if joint.child == link:
                joints.append(joint)
                link = joint.parent
        return joints[::-1]

    def below(self, link: str) -> list[str]:
        """Return `link` and every link that it carries."""
        links = [link]
        for joint in self.joints.values():
            if joint.parent in links:
                links.append(joint.child)
        return links


def read_tree(robot: Element, folder: Path) -> Tree:
    """Read a <robot> element, and rewrite its mesh names as file:// addresses."""
    links, joints = _by_name(robot, "link"), _by_name(robot, "joint")
    if not 0 < len(links) <= MAX_LINKS:
        raise InputError(f"the URDF has {len(links)} links; it needs 1 to {MAX_LINKS}")
    unordered = [_joint(name, element) for name, element in joints.items()]
    for joint in unordered:
        for link in {joint.parent, joint.child} - set(links):
            raise unknown(f"link (in joint {joint.name})", link, links)
    order = [name for name in links if all(joint.child != name for joint in unordered)]
    if len(order) != 1 or len(unordered) != len(links) - 1:
        raise InputError(f"the URDF's links must form one tree; its roots are {order}")
    ordered = {}
    for link in order:
        for joint in unordered:
            if joint.parent == link:
                ordered[joint.name] = joint
                order.append(joint.child)
    if len(order) != len(links):
        raise InputError(f"these links form a loop: {', '.join(sorted({*links} - {*order}))}")
    for joint in unordered:
        _check_leaders(joint, ordered)
    colours = {each.get("name"): each.find("color") for each in robot.findall("material")}
    bodies = {name: _body(name, links[name], folder, colours) for name in order}
    return Tree(order[0], bodies, ordered)


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for element in robot.findall(tag):
        name = attribute(element, "name", f"a <{tag}>")
        if found.setdefault(name, element) is not element:
            raise InputError(f"the URDF has two {tag}s named '{name}'")
    return found


def _check_leaders(joint: Joint, joints: Mapping[str, Joint]) -> None:
    for _ in joints:
        if joint.mimic is None:
            return
        if joint.mimic.leader not in joints:
            raise unknown(f"joint (mimicked by {joint.name})", joint.mimic.leader, joints)
        joint = joints[joint.mimic.leader]
    raise InputError(f"joint {joint.name} mimics itself")


def _origin(element: Element | None, owner: str) -> Pose:
    origin = None if element is None else element.find("origin")
    return from_rpy(numbers(origin, "xyz", "0 0 0", owner), numbers(origin, "rpy", "0 0 0", owner))


def _joint(name: str, element: Element) -> Joint:
    owner = f"joint {name}"
    kind = attribute(element, "type", owner)
    if kind not in _KINDS:
        raise unknown(f"type (of {owner})", kind, _KINDS)
    axis = numbers(element.find("axis"), "xyz", "1 0 0", owner)
    if kind in _KINDS[:3] and not axis.any():
        raise InputError(f"{owner} has an axis of zero length")
    lower, upper, velocity, effort = (
        numbers(element.find("limit"), key, "0", owner).item()
        for key in ("lower", "upper", "velocity", "effort")
    )
    if kind == "continuous":
        lower, upper = -np.inf, np.inf
    mimic = None
    if kind != "fixed" and (tag := element.find("mimic")) is not None:
        mimic = Mimic(
            attribute(tag, "joint", f"the <mimic> of {owner}"),
            numbers(tag, "multiplier", "1", owner).item(),
            numbers(tag, "offset", "0", owner).item(),
        )
    parent = attribute(element.find("parent"), "link", f"the <parent> of {owner}")
    child = attribute(element.find("child"), "link", f"the <child> of {owner}")
    axis /= np.linalg.norm(axis) or 1.0
    origin = _origin(element, owner)
    return Joint(name, kind, parent, child, origin, axis, lower, upper, velocity, effort, mimic)


def _body(
    name: str, element: Element, folder: Path, colours: Mapping[str | None, Element | None]
) -> Body:
    owner = f"link {name}"
    frame = _origin(element.find("inertial"), owner)
    mass = numbers(element.find("inertial/mass"), "value", "0", owner).item()
    if mass < 0:
        raise InputError(f"{owner} has a negative mass")
    keys = ("ixx", "ixy", "ixz", "ixy", "iyy", "iyz", "ixz", "iyz", "izz")
    moments = [numbers(element.find("inertial/inertia"), key, "0", owner) for key in keys]
    inertia = frame[:3, :3] @ np.reshape(moments, (3, 3)) @ frame[:3, :3].T
    shapes = tuple(convex(_shape(name, each, folder)) for each in element.findall("collision"))
    visuals = []
    for visual in element.findall("visual"):
        colour = visual.find("material/color")
        if colour is None and (material := visual.find("material")) is not None:
            colour = colours.get(material.get("name"))
        try:
            rgba = None if colour is None else tuple(numbers(colour, "rgba", "1 1 1 1", owner))
            visuals.append(Visual(name, _shape(name, visual, folder), rgba))
        except InputError:  # only pictures need it, and they can show the collision shapes
            continue
    visuals = visuals or [Visual(name, shape, None) for shape in shapes]
    return Body(mass, frame[:3, 3], inertia, shapes, tuple(visuals))


def _shape(link: str, element: Element, folder: Path) -> Shape:
    geometry = element.find("geometry/*")
    if geometry is None:
        raise InputError(f"link {link} has a <{element.tag}> without geometry")
    owner, pose = f"the {geometry.tag} of link {link}", _origin(element, f"link {link}")
    if geometry.tag == "mesh":
        path = resolve(attribute(geometry, "filename", owner), folder)
        geometry.set("filename", f"file://{path}")
        return Shape(link, "mesh", numbers(geometry, "scale", "1 1 1", owner), pose, path)
    if geometry.tag == "box":
        return Shape(link, "box", numbers(geometry, "size", "0 0 0", owner), pose)
    width = 2 * numbers(geometry, "radius", "0", owner).item()
    length = numbers(geometry, "length", "0", owner).item()
    if geometry.tag == "cylinder":
        return Shape(link, "cylinder", np.array([width, width, length]), pose)
    if geometry.tag == "sphere":
        return Shape(link, "sphere", np.full(3, width), pose)
    raise unknown(f"geometry (in link {link})", geometry.tag, ("box", "cylinder", "sphere", "mesh"))
