"""The simulated arm's joints: servos or compliant control, within the true torque limits."""

import numpy as np

from cmax_ros.arm.exact.bodies import RobotBody, pybullet
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arrays import Array, Joints
from cmax_ros.sim.truth import Truth

STEP = 1 / 240  # s
BRAKE = 1e5  # Nm
ROTOR = 1e-6  # kg m², so that a massless link leaves M invertible
FULL_PUSH = 0.1  # rad of error at which a motor pushes against a brake with all it has
FR3_STIFFNESS = (600.0, 600.0, 600.0, 600.0, 250.0, 150.0, 50.0)  # Nm/rad
FR3_DAMPING = (30.0, 30.0, 30.0, 30.0, 10.0, 10.0, 5.0)  # Nm s/rad


class Motors:
    """Position control with velocity feed-forward. Lists, not arrays: it runs at every step."""

    def __init__(self, client: int, body: RobotBody, robot: Robot, truth: Truth, start: Joints):
        self._client, self._body, self._robot = client, body, robot
        names = robot.joint_names
        rated = zip(names, robot.effort, strict=True)
        self.limits = np.array([truth.effort_limits.get(name, limit) for name, limit in rated])
        self.payload = 0.0  # kg that a compliant controller has been told of
        self._stuck = {names.index(name) for name in truth.stuck_joints}
        self._jam(truth, start)
        self._start, self._target = start.tolist(), start.tolist()
        self._forces = [BRAKE if i in self._stuck else f for i, f in enumerate(self.limits)]
        self._braked = False
        for index, position in zip(body.arm, start, strict=True):
            pybullet.resetJointState(body.id, index, position, physicsClientId=client)

    def drive(self, positions: list[float], velocities: list[float]) -> None:
        """Set the command for the next step."""
        self._target, self._braked = positions, False
        if self._stuck:
            positions, velocities = positions.copy(), velocities.copy()
            for joint in self._stuck:
                positions[joint], velocities[joint] = self._start[joint], 0.0
        self._servo(positions, velocities, self._forces)

    def brake(self) -> None:
        """Hold every joint where it is, whatever the load, until the next `drive`."""
        self._target, self._braked = self.sense()[0].tolist(), True
        self._servo(self._target, [0.0] * len(self._target), [BRAKE] * len(self._target))

    def before_step(self) -> None:
        """PyBullet's servos run by themselves."""

    def sense(self) -> tuple[Joints, Joints, Joints]:
        """Return the true positions, velocities and motor efforts."""
        states = pybullet.getJointStates(self._body.id, self._body.arm, self._client)
        positions, velocities, _, efforts = zip(*states, strict=True)
        rows = np.array([positions, velocities, efforts])
        for joint in self._stuck:
            limit = self.limits[joint]
            push = limit * (self._target[joint] - positions[joint]) / FULL_PUSH
            rows[2, joint] = min(max(efforts[joint] + push, -limit), limit)
        if self._braked:
            rows[2] = rows[2].clip(-self.limits, self.limits)
        return rows[0], rows[1], rows[2]

    def _servo(self, positions: list[float], velocities: list[float], forces: list[float]) -> None:
        pybullet.setJointMotorControlArray(
            self._body.id,
            self._body.arm,
            pybullet.POSITION_CONTROL,
            positions,
            velocities,
            forces,
            physicsClientId=self._client,
        )

    def _jam(self, truth: Truth, start: Joints) -> None:
        """Put a hard stop at the near end of each jam."""
        lower, upper = self._robot.lower.clip(min=-1e3), self._robot.upper.clip(max=1e3)
        for jam in truth.jams:
            joint, (low, high) = self._robot.joint_names.index(jam.joint), sorted(jam.range)
            if start[joint] <= low:
                upper[joint] = min(upper[joint], low)
            elif start[joint] >= high:
                lower[joint] = max(lower[joint], high)
            else:
                self._stuck.add(joint)
            pybullet.changeDynamics(
                self._body.id,
                self._body.arm[joint],
                jointLowerLimit=lower[joint],
                jointUpperLimit=upper[joint],
                physicsClientId=self._client,
            )


class CompliantMotors(Motors):
    """τ = g(q) + K (q* - q) + D (q̇* - q̇), where g knows only the declared load.

    240 Hz is too slow to damp a light wrist explicitly, so D becomes M (M + D Δt)⁻¹ D.
    """

    def __init__(self, client: int, body: RobotBody, robot: Robot, truth: Truth, start: Joints):
        super().__init__(client, body, robot, truth, start)
        along = np.linspace(0, len(FR3_STIFFNESS) - 1, len(start))
        stiffness, damping = (np.interp(along, range(7), k) for k in (FR3_STIFFNESS, FR3_DAMPING))
        stable = 2 / (STEP**2 * np.diag(np.linalg.inv(self._inertia(start))))
        self._stiffness = np.minimum(truth.stiffness * stiffness, stable)
        self._damping = np.diag(truth.stiffness**0.5 * damping)
        self._free = np.array([joint not in self._stuck for joint in range(len(start))])
        self._rates, self._torques = [0.0] * len(start), np.zeros(len(start))
        self._braked = True

    def drive(self, positions: list[float], velocities: list[float]) -> None:
        if self._braked:
            self._servo(self._start, [0.0] * len(positions), (BRAKE * ~self._free).tolist())
        self._target, self._rates, self._braked = positions, velocities, False

    def before_step(self) -> None:
        self._torques = np.zeros(len(self._target))
        if self._braked:
            return
        positions, velocities, _ = super().sense()
        inertia, damping = self._inertia(positions), self._damping
        drag = np.linalg.solve(inertia + STEP * damping, damping @ (self._rates - velocities))
        torques = self._robot.torques(positions, payload=self.payload) + inertia @ drag
        torques += self._stiffness * (self._target - positions)
        self._torques = torques.clip(-self.limits, self.limits) * self._free
        pybullet.setJointMotorControlArray(
            self._body.id,
            self._body.arm,
            pybullet.TORQUE_CONTROL,
            forces=self._torques.tolist(),
            physicsClientId=self._client,
        )

    def sense(self) -> tuple[Joints, Joints, Joints]:
        positions, velocities, efforts = super().sense()
        return positions, velocities, efforts + self._torques

    def _inertia(self, positions: Joints) -> Array:
        """Return the mass matrix M of the bare arm."""
        pushes = np.eye(len(positions) + 1, len(positions))  # each joint in turn, then none
        torques = self._robot.torques(positions + 0 * pushes, a=pushes)
        return torques[:-1] - torques[-1] + ROTOR * pushes[:-1]
