"""Build homogeneous transforms."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cmax_ros.arrays import Array, Pose


def from_rpy(position: ArrayLike = (0, 0, 0), rpy: ArrayLike = (0, 0, 0)) -> Pose:
    """Return a pose from roll, pitch and yaw about the fixed axes, as in URDF."""
    return from_rotation(position, _rotations().from_euler("xyz", rpy).as_matrix())


def from_quaternion(position: ArrayLike, xyzw: ArrayLike) -> Pose:
    """Return a pose from a quaternion. All zeros, as in an unset ROS message, mean no turn."""
    turn = _rotations().from_quat(xyzw).as_matrix() if np.linalg.norm(xyzw) > 1e-9 else np.eye(3)
    return from_rotation(position, turn)


def from_rotation(position: ArrayLike, rotation: ArrayLike) -> Pose:
    """Return a pose from a rotation matrix."""
    pose = np.eye(4)
    pose[:3, :3] = rotation
    pose[:3, 3] = position
    return pose


def tool_down(position: ArrayLike, yaw: float) -> Pose:
    """Return the tool's pose with z pointing down and x turned by `yaw` about the vertical."""
    return from_rpy(position, (np.pi, 0.0, yaw))


def quaternion(pose: Pose) -> Array:
    """Return the pose's orientation as x, y, z, w."""
    return _rotations().from_matrix(pose[:3, :3]).as_quat()


def carry(pose: Pose, points: Array) -> Array:
    """Return `points`, of shape (m, 3), moved by `pose`."""
    return points @ pose[:3, :3].T + pose[:3, 3]


def _rotations() -> Any:
    """Return SciPy's Rotation, whose import takes longer than refusing a bad file should."""
    from scipy.spatial.transform import Rotation

    return Rotation
