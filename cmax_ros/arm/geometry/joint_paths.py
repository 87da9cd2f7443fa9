"""Measures and keys for paths in joint space."""

import numpy as np

from cmax_ros.arrays import Array, JointPath, Joints, Mask


def distances(path: JointPath) -> Array:
    """Return the Euclidean joint travel from the start of `path` to each of its rows."""
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(path, axis=0), axis=1))])


def length(path: JointPath) -> float:
    """Return the Euclidean joint travel along `path`."""
    return float(distances(path)[-1])


def distinct(path: JointPath) -> JointPath:
    """Return `path` without the rows that repeat the one before."""
    return path[np.diff(distances(path), prepend=-1.0) > 1e-6]


def resample(path: JointPath, spacing: float) -> JointPath:
    """Return evenly spaced points along `path`, ends included, at most `spacing` rad apart."""
    travelled = distances(path)
    stations = np.linspace(0.0, travelled[-1], int(np.ceil(travelled[-1] / spacing)) + 1)
    return np.column_stack([np.interp(stations, travelled, joint) for joint in path.T])


def matching(joints: Joints, goals: JointPath, continuous: Mask) -> int | None:
    """Return the index of the goal that `joints` is at, but for turns of `continuous` joints."""
    apart = goals - joints
    apart = np.abs(np.where(continuous, (apart + np.pi) % (2 * np.pi) - np.pi, apart)).max(axis=1)
    return int(apart.argmin()) if apart.min() < 1e-4 else None


def key(joints: Array) -> bytes:
    """Return a hashable stand-in for `joints`, blind to differences of about 1e-5 rad."""
    return np.rint(joints * 1e5).astype(np.int64).tobytes()
