"""Tell a wall that cuts through the goal from things that only stand beside it.

Touches around an opening lie on one plane too. The proof is a touch at a place that the arm would
fill at the goal, and the arm can knock there on purpose: if nothing is there, it has a way in.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product, starmap
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from cmax_ros.arm.geometry.poses import carry
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.space.body import arm_length, depths, gripping, thinned
from cmax_ros.arm.space.boxes import SLANT
from cmax_ros.arm.space.contact import Contact
from cmax_ros.arm.space.swept import SweptSpace
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import Array, JointPath, Joints, Mask, Pose

# Lengths are in arm's lengths.
FOREMOST = 0.004  # a point this near to the hand's front may have met a flat surface
CORNER = 0.02  # a front that is no wider than this tells where the touch was
SHALLOW = 0.003  # inside the arm, for a touch with a corner to be in its way
DEEP = 0.013  # likewise, for any other
WELL_SHORT = 0.07  # nearer to the goal, a touch behind the hand's front may seem to be in it
APART = 0.025  # between two places that count as two
FLUSH = 0.005  # error of where the hand stops at a plane
AROUND = 0.3  # from the newest contact, within which a wall is looked for
PITCH = 0.007  # between the places on it that are asked
RUN_UP = 0.045  # before a knock
THROUGH = 0.025  # after it
ALIKE = 0.5  # cosine between the normals of one wall
PLAUSIBLE = 0.05  # chance that a touch was of a wall, for one to be suspected
LED = 0.4  # chance that the front of the hand was touched, beyond which other links are set aside
NEIGHBOURS = 8  # contacts that a wall is fitted to, beside the newest
LEAN = 0.55  # rad, either way from the newest contact's normal, within which the wall's is
LEANS = 25  # that are tried, about each axis
STRAY = 0.05  # likelihood of a contact that is not on the wall
UNLED = 0.5  # share that is believed of a touch behind the front: it may be on another link
TILT = 0.3  # rad, so that one corner leads


class Plane(NamedTuple):
    """A surface through `point`, whose `normal` points to the arm."""

    point: Array
    normal: Array
    places: int  # at which it was touched


def in_the_way(
    robot: Robot,
    failure: Transition,
    contact: Contact,
    ways: Sequence[JointPath],
    load: Part | None,
) -> float:
    """Return the chance that `contact` is, beyond doubt, inside the arm on each of `ways`."""
    length = arm_length(robot)
    within = _least_depths(robot, load, ways, contact.points) / length
    leads, widths = _fronts(robot, failure, contact)
    is_deep = within > DEEP
    is_firm = leads & (is_deep | ((within > SHALLOW) & (widths < CORNER * length)))
    chance = float(contact.chances @ is_firm) / max(float(contact.chances @ leads), LED)
    tools = robot.tool_pose(np.vstack([failure.known_miss.measured, ways[0]]))[:, :3, 3]
    if cdist(tools[:1], tools[1:]).min() > WELL_SHORT * length:
        chance = max(chance, UNLED * float(contact.chances @ is_deep))
    return chance


def suspected_wall(robot: Robot, contacts: Mapping[Transition, Contact]) -> Plane | None:
    """Return the plane that the front of the hand has just met, if it stopped there before too.

    Where the hand stopped is known far better than where on it the push was.
    """
    length = arm_length(robot)
    *earlier, (failure, newest) = contacts.items()
    chances = newest.chances * _fronts(robot, failure, newest)[0]
    if chances.sum() < PLAUSIBLE:
        return None
    normal = chances @ newest.normals
    normal /= np.linalg.norm(normal)
    alike = [
        pair for pair in earlier if pair[1].chances @ (pair[1].normals @ normal > ALIKE) > PLAUSIBLE
    ]
    alike.sort(key=lambda pair: float(np.linalg.norm(pair[1].point - newest.point)))
    tried = normal + _grid(np.linspace(-LEAN, LEAN, LEANS)) @ _across(normal)
    tried /= np.linalg.norm(tried, axis=1, keepdims=True)

    def met(failure: Transition, contact: Contact) -> tuple[Array, Array]:
        """Return the corner that would have met each plane, and how well its normal fits."""
        corners = _hand(robot, failure.load, failure.known_miss.measured)
        slant = SLANT / max(contact.fit, 0.5)
        fits = np.exp((tried @ contact.normals.T - 1) / slant**2) @ contact.chances
        return corners[(tried @ corners.T).argmin(axis=1)], fits / fits.max()

    fronts, fits = map(
        np.array, zip(met(failure, newest), *starmap(met, alike[:NEIGHBOURS]), strict=True)
    )
    fits *= np.exp(-0.5 * (((fronts - fronts[0]) * tried).sum(axis=2) / (FLUSH * length)) ** 2)
    best = (fits[0] * (fits[1:] + STRAY).prod(axis=0)).argmax()
    points = np.vstack([fronts[0, best], fronts[1:, best][fits[1:, best] > 2 * STRAY]])
    places = len(thinned(points, APART * length))
    return Plane(points[0], tried[best], places) if len(points) > 1 else None


def spot(
    wall: Plane, swept: SweptSpace, stop: Joints, goals: JointPath, load: Part | None
) -> Array | None:
    """Return the middle of where `wall` would cut the arm at all `goals`, unless that is swept.

    The wall ends short of the arm at its `stop`, though a lid's plane goes on through the shoulder.
    """
    length = arm_length(swept.robot)
    places = wall.point + _grid(length * np.arange(-AROUND, AROUND, PITCH)) @ _across(wall.normal)
    within = _least_depths(swept.robot, load, list(goals[:, None]), places)
    within[_least_depths(swept.robot, load, [stop[None]], places) > 0] = 0.0
    if within.max() <= SHALLOW * length:
        return None
    core = places[within > 0.8 * within.max()]
    middle = core[np.linalg.norm(core - core.mean(axis=0), axis=1).argmin()]
    beyond = middle - swept.grid.pitch * wall.normal
    return middle if swept.depths(beyond[None])[0] < 0 else None


def knocks(
    robot: Robot, wall: Plane, at: Array, joints: Joints, load: Part | None
) -> Iterator[tuple[Pose, Pose]]:
    """Yield poses of the tool, before and after it puts a corner through `wall`, `at` a place.

    The tool is turned as at `joints`, or a little from that.
    """
    length = arm_length(robot)
    tool = robot.tool_pose(joints)
    corners = _hand(robot, load, joints) - tool[:3, 3]
    for tilts in sorted(product((0.0, TILT, -TILT), repeat=2), key=np.count_nonzero):
        turn = Rotation.from_rotvec(np.array(tilts) @ _across(wall.normal)).as_matrix()
        turned = corners @ turn.T
        heights = turned @ wall.normal
        front = turned[heights < heights.min() + 2 * FOREMOST * length]
        leading = turned[heights.argmin()]
        if np.linalg.norm(front - leading, axis=1).max() < CORNER * length:
            poses = np.tile(np.eye(4), (2, 1, 1))
            poses[:, :3, :3] = turn @ tool[:3, :3]
            poses[:, :3, 3] = at - leading + length * np.outer((RUN_UP, -THROUGH), wall.normal)
            yield poses[0], poses[1]


def _least_depths(
    robot: Robot, load: Part | None, ways: Sequence[JointPath], points: Array
) -> Array:
    """Return how deep each of `points` comes into the arm, on the way that spares it most."""
    least = np.full(len(points), np.inf)
    for way in ways:
        if (asked := least > 0).any():
            deepest = depths(robot, load, way, points[asked], 0.0).max(axis=0)
            least[asked] = np.minimum(least[asked], deepest)
    return least


def _fronts(robot: Robot, failure: Transition, contact: Contact) -> tuple[Mask, Array]:
    """Say which points lead the hand along their normals, and how many m wide that front is."""
    corners = _hand(robot, failure.load, failure.known_miss.measured)
    heights = contact.normals @ corners.T
    level = heights.min(axis=1) + FOREMOST * arm_length(robot)
    widths = (cdist(contact.points, corners) * (heights < level[:, None])).max(axis=1)
    return (contact.points * contact.normals).sum(axis=1) < level, widths


def _hand(robot: Robot, load: Part | None, joints: Joints) -> Array:
    """Return the corners of all that the outermost joint carries."""
    moving = gripping(robot, load)
    last = moving[-1].joint
    corners = np.vstack([each.extremes[0] for each in moving if each.joint == last])
    return carry(robot.frames(joints)[last], corners)


def _across(normal: Array) -> Array:
    """Return two unit vectors that are square to `normal` and to one another."""
    return np.asarray(np.linalg.svd(normal[None])[2][1:])


def _grid(steps: Array) -> Array:
    return np.stack(np.meshgrid(steps, steps), axis=2).reshape(-1, 2)
