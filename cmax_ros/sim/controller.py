"""A joint_trajectory_controller and gripper for the simulated arm, with real drivers' quirks.

The in-process driver and the ROS node both wrap this. Calls must not overlap.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from cmax_ros.arm.trajectory.primitives import rows_at
from cmax_ros.arrays import Array, Joints
from cmax_ros.execution.driver import GoalState
from cmax_ros.execution.executor.feedback import unwrap
from cmax_ros.sim.motors import STEP
from cmax_ros.sim.quirks import Quirks
from cmax_ros.sim.sensors import Feedback, Sensors
from cmax_ros.sim.world import World

INVALID_GOAL, PATH_TOLERANCE_VIOLATED, GOAL_TOLERANCE_VIOLATED = -1, -4, -5
LONGEST = 600.0  # s of trajectory
REFLEX_FORCE = 30.0  # N
REFLEX_ERROR = 0.02  # rad by which a saturated joint gives way
REARM = 1.0  # s after a recovery in which the arm may work itself free


@dataclass(frozen=True)
class Tolerances:
    """As in FollowJointTrajectory: rad, rad and s. Zero turns one off."""

    path: float | Joints = 0.0
    goal: float | Joints = 0.0
    goal_time: float = 0.0


@dataclass(frozen=True)
class GripResult:
    """How the gripper's action ends."""

    succeeded: bool
    stalled: bool
    reached: bool


