"""The torques that an arm needs. Timing, weighing, monitoring and the checker all ask here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pinocchio

from cmax_ros.arm.description.tree import Tree
from cmax_ros.arm.model.chain import Chain, carriers
from cmax_ros.arrays import GRAVITY, Array


@dataclass(frozen=True, eq=False)
class TorqueRegressor:
    """Joint torques as a linear function of the payload, `arm + mass · per_kg`, each (m, n)."""

    arm: Array  # Nm
    per_kg: Array  # Nm/kg

    def at(self, masses: Array) -> Array:
        """Return the torques for each of `masses`, (masses, m, n)."""
        return self.arm + masses[:, None, None] * self.per_kg


@dataclass(frozen=True, eq=False)
class Dynamics:
    """One rigid body on each frame of `chain`, and a payload as a point mass on the last.

    The compiled checker's tables are made from these same fields. So a robot with other masses,
    or on a wall, is `replace(robot, dynamics=replace(robot.dynamics, gravity=...))`.
    """

    chain: Chain
    masses: Array  # (n,) kg
    centres: Array  # (n, 3) m, of mass, in each frame
    inertias: Array  # (n, 3, 3) kg m², about each centre
    payload_centre: Array  # (3,) m, in the last frame
    gravity: Array = field(default_factory=lambda: np.array([0, 0, -GRAVITY]))  # m/s², base frame

    def torques(
        self, q: Array, v: Array | None = None, a: Array | None = None, payload: float = 0.0
    ) -> Array:
        """Return the efforts, in Nm or N, with `payload` kg held, by recursive Newton-Euler.

        Positions `q` are (n,) or (m, n), and so is the result. Velocities `v` and accelerations
        `a` are zero if left out.
        """
        rows = np.atleast_2d(np.asarray(q, dtype=float))
        rates = [np.zeros_like(rows) + (0.0 if each is None else each) for each in (v, a)]
        model = self._model.copy()  # a copy per call keeps threads apart
        held = pinocchio.Inertia(float(payload), self.payload_centre, np.zeros((3, 3)))
        model.inertias[model.njoints - 1] += held
        data = model.createData()
        torques = np.empty_like(rows)
        for row, state in enumerate(zip(rows, *rates, strict=True)):
            torques[row] = pinocchio.rnea(model, data, *state)
        return torques.reshape(np.shape(q))

    def regressor(
        self, q: Array, v: Array | None = None, a: Array | None = None
    ) -> TorqueRegressor:
        """Return `torques` for the rows of `q`, (m, n), under every payload at once."""
        arm = self.torques(q, v, a)
        return TorqueRegressor(arm, self.torques(q, v, a, payload=1.0) - arm)

    @cached_property
    def parameters(self) -> Array:
        """The ten inertial parameters of each body in turn, in which all torques are linear."""
        return np.concatenate([each.toDynamicParameters() for each in self._model.inertias[1:]])

    def inertial_regressor(self) -> Callable[[Array, Array, Array], tuple[Array, Array]]:
        """Return a function of (q, v, a), for one thread at a time.

        It gives the matrix (n, 10 n) that turns `parameters` into torques, and gravity's part.
        """
        model = self._model
        data = model.createData()
        return lambda q, v, a: (
            np.atleast_2d(pinocchio.computeJointTorqueRegressor(model, data, q, v, a)),
            pinocchio.computeGeneralizedGravity(model, data, q),
        )

    @cached_property
    def _model(self) -> pinocchio.Model:
        model = pinocchio.Model()
        model.gravity = pinocchio.Motion(np.asarray(self.gravity, dtype=float), np.zeros(3))
        for i, origin in enumerate(self.chain.origins):
            slides = self.chain.prismatic[i]
            joint = pinocchio.JointModelPZ() if slides else pinocchio.JointModelRZ()
            model.addJoint(i, joint, pinocchio.SE3(origin), f"joint{i}")
            inertia = pinocchio.Inertia(self.masses[i], self.centres[i], self.inertias[i])
            model.appendBodyToJoint(i + 1, inertia, pinocchio.SE3.Identity())
        return model


def build_dynamics(
    tree: Tree, joints: Sequence[str], chain: Chain, others: Mapping[str, float]
) -> Dynamics:
    """Merge each link of `tree` into the frame of `chain` that carries it.

    Joints other than the chain's `joints` are held at `others`. The payload is at the tool frame.
    """
    poses = tree.poses({**others, **dict.fromkeys(joints, 0.0)})
    backs = np.linalg.inv(chain.frames(np.zeros(len(joints))))
    merged = [pinocchio.Inertia.Zero() for _ in joints]
    for link, i in carriers(tree, joints).items():
        body = tree.bodies[link]
        if i >= 0 and body.mass > 0:
            own = pinocchio.Inertia(body.mass, body.centre, (body.inertia + body.inertia.T) / 2)
            merged[i] += pinocchio.SE3(backs[i] @ poses[link]).act(own)
    return Dynamics(
        chain,
        masses=np.array([each.mass for each in merged]),
        centres=np.array([each.lever for each in merged]),
        inertias=np.array([each.inertia for each in merged]),
        payload_centre=chain.tool[:3, 3],
    )
