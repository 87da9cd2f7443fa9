"""Locate a contact on the arm, after Manuelli and Tedrake's contact particle filter.

Each point of the surface is asked for the push, near its normal, that best accounts for the
external torque. A point is likelier the better that fits, and the faster it was moving outwards.
"""

import functools
from dataclasses import dataclass

import numpy as np

from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.space.body import Cloud, gripping
from cmax_ros.arm.transition import Miss
from cmax_ros.arrays import Array, Joints

DRAG = 0.2  # usual friction, as a share of the normal force
CONE = 0.18  # spread of the force's direction about that, in rad
USUAL_SPREAD = 0.01  # share of its limit to which a joint's torque is known, if that is not given
MODEL_ERROR = 0.05  # share of each torque
LEVER_ERROR = 0.01  # share of the largest torque, since the true point lies between those asked
YIELD = 0.015  # rad of error at which a servo is taken to give half of its limit
KEPT = 250  # of the likeliest points


@dataclass(frozen=True, eq=False)
class Contact:
    """Where the arm may have been touched, likeliest first. Vectors are in the base's frame."""

    links: tuple[str, ...]  # or `body.HELD_PART`
    points: Array  # (k, 3) m
    normals: Array  # (k, 3) out of the thing touched, into the arm
    forces: Array  # (k, 3) N on the arm; without efforts, only their directions mean much
    chances: Array  # (k,) which sum to 1
    fit: float  # from 1, if one push accounts for the torques, to 0

    @property
    def link(self) -> str:
        """The likeliest link."""
        return self.links[0]

    @property
    def point(self) -> Array:
        """The likeliest point."""
        return np.asarray(self.points[0])

    @property
    def normal(self) -> Array:
        """The normal at the likeliest point."""
        return np.asarray(self.normals[0])

    @property
    def force(self) -> Array:
        """The force at the likeliest point."""
        return np.asarray(self.forces[0])

    @property
    def spread(self) -> float:
        """The root-mean-square distance, in m, of the other points from the likeliest."""
        return float(np.sqrt(self.chances @ ((self.points - self.point) ** 2).sum(axis=1)))


def locate(
    robot: Robot,
    joints: Joints,
    load: Part | None = None,
    *,
    torque: Joints | None = None,
    spread: Joints | None = None,
    error: Joints | None = None,
    velocity: Joints | None = None,
) -> Contact | None:
    """Return where one push on the arm at `joints`, or on its `load`, explains what was felt.

    Args:
        robot: The arm.
        joints: Where it was measured, in rad.
        load: What it held.
        torque: The external torque, which the world exerts on the arm, in Nm.
        spread: The standard deviation of each joint's `torque`; infinite where it is unknown.
        error: Measured less commanded joints, in rad. It stands in for a missing `torque`.
        velocity: The joints' rates, at any scale, if the arm ran into something that stood still.

    Returns:
        None if no push could have done that. With only a `velocity`, every leading point may have.
    """
    cloud, links, outward = _candidates(robot, load)
    if not links:
        return None
    frames = robot.frames(joints)
    normals = -np.einsum("pij,pj->pi", frames[cloud.joints, :3, :3], outward)
    jacobians = cloud.jacobians(robot, joints)
    ways = normals
    prior = np.ones(len(normals))
    if velocity is not None and velocity.any():
        motion = jacobians @ velocity
        closing = -(motion * normals).sum(axis=1)
        speeds = np.linalg.norm(motion, axis=1) + 1e-12
        prior = np.maximum(closing + 0.05 * speeds, 0.0)
        sliding = motion + closing[:, None] * normals
        sliding /= (np.linalg.norm(sliding, axis=1) + 0.2 * speeds)[:, None]
        ways = normals - DRAG * sliding
        ways /= np.linalg.norm(ways, axis=1, keepdims=True)

    if torque is None and error is not None:
        limits = robot.strength
        torque = limits * error / (np.abs(error) + YIELD)
        spread = 0.3 * np.abs(torque) + 0.15 * limits * np.abs(torque / limits).max()
    if torque is None:
        forces = 0 * ways
        misfits = np.zeros(len(ways))
        whole = np.inf
    elif not torque.any():
        return None
    else:
        spread = USUAL_SPREAD * robot.strength if spread is None else spread
        slack = np.hypot(MODEL_ERROR * torque, LEVER_ERROR * np.abs(torque).max())
        spread = np.hypot(spread, slack)
        forces, misfits = _pushes(jacobians / spread, torque / spread, ways)
        whole = float(np.sum((torque / spread) ** 2))

    # Heavier tails than a Gaussian's: the spread is itself an estimate.
    weights = prior * (1 + misfits / 12) ** -9.0
    best = np.argsort(-weights)[: min(KEPT, np.count_nonzero(weights))]
    if not len(best):
        return None
    left = misfits[best].min()
    fit = np.exp(-0.5 * (left / max(0.15 * whole, len(joints))) ** 2)
    return Contact(
        tuple(links[i] for i in best),
        cloud.at(frames)[best],
        normals[best],
        forces[best],
        weights[best] / weights[best].sum(),
        float(fit),
    )


