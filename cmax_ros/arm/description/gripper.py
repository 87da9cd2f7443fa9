"""Recognise a two-finger gripper in a URDF, and measure how far its fingers open."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from cmax_ros.arm.description.limits import LimitsError
from cmax_ros.arm.description.tree import Joint, Mimic, Tree
from cmax_ros.arm.geometry.meshes import hulls
from cmax_ros.arm.geometry.poses import from_rotation
from cmax_ros.arrays import Array, Pose

_TIP = 0.02  # m of each finger, from its end, that grips
STROKE = 1.0  # s from open to closed, where the files give no speed
DEFAULT_FORCE = 50.0  # N, where the files give no effort
MAX_STROKE = (15.0, 2.0)  # rad of a hinge, or m of a slide
_LEVER = 0.1  # m; turns that force into the effort of a hinged finger


@dataclass(frozen=True, eq=False)
class Gripper:
    """Fingers moved by one joint. A position is that joint's value; a width is the gap in m."""

    joint: str
    followers: Mapping[str, Mimic]  # each follows `joint` directly
    fingers: tuple[str, ...]  # every link that moves when it closes
    pads: tuple[str, str]  # the two links that touch the part
    velocity: float  # of `joint`, in rad/s or m/s
    effort: float  # Nm or N
    positions: Array  # from closed to open
    widths: Array  # the gap at each, rising

    @property
    def open(self) -> float:
        """The position with the widest gap."""
        return float(self.positions[-1])

    @property
    def closed(self) -> float:
        """The position with the narrowest gap."""
        return float(self.positions[0])

    @property
    def max_width(self) -> float:
        """The widest gap."""
        return float(self.widths[-1])

    def width(self, position: float) -> float:
        """Return the gap between the fingers."""
        order = np.argsort(self.positions)
        return float(np.interp(position, self.positions[order], self.widths[order]))

    def position(self, width: float) -> float:
        """Return the position that leaves a gap of `width`, or the nearest there is."""
        return float(np.interp(width, self.widths, self.positions))

    def joint_values(self, position: float) -> dict[str, float]:
        """Return the value of the driving joint and of every follower."""
        values = {name: f.multiplier * position + f.offset for name, f in self.followers.items()}
        return {self.joint: position, **values}


def find_gripper(tree: Tree, wrist: str) -> tuple[Gripper, Pose] | None:
    """Return the gripper that link `wrist` carries, and the frame where it grips.

    That frame is relative to `wrist`, with z along the fingers and y across them. There is a
    gripper only where one joint and its mimics, or a pair of joints, close two fingertips.
    Raises LimitsError if their travel is plainly in millimetres or degrees.
    """
    carried = tree.below(wrist)
    joints = [joint for joint in tree.joints.values() if joint.moves and joint.parent in carried]
    for leader, followers in _drives(tree, joints):
        travel = leader.upper - leader.lower
        if not 0 < travel < np.inf:
            continue
        if travel > MAX_STROKE[leader.kind == "prismatic"]:
            message = (
                f"finger joint {leader.name} has unusable limits, {leader.lower:g} to "
                f"{leader.upper:g}; they must be its real travel, in metres or radians"
            )
            raise LimitsError(message, leader.name, leader.lower, leader.upper)
        moved = (tree.joints[name].child for name in (leader.name, *followers))
        positions = np.linspace(leader.lower, leader.upper, 9)
        draft = Gripper(
            joint=leader.name,
            followers=followers,
            fingers=tuple(dict.fromkeys(link for child in moved for link in tree.below(child))),
            pads=("", ""),
            velocity=leader.velocity or travel / STROKE,
            effort=leader.effort or DEFAULT_FORCE * (1 if leader.kind == "prismatic" else _LEVER),
            positions=positions,
            widths=positions,
        )
        clouds = [_points(tree, wrist, draft.joint_values(position)) for position in positions]
        if found := _measure(draft, clouds):
            return found
    return None


