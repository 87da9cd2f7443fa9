"""Forward kinematics: the one formula that links, chains, IK and the checker are all posed by."""

from typing import Any

import numpy as np

from cmax_ros.arm.geometry.poses import from_rotation
from cmax_ros.arrays import Array, Mask, Pose

Number = Any  # a float, an array of them, or the checker's eight lanes
Row = tuple[Number, Number, Number, Number]  # one coordinate of a frame's three axes and origin


def advance(row: Row, origin: Any, sine: Number, cosine: Number, slide: Number) -> Row:
    """Return one row of parent @ origin @ (a turn about z, then a slide along it).

    `row` is the parent's, and `origin[k]` is column k of the joint's fixed transform. This is plain
    arithmetic without a branch, so that NumPy, numba and the SIMD tracer can each run it.
    """
    a, b, c, d = row
    x = a * origin[0][0] + b * origin[0][1] + c * origin[0][2]
    y = a * origin[1][0] + b * origin[1][1] + c * origin[1][2]
    z = a * origin[2][0] + b * origin[2][1] + c * origin[2][2]
    position = d + a * origin[3][0] + b * origin[3][1] + c * origin[3][2]
    return x * cosine + y * sine, y * cosine - x * sine, z, position + z * slide


class JointTransforms:
    """`advance` as matrices, for joints that move about or along the z axis of their `origins`."""

    def __init__(self, origins: Array, prismatic: Mask) -> None:
        self._prismatic = prismatic
        # It is linear in (1, sine, cosine, slide), so four values of it give all the others.
        x, y, z, d = np.eye(4)
        inputs = np.eye(4)[:, 1:]
        terms = np.array([[advance((x, y, z, d), o.T, *each) for each in inputs] for o in origins])
        terms[:, 1:] -= terms[:, :1]
        self._terms = terms.swapaxes(2, 3).reshape(len(origins), 4, 16)

    def at(self, q: Array) -> Array:
        """Return each joint's frame in its parent's, (..., n, 4, 4), for values (..., n)."""
        angles = np.where(self._prismatic, 0.0, q)
        inputs = np.ones((*angles.shape, 1, 4))
        inputs[..., 0, 1] = np.sin(angles)
        inputs[..., 0, 2] = np.cos(angles)
        inputs[..., 0, 3] = q - angles
        transforms: Array = inputs @ self._terms
        return transforms.reshape(*angles.shape, 4, 4)


def z_along(axis: Array) -> Pose:
    """Return a rotation that takes z to the unit vector `axis`."""
    x = np.eye(3)[np.argmin(np.abs(axis))]
    x = x - (x @ axis) * axis
    x /= np.linalg.norm(x)
    return from_rotation((0, 0, 0), np.column_stack([x, np.cross(axis, x), axis]))
