"""A robot's links and joints, before any of them is taken for an arm."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cmax_ros.arm.geometry.kinematics import JointTransforms, z_along
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arrays import Array, Pose


@dataclass(frozen=True)
class Mimic:
    """A joint whose value is `multiplier` times its leader's, plus `offset`."""

    leader: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True, eq=False)
class Joint:
    """A URDF joint. Limits are in rad or m, per s, and Nm or N; one that is unknown is 0."""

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
        """Whether it has one degree of freedom. Floating and planar joints stay at their origin."""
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
    shapes: tuple[Shape, ...]  # for collisions; in a Robot's tree each is convex
    visuals: tuple[Visual, ...]
    padding: float = 0.0  # m more that it keeps from obstacles

    @classmethod
    def massless(cls, shapes: tuple[Shape, ...] = (), visuals: tuple[Visual, ...] = ()) -> "Body":
        """Return a link that weighs nothing."""
        return cls(0.0, np.zeros(3), np.zeros((3, 3)), shapes, visuals)


@dataclass(frozen=True)
class Caveat:
    """What the files leave unknown or the loader had to assume, for `cmax check` to tell."""

    subject: str
    text: str


@dataclass(frozen=True, eq=False)
class Tree:
    """Links and joints, each after its parent."""

    root: str
    bodies: Mapping[str, Body]
    joints: Mapping[str, Joint]
    caveats: tuple[Caveat, ...] = ()

    @property
    def weighed(self) -> bool:
        """Whether no mass was found to be a placeholder."""
        return all(caveat.subject != "masses" for caveat in self.caveats)

    def noting(self, subject: str, text: str) -> "Tree":
        """Return this tree with one more caveat."""
        return replace(self, caveats=(*self.caveats, Caveat(subject, text)))

    def with_link(self, name: str, parent: str, origin: Pose, body: Body) -> "Tree":
        """Return this tree with `body` fixed to link `parent` as link `name`."""
        joint = Joint(
            f"{name}_joint", "fixed", parent, name, origin, np.eye(3)[0], 0, 0, 0, 0, None
        )
        bodies = {**self.bodies, name: body}
        return replace(self, bodies=bodies, joints={**self.joints, joint.name: joint})

    def unused_name(self, name: str) -> str:
        """Return `name`, lengthened until `with_link` can take it."""
        while name in self.bodies or f"{name}_joint" in self.joints:
            name += "_"
        return name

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

    def driver(self, joint: Joint) -> Joint:
        """Return the joint that `joint` follows in the end; itself, if it mimics none."""
        while joint.mimic:
            joint = self.joints[joint.mimic.leader]
        return joint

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