def _drives(tree: Tree, joints: list[Joint]) -> Iterator[tuple[Joint, dict[str, Mimic]]]:
    """Yield each joint that might drive a gripper, with its followers."""
    leaders = [joint for joint in joints if joint.mimic is None]
    for leader in leaders:
        if followers := _followers(leader, joints):
            yield leader, followers
    if len(leaders) == 2 and leaders[0].kind == leaders[1].kind:  # CAD exports have no <mimic>
        first, second = leaders
        poses = tree.poses({})
        axes = [poses[joint.child][:3, :3] @ joint.axis for joint in leaders]
        mirrored = replace(second, mimic=Mimic(first.name, -float(np.sign(axes[0] @ axes[1]))))
        yield first, _followers(first, [mirrored if each is second else each for each in joints])


def _followers(leader: Joint, joints: list[Joint]) -> dict[str, Mimic]:
    rules = {leader.name: Mimic(leader.name)}
    for _ in joints:
        for joint in joints:
            if (own := joint.mimic) and (above := rules.get(own.leader)):
                offset = own.multiplier * above.offset + own.offset
                rules[joint.name] = Mimic(leader.name, own.multiplier * above.multiplier, offset)
    del rules[leader.name]
    return rules


def _points(tree: Tree, wrist: str, values: Mapping[str, float]) -> dict[str, Array]:
    """Return the corners of each link that `wrist` carries, in its frame."""
    poses = tree.poses(values)
    back = np.linalg.inv(poses[wrist])
    return {
        link: np.vstack([hulls(shape.moved(back @ poses[link]))[0][0] for shape in shapes])
        for link in tree.below(wrist)
        if (shapes := tree.bodies[link].shapes)
    }


def _measure(draft: Gripper, clouds: list[dict[str, Array]]) -> tuple[Gripper, Pose] | None:
    """Fill in the pads and widths from `clouds`, the links' corners at each position."""
    middle = clouds[len(clouds) // 2]
    travel = {
        link: clouds[-1][link].mean(axis=0) - clouds[0][link].mean(axis=0)
        for link in draft.fingers
        if link in middle
    }
    if len(travel) < 2:
        return None
    lead = max(travel.values(), key=np.linalg.norm)
    # Hinged tips also draw back as they open, so only their relative travel lies across the hand.
    across = _snap(max((lead - way for way in travel.values()), key=np.linalg.norm))
    centre = np.mean([middle[link].mean(axis=0) for link in travel], axis=0)
    along = _snap(centre - (centre @ across) * across)
    along = _snap(along - (along @ across) * across)
    sides = [[link for link in travel if sign * travel[link] @ across > 1e-4] for sign in (1, -1)]
    if not all(sides):
        return None
    one, other = (max(side, key=lambda link: (middle[link] @ along).max()) for side in sides)
    other, one = sorted((other, one), key=lambda link: middle[link].mean(axis=0) @ across)

    def tip(points: Array) -> Array:
        return points[points @ along > (points @ along).max() - _TIP]

    gaps = np.array([(tip(c[one]) @ across).min() - (tip(c[other]) @ across).max() for c in clouds])
    order = np.arange(len(gaps))[:: 1 if gaps.argmax() > gaps.argmin() else -1]
    order = order[gaps[order].argmin() : gaps[order].argmax() + 1]  # hinged fingers swing past
    if len(order) < 2 or gaps.max() <= 0 or not (np.diff(gaps[order]) > 0).all():
        return None
    gaps -= gaps.min() if abs(gaps.min()) < 0.002 else 0.0  # closed fingers meet
    frame = from_rotation((0, 0, 0), np.column_stack([np.cross(across, along), across, along]))
    ends = np.vstack([tip(middle[one]), tip(middle[other])]) @ frame[:3, :3]
    point = (ends.min(axis=0) + ends.max(axis=0)) / 2
    point[2] = ends[:, 2].max() - _TIP / 2
    frame[:3, 3] = frame[:3, :3] @ point.round(3)
    gripper = replace(
        draft, pads=(one, other), positions=draft.positions[order], widths=gaps[order].round(6)
    )
    return gripper, frame


def _snap(vector: Array) -> Array:
    """Return the direction of `vector`, ignoring the small parts that meshes' asymmetry adds."""
    length = np.linalg.norm(vector) + 1e-12
    vector = np.where(np.abs(vector) > 0.08 * length, vector, 0.0)
    return vector / (np.linalg.norm(vector) + 1e-15)
