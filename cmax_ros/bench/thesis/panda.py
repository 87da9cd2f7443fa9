"""The Panda in PyBullet, moved between lattice cells by torque-limited position control."""

import functools
import threading
import weakref
from collections.abc import Mapping

import numpy as np

from cmax_ros.arm.exact.bodies import load_body, pybullet
from cmax_ros.arm.loader import load_robot
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arrays import JointPath, Joints

ELBOW_UP = np.array([0.0, 0.0, 0.0, -2.0, 0.0, 2.0, 0.8])  # where inverse kinematics starts
TICK = 1 / 40  # s
STEADY = (20, 5)  # ticks of a move, and of settling after it
MOVE_SECONDS = sum(STEADY) * TICK
SEIZED = 1e4  # Nm that a stuck joint resists with


@functools.cache
def panda() -> Robot:
    """Return the shipped Panda, loaded once."""
    return load_robot("panda")


class Physics:
    """A world with one Panda, which has `payload` kg welded to its tool frame.

    `limits` replaces the rated torque of some joints, and the joint `stuck` cannot turn.
    """

    def __init__(
        self,
        payload: float = 0.0,
        limits: Mapping[int, float] | None = None,
        stuck: int | None = None,
    ) -> None:
        robot = panda()
        self.stuck = stuck
        self.client = client = pybullet.connect(pybullet.DIRECT)
        weakref.finalize(self, pybullet.disconnect, client)
        pybullet.setGravity(0, 0, -9.81, physicsClientId=client)
        pybullet.setTimeStep(TICK, physicsClientId=client)
        self.body = body = load_body(client, robot)
        for link in body.links.values():
            pybullet.setCollisionFilterGroupMask(body.id, link, 0, 0, physicsClientId=client)
        if payload:
            pybullet.changeDynamics(
                body.id, body.links[robot.tool], mass=payload, physicsClientId=client
            )
        self._moving = threading.Lock()  # the threads of a Dask worker share a world
        self._as_loaded = pybullet.saveState(physicsClientId=client)
        self.limits = robot.effort.tolist()
        for joint, limit in {
            **(limits or {}),
            **({} if stuck is None else {stuck: SEIZED}),
        }.items():
            self.limits[joint] = limit

    def move(self, start: Joints, end: Joints, ticks: tuple[int, int] = STEADY) -> JointPath:
        """Put the arm at rest at `start`, and command `end`. Return the joints after each tick."""
        path = commands(start, end, ticks)
        measured = []
        if self.stuck is not None:
            path[:, self.stuck] = start[self.stuck]
        with self._moving:
            pybullet.restoreState(self._as_loaded, physicsClientId=self.client)  # the fingers too
            self.place(start)
            for target in path.tolist():
                self.step(target)
                measured.append(self.joints())
        return np.array(measured)

    def place(self, joints: Joints) -> None:
        """Put the arm at rest."""
        pybullet.resetJointStatesMultiDof(
            self.body.id,
            self.body.arm,
            joints[:, None].tolist(),
            [[0.0]] * len(joints),
            physicsClientId=self.client,
        )

    def step(self, target: list[float]) -> None:
        """Drive the joints towards `target` for one tick."""
        pybullet.setJointMotorControlArray(
            self.body.id,
            self.body.arm,
            pybullet.POSITION_CONTROL,
            target,
            forces=self.limits,
            positionGains=[1.0] * len(target),
            physicsClientId=self.client,
        )
        pybullet.stepSimulation(physicsClientId=self.client)

    def joints(self) -> list[float]:
        """Return the measured joint values."""
        states = pybullet.getJointStates(self.body.id, self.body.arm, physicsClientId=self.client)
        return [state[0] for state in states]


def commands(start: Joints, end: Joints, ticks: tuple[int, int] = STEADY) -> JointPath:
    """Return the target of each tick of a move, which begins and ends gently."""
    phase = np.minimum(np.arange(1, sum(ticks) + 1) / ticks[0], 1.0)
    return start + np.outer((1 - np.cos(np.pi * phase)) / 2, end - start)
