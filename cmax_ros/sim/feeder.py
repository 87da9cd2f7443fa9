"""The simulated part: it rests, is held, falls, is taken away once placed, and is fed anew."""

import math

import numpy as np

from cmax_ros.arm.exact.bodies import RobotBody, pybullet
from cmax_ros.arm.geometry.poses import from_quaternion, quaternion, tool_down
from cmax_ros.arm.scenario import Cell
from cmax_ros.arrays import Array, Pose

AT_PICK = 0.02  # m; a part put back this near the pick pose stays
WITHDRAWN = 0.07  # m between tool and part
CLEAR = 0.005  # m around the pick pose, before a part is fed
AT_REST = 0.02  # m/s
LOST = 2.0  # m below the pick pose; nothing has caught the part
LIGHTEST = 0.01  # kg; PyBullet takes a massless body for a fixed one
UPSIDE_DOWN = tool_down((0, 0, 0), 0.0)  # between the tool's frame and the part's


class Feeder:
    """Owns the one part that is in the cell at a time."""

    def __init__(self, client: int, arm: RobotBody, cell: Cell, mass: float) -> None:
        self.body: int | None = None
        self.placements: list[Pose] = []  # as poses of the tool, so comparable with `cell.place`
        self._client, self._arm, self._cell, self._mass = client, arm, cell, max(mass, LIGHTEST)
        self._shape = pybullet.createCollisionShape(
            pybullet.GEOM_BOX, halfExtents=np.array(cell.part.size) / 2, physicsClientId=client
        )
        self._rest = cell.pick[:3, 3].tolist(), quaternion(cell.pick @ UPSIDE_DOWN).tolist()
        self._grasp: int | None = None
        self.due = True  # a part waits to be taken away, or to be fed

    @property
    def held(self) -> bool:
        return self._grasp is not None

    def pose(self) -> Pose | None:
        """Return where the tool would be if it held the part squarely."""
        return None if self.body is None else self._pose()

    def _pose(self) -> Pose:
        where = pybullet.getBasePositionAndOrientation(self.body, self._client)
        return from_quaternion(*where) @ UPSIDE_DOWN

    def attach(self) -> None:
        """Fix the part to the wrist, just as it lies."""
        client, wrist = self._client, self._arm.arm[-1]
        link = pybullet.getLinkState(self._arm.id, wrist, 0, 1, client)[:2]
        part = pybullet.getBasePositionAndOrientation(self.body, client)
        position, turn = pybullet.multiplyTransforms(*pybullet.invertTransform(*link), *part)
        self._grasp = pybullet.createConstraint(
            *(self._arm.id, wrist, self.body, -1, pybullet.JOINT_FIXED),
            jointAxis=(0, 0, 0),
            parentFramePosition=position,
            childFramePosition=(0, 0, 0),
            parentFrameOrientation=turn,
            physicsClientId=client,
        )
        pybullet.changeConstraint(self._grasp, maxForce=1e6, physicsClientId=client)
        self.collide_with_hand(False)
        self.due = False

    def detach(self) -> None:
        pybullet.removeConstraint(self._grasp, self._client)
        self._grasp, self.due = None, True

    def grasp_force(self) -> float:
        """Return the newtons with which the part pulls at the hand."""
        return math.hypot(*pybullet.getConstraintState(self._grasp, self._client)[:3])

    def collide_with_hand(self, enabled: bool) -> None:
        for name in sorted(self._cell.robot.touch_links):
            link = self._arm.links[name]
            pybullet.setCollisionFilterPair(
                self._arm.id, self.body, link, -1, enabled, self._client
            )

    def tend(self, tool: Array) -> None:
        """Take a released part away once the tool, at `tool`, has left it; then feed the next."""
        if self.body is not None:
            position = pybullet.getBasePositionAndOrientation(self.body, self._client)[0]
            speed = math.hypot(*pybullet.getBaseVelocity(self.body, self._client)[0])
            lost = position[2] < self._rest[0][2] - LOST
            if not lost and (math.dist(position, tool) < WITHDRAWN or speed > AT_REST):
                return
            if math.dist(position, self._rest[0]) < AT_PICK and self._place_is_elsewhere:
                return self._await_pick()
            self.placements.append(self._pose())
            pybullet.removeBody(self.body, physicsClientId=self._client)
            self.body = None
        self._feed()

    @property
    def _place_is_elsewhere(self) -> bool:
        return math.dist(self._cell.place[:3, 3], self._rest[0]) > AT_PICK

    def _feed(self) -> None:
        in_the_way = pybullet.getClosestPoints(
            self._arm.id,
            -1,
            CLEAR,
            collisionShapeB=self._shape,
            collisionShapePositionB=self._rest[0],
            collisionShapeOrientationB=self._rest[1],
            physicsClientId=self._client,
        )
        if in_the_way:
            return
        self.body = pybullet.createMultiBody(
            self._mass, self._shape, -1, *self._rest, physicsClientId=self._client
        )
        pybullet.changeDynamics(
            self.body, -1, linearDamping=0, angularDamping=0, physicsClientId=self._client
        )
        self._await_pick()

    def _await_pick(self) -> None:
        # A suction tool goes to the part's centre, which stands for a cup that reaches down to it.
        self.collide_with_hand(self._cell.robot.gripper is not None)
        self.due = False