class Controller:
    """By default it reports success when time runs out, wherever the arm is."""

    def __init__(self, world: World, quirks: Quirks | None = None, seed: int = 0) -> None:
        self.world, self.quirks = world, quirks or world.truth.quirks
        self._steps = round(1 / (self.quirks.feedback_rate * STEP))
        self.period = self._steps * STEP
        self.goal, self.error_code = GoalState.IDLE, 0
        self.desired: Joints = world.start
        self._sensors = Sensors(world, self.quirks, seed, self.period)
        signs = np.random.default_rng(seed).choice([-1.0, 1.0], len(world.start))
        self._bias = self.quirks.tracking_error * signs
        self._tolerances: Tolerances | None = None
        self._tripped: str | None = None
        self._armed_at, self._strain = 0.0, 0.0
        self._load(world.start[None])
        for _ in range(int((0.3 + self.quirks.latency) / self.period)):  # the arm takes its weight
            self.advance()

    @property
    def progress(self) -> float:
        """Seconds into the newest trajectory, counting on past its end."""
        return self._row * STEP * self.quirks.speed_scaling

    @property
    def fault(self) -> str | None:
        """What the driver says of a reflex, if it says anything."""
        return self._tripped if self.quirks.fault_signal else None

    @property
    def grip_result(self) -> GripResult | None:
        """None while the fingers move."""
        hand, style = self.world.hand, self.quirks.grasp_result
        if hand.moving:
            return None
        stalled = not hand.arrived and style == "stalled"
        return GripResult(hand.arrived or style != "aborted", stalled, hand.arrived)

    def follow(
        self,
        times: Array,
        positions: Array,
        velocities: Array | None = None,
        tolerances: Tolerances | None = None,
    ) -> str | None:
        """Start a trajectory in place of any other, or return why it is rejected."""
        if reason := self._rejection(times, positions, velocities):
            return reason
        measured = self.world.motors.sense()[0]
        turns = unwrap(positions[0], measured, self.world.robot.continuous) - positions[0]
        positions = positions + turns
        if times[0] > 0:  # the way to the first point starts at the measured state
            times, positions = np.append(0.0, times), np.vstack([measured, positions])
            velocities = None if velocities is None else np.vstack([0 * measured, velocities])
        pace = STEP * self.quirks.speed_scaling
        at = (np.arange(int(np.ceil(times[-1] / pace)) + 1) * pace).clip(max=times[-1])
        if len(times) == 1:
            self._load(positions)
        elif velocities is None:
            self._load(rows_at(times, positions, at))
        else:
            self._load(CubicHermiteSpline(times, positions, velocities)(at))
        self._sensors.expect_motion(len(at) * STEP)
        self.goal, self.error_code, self._tolerances = GoalState.ACTIVE, 0, tolerances
        return None

    def cancel(self) -> None:
        """Hold the measured position at once."""
        self._hold(GoalState.IDLE if self.goal is GoalState.ACTIVE else self.goal, self.error_code)

    def grip(self, width: float) -> None:
        self.world.grip(width)

    def recover(self) -> bool:
        """Clear a reflex. Like a real driver, it then goes for the last command, however stale."""
        if self._tripped and self.quirks.recoverable:
            self._tripped = None
            self._armed_at, self._settled = self.world.time + REARM, False
        return self._tripped is None

    def advance(self) -> Feedback:
        """Run for one feedback period."""
        world, last, force = self.world, len(self._targets) - 1, 0.0
        live = self._tripped is None and not self.quirks.unresponsive
        for _ in range(self._steps):
            if live and not self._settled:
                row = min(self._row, last)
                world.motors.drive(self._targets[row], self._rates[row])
                self._settled = row == last
            world.step()
            force = max(force, world.contact_force)
            self._row += 1
        self.desired = self._commands[min(self._row, len(self._commands) - 1)]
        positions, velocities, efforts = world.motors.sense()
        self._sensors.frozen = bool(self._tripped) and self.quirks.after_reflex == "freeze"
        if self.quirks.reflex and live:
            self._watch_for_reflex(positions, efforts, force)
        if self.goal is GoalState.ACTIVE:
            self._judge(self.desired if self.quirks.echo else positions)
        return self._sensors.report(positions, velocities, efforts, self.desired)

    def _rejection(self, times: Array, positions: Array, velocities: Array | None) -> str | None:
        shape = (len(times), len(self.desired))
        tables = [positions] if velocities is None else [positions, velocities]
        if self._tripped and self.quirks.after_reflex == "abort":
            return "the controller is not active"
        if not len(times) or any(table.shape != shape for table in tables):
            return "every point needs one value for each joint"
        if not all(np.isfinite(table).all() for table in (times, *tables)):
            return "a value is not finite"
        if times[0] < 0 or (np.diff(times) <= 0).any():
            return "times must rise"
        if times[-1] / self.quirks.speed_scaling > LONGEST:
            return f"the trajectory lasts over {LONGEST:g} s"
        if velocities is not None and np.abs(velocities[-1]).max() > 1e-6:
            return "the last velocity must be zero"
        return None

    def _load(self, commands: Array) -> None:
        """Tabulate what the motors are told at each step, given a command for each."""
        targets, quirks = commands + self._bias, self.quirks
        if quirks.slow_joint:
            joint = self.world.robot.joint_names.index(quirks.slow_joint)
            reach = quirks.slow_joint_speed * STEP
            column, wanted = [self.world.motors.sense()[0][joint]], targets[:, joint]
            while len(column) < len(wanted) or abs(column[-1] - wanted[-1]) > 1e-12:
                gap = wanted[min(len(column), len(wanted) - 1)] - column[-1]
                column.append(column[-1] + min(max(gap, -reach), reach))
            targets = targets[np.arange(len(column)).clip(max=len(targets) - 1)]
            targets[:, joint] = column
        self._commands, self._targets = commands, targets.tolist()
        self._rates = (np.diff(targets, axis=0, append=targets[-1:]) / STEP).tolist()
        self._row, self._settled = 0, False

    def _hold(self, goal: GoalState, error_code: int) -> None:
        row = self._row
        self._load((self.desired if self.quirks.echo else self.world.motors.sense()[0])[None])
        self._sensors.expect_motion(0.0)
        self.goal, self.error_code, self._row = goal, error_code, max(row, len(self._targets))

    def _judge(self, positions: Joints) -> None:
        overtime = (self._row - len(self._commands) + 1) * STEP
        limits = self._tolerances
        if limits is None:
            self.goal = GoalState.SUCCEEDED if overtime >= 0 else self.goal
            return
        limit = np.asarray(limits.path if overtime < 0 else limits.goal)
        outside = ((limit > 0) & (np.abs(positions - self.desired) > limit)).any()
        if overtime >= 0 and not outside:
            self.goal = GoalState.SUCCEEDED
        elif outside and overtime < 0:
            self._hold(GoalState.OUT_OF_TOLERANCE, PATH_TOLERANCE_VIOLATED)
        elif outside and 0 < limits.goal_time < overtime:
            self._hold(GoalState.OUT_OF_TOLERANCE, GOAL_TOLERANCE_VIOLATED)

    def _watch_for_reflex(self, positions: Joints, efforts: Joints, force: float) -> None:
        world = self.world
        errors = np.abs(self._targets[min(self._row, len(self._targets) - 1)] - positions)
        strain = errors * (np.abs(efforts) >= 0.99 * world.motors.limits)
        giving_way, self._strain = strain.max() > max(self._strain, REFLEX_ERROR), strain.max()
        if world.time < self._armed_at or not (force > REFLEX_FORCE or giving_way):
            return
        overload = f"{world.robot.joint_names[strain.argmax()]} is overloaded"
        self._tripped = "it hit something" if force > REFLEX_FORCE else overload
        world.motors.brake()
        if self.quirks.after_reflex == "abort":
            self._hold(GoalState.FAILED, INVALID_GOAL)
