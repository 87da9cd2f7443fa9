"""An arm's incorrect set: a δ-sphere round each failure, for the action that failed.

The action of any edge is its dominant joint and that joint's direction. Spheres live in lattice
cells, and are indexed by action and then sorted along the action's joint.
"""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmax_ros.arm.geometry.joint_paths import key
from cmax_ros.arm.lattice.cells import Lattice
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import Array, Joints
from cmax_ros.compiled import borrowing, kernel
from cmax_ros.planning.balls import Balls
from cmax_ros.planning.search import Table

MAX_SPHERES = 20_000  # for each load; beyond this the oldest are let go
CORE = 0.75  # cells; an edge this near a centre repeats the failure itself
REPEAT_DEPTH = 100.0  # the cautious branch dislikes a repeat as much as this depth in spheres
MINOR = 0.25  # an edge takes each action whose joint moves over this share of its largest move


class Prices(NamedTuple):
    """What one cell of travel at the centre of a sphere adds to an edge's cost, in cells."""

    optimistic: float  # scales a kernel estimate of Q − c − V from the misses nearby
    cautious: float


class SphereIndex(NamedTuple):
    """Spheres as the compiled search reads them."""

    delta: float  # cells, Manhattan
    bounds: NDArray[np.int64]  # action a has columns bounds[a] … bounds[a + 1] - 1
    centres: NDArray[np.float32]  # (n + 1, m); the last row counts how often each one failed
    distances: NDArray[np.float32]  # (m,) working space
    misses: int  # of all the spheres together


@dataclass(frozen=True, slots=True)
class _Failure:
    joints: Joints  # where on the edge it went wrong
    move: Joints
    count: int


class Failures:
    """The edges that failed under one load, and have not worked since."""

    def __init__(self) -> None:
        self._edges: dict[tuple[bytes, bytes], _Failure] = {}

    def __len__(self) -> int:
        return len(self._edges)

    def add(self, transition: Transition, onset: Joints) -> bool:
        """Record a failure. Return whether an old one had to make room."""
        start = transition.start
        move = transition.predicted - transition.start
        share = np.clip((onset - start) @ move / max(float(move @ move), 1e-12), 0, 1)
        edge = key(start), key(transition.predicted)
        failure = self._edges.pop(edge, None) or _Failure(start + share * move, move, 0)
        self._edges[edge] = replace(failure, count=failure.count + 1)
        full = len(self._edges) > MAX_SPHERES
        if full:
            del self._edges[next(iter(self._edges))]
        return full

    def clear(self, transition: Transition) -> bool:
        """Record a success. Return whether that edge had failed before."""
        edge = key(transition.start), key(transition.predicted)
        return self._edges.pop(edge, None) is not None

    def balls(self, lattice: Lattice, delta: float) -> Balls:
        """Return a Manhattan ball of `delta` cells round each failure, oldest first."""
        joints = np.reshape([each.joints for each in self._edges.values()], (-1, len(lattice.axes)))
        return Balls.around(lattice.point(joints), max(delta, CORE), norm=1)

    def index(self, lattice: Lattice, delta: float) -> SphereIndex:
        """Lay `balls` out for the compiled search, each under the action that failed."""
        failures = self._edges.values()
        size = len(lattice.axes)
        balls = self.balls(lattice, delta)
        moves = np.reshape([each.move for each in failures], (-1, size)) / lattice.axes["step"]
        dominant = np.arange(len(moves)), np.abs(moves).argmax(axis=1)
        actions = 2 * dominant[1] + (moves[dominant] > 0)
        order = np.lexsort((balls.centres[dominant], actions))
        centres = np.vstack([balls.centres.T, [each.count for each in failures]])[:, order]
        return SphereIndex(
            float(balls.radii.max(initial=CORE)),
            np.searchsorted(actions[order], np.arange(2 * size + 1)),
            np.ascontiguousarray(centres, np.float32),
            np.zeros(len(order), np.float32),
            int(centres[-1].sum()),
        )


@kernel
def surcharges(prices: Prices, depth: float, repeats: float) -> tuple[float, float]:
    """Return what an edge's `exposure` adds to its cost in the two branches.

    A miss leads nowhere, as the arm backs off; so the optimistic branch has no use for a repeat.
    """
    optimistic = np.inf if repeats else prices.optimistic * depth
    return optimistic, prices.cautious * (depth + REPEAT_DEPTH * repeats)


@functools.partial(borrowing, fastmath={"reassoc", "nsz"})
def exposure(spheres: SphereIndex, axes: Table, start: Array, move: Array) -> tuple[float, float]:
    """Measure an edge against the spheres of its actions, at each cell of its length.

    Return how deep it runs in them (each counts 1 at its centre and nearly 0 at its surface),
    and how many failures it repeats.
    """
    delta, bounds, centres, distances, _ = spheres
    depth = repeats = np.float32(0.0)
    largest = length = 0.0
    for joint in range(len(move)):
        largest = max(largest, abs(move[joint]))
        length = length + abs(move[joint])
    samples = max(1, int(np.ceil(length - 1e-6)))
    for moved in range(len(move)):
        action = 2 * moved + (move[moved] > 0)
        if abs(move[moved]) <= MINOR * largest or bounds[action] == bounds[action + 1]:
            continue
        for sample in range(samples):
            share = (sample + 0.5) / samples
            first = bounds[action]
            last = bounds[action + 1]
            if axes[moved].period == np.inf:
                along = centres[moved, first:last]
                here = start[moved] + share * move[moved]
                last = first + np.searchsorted(along, here + delta)
                first += np.searchsorted(along, here - delta)
            near = distances[: last - first]
            for column in range(len(near)):
                near[column] = 0
            for joint in range(len(move)):
                here = start[joint] + share * move[joint]
                period = np.float32(axes[joint].period)
                place = np.float32(here % period if period < np.inf else here)
                row = centres[joint, first:last]
                for column in range(len(near)):
                    gap = abs(row[column] - place)
                    near[column] += min(gap, period - gap)
            counts = centres[-1, first:last]
            slope = np.float32(1 / delta)
            for column in range(len(near)):
                depth += counts[column] * max(np.float32(0), np.float32(1) - near[column] * slope)
                repeats += counts[column] * np.float32(near[column] < np.float32(CORE))
    return float(depth), float(repeats)
