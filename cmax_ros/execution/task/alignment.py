"""Bring the measured tool to where the arm was sent, by small offsets of the command."""

from cmax_ros.arrays import Array
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.task.loop import ControlLoop
from cmax_ros.execution.task.plans import Ending, Nudge
from cmax_ros.execution.task.session import ArmSession

CORRECTIONS = 4
AIM = 0.6  # share of the tool's tolerance that corrections aim for
WORTH = 0.85  # share above which they begin; less may be friction, which the next motion undoes
CLOSELY = 0.5, 0.5, 0.5  # shares tried for first, where a pick's and a place's errors add up


class OffTargetError(TaskError):
    """The tool stays `distance` m from its target, beyond the `tolerance`."""

    def __init__(self, distance: float, tolerance: float) -> None:
        super().__init__(
            Failure.TOOL_OFF_TARGET,
            f"the tool stays {1000 * distance:.0f} mm off its target, despite corrections",
        )
        self.distance = distance
        self.tolerance = tolerance


def align(
    loop: ControlLoop,
    arm: ArmSession,
    tolerance: float,
    free: Array | None = None,
    closely: bool = False,
) -> bool:
    """Say whether the tool is now within `tolerance` m. False: a correction missed, or was stopped.

    An error along the unit vector `free` does not count.
    Raises OffTargetError if corrections do not help; the offset is then what it was before.
    """
    corrections = arm.corrections
    target = arm.at
    pinned = loop.belief.faults.pinned
    before = corrections.offset(target)
    shares = [*CLOSELY * closely, WORTH, *[AIM] * (CORRECTIONS - 1), 1.0]
    for share in shares:
        distance, change = corrections.tool_error(target, arm.state.positions, pinned, free)
        if distance <= tolerance * share:
            return True
        offset = corrections.offset(target) + change if share < 1 else before
        if loop.attempt(Nudge(corrections.nudge(target, offset, arm.load))) is not Ending.ARRIVED:
            return False
    raise OffTargetError(distance, tolerance)
