"""Speed follows knowledge: full speed in swept space, and outside it slow enough to feel a way."""

import functools
import weakref
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from cmax_ros.arm.belief import Belief
from cmax_ros.arm.belief.fault_model import SPACING
from cmax_ros.arm.geometry.joint_paths import resample
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.space.body import arm_length, outline
from cmax_ros.arm.trajectory.blending import Curve
from cmax_ros.arm.trajectory.timing import timing_grid
from cmax_ros.arm.transition import Miss
from cmax_ros.arrays import Array, JointPath, Mask
from cmax_ros.execution.memory import Memory
from cmax_ros.execution.motion import Outcome
from cmax_ros.execution.task.plans import Segment

HEADROOM = 0.75  # share of the unswept speed that is commanded: the measured arm must keep to it
LIGHT = 8.0  # kg; outside swept space the arm has no more energy than this mass at that speed
GROPING = 0.8  # share of that speed from a touch until the goal: an edge may catch on two faces
TENDER = 0.75  # share of that again, near a contact
NEAR_CONTACT = 0.07  # share of the arm's length
SETTING_OFF = 0.3  # rad of a wary arm's motion that are run at half that speed
STEP = 0.01  # share of the arm's length between the places at which swept space is asked
LEAD = 3  # of those steps by which the arm is slow before it leaves swept space, and after
SHORTEST_RUN = 9  # of those steps that are worth speeding up for
CRAMPED = 0.6  # share of the configured speed, on a route that passes close to the scene
UNEXPLAINED = 0.35  # likewise, for the thesis's agents once anything has failed
CRAWL = 0.2  # likewise, where an overload is expected
ALARMING = 0.7  # share of ξ; a tracking error that ranges this widely slows the arm
BEARABLE = 0.55  # share of ξ that it is then brought down to
OUTRUN = 0.7  # share of its speed that is left to an arm that has trailed by ξ
SLOWEST = 0.25  # share of the velocity limits; at this, error is not down to speed


@dataclass(frozen=True)
class Pace:
    """How one curve is to be run. Equal paces give equal timings."""

    speed: float  # share of the velocity limits
    unswept: tuple[tuple[float, float], ...] = ()  # stretches of the curve's parameter
    wary: bool = False  # the arm feels little as it sets off
    tender: tuple[tuple[float, float], ...] = ()  # those stretches where a touch is expected
    groping: bool = False  # something was touched, and no way past it is known yet


