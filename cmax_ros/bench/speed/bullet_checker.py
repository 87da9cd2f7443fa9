"""Collision checks as PyBullet's users write them: the baseline of the speed benchmarks."""

from collections.abc import Sequence
from itertools import combinations

from cmax_ros.arm.exact.bodies import load_body, load_shape, pybullet
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arm.model.robot import Robot


class BulletChecker:
    """One `performCollisionDetection` per configuration, over the same pairs as `Checker`."""

    def __init__(
        self, robot: Robot, obstacles: Sequence[Shape], gripper_position: float | None = None
    ) -> None:
        client = self._client = pybullet.connect(pybullet.DIRECT)
        body = self._body = load_body(client, robot, self_collision=True)
        for name, value in robot.joint_values(0 * robot.velocity, gripper_position).items():
            pybullet.resetJointState(body.id, body.joints[name], value, physicsClientId=client)
        links = robot.links()
        for a, b in combinations(links, 2):
            tested = a.joint != b.joint and {a.name, b.name} not in robot.disabled
            self._filter(body.links[a.name], body.id, body.links[b.name], tested)
        for piece in (piece for shape in obstacles for piece in load_shape(client, shape)):
            for link in links:
                if link.joint < 0:
                    self._filter(body.links[link.name], piece, -1, tested=False)

    def free(self, q: list[list[float]]) -> bool:
        """Test a configuration, given as PyBullet takes it: one list for each joint."""
        body = self._body
        client = self._client
        pybullet.resetJointStatesMultiDof(body.id, body.arm, q, physicsClientId=client)
        pybullet.performCollisionDetection(client)
        return all(point[8] >= 0 for point in pybullet.getContactPoints(physicsClientId=client))

    def close(self) -> None:
        pybullet.disconnect(self._client)

    def _filter(self, link: int, other: int, other_link: int, tested: bool) -> None:
        pybullet.setCollisionFilterPair(
            self._body.id, other, link, other_link, tested, self._client
        )