def prepare(robot: Robot, load: Part | None) -> None:
    """Do now what the first `locate` would, so that it is quick enough for a moving arm."""
    _candidates(robot, load)


@functools.lru_cache(maxsize=1024)
def locate_miss(robot: Robot, miss: Miss, load: Part | None) -> Contact | None:
    """Return where a push would account for `miss`, which need not have come of one."""
    return locate(
        robot,
        miss.measured,
        load,
        torque=None if miss.effort_jump is None else -miss.effort_jump,
        spread=miss.effort_spread,
        error=miss.error if miss.felt else None,
        velocity=miss.velocity,
    )


def _pushes(jacobians: Array, torque: Joints, ways: Array) -> tuple[Array, Array]:
    """Return the force near each of `ways` that best gives `torque`, and its χ². Spreads are 1."""
    squares = jacobians @ jacobians.transpose(0, 2, 1)
    pulls = jacobians @ torque
    across = np.eye(3) - ways[:, :, None] * ways[:, None, :]
    levers = np.einsum("pi,pij,pj->p", ways, squares, ways)
    newtons = np.abs((pulls * ways).sum(axis=1)) / (levers + 1e-12)
    for _ in range(2):  # the cone's width goes with the force
        stiffness = 1 / (CONE * newtons + 1e-3) ** 2
        matrices = squares + stiffness[:, None, None] * across + 1e-9 * np.eye(3)
        forces = np.linalg.solve(matrices, pulls[:, :, None])[:, :, 0]
        newtons = np.maximum((forces * ways).sum(axis=1), 0.0)
    left = np.einsum("pi,pij->pj", forces, jacobians) - torque
    aside = np.einsum("pi,pij,pj->p", forces, across, forces) / (CONE * newtons + 1e-3) ** 2
    return forces, np.where(newtons > 0, (left**2).sum(axis=1) + aside, np.inf)


@functools.lru_cache(maxsize=16)
def _candidates(robot: Robot, load: Part | None) -> tuple[Cloud, list[str], Array]:
    """Return the points that may be touched, and each one's link and outward normal."""
    moving = gripping(robot, load)
    if not moving:
        return Cloud(np.empty((0, 3)), np.empty(0, int)), [], np.empty((0, 3))
    points = []
    normals = []
    for solid in moving:
        own, outward = map(np.vstack, zip(solid.faces, solid.extremes, strict=True))
        others = [each for each in moving if each.joint == solid.joint and each is not solid]
        bare = np.all([each.distances(own) > -0.002 for each in others], axis=0)
        points.append(own[np.broadcast_to(bare, len(own))])
        normals.append(outward[np.broadcast_to(bare, len(own))])
    links = [solid.name for solid, own in zip(moving, points, strict=True) for _ in own]
    return Cloud.of(moving, points), links, np.vstack(normals)
