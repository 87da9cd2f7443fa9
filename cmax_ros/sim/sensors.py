"""What a driver reports of the simulated arm: late, noisy, biased, wrapped, frozen or echoed."""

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
class JointSample:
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
        self._world = world
        self._quirks = quirks
        self._random = np.random.default_rng(seed)
        self._effort_random = np.random.default_rng([seed, 2])
        self._queue: deque[JointSample] = deque(maxlen=round(quirks.latency / period) + 1)
        self._glitch: tuple[float, Joints] | None = None  # its start, and its offset

    def expect_motion(self, duration: float) -> None:
        """Draw whether, and when, the feedback will glitch in the next `duration` s."""
        self._glitch = None
        random = self._random
        if duration > 0 and random.random() < self._quirks.spurious_misses:
            offset = np.zeros(len(self._world.start))
            offset[random.integers(len(offset))] = random.choice([-GLITCH, GLITCH])
            self._glitch = self._world.time + random.uniform(0.1, 0.9) * duration, offset

    def report(
        self, positions: Joints, velocities: Joints, efforts: Joints, command: Joints
    ) -> JointSample:
        """Return what is published now, given the motors' state and the commanded positions."""
        world = self._world
        quirks = self._quirks
        queue = self._queue
        if self.frozen and queue:
            return replace(queue[-1], time=world.time)
        reported = None if quirks.efforts == "none" else self._measure(positions, efforts)
        if quirks.echo:
            positions = command
        elif quirks.noise:
            positions = positions + self._random.normal(0.0, quirks.noise, len(positions))
        if self._glitch and 0 <= world.time - self._glitch[0] < GLITCH_SECONDS:
            positions = positions + self._glitch[1]
        if quirks.wrapped:
            positions = unwrap(positions, np.zeros_like(positions), world.robot.continuous)
        queue.append(JointSample(world.time, positions, velocities, reported, world.hand.position))
        return queue[0] if len(queue) == 1 else replace(queue[0], time=world.time)

    def _measure(self, positions: Joints, motor_efforts: Joints) -> Joints:
        """Return the efforts as the arm measures them, in the driver's unit and sign."""
        world = self._world
        mechanics = world.mechanics
        efforts = world.motors.link_torques() if mechanics.sensors else motor_efforts
        if self._quirks.efforts == "without_gravity":
            efforts = efforts - world.robot.torques(positions)
        noise = mechanics.effort_noise * self._effort_random.standard_normal(len(efforts))
        return (efforts + mechanics.effort_bias + noise) * mechanics.effort_scale
