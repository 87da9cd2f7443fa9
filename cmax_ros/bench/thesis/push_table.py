"""Planar pushing: a sliding-block model, and the Panda pushing a cube in PyBullet.

A state is the pusher's x and y, then the cube's, in whole millimetres of the thesis's table.
"""

import functools
import math

import numpy as np

from cmax_ros.arm import ik
from cmax_ros.arm.exact.bodies import pybullet
from cmax_ros.arm.geometry.poses import tool_down
from cmax_ros.arrays import Array, Joints
from cmax_ros.bench.thesis.panda import ELBOW_UP, Physics, commands, panda

Layout = tuple[int, ...]
Box = tuple[int, int, int, int]  # the centre, and half of each side

STRIDE, NEAR = 40, 50  # a move; the distance from the goal that counts as there
PUSHER, CUBE = 15, 25  # half of a side
CENTRE, REACH = (1225, 750), (320, 230)  # the pusher stays within this rectangle
BOXES: tuple[Box, ...] = (
    (1250, 750, 25, 100),
    (1575, 750, 25, 100),
    (825, 750, 25, 100),
    (1250, 1125, 100, 25),
    (1250, 375, 100, 25),
)
AHEAD = 0.5  # m from the robot's base to CENTRE
HOVER, BOX_HEIGHT, CUBE_MASS = 0.025, 0.08, 2.0  # m, m, kg
PUSH_TICK, STALLED = 1 / 100, 0.004  # s; rad of error at which a push gives up


class Push:
    """The model of one instance. The cube slides without turning, and only `boxes` stop it."""

    def __init__(self, seed: int, boxes: tuple[Box, ...] = ()) -> None:
        rng = np.random.default_rng(seed)
        xs = rng.permutation([rng.integers(1050, 1101), rng.integers(1350, 1401)]).tolist()
        ys = rng.integers(675, 826, size=2).tolist()
        self.goal, self.boxes = (xs[1], ys[1]), boxes
        self.start: Layout = (xs[0] + (60 if xs[0] > xs[1] else -60), ys[0], xs[0], ys[0])
        self.heuristic = functools.lru_cache(4096)(self._heuristic)

    def actions(self, state: Layout) -> range:
        return range(4)

    def successor(self, state: Layout, action: int) -> Layout:
        axis, sign = action // 2, -1 if action % 2 else 1
        pusher, cube = state[:2], state[2:]
        free = _gap(pusher, PUSHER, (cube[0], cube[1], CUBE, CUBE), axis, sign)
        travel = min(
            STRIDE,
            max(0, REACH[axis] - sign * (pusher[axis] - CENTRE[axis])),
            *(_gap(pusher, PUSHER, box, axis, sign) for box in self.boxes),
            *(free + _gap(cube, CUBE, box, axis, sign) for box in self.boxes),
        )
        after = list(state)
        after[axis] += sign * travel
        after[2 + axis] += sign * max(0, travel - free)
        return tuple(after)

    def cost(self, state: Layout, action: int) -> float:
        return 1.0

    def is_goal(self, state: Layout) -> bool:
        return math.dist(state[2:], self.goal) <= NEAR

    def is_valid(self, state: Layout) -> bool:
        return all(abs(state[axis] - CENTRE[axis]) <= REACH[axis] + STRIDE for axis in (0, 1))

    def features(self, states: Array) -> Array:
        """Return the direction and length of five offsets among pusher, cube, goal and centre."""
        pusher, cube = states[:, :2], states[:, 2:]
        offsets = [cube - pusher, self.goal - cube, self.goal - pusher, cube - CENTRE]
        stacked = np.stack([*offsets, pusher - CENTRE], axis=1)
        lengths = np.linalg.norm(stacked, axis=2)
        return np.hstack(
            [(stacked / (lengths[..., None] + 1)).reshape(-1, 10), lengths / 100 - 1.5]
        )

    def _heuristic(self, state: Layout) -> float:
        """Count the moves of the cube to the goal, and of the pusher to behind the cube."""
        dx, dy = self.goal[0] - state[2], self.goal[1] - state[3]
        back = NEAR / max(math.hypot(dx, dy), 1.0)
        behind = abs(state[2] - back * dx - state[0]) + abs(state[3] - back * dy - state[1])
        return (abs(dx) + abs(dy) + behind) / STRIDE


