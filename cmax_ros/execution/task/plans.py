"""What the loop asks of the planner, and what it gets back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from cmax_ros.arm.geometry.joint_paths import key
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arrays import JointPath, Joints
from cmax_ros.execution.motion import Guard, Motion
from cmax_ros.execution.task.rail import Rail

SAME_PLACE = 0.025  # rad; an arm this near to a waypoint is taken to be at it


@dataclass(frozen=True, eq=False)
class Situation:
    """Where the arm is, and what it holds."""

    at: Joints  # where it was last sent or, far from that, was found
    measured: Joints
    load: Part | None
    missed: bool = False  # its last motion did
    unit_guessed: bool = False  # of the efforts, so that the arm feels little as yet


@dataclass(frozen=True)
class Segment:
    """Waypoints to pass through in one motion."""

    waypoints: JointPath = field(compare=False)
    load: Part | None
    at_station: bool = False  # a straight line to or from one
    identity: bytes = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "identity", key(self.waypoints))


@dataclass(frozen=True, eq=False)
class Reach:
    """Get to any of `goals`, by whichever route the agent chooses."""

    goals: JointPath
    onward: Sequence[JointPath] = ()  # from each of them, the line into a station


@dataclass(frozen=True, eq=False)
class Slide:
    """Go along a station's straight `line` to its end, from wherever on it."""

    line: JointPath


@dataclass(frozen=True, eq=False)
class Glide:
    """Go along a station's `rail` to the height `to`, and end `shift` (rad) beside it."""

    rail: Rail
    to: float  # m
    creep_from: float | None = None  # m; the height at which to have slowed down
    shift: Joints | None = None
    guarded_from: float | None = None  # m; below this, a touch is the station's and ends the move
    expected: float = math.inf  # m; above this, it is leant on to tell it from a knock
    enough: float | None = None  # m; a guarded move ends once the measured tool is this low
    pace: float = 1.0  # share of the rail's creep

    @property
    def line(self) -> JointPath:
        """All that the arm may pass."""
        return self.rail.path

    @property
    def guard(self) -> Guard | None:
        """The same heights, from the move's end."""
        if self.guarded_from is None:
            return None
        end = min(max(self.to, self.rail.bottom), self.rail.top)
        expected = min(self.expected, self.guarded_from)
        enough = None if self.enough is None else self.enough - end
        return Guard(-self.rail.up, self.guarded_from - end, expected - end, enough)


@dataclass(frozen=True, eq=False)
class JointProbe:
    """Ask more of the joint whose `shortfall` (rad) is largest, to find out whether it is stuck."""

    shortfall: Joints


@dataclass(frozen=True, eq=False)
class Nudge:
    """Stay put, and change the command's offset by `motion`."""

    motion: Motion


@dataclass(frozen=True, eq=False)
class Given:
    """Make a `motion` that somebody else has planned."""

    motion: Motion


Target = Reach | Slide | Glide | JointProbe | Nudge | Given


@dataclass(frozen=True, eq=False)
class MotionPlan:
    """The next motion towards `target`; none if the arm is at `end` already."""

    target: Target
    end: Joints
    motion: Motion | None = None
    misgiving: str | None = None  # what about it is expected to fail


class Ending(Enum):
    """How an attempt ended."""

    ARRIVED = auto()
    MISSED = auto()  # the model was wrong, and the belief has learned that
    INTERRUPTED = auto()  # by a change of scene, or by a fault that has been cleared
    NO_ROUTE = auto()
