"""Bound how far a body's points move per unit of each joint, whatever the configuration.

Going along the chain, each point is kept inside a ball. Turning a joint sweeps that ball round the
axis, and the ring it makes fits in a ball centred on the axis.
"""

import numpy as np

from cmax_ros.arm.geometry.poses import carry
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arrays import Array, Joints


def reach(robot: Robot, points: Array, body: int, viewer: int) -> Joints:
    """Return the bounds for `points` of `body`, seen from the body `viewer`. The base is 0."""
    bounds = np.zeros(len(robot.joint_names))
    radii = np.zeros(len(points))
    outwards = viewer > body
    for j in range(body, viewer) if outwards else reversed(range(viewer, body)):
        if outwards:
            points = carry(np.linalg.inv(robot.chain.origins[j]), points)
        if robot.prismatic[j]:
            middle = (robot.lower[j] + robot.upper[j]) / 2
            radii += robot.upper[j] - middle
            bounds[j] = 1.0
            points = points + np.array([0, 0, -middle if outwards else middle])
        else:
            radii += np.linalg.norm(points[:, :2], axis=1)
            bounds[j] = radii.max()
            points = points * [0.0, 0.0, 1.0]
        if not outwards:
            points = carry(robot.chain.origins[j], points)
    return bounds