class Pacing:
    """`speed` is the configured share of the limits, and `unswept_speed` is in m/s.

    How fast the arm can follow is kept in `memory`, if there is one.
    """

    def __init__(self, speed: float, unswept_speed: float, memory: Memory | None = None) -> None:
        self._speed = speed
        self._unswept_speed = unswept_speed
        self._memory = memory
        self.wary = False  # the efforts' unit is only guessed
        stored = memory.notes("speed") if memory else {}
        self._followable: dict[bool, float] = {  # the top speed, loaded or not
            key == "loaded": share
            for key, share in stored.items()
            if isinstance(share, float) and SLOWEST <= share <= 1
        }
        # An arm that is always a little off its command has swept what it will pass through again.
        self._travelled: weakref.WeakSet[Curve] = weakref.WeakSet()

    def set_speed(self, speed: float) -> None:
        """Use this share of the velocity limits from now on."""
        self._speed = speed

    def forget(self) -> None:
        """Drop what was learned of the arm and of each curve."""
        self._followable.clear()
        self._travelled.clear()

    def crawl(self, curve: Curve) -> Pace:
        """Return the slowest pace, for a motion that begins in contact."""
        return Pace(CRAWL * self._speed, ((0.0, float(curve.stations[-1])),))

    def pace(
        self, robot: Robot, segment: Segment, curve: Curve, belief: Belief, cramped: bool
    ) -> Pace:
        """Return the pace of `segment`, blended into `curve`. It may be `cramped` by the scene."""
        share = CRAMPED if cramped else 1.0
        if not belief.faults.steers:
            share = UNEXPLAINED if belief.experience.failed else share  # they know of no limits
        elif not belief.experience.is_proven(segment.waypoints, segment.load):
            share = CRAWL if _overloads(segment, belief) else share  # to be backed out of
        speed = min(share * self._speed, self._followable.get(segment.load is not None, 1.0))
        along, joints = _places(robot, curve)
        slow = np.zeros(len(along), dtype=bool)
        if curve not in self._travelled:
            slow = ~replace(belief.swept, robot=robot).covers(joints, segment.load)
            slow |= _is_short_cut(segment, belief)
        tender = np.zeros_like(slow)
        groping = False
        if obstacles := belief.faults.obstacles:  # the margin of swept space is not to be trusted
            slow |= obstacles.beside(joints, segment.load)
            if groping := not belief.schedule.arrived:
                tender = slow & obstacles.beside(joints, segment.load, NEAR_CONTACT)
        wary = self.wary or not belief.experience.attempts  # it has yet to identify itself
        return Pace(speed, _stretches(along, slow), wary, _stretches(along, tender), groping)

    def ceilings(
        self, robot: Robot, curve: Curve, pace: Pace, load: Part | None, payload: float
    ) -> Array:
        """Return the greatest rate of the curve's parameter at each point of its `timing_grid`.

        `payload` is what `load` is taken to weigh, in kg.
        """
        grid = timing_grid(curve)
        slow = _within(grid, pace.unswept)
        rates = np.full(len(grid), np.inf)
        if slow.any():
            joints = curve.spline(grid[slow])
            tangents = curve.spline(grid[slow], 1)
            # A force goes with the speed of the point that is hit, and the energy behind it.
            momenta = robot.torques(joints, None, tangents, payload)
            momenta -= robot.torques(joints, payload=payload)
            heavy = np.sqrt(np.abs((momenta * tangents).sum(axis=1)) / LIGHT)
            fastest = np.maximum(_fastest(robot, load, joints, tangents), heavy)
            rates[slow] = HEADROOM * self._unswept_speed / (fastest + 1e-9)
        if pace.groping:
            rates *= GROPING
        rates[_within(grid, pace.tender)] *= TENDER
        if pace.wary:
            rates[grid < SETTING_OFF] /= 2
        return rates

    def note(
        self, robot: Robot, curve: Curve, pace: Pace, load: Part | None, outcome: Outcome
    ) -> None:
        """Learn from running `curve` at `pace`: that it is swept, and how fast the arm can follow.

        The error of a compliant arm grows with its acceleration, so with the square of its speed.
        """
        if outcome.missed:
            self._travelled.clear()
            if not pace.unswept and _trailed(outcome.transitions[-1].known_miss):
                self._limit(load is not None, max(round(OUTRUN * pace.speed, 2), SLOWEST))
        if not outcome.arrived:
            return
        self._travelled.add(curve)
        # A delay may be the servos' own lag τ, which cuts corners by ½τ²q̈ either way.
        cut = (outcome.latency or 0.0) ** 2 * float(robot.acceleration.max()) / outcome.state.xi
        if cut > ALARMING:
            for loaded in {False, True} - self._followable.keys():
                self._limit(loaded, _speed_for(cut))
        known = self._followable.get(load is not None, 1.0)
        share = max(outcome.error_range / outcome.state.xi, 1e-9)
        followable = _speed_for(share / pace.speed**2)
        roomy = pace.speed == known and followable > 1.25 * known
        if not pace.unswept and (share > ALARMING or roomy):
            self._limit(load is not None, followable)
        elif pace.unswept and (share := _give(robot, curve, outcome) / outcome.state.xi) > ALARMING:
            self._limit(load is not None, min(known, _speed_for(share)))

    def _limit(self, loaded: bool, speed: float) -> None:
        if self._memory and speed != self._followable.get(loaded):
            self._memory.note("speed", "loaded" if loaded else "empty", speed)
        self._followable[loaded] = speed


def _trailed(miss: Miss) -> bool:
    """Say whether several joints fell behind with nothing felt. An overload is one joint's."""
    second, first = np.sort(np.abs(np.append(miss.error, 0.0)))[-2:]
    return bool(miss.trigger == "error" and second > 0.3 * first)


