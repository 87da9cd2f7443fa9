"""The steps that a task is a list of."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from cmax_ros.arrays import Array
from cmax_ros.errors import InputError

MAX_STEPS = 10_000  # in one list


@dataclass(frozen=True, eq=False)
class Move:
    """Go to joint values (n,) in rad, or to a tool pose (4, 4), with whatever is held."""

    goal: Array


@dataclass(frozen=True)
class Approach:
    """Go above the named station, then straight down onto it. A grasp or a release follows."""

    station: str


@dataclass(frozen=True)
class Grasp:
    """Close on the part, and lift it clear of its station."""


@dataclass(frozen=True)
class Release:
    """Let go of the part, and withdraw."""


Step = Move | Approach | Grasp | Release

PICK = (Approach("pick"), Grasp())
PLACE = (Approach("place"), Release())
PICK_AND_PLACE = (*PICK, *PLACE)


def check_order(steps: Sequence[Step]) -> None:
    """Raise InputError unless each approach has its grasp or release, and those take turns."""
    if not 1 <= len(steps) <= MAX_STEPS:
        raise InputError(f"a task has 1 to {MAX_STEPS} steps, not {len(steps)}")
    last_grip = None
    for number, (before, step) in enumerate(pairwise([None, *steps, None]), start=1):
        if number <= len(steps) and not isinstance(step, Step):
            raise InputError(f"step {number} is {step!r}, not a Move, Approach, Grasp or Release")
        grips = isinstance(step, Grasp | Release)
        if isinstance(before, Approach) and not grips:
            raise InputError(f"step {number - 1} is an Approach, so a Grasp or Release must follow")
        if grips and not isinstance(before, Approach):
            raise InputError(
                f"step {number} is a {type(step).__name__}, with no Approach before it"
            )
        if grips and step == last_grip:
            raise InputError(f"step {number} is a second {type(step).__name__} in a row")
        last_grip = step if grips else last_grip
