"""An imitation of joint_trajectory_controller, and a gripper, on the simulated hardware.

The in-process driver and the ROS node both wrap this. Calls must not overlap.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PPoly

from cmax_ros.arrays import Array, Joints
from cmax_ros.execution.driver import GoalState
from cmax_ros.execution.executor.feedback import unwrap
from cmax_ros.sim.hardware import Hardware
from cmax_ros.sim.model import STEP
from cmax_ros.sim.quirks import Quirks
from cmax_ros.sim.sensors import JointSample
from cmax_ros.sim.splines import spline
from cmax_ros.sim.world import World

INVALID_GOAL = -1
PATH_TOLERANCE_VIOLATED = -4
GOAL_TOLERANCE_VIOLATED = -5
LONGEST = 600.0  # s of trajectory
AT_REST = float(np.finfo(np.float32).eps)  # rad/s; the most that a last point may have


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
        self.world = world
        self.hardware = Hardware(world, quirks, seed)
        self.period = self.hardware.period  # s
        self.active = True  # the controller's lifecycle state
        self.speed_scaling = self.quirks.speed_scaling
        self.goal = GoalState.IDLE
        self.error_code = 0
        self.desired: Joints = world.start  # the reference position
        self.began = world.time  # when the reference now followed began: a trajectory, or a hold
        self._tolerances = Tolerances()
        self._ticks = np.arange(self.hardware.steps + 1)
        self._curve: PPoly | None = None  # none while it holds
        self._duration = 0.0  # s
        self._judging = False  # a hold has no tolerances
        self._progress = 0.0  # in steps, like the next
        self._reference_time = 0.0

    @property
    def quirks(self) -> Quirks:
        return self.hardware.quirks

    @property
    def progress(self) -> float:
        """Seconds into the newest trajectory, counting on past its end."""
        return self._progress * STEP

    @property
    def reference_time(self) -> float:
        """Scaled seconds since `began`."""
        return self._reference_time * STEP

    @property
    def desired_velocity(self) -> Joints:
        """The reference velocity, before speed scaling."""
        if self._curve is None or self.reference_time >= self._duration:
            return np.zeros_like(self.desired)
        return self._curve(self.reference_time, 1)

    @property
    def broadcasting(self) -> bool:
        """Say whether joint states can be had. They end with a hardware error."""
        return not self.hardware.failed

    @property
    def fault(self) -> str | None:
        """What the driver says of a reflex, if it says anything."""
        return self.hardware.fault

    @property
    def grip_result(self) -> GripResult | None:
        """None while the fingers move."""
        hand = self.world.hand
        style = self.quirks.grasp_result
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
        accelerations: Array | None = None,
    ) -> str | None:
        """Take a goal in place of any other, or return why it is rejected."""
        if reason := self.steer(times, positions, velocities, accelerations):
            return reason
        self.goal = GoalState.ACTIVE
        self.error_code = 0
        self._tolerances = tolerances or Tolerances()
        if self._outside(self._tolerances.path):  # a first point at time zero, and far away
            self._abort(GoalState.OUT_OF_TOLERANCE, PATH_TOLERANCE_VIOLATED)
        return None

    def scale_speed(self, factor: float) -> None:
        """Follow the reference at this share of its speed from now on. Zero pauses."""
        self.speed_scaling = factor

    def steer(
        self,
        times: Array,
        positions: Array,
        velocities: Array | None = None,
        accelerations: Array | None = None,
    ) -> str | None:
        """Follow a trajectory from the topic, or return why it is ignored.

        A running goal is not told. It ends as this trajectory does, under its own tolerances.
        """
        if reason := self._rejection(times, positions, velocities, accelerations):
            return reason
        measured, speeds = self.hardware.state()
        turns = unwrap(positions[0], measured, self.world.robot.continuous) - positions[0]
        positions = positions + turns
        if times[0] > 0:  # the way to the first point starts at the measured state
            times = np.append(0.0, times)
            positions = np.vstack([measured, positions])
            if velocities is not None:
                velocities = np.vstack([speeds, velocities])
            if accelerations is not None:
                accelerations = np.vstack([np.nan * speeds, accelerations])
        self._hold_at(positions[-1])
        if len(times) > 1:
            self._curve = spline(times, positions, velocities, accelerations)
            self._duration = float(times[-1])
            self.desired = self._curve(0.0)
        self._judging = True
        self._progress = 0.0
        self.hardware.sensors.expect_motion(self._duration / (self.speed_scaling or 1.0) + STEP)
        return None

    def cancel(self) -> None:
        """Hold the measured position at once."""
        self._abort(GoalState.IDLE, 0)

    def deactivate(self) -> None:
        """Abort the goal and refuse others. The hardware keeps its last command."""
        self._end(GoalState.FAILED, INVALID_GOAL)
        self._hold_at(self.hardware.command)
        self.active = False

    def activate(self) -> bool:
        """Take goals again, and say so, unless a reflex that stopped the controller stands."""
        if not self.active and not self.hardware.reflex:
            self._hold_at(self.desired)
            self.active = True
        return self.active

    def grip(self, width: float) -> None:
        """Start moving the fingers to `width` m."""
        self.world.grip(width)

    def recover(self) -> bool:
        """Clear a reflex and restart the controller. Say whether that worked."""
        return self.hardware.recover() and self.activate()

    def advance(self) -> JointSample:
        """Run for one feedback period."""
        ticks = self._reference_time + self.speed_scaling * self._ticks
        if self._curve is None:
            commands = np.tile(self.desired, (len(ticks), 1))
        else:
            commands = self._curve(np.minimum(ticks * STEP, self._duration))
        self.desired = commands[-1]
        self._reference_time = float(ticks[-1])
        self._progress += self.speed_scaling * self.hardware.steps
        sound = self.hardware.reflex is None
        feedback = self.hardware.run(commands)
        if sound and self.hardware.reflex and self.quirks.after_reflex in ("abort", "error"):
            self.deactivate()
            if self.quirks.after_reflex == "abort":
                self._hold_at(self.hardware.state()[0])
        if self._judging:
            self._judge()
        return feedback

    def _rejection(
        self, times: Array, positions: Array, velocities: Array | None, accelerations: Array | None
    ) -> str | None:
        shape = (len(times), len(self.desired))
        tables = [table for table in (positions, velocities, accelerations) if table is not None]
        if not self.active:
            return "the controller is not active"
        if not len(times) or any(table.shape != shape for table in tables):
            return "every point needs one value for each joint"
        if not all(np.isfinite(table).all() for table in (times, *tables)):
            return "a value is not finite"
        if (np.diff(times) <= 0).any():
            return "times must rise"
        if times[-1] < 0:
            return "it ends in the past"
        if times[-1] > LONGEST:
            return f"the trajectory lasts over {LONGEST:g} s"
        if velocities is not None and np.abs(velocities[-1]).max() > AT_REST:
            return "the last velocity must be zero"
        return None

    def _hold_at(self, positions: Joints) -> None:
        self.desired = positions
        self._curve = None
        self._duration = 0.0
        self._judging = False
        self._reference_time = 0.0
        self.began = self.world.time

    def _end(self, goal: GoalState, error_code: int) -> None:
        if self.goal is GoalState.ACTIVE:
            self.goal = goal
            self.error_code = error_code

    def _abort(self, goal: GoalState, error_code: int) -> None:
        self._end(goal, error_code)
        if self.active:
            self._hold_at(self.hardware.state()[0])
        self.hardware.sensors.expect_motion(0.0)

    def _outside(self, tolerance: float | Joints) -> bool:
        limit = np.asarray(tolerance)
        if not limit.any():
            return False
        return bool(((limit > 0) & (np.abs(self.hardware.state()[0] - self.desired) > limit)).any())

    def _judge(self) -> None:
        limits = self._tolerances
        overtime = self.reference_time - self._duration
        if overtime < 0:
            if self._outside(limits.path):
                self._abort(GoalState.OUT_OF_TOLERANCE, PATH_TOLERANCE_VIOLATED)
        elif not self._outside(limits.goal):
            if self.goal is GoalState.ACTIVE:
                self._end(GoalState.SUCCEEDED, 0)
                self._hold_at(self.desired)
        elif 0 < limits.goal_time < overtime:
            self._abort(GoalState.OUT_OF_TOLERANCE, GOAL_TOLERANCE_VIOLATED)
