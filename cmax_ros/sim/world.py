"""The true world: rigid-body dynamics in PyBullet, with every fault that the scenario lists."""

import ctypes
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from cmax_ros.arm.exact.bodies import load_body, load_shape, pybullet
from cmax_ros.arm.scenario import Scenario
from cmax_ros.arrays import Array, Pose
from cmax_ros.sim.feeder import Feeder
from cmax_ros.sim.hand import Hand, Suction
from cmax_ros.sim.motors import STEP, CompliantMotors, Motors
from cmax_ros.sim.truth import Cable, hidden_shapes, read_truth

GRAVITY = 9.81  # m/s²
TEND_EVERY = 4  # steps between looks at the part
UPWARDS = 0.9  # cosine; a stand that pushes the part this way is only bearing it


@contextmanager
def _without_chatter() -> Iterator[None]:
    """Discard what PyBullet's C code prints to standard output."""
    saved = os.dup(1)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(saved, 1)
        os.close(saved)


class World:
    """One arm in one cell. Nothing in it is random."""

    def __init__(self, scenario: Scenario) -> None:
        cell, truth = scenario.cell, read_truth(scenario)
        hidden = hidden_shapes(scenario, truth)
        self.truth, self.robot, self.start = truth, cell.robot, scenario.start
        self.contact_force = 0.0  # N between the scene and the arm or its part, in the last step
        self.peak_contact_force = 0.0
        self._declared_mass, self._steps = cell.part.mass, 0

        client = self._client = pybullet.connect(pybullet.DIRECT)
        pybullet.setGravity(0, 0, -GRAVITY, client)
        with _without_chatter():
            pybullet.setPhysicsEngineParameter(
                fixedTimeStep=STEP,
                deterministicOverlappingPairs=1,
                # The default, iterative solver is slower here, and lets a heavy part wobble.
                constraintSolverType=pybullet.CONSTRAINT_SOLVER_LCP_DANTZIG,
                globalCFM=1e-6,
                physicsClientId=client,
            )
        body = self._body = load_body(client, cell.robot)
        pybullet.changeDynamics(
            body.id, -1, linearDamping=0, angularDamping=0, physicsClientId=client
        )
        self._stands = {piece for shape in cell.obstacles for piece in load_shape(client, shape)}
        self._scene = self._stands | {p for shape in hidden for p in load_shape(client, shape)}
        for link in cell.robot.links():
            if link.joint < 0:  # what is bolted down touches nothing
                pybullet.setCollisionFilterGroupMask(body.id, body.links[link.name], 0, 0, client)

        kind = CompliantMotors if truth.compliant else Motors
        self.motors = kind(client, body, cell.robot, truth, scenario.start)
        self.motors.drive(scenario.start.tolist(), [0.0] * len(scenario.start))
        self.feeder = Feeder(client, body, cell, truth.object_mass or cell.part.mass)
        gripper = cell.robot.gripper
        self.hand = Hand(client, body, gripper, self.feeder) if gripper else Suction(self.feeder)
        self.feeder.tend(self.tool_position())

    @property
    def time(self) -> float:
        return self._steps * STEP

    @property
    def placements(self) -> list[Pose]:
        """Where each part lay when it was taken away, as the pose of a tool that holds it."""
        return self.feeder.placements

    def part_pose(self) -> Pose | None:
        """Return the part's true pose, in the same terms; None while there is no part."""
        return self.feeder.pose()

    def tool_position(self) -> Array:
        return self.robot.tool_pose(self.motors.sense()[0])[:3, 3]

    def grip(self, width: float) -> None:
        """Start moving the fingers to `width` m. Without fingers, zero turns the suction on."""
        self.hand.grip(width, self.tool_position())

    def step(self) -> None:
        """Advance by 1/240 s."""
        feeder, truth = self.feeder, self.truth
        held = feeder.held
        self.motors.payload = self._declared_mass * held
        self.motors.before_step()
        if truth.cable is not None:
            self._pull(truth.cable)
        pybullet.stepSimulation(self._client)
        self._steps += 1
        self._feel(held)
        if self.hand.moving:
            self.hand.step(STEP)
        if self._steps % TEND_EVERY == 0:
            if held and truth.grip_strength and feeder.grasp_force() > truth.grip_strength:
                self.hand.slip()
            if feeder.due:
                feeder.tend(self.tool_position())

    def close(self) -> None:
        if self._client >= 0:
            pybullet.disconnect(self._client)
        self._client = -1

    def _feel(self, held: bool) -> None:
        """Sum the contact forces, but for those that belong to picking and placing."""
        force = 0.0
        for point in pybullet.getContactPoints(self._body.id, physicsClientId=self._client):
            force += point[9] * (point[2] in self._scene)
        if held:
            for point in pybullet.getContactPoints(self.feeder.body, physicsClientId=self._client):
                borne = point[2] in self._stands and point[7][2] > UPWARDS
                force += point[9] * (point[2] in self._scene and not borne)
        self.contact_force = force
        if force > self.peak_contact_force:
            self.peak_contact_force = force

    def _pull(self, cable: Cable) -> None:
        body, wrist = self._body.id, self._body.arm[-1]
        end = pybullet.getLinkState(body, wrist, 0, 1, self._client)[4]
        length = math.dist(cable.anchor, end)
        if length > cable.length:
            force = np.subtract(cable.anchor, end) * cable.stiffness * (1 - cable.length / length)
            pybullet.applyExternalForce(body, wrist, force, end, pybullet.WORLD_FRAME, self._client)
