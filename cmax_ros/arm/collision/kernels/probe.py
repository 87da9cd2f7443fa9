"""Eight stretches of an edge under test, one in each lane.

Each stretch is tested at its middle, with a *slack* for how far the arm can move within it.
Ever finer bounds go first: a body's ball, a convex piece's ball, the piece's covering spheres and
last the piece itself. A stretch is then blocked, or free throughout, or must be split.
"""

from typing import Any, NamedTuple

import numpy as np

from cmax_ros.arm.collision.kernels.layout import BODIES, Pointer
from cmax_ros.arm.collision.simd.lanes import floats, inner, maximum
from cmax_ros.arm.collision.simd.tracing import Lanes, traced

BLOCKED = -1
LEAST_DIP = 0.0004  # m below the clearance that goes unnoticed; less than the skin

signed: Any = np.int64  # one integer type for every caller, so that a kernel compiles once


class Probe(NamedTuple):
    """An edge under test, and working space."""

    handle: Pointer
    start: Pointer
    step: Pointer  # the edge's end minus its start
    travel: Pointer  # see `travel`
    frames: Pointer  # of each body
    centres: Pointer  # of each body's ball
    middle: Pointer  # [0]: of each stretch, as a share of the edge
    half: Pointer  # [0]: half of its length
    splits: Pointer  # [0]: into how many parts each stretch must be cut


@traced
def least_distance(clearance: Any) -> Any:
    """Return the distance that is proven between the points at which `clearance` is tested."""
    return clearance - maximum(clearance * 0.5, LEAST_DIP)


@traced
def needed_gap(clearance: Any, slack: Lanes) -> Lanes:
    """Return the gap at the middle of a stretch that shows all of it to be free."""
    return maximum(slack + least_distance(clearance), clearance)


@inner
def travel(probe: Probe, viewer: int, body: int) -> Lanes:
    """Bound how far any point of `body` moves from the middle of each stretch to its ends."""
    return probe.half[0] * floats(probe.travel)[BODIES * viewer + body]