def _speed_for(error: float) -> float:
    """Return the bearable speed of an arm whose error at full speed is this share of ξ."""
    return round(float(np.clip(np.sqrt(BEARABLE / error), SLOWEST, 1.0)), 2)


@functools.lru_cache(maxsize=64)
def _places(robot: Robot, curve: Curve) -> tuple[Array, JointPath]:
    """Return parameters of `curve`, and its joints there, that no point moves over STEP between."""
    grid = timing_grid(curve)
    speeds = _fastest(robot, None, curve.spline(grid), curve.spline(grid, 1))
    metres = np.append(0.0, np.cumsum(np.diff(grid) * (speeds[1:] + speeds[:-1] + 1e-6) / 2))
    count = int(metres[-1] / (STEP * arm_length(robot))) + 2
    along = np.interp(np.linspace(0.0, metres[-1], count), metres, grid)
    return along, curve.spline(along)


def _give(robot: Robot, curve: Curve, outcome: Outcome) -> float:
    """Return the rad by which a compliant arm would trail `curve`, at its greatest acceleration."""
    weight = outcome.transitions[-1].weight if outcome.transitions else None
    if outcome.compliance is None or weight is None:
        return 0.0
    along = np.linspace(0.0, curve.stations[-1], 8)
    joints = curve.spline(along)
    tangents = curve.spline(along, 1)
    hardest = tangents / (np.abs(tangents) / robot.acceleration).max(axis=1, keepdims=True)
    still = robot.torques(joints, payload=weight.mass)
    spare = (robot.effort - np.abs(still)).clip(min=0.0)
    needed = np.abs(robot.torques(joints, None, hardest, weight.mass) - still)
    needed *= (spare / (needed + 1e-9)).min(axis=1, keepdims=True).clip(max=1.0)
    return float((outcome.compliance * needed).max())


def _fastest(robot: Robot, load: Part | None, joints: JointPath, rates: JointPath) -> Array:
    """Return the speed of the arm's fastest point at each row of `joints` and their `rates`."""
    cloud = outline(robot, load, 0.04)
    here, next_ = robot.frames(np.array([joints, joints + 1e-6 * rates]))
    velocities = cloud.at((next_ - here) / 1e-6)  # placing points is linear in the frames
    squares = np.einsum("mpk,mpk->mp", velocities, velocities)
    return np.asarray(np.sqrt(squares.max(axis=1, initial=0.0)))


def _stretches(along: Array, slow: Mask) -> tuple[tuple[float, float], ...]:
    """Return the stretches of `along` that are `slow`, widened, and joined where they are close."""
    if not slow.any():
        return ()
    slow = maximum_filter1d(slow, 2 * LEAD + SHORTEST_RUN, mode="constant")
    slow = minimum_filter1d(slow, SHORTEST_RUN, mode="constant", cval=True)
    ends = np.flatnonzero(np.diff(slow, prepend=False, append=False)).reshape(-1, 2)
    return tuple((float(along[first]), float(along[after - 1])) for first, after in ends)


def _within(grid: Array, stretches: tuple[tuple[float, float], ...]) -> Mask:
    """Mark the points of `grid` that are in one of `stretches`, or next to one."""
    marked = np.zeros(len(grid), dtype=bool)
    for first, last in stretches:
        after = np.searchsorted(grid, last) + 1
        marked[max(np.searchsorted(grid, first, side="right") - 1, 0) : after] = True
    return marked


def _is_short_cut(segment: Segment, belief: Belief) -> bool:
    """Say whether `segment` is a new way past what was touched, which may graze it anywhere."""
    schedule = belief.schedule
    is_trying = schedule.improving and not schedule.producing and bool(belief.faults.obstacles)
    return is_trying and not belief.experience.is_proven(segment.waypoints, segment.load)


def _overloads(segment: Segment, belief: Belief) -> bool:
    """Return whether the arm could not hold still all along `segment`, with its load as weighed."""
    bound = belief.torque_bound(segment.load)
    points = resample(segment.waypoints, SPACING)
    torques = belief.faults.robot.torques(points, payload=bound.payload)
    return bool((np.abs(torques) > bound.limits).any())
