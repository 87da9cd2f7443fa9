"""The simulated arm as ros2_control's hardware: position commands in, joint states out."""

import numpy as np

from cmax_ros.arrays import Array, Joints
from cmax_ros.sim.model import STEP
from cmax_ros.sim.quirks import Quirks
from cmax_ros.sim.sensors import JointSample, Sensors
from cmax_ros.sim.world import World

REFLEX_FORCE = 30.0  # N
REFLEX_ERROR = 0.02  # rad by which a saturated joint gives way
REARM = 1.0  # s after a recovery in which the arm may work itself free
SETTLING = 0.3  # s in which a new arm takes its weight


class Hardware:
    """All that lies below a controller: the motors, the sensors and the arm's own reflex.

    `quirks` replace those of the scenario, and `seed` draws its noise.
    """

    def __init__(self, world: World, quirks: Quirks | None = None, seed: int = 0) -> None:
        self.world = world
        self.quirks = world.truth.driver_quirks(quirks)
        self.steps = round(1 / (self.quirks.feedback_rate * STEP))  # of physics, in a period
        self.period = self.steps * STEP  # s
        self.command: Joints = world.start  # the newest
        self.reflex: str | None = None  # why the arm has stopped itself
        self.sensors = Sensors(world, self.quirks, seed, self.period)
        signs = np.random.default_rng(seed).choice([-1.0, 1.0], len(world.start))
        self.steady_error: Joints = self.quirks.tracking_error * signs
        self._target = world.start  # what the motors are told, once the quirks have had their way
        self._driven: tuple[list[float], list[float]] | None = None
        self._armed_at = 0.0
        self._strain = 0.0
        self.feedback = self.hold()
        for _ in range(int((SETTLING + self.quirks.latency) / self.period) - 1):
            self.hold()

    @property
    def fault(self) -> str | None:
        """What the driver says of a reflex, if it says anything."""
        return self.reflex if self.quirks.fault_signal else None

    @property
    def failed(self) -> bool:
        """Say whether a reflex makes `read()` return an error."""
        return self.reflex is not None and self.quirks.after_reflex == "error"

    def state(self) -> tuple[Joints, Joints]:
        """Return the positions and velocities that a controller goes by, free of noise."""
        positions, velocities, _ = self.world.motors.sense()
        return self.command if self.quirks.echo else positions, velocities

    def run(self, commands: Array) -> JointSample:
        """Run for one period. `commands` has a row for its start, and for each step's end."""
        world = self.world
        self.command = commands[-1]
        targets = self._targets(commands)
        rates = (targets[1:] - targets[:-1]) / STEP
        live = self.reflex is None and not self.quirks.unresponsive
        force = 0.0
        for row in zip(targets[:-1].tolist(), rates.tolist(), strict=True):
            if live and row != self._driven:
                world.motors.drive(*row)
                self._driven = row
            world.step()
            force = max(force, world.contact_force)
        positions, velocities, efforts = world.motors.sense()
        self.sensors.frozen = bool(self.reflex) and self.quirks.after_reflex == "freeze"
        if self.quirks.reflex and live:
            self._watch_for_reflex(positions, efforts, force)
        self.feedback = self.sensors.report(positions, velocities, efforts, self.command)
        return self.feedback

    def hold(self) -> JointSample:
        """Run for one period on the newest command, as when no controller writes another."""
        return self.run(np.tile(self.command, (self.steps + 1, 1)))

    def recover(self) -> bool:
        """Clear a reflex, if it can be. The arm then goes for its command, however stale."""
        if self.reflex and self.quirks.recoverable:
            self.reflex = None
            self._driven = None
            self._armed_at = self.world.time + REARM
        return self.reflex is None

    def _targets(self, commands: Array) -> Array:
        targets = commands + self.steady_error
        if self.quirks.slow_joint:
            joint = self.world.robot.joint_names.index(self.quirks.slow_joint)
            reach = self.quirks.slow_joint_speed * STEP
            column = targets[:, joint]
            column[0] = self._target[joint]
            for step in range(1, len(column)):
                column[step] = column[step].clip(column[step - 1] - reach, column[step - 1] + reach)
        self._target = targets[-1]
        return targets

    def _watch_for_reflex(self, positions: Joints, efforts: Joints, force: float) -> None:
        world = self.world
        saturated = np.abs(efforts) >= 0.99 * world.motors.limits
        strain = np.abs(self._target - positions) * saturated
        giving_way = strain.max() > max(self._strain, REFLEX_ERROR)
        self._strain = strain.max()
        if world.time < self._armed_at or not (force > REFLEX_FORCE or giving_way):
            return
        overload = f"{world.robot.joint_names[strain.argmax()]} is overloaded"
        self.reflex = "it hit something" if force > REFLEX_FORCE else overload
        world.motors.brake()
