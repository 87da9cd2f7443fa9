"""What a driver reports of the simulated arm: late, noisy, wrapped, frozen or merely echoed."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from cmax_ros.arrays import Joints
from cmax_ros.execution.executor.feedback import unwrap
from cmax_ros.sim.quirks import Quirks
from cmax_ros.sim.world import World

GLITCH = 0.12  # rad
GLITCH_SECONDS = 0.2


@dataclass(frozen=True, eq=False, slots=True)
class Feedback:
    """One joint state message."""

    time: float
    positions: Joints
    velocities: Joints
    efforts: Joints | None
    gripper: float | None  # the position of its driving joint


class Sensors:
    """Turns the true state into feedback, once a period."""

    def __init__(self, world: World, quirks: Quirks, seed: int, period: float) -> None:
        self.frozen = False
        self._world, self._quirks = world, quirks
        self._random = np.random.default_rng(seed)
        self._queue: deque[Feedback] = deque(maxlen=round(quirks.latency / period) + 1)
        self._glitch: tuple[float, Joints] | None = None  # its start, and its offset

    def expect_motion(self, duration: float) -> None:
        """Draw whether, and when, the feedback will glitch in the next `duration` s."""
        self._glitch, random = None, self._random
        if duration > 0 and random.random() < self._quirks.spurious_misses:
            offset = np.zeros(len(self._world.start))
            offset[random.integers(len(offset))] = random.choice([-GLITCH, GLITCH])
            self._glitch = self._world.time + random.uniform(0.1, 0.9) * duration, offset

    def report(
        self, positions: Joints, velocities: Joints, efforts: Joints, command: Joints
    ) -> Feedback:
        world, quirks, queue = self._world, self._quirks, self._queue
        if self.frozen and queue:
            return replace(queue[-1], time=world.time)
        if quirks.efforts == "without_gravity":
            efforts = efforts - world.robot.torques(positions)
        if quirks.echo:
            positions = command
        elif quirks.noise:
            positions = positions + self._random.normal(0.0, quirks.noise, len(positions))
        if self._glitch and 0 <= world.time - self._glitch[0] < GLITCH_SECONDS:
            positions = positions + self._glitch[1]
        if quirks.wrapped:
            positions = unwrap(positions, np.zeros_like(positions), world.robot.continuous)
        reported = None if quirks.efforts == "none" else efforts
        queue.append(Feedback(world.time, positions, velocities, reported, world.hand.position))
        return queue[0] if len(queue) == 1 else replace(queue[0], time=world.time)
