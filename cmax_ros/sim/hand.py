"""The simulated gripper. It holds the part only when both fingers have closed on it."""

import numpy as np

from cmax_ros.arm.description.gripper import Gripper
from cmax_ros.arm.exact.bodies import RobotBody, pybullet
from cmax_ros.arrays import Array
from cmax_ros.sim.feeder import Feeder

TOUCHING = 0.0002  # m
SQUEEZE = 40.0  # N at each finger
STALL = 0.25  # s without arriving, once the command has
SUCTION_REACH = 0.015  # m from the part's centre


class Hand:
    """Two fingers, moved by one joint and its mimics."""

    def __init__(self, client: int, body: RobotBody, gripper: Gripper, feeder: Feeder) -> None:
        self.position: float | None = gripper.open  # of the driving joint
        self.moving = False
        self._client, self._body, self._gripper, self._feeder = client, body, gripper, feeder
        at_zero, at_one = (np.array(list(gripper.joint_values(x).values())) for x in (0.0, 1.0))
        self._offsets, self._ratios = at_zero, at_one - at_zero
        self._joints = [body.joints[name] for name in gripper.joint_values(0.0)]
        lever = gripper.max_width / 2 / abs(gripper.open - gripper.closed)
        self._forces = [SQUEEZE * lever] * len(self._joints)
        self._command = self._goal = gripper.open
        self._closing, self._waited = False, 0.0
        self._servo(self._offsets + self._ratios * gripper.open)

    @property
    def arrived(self) -> bool:
        """Whether the fingers are at the width last asked for."""
        return (
            abs(self._gripper.width(self.position or 0.0) - self._gripper.width(self._goal)) < 1e-3
        )

    def grip(self, width: float, tool: Array) -> None:
        gripper, feeder = self._gripper, self._feeder
        self._goal, self._command = gripper.position(width), self._measure()[1]
        self._closing = width < gripper.width(self._command)
        if feeder.held and not self._closing:
            feeder.detach()
            feeder.collide_with_hand(True)
        self.moving, self._waited = not feeder.held, 0.0

    def slip(self) -> None:
        """Lose the part. The fingers, still squeezing, close behind it."""
        self._feeder.detach()
        self.moving, self._closing = True, False

    def step(self, seconds: float) -> None:
        """Call after each step of physics while `moving`."""
        values, self.position = self._measure()
        if self._closing and self._feeder.body is not None and self._pinching():
            self._feeder.attach()
            self._servo(values)
            self.moving = False
            return
        reach = self._gripper.velocity * seconds
        self._command += min(max(self._goal - self._command, -reach), reach)
        self._servo(self._offsets + self._ratios * self._command, gain=0.5)
        if abs(self._command - self._goal) < 1e-9:
            self._waited += seconds
            self.moving = abs(self.position - self._goal) > 1e-5 and self._waited < STALL

    def _pinching(self) -> bool:
        links, arm = self._body.links, self._body.id
        points = pybullet.getContactPoints(arm, self._feeder.body, physicsClientId=self._client)
        normals = [
            [p[7] for p in points if p[3] == links[pad] and p[8] < TOUCHING and p[9] > 0]
            for pad in self._gripper.pads
        ]
        return any(np.dot(one, other) < -0.8 for one in normals[0] for other in normals[1])

    def _measure(self) -> tuple[Array, float]:
        """Return each joint's value, and the position of the driving joint that fits them best."""
        states = pybullet.getJointStates(self._body.id, self._joints, self._client)
        values = np.array([state[0] for state in states])
        return values, float(
            (values - self._offsets) @ self._ratios / (self._ratios @ self._ratios)
        )

    def _servo(self, values: Array, gain: float = 0.1) -> None:
        pybullet.setJointMotorControlArray(
            self._body.id,
            self._joints,
            pybullet.POSITION_CONTROL,
            values.tolist(),
            forces=self._forces,
            positionGains=[gain] * len(values),
            physicsClientId=self._client,
        )


class Suction:
    """The tool of an arm without fingers. It picks the part up when it is at the part."""

    position: float | None = None
    moving, arrived = False, True

    def __init__(self, feeder: Feeder) -> None:
        self._feeder = feeder

    def grip(self, width: float, tool: Array) -> None:
        feeder, part = self._feeder, self._feeder.pose()
        if feeder.held:
            if width > 0:
                feeder.detach()
        elif width <= 0 and part is not None and np.linalg.norm(part[:3, 3] - tool) < SUCTION_REACH:
            feeder.attach()

    def slip(self) -> None:
        self._feeder.detach()

    def step(self, seconds: float) -> None:
        """Nothing moves."""
