"""A serial chain in the plain form that compiled code reads, with its dynamics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pinocchio
from numpy.typing import NDArray

from cmax_ros.arm.description.tree import Tree
from cmax_ros.arm.geometry.poses import from_rotation
from cmax_ros.arrays import Array, Joints, Pose


@dataclass(frozen=True, eq=False)
class Chain:
    """frame[i] = frame[i-1] @ origins[i] @ (a turn about z by q[i], or a slide along it).

    Fixed links and the open gripper are merged into the frame that carries them.
    """

    origins: Array  # (n, 4, 4)
    prismatic: NDArray[np.bool_]  # (n,)
    tool: Pose  # in the last frame
    masses: Array  # (n,) kg
    centres: Array  # (n, 3) of mass, in each frame
    inertias: Array  # (n, 3, 3) kg m², about each centre

    def frames(self, q: Joints) -> Array:
        """Return every frame's pose: (n, 4, 4), or (m, n, 4, 4) for m configurations."""
        angles = np.where(self.prismatic, 0.0, q)
        moves = np.zeros((*angles.shape, 4, 4))
        moves[..., 0, 0] = moves[..., 1, 1] = np.cos(angles)
        moves[..., 1, 0] = np.sin(angles)
        moves[..., 0, 1] = -moves[..., 1, 0]
        moves[..., 2, 2] = moves[..., 3, 3] = 1.0
        moves[..., 2, 3] = q - angles
        frames = self.origins @ moves
        for i in range(1, len(self.origins)):
            frames[..., i, :, :] = frames[..., i - 1, :, :] @ frames[..., i, :, :]
        return frames

    def torques(self, q: Array, v: Array, a: Array, payload: float) -> Array:
        """Return the efforts for each row of `q`, `v` and `a`, by recursive Newton-Euler."""
        model = self._model.copy()  # a copy per call keeps threads apart
        model.inertias[model.njoints - 1] += pinocchio.Inertia(
            float(payload), self.tool[:3, 3], np.zeros((3, 3))
        )
        data = model.createData()
        rows = [pinocchio.rnea(model, data, *row).copy() for row in zip(q, v, a, strict=True)]
        return np.reshape(rows, q.shape)

    @cached_property
    def _model(self) -> pinocchio.Model:
        model = pinocchio.Model()
        for i, origin in enumerate(self.origins):
            joint = pinocchio.JointModelPZ() if self.prismatic[i] else pinocchio.JointModelRZ()
            model.addJoint(i, joint, pinocchio.SE3(origin), f"joint{i}")
            inertia = pinocchio.Inertia(self.masses[i], self.centres[i], self.inertias[i])
            model.appendBodyToJoint(i + 1, inertia, pinocchio.SE3.Identity())
        return model


def carriers(tree: Tree, joints: Sequence[str]) -> dict[str, int]:
    """Return, for each link, the index of the last of `joints` that moves it; -1 for none."""
    found = {tree.root: -1}
    for name, joint in tree.joints.items():
        found[joint.child] = joints.index(name) if name in joints else found[joint.parent]
    return found


def build_chain(tree: Tree, joints: Sequence[str], tool: str, others: Mapping[str, float]) -> Chain:
    """Reduce `tree` to `joints`, with the rest held at `others`."""
    poses = tree.poses({**others, **dict.fromkeys(joints, 0.0)})
    arm = [tree.joints[name] for name in joints]
    frames = np.array([poses[joint.child] @ _z_along(joint.axis) for joint in arm])
    backs = np.linalg.inv(frames)
    merged = [pinocchio.Inertia.Zero() for _ in arm]
    for link, i in carriers(tree, joints).items():
        body = tree.bodies[link]
        if i >= 0 and body.mass > 0:
            own = pinocchio.Inertia(body.mass, body.centre, (body.inertia + body.inertia.T) / 2)
            merged[i] += pinocchio.SE3(backs[i] @ poses[link]).act(own)
    inertias = np.array([each.inertia for each in merged])
    return Chain(
        origins=np.array([frames[0], *(backs[:-1] @ frames[1:])]),
        prismatic=np.array([joint.kind == "prismatic" for joint in arm]),
        tool=backs[-1] @ poses[tool],
        masses=np.array([each.mass for each in merged]),
        centres=np.array([each.lever for each in merged]),
        inertias=inertias,
    )


def _z_along(axis: Array) -> Pose:
    x = np.eye(3)[np.argmin(np.abs(axis))]
    x = x - (x @ axis) * axis
    x /= np.linalg.norm(x)
    return from_rotation((0, 0, 0), np.column_stack([x, np.cross(axis, x), axis]))