def _gap(mover: Layout, half: int, box: Box, axis: int, sign: int) -> int:
    """Return how far a square can move before it meets `box`; a whole stride if it will not."""
    ahead = sign * (box[axis] - mover[axis])
    if ahead <= 0 or abs(box[1 - axis] - mover[1 - axis]) >= half + box[3 - axis] - 2:
        return STRIDE
    return max(0, ahead - half - box[2 + axis])


class Table:
    """The truth. The Panda holds a square paddle, and no other part of it collides."""

    def __init__(self, start: Layout, boxes: tuple[Box, ...]) -> None:
        self._physics = physics = Physics(tick=PUSH_TICK)
        self._model = Push(seed=0)  # only for where a move sends the pusher
        self._add((CENTRE[0], CENTRE[1], 450, 450), -0.05, 0.1, mass=0.0)
        for box in boxes:
            self._add(box, BOX_HEIGHT / 2, BOX_HEIGHT, mass=0.0)
        self._cube = self._add((start[2], start[3], CUBE, CUBE), 0.025, 0.05, CUBE_MASS)
        physics.place(self._above(start, ELBOW_UP))
        self._paddle = self._add((start[0], start[1], PUSHER, PUSHER), HOVER, 0.03, mass=1.0)
        weld = pybullet.createConstraint(
            *(physics.body.id, physics.body.links[panda().tool], self._paddle, -1),
            *(pybullet.JOINT_FIXED, (0, 0, 0), (0, 0, 0), (0, 0, 0)),
            childFrameOrientation=(1, 0, 0, 0),
            physicsClientId=physics.client,
        )
        pybullet.changeConstraint(weld, maxForce=1e5, physicsClientId=physics.client)

    def execute(self, state: Layout, action: int) -> Layout:
        """Push, stopping early if the arm stalls. The world carries on from where it is."""
        physics, here = self._physics, np.array(self._physics.joints())
        target = self._above(self._model.successor(state, action), here)
        for command in commands(here, target).tolist():
            physics.step(command)
            if math.dist(command, physics.joints()) > STALLED:
                break
        return (*self._place_of(self._paddle), *self._place_of(self._cube))

    def _above(self, state: Layout, near: Joints) -> Joints:
        found = ik.solve(panda(), tool_down((*_in_base(state), HOVER), 0.0), near, {2: 0.0})
        return near if found is None else found

    def _add(self, box: Box, z: float, height: float, mass: float) -> int:
        client, halves = self._physics.client, (box[3] / 1000, box[2] / 1000, height / 2)
        shape = pybullet.createCollisionShape(
            pybullet.GEOM_BOX, halfExtents=halves, physicsClientId=client
        )
        body = pybullet.createMultiBody(
            mass, shape, basePosition=(*_in_base(box), z), physicsClientId=client
        )
        pybullet.changeDynamics(body, -1, lateralFriction=0.7, physicsClientId=client)
        return int(body)

    def _place_of(self, body: int) -> tuple[int, int]:
        (x, y, _), _ = pybullet.getBasePositionAndOrientation(body, self._physics.client)
        return round(CENTRE[0] + 1000 * y), round(CENTRE[1] - 1000 * (x - AHEAD))


def _in_base(place: Layout) -> tuple[float, float]:
    """Convert a place on the table to metres in the robot's base frame."""
    return AHEAD - (place[1] - CENTRE[1]) / 1000, (place[0] - CENTRE[0]) / 1000
