"""What the task loop asks of the executor, in one process or through an action."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.arm.transition import MassEstimate, Transition
from cmax_ros.arrays import Array, JointPath, Joints
from cmax_ros.errors import TaskError


@dataclass(frozen=True, eq=False)
class Guard:
    """Makes a straight motion end where it meets its station."""

    direction: Array  # (3,) unit vector of the tool's travel
    within: float  # m before the motion's end, from which a touch is the station's and no miss
    expected: float = 0.0  # likewise, from which it is believed without being leant on
    enough: float | None = None  # likewise, at which the measured tool stops as if it had touched


@dataclass(frozen=True, eq=False)
class Motion:
    """A run of edges, sent as one trajectory."""

    waypoints: JointPath  # (k + 1, n) the ends of its k edges
    waypoint_times: Array  # (k + 1,) s; when the trajectory passes from one edge to the next
    trajectory: Trajectory  # where the arm should be; ξ is measured from this
    load: Part | None
    touches: bool = False  # it leaves a station, or else meets one with no guard: efforts jump
    offsets: Array | None = None  # (m, n) rad added to the command, to cancel known error
    guard: Guard | None = None
    numb: tuple[int, ...] = ()  # joints whose efforts mean nothing, as a stuck or a weak one's


@dataclass(frozen=True, eq=False)
class ArmState:
    """The arm at rest."""

    time: float  # s, on the arm's clock
    positions: Joints  # averaged over enough readings to quieten noise
    holding: bool  # as `judged_by` tells, or else as the tool was last told
    xi: float = 0.05  # rad; the executor's largest error that is no miss, which bounds offsets
    judged_by: Literal["width", "signal"] | None = None
    identified: bool = False  # the executor has learned something of this arm, or recalled it
    feels: Literal["efforts", "positions"] | None = None  # None: its feedback mirrors its commands
    unit_guessed: bool = False  # the efforts are not in Nm, and their scale is not yet measured


@dataclass(frozen=True, eq=False)
class Outcome:
    """What happened: arrival, a discrepancy, a fault, or (after a reflex) both of the last two."""

    transitions: tuple[Transition, ...]  # the edges attempted; only the last can have a miss
    times: Array  # (r,) s since the trajectory began, at 20 Hz or more
    trace: JointPath  # (r, n) measured at those times, back-off included
    state: ArmState
    fault: TaskError | None = None  # a cancel is one too
    error_range: float = 0.0  # rad; on arrival, the widest range of a joint's smoothed error
    phases: Array | None = None  # (r,) s of trajectory time, if it ran in one go and arrived
    efforts: Array | None = None  # (r, n) as the driver reported them, where it did
    identity: dict[str, Any] | None = None  # all that is known of the arm, when that has grown
    compliance: Joints | None = None  # rad/Nm, as far as the sag under this load shows it
    touched: Joints | None = None  # measured where a guarded motion met its station
    weight: MassEstimate | None = None  # of the load or, on the way out of a place, of what is left
    latency: float | None = None  # s by which the feedback trails the command, once measured
    gave_way: bool = False  # what was `touched` bore nothing: it was a knock, or it has moved
    reaction: Joints | None = None  # Nm that it put on the joints, if it was leant on

    @property
    def arrived(self) -> bool:
        """Whether the motion ended with neither a miss nor a fault."""
        return self.fault is None and not self.missed

    @property
    def missed(self) -> bool:
        """Whether the last edge attempted was incorrect."""
        return bool(self.transitions) and self.transitions[-1].miss is not None


class Arm(Protocol):
    """The executor, as the task loop sees it. All but `move` raise TaskError on a fault."""

    def state(self) -> ArmState:
        """Measure the arm, and take it over from whoever has moved it since the last goal."""

    def move(self, motion: Motion, started: Callable[[], object] | None = None) -> Outcome:
        """Carry out `motion`. `started` is called once it is sent, and must return at once."""

    def grasp(self, part: Part) -> ArmState:
        """Close the fingers on `part`, and wait until they stop."""

    def adopt(self, part: Part) -> ArmState:
        """Grasp `part`, which was in the hand at start-up, so that it may be released."""

    def release(self) -> ArmState:
        """Open the fingers, and wait until they stop."""

    def recall(self, identity: Mapping[str, Any]) -> None:
        """Start from an earlier `Outcome`'s `identity` or, given an empty one, from nothing."""

    def cancel(self) -> None:
        """Stop the running motion. Any thread may call this."""

    def recover(self) -> None:
        """Clear a fault, so that motions are accepted again."""
