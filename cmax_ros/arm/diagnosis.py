"""Why motions failed, for the user."""

from dataclasses import dataclass

from cmax_ros.arm.geometry.shapes import Shape


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """One cause of failed motions."""

    cause: str  # overload, stuck_joint, obstacle or unknown; a user's explanation adds its own
    text: str
    joint: str | None = None
    volume: Shape | None = None  # where an unseen obstacle probably is
