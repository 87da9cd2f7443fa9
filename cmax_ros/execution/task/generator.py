"""Turn waypoints into a motion: blended, checked by the exact model, paced and timed."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from cmax_ros.arm.belief import Belief
from cmax_ros.arm.belief.fault_model import SAFE, SPACING, FaultModel
from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.constraints import TorqueBound
from cmax_ros.arm.exact import Collision
from cmax_ros.arm.geometry.joint_paths import key, resample
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.trajectory.blending import Curve, blend
from cmax_ros.arm.trajectory.reshaping import BLEND_CLEARANCE
from cmax_ros.arm.trajectory.timing import time_curve
from cmax_ros.arrays import JointPath, Joints
from cmax_ros.execution.motion import Motion
from cmax_ros.execution.task.workspace import Workspace

UNTRIED, WARY = 0.6, 0.35  # shares of the configured speed: before, and after, any failure
CRAWL = 0.2  # likewise, where an overload is expected
AT_STAND = 0.6  # a further share, on untried lines to and from a stand
SWING = 0.015  # rad; a motion is not sped up beyond a tracking error that ranges this widely
SLOWEST = 0.25  # share of the velocity limits; at this, error is not down to speed
FIRST_STEP, WAY_CLEAR = 0.02, 0.15  # rad by which an arm in contact must be free, and clear
KEPT = 64  # motions


@dataclass(frozen=True)
class Leg:
    """Waypoints to pass through in one motion."""

    waypoints: JointPath = field(compare=False)
    load: Part | None
    at_stand: bool = False  # a straight line to or from a stand
    identity: bytes = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "identity", key(self.waypoints))


class MotionMaker:
    """Makes each motion once. A repeated leg gets the same `Motion` while nothing is learned."""

    def __init__(self, workspace: Workspace, speed: float) -> None:
        self._workspace, self._speed = workspace, speed
        self._followable: dict[Part | None, float] = {}  # the top speed under each load
        self._checker = functools.lru_cache(4)(self._blend_checker)
        # Each leg's curve, by the fault model it heeds. Once proven, it is never blended again.
        self._curves: Callable[[Leg], dict[FaultModel, Curve | Collision]]
        self._curves = functools.lru_cache(KEPT)(lambda _: {})
        self._timed = functools.lru_cache(KEPT)(self._time)

    def make(self, leg: Leg, belief: Belief) -> Motion | Collision:
        """Return the motion, or the exact model's objection to one of the leg's edges."""
        curves = self._curves(leg)
        if not (curves and belief.experience.is_proven(leg.waypoints, leg.load)) and (
            belief.faults not in curves
        ):
            curves.clear()
            curves[belief.faults] = self._blend(leg, belief.faults)
        [curve] = curves.values()
        if isinstance(curve, Collision):
            return curve
        bound = belief.torque_bound(leg.load)
        speed = self.speed_of(leg, belief)
        limits = tuple(bound.limits.round(1))
        return self._timed(
            leg, curve, speed, round(bound.payload, 1), limits, tuple(belief.faults.pinned)
        )

    def way_clear(self, start: Joints, load: Part | None, belief: Belief) -> Motion | None:
        """Return a short crawl that frees an arm resting against the scene; None if there is none.

        It begins in contact, so the exact model cannot pass it. It ends where the arm is clear.
        """
        if self._workspace.collision(start, load, at_stand=False) is None:
            return None
        checker, pinned = self._checker(load), tuple(belief.faults.pinned)
        ways = np.random.default_rng(0).normal(size=(2000, len(start)))
        ways[:, pinned] = 0.0
        ways /= np.linalg.norm(ways, axis=1, keepdims=True)
        touching = checker.replace(clearance=0.0, upright=None)
        ways = ways[touching.free_each(start + FIRST_STEP * ways, start + WAY_CLEAR * ways)]
        ends = (start + WAY_CLEAR * ways)[checker.free_each(start + WAY_CLEAR * ways)]
        if not len(ends):
            return None
        robot, bound = checker.robot, belief.torque_bound(load)
        strain = np.abs(robot.torques(ends, payload=bound.payload) / bound.limits).max(axis=1)
        leg = Leg(np.array([start, ends[strain.argmin()]]), load, at_stand=True)
        curve = blend(leg.waypoints, lambda *_: False)
        speed = CRAWL * self._speed
        return self._time(leg, curve, speed, bound.payload, tuple(bound.limits), pinned)

    def note_swing(self, leg: Leg, speed: float, swing: float) -> None:
        """Learn how fast the arm can follow, from its tracking error's `swing` at `speed`.

        The error of a compliant arm grows with its acceleration, so with the square of its speed.
        """
        known = self._followable.get(leg.load, 1.0)
        followable = np.clip(speed * np.sqrt(SWING / max(swing, 1e-9)), SLOWEST, 1.0)
        if swing > 1.25 * SWING or (speed == known and followable > 1.25 * known):
            self._followable[leg.load] = round(float(followable), 2)

    def speed_of(self, leg: Leg, belief: Belief) -> float:
        """Return the share of the velocity limits at which `leg` is to run."""
        speed = self._speed * self._pace(leg, belief)
        return min(speed, self._followable.get(leg.load, 1.0))

    def _pace(self, leg: Leg, belief: Belief) -> float:
        care = AT_STAND if leg.at_stand else 1.0
        if belief.experience.failed and not belief.faults.steers:
            return WARY * care  # unexplained, a motion is proven only at the pace it was tried
        if belief.experience.is_proven(leg.waypoints, leg.load):
            return 1.0 if leg.at_stand or self._is_roomy(leg) else UNTRIED
        if belief.faults.steers and self._overloads(leg, belief):
            return CRAWL  # so that a miss comes where the overload begins, and can be backed out of
        unweighed = (
            belief.faults.steers and leg.load and not (leg.at_stand or belief.mass(leg.load))
        )
        return (WARY if belief.experience.failed or unweighed else UNTRIED) * care

    def _overloads(self, leg: Leg, belief: Belief) -> bool:
        """Return whether the arm could not hold still all along `leg`, with the load as weighed."""
        robot, bound = self._workspace.cell.robot, belief.torque_bound(leg.load)
        torques = robot.torques(resample(leg.waypoints, SPACING), payload=bound.payload)
        return bool((np.abs(torques) > bound.limits).any())

    def _is_roomy(self, leg: Leg) -> bool:
        return self._checker(leg.load).first_blocked(leg.waypoints) is None

    def _blend_checker(self, load: Part | None) -> Checker:
        checker = self._workspace.checker(load)
        return checker.replace(clearance=BLEND_CLEARANCE * checker.clearance)

    def _blend(self, leg: Leg, faults: FaultModel) -> Curve | Collision:
        checker, risk = self._checker(leg.load), faults.risk

        def allowed(rounded: JointPath, corner: JointPath) -> bool:
            if leg.at_stand:
                return True  # these corners are slight, and the line runs inside them
            return checker.first_blocked(rounded) is None and (
                risk(rounded, leg.load) <= risk(corner, leg.load) + SAFE
            )

        curve = blend(leg.waypoints, allowed)
        if self._workspace.collision(curve.spline(curve.outline), leg.load, leg.at_stand) is None:
            return curve
        corners = self._workspace.collision(leg.waypoints, leg.load, leg.at_stand)
        return corners or blend(leg.waypoints, lambda *_: False)

    def _time(
        self,
        leg: Leg,
        curve: Curve,
        speed: float,
        payload: float,
        limits: tuple[float, ...],
        pinned: tuple[int, ...],
    ) -> Motion:
        robot = self._workspace.cell.robot
        path, passed = time_curve(robot, curve, speed, TorqueBound(payload, np.array(limits)))
        efforts = robot.torques(path.positions, path.velocities, path.accelerations, payload)
        efforts[:, list(pinned)] = np.nan  # a stuck joint's motor may push with any force
        touches = leg.at_stand and leg.load is not None
        return Motion(leg.waypoints, passed, path, efforts, leg.load, touches)
