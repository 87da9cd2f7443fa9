"""Turn waypoints into a motion: blended, checked by the exact model, paced and timed."""

import functools
import weakref
from collections.abc import Callable

import numpy as np

from cmax_ros.arm.belief import Belief
from cmax_ros.arm.belief.fault_model import SAFE, SPACING, FaultModel
from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.constraints import TorqueBound
from cmax_ros.arm.exact import Collision
from cmax_ros.arm.geometry.joint_paths import resample
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.trajectory.blending import BLEND_CLEARANCE, Curve, blend
from cmax_ros.arm.trajectory.timing import time_curve, weakened
from cmax_ros.arrays import JointPath, Joints
from cmax_ros.execution.motion import Motion, Outcome
from cmax_ros.execution.task.pacing import Pace, Pacing
from cmax_ros.execution.task.plans import Segment
from cmax_ros.execution.task.workspace import Workspace

FIRST_STEP = 0.02  # rad by which an arm in contact must be free
WAY_CLEAR = 0.15  # rad by which it must be clear
KEPT = 64  # motions


class TrajectoryGenerator:
    """Makes each motion once: a repeated segment gets the same one while nothing is learned."""

    def __init__(self, workspace: Workspace, pacing: Pacing) -> None:
        self._workspace = workspace
        self._checker = functools.lru_cache(4)(self._blend_checker)
        self._pacing = pacing
        # Each segment's curve, by the fault model it heeds. Once proven, it is never blended again.
        self._curves: Callable[[Segment], dict[FaultModel, Curve | Collision]]
        self._curves = functools.lru_cache(KEPT)(lambda _: {})
        self._timed = functools.lru_cache(KEPT)(self._time)
        self._paced: weakref.WeakKeyDictionary[Motion, tuple[Curve, Pace]]
        self._paced = weakref.WeakKeyDictionary()

    def make(self, segment: Segment, belief: Belief) -> Motion | Collision:
        """Return the motion, or the exact model's objection to one of the segment's edges."""
        curves = self._curves(segment)
        if not (curves and belief.experience.is_proven(segment.waypoints, segment.load)) and (
            belief.faults not in curves
        ):
            curves.clear()
            curves[belief.faults] = self._blend(segment, belief)
        [curve] = curves.values()
        if isinstance(curve, Collision):
            return curve
        bound = belief.torque_bound(segment.load)
        checker = self._checker(segment.load)
        cramped = not segment.at_station and checker.first_blocked(segment.waypoints) is not None
        pace = self._pacing.pace(checker.robot, segment, curve, belief, cramped)
        limits = tuple(bound.limits.round(1))
        return self._timed(
            segment, curve, pace, round(bound.payload, 1), limits, tuple(belief.faults.pinned)
        )

    def observe(self, motion: Motion, outcome: Outcome) -> None:
        """Take in what became of `motion`, if it was made here."""
        if paced := self._paced.get(motion):
            self._pacing.note(self._workspace.cell.robot, *paced, motion.load, outcome)

    def way_clear(self, start: Joints, load: Part | None, belief: Belief) -> Motion | None:
        """Return a short crawl that frees an arm resting against the scene; None if there is none.

        It begins in contact, so the exact model cannot pass it. It ends where the arm is clear.
        """
        checker = self._checker(load)
        touching = checker.replace(clearance=0.0, upright=None)
        # Within the checker's skin no route can start, though the exact model sees no contact.
        if touching.free(start) and not self._workspace.collision(start, load, at_station=False):
            return None
        pinned = tuple(belief.faults.pinned)
        ways = np.random.default_rng(0).normal(size=(2000, len(start)))
        ways[:, pinned] = 0.0
        ways /= np.linalg.norm(ways, axis=1, keepdims=True)
        ways = ways[touching.free_each(start + FIRST_STEP * ways, start + WAY_CLEAR * ways)]
        ends = (start + WAY_CLEAR * ways)[checker.free_each(start + WAY_CLEAR * ways)]
        if not len(ends):
            return None
        robot = checker.robot
        bound = belief.torque_bound(load)
        strain = np.abs(robot.torques(ends, payload=bound.payload) / bound.limits).max(axis=1)
        segment = Segment(np.array([start, ends[strain.argmin()]]), load, at_station=True)
        curve = blend(segment.waypoints, lambda *_: False)
        pace = self._pacing.crawl(curve)
        return self._time(segment, curve, pace, bound.payload, tuple(bound.limits), pinned)

    def crawl(self, segment: Segment, belief: Belief) -> Motion:
        """Return the slowest motion along `segment`, which is not checked."""
        curve = blend(segment.waypoints, lambda *_: False)
        payload = belief.torque_bound(segment.load).payload
        rated = tuple(self._workspace.cell.robot.effort)
        return self._time(segment, curve, self._pacing.crawl(curve), payload, rated, ())

    def _blend_checker(self, load: Part | None) -> Checker:
        checker = self._workspace.checker(load)
        return checker.replace(clearance=BLEND_CLEARANCE * checker.clearance)

    def _blend(self, segment: Segment, belief: Belief) -> Curve | Collision:
        checker = self._checker(segment.load)
        risk = belief.faults.risk

        def allowed(rounded: JointPath, corner: JointPath) -> bool:
            if segment.at_station:
                return True  # these corners are slight, and the line runs inside them
            return checker.first_blocked(rounded) is None and (
                risk(rounded, segment.load) <= risk(corner, segment.load) + SAFE
            )

        def swept(path: JointPath) -> float:
            return float(belief.swept.covers(resample(path, SPACING), segment.load).mean())

        curve = blend(segment.waypoints, allowed)
        if not segment.at_station and 0.3 < swept(curve.spline(curve.outline)) < 1:
            # A narrower blend that has been swept is quicker than a wide one that has not.
            known = blend(segment.waypoints, lambda *both: allowed(*both) and swept(both[0]) == 1)
            curve = known if swept(known.spline(known.outline)) == 1 else curve
        if (
            self._workspace.collision(curve.spline(curve.outline), segment.load, segment.at_station)
            is None
        ):
            return curve
        corners = self._workspace.collision(segment.waypoints, segment.load, segment.at_station)
        return corners or blend(segment.waypoints, lambda *_: False)

    def _time(
        self,
        segment: Segment,
        curve: Curve,
        pace: Pace,
        payload: float,
        limits: tuple[float, ...],
        pinned: tuple[int, ...],
    ) -> Motion:
        robot = self._workspace.cell.robot
        bound = TorqueBound(payload, np.array(limits))
        ceilings = self._pacing.ceilings(robot, curve, pace, segment.load, payload)
        path, passed = time_curve(robot, curve, pace.speed, bound, ceilings)
        touches = segment.at_station and segment.load is not None
        numb = tuple(sorted({*pinned, *np.flatnonzero(weakened(robot, bound)).tolist()}))
        motion = Motion(segment.waypoints, passed, path, segment.load, touches, numb=numb)
        self._paced[motion] = curve, pace
        return motion
