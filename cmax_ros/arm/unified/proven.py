"""Edges that have worked, as they were or bent to ends that have moved a little."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from cmax_ros.arm.agent import Query
from cmax_ros.arm.belief.experience import Record
from cmax_ros.arm.geometry.joint_paths import distances, key
from cmax_ros.arrays import JointPath, Joints

EDGES = 400  # the newest are used
REVERSED = 0.0025  # risk of going back along one, or of going without its load
BENDABLE = 0.8  # rad by which an end may be moved
SHORTEST_BENT = 0.2  # rad
BENT = 5  # edges that are bent to the starts, and as many to the goals


class ProvenEdge(NamedTuple):
    """An edge that the arm is expected to manage."""

    ends: JointPath  # (2, n)
    passed: JointPath  # where the arm was measured, or is expected: corners are blended
    risk: float  # by its own record
    as_proven: bool  # in that direction, and under that load
    bent: bool = False


class _Way(NamedTuple):
    """A record, as it may be used."""

    record: Record
    backwards: bool
    as_proven: bool

    def edge(self) -> ProvenEdge:
        done = self.record.transition
        order = -1 if self.backwards else 1
        ends = np.array([done.start, done.predicted])[::order]
        passed = np.vstack([done.samples.positions, done.observed])[::order]
        risk = self.record.rate.risk() if self.as_proven else REVERSED
        return ProvenEdge(ends, passed, risk, self.as_proven)


class ProvenEdges:
    """The edges that worked under the query's load or, for the empty arm, under any.

    A search asks for few of them, so each is made only then.
    """

    def __init__(self, query: Query) -> None:
        self._ways: defaultdict[bytes, list[_Way]] = defaultdict(list)  # by the key of the start
        self._bent: defaultdict[bytes, list[ProvenEdge]] = defaultdict(list)
        ways = []
        for start, way in _recorded(query):
            self._ways[start].append(way)
            ways.append(way)
        for edge in _bent_to(query, ways) if ways else ():
            self._bent[key(edge.ends[0])].append(edge)

    def leaving(self, start: bytes) -> list[ProvenEdge]:
        """Return the edges from the configuration with this `key`."""
        return [*(way.edge() for way in self._ways[start]), *self._bent[start]]


def _recorded(query: Query) -> Iterator[tuple[bytes, _Way]]:
    experience = query.belief.experience
    load = query.load

    def is_untried(start: bytes, end: bytes) -> bool:
        edge = start, end, load
        return edge not in experience.proven and edge not in experience.failed

    for (start, end, carried), record in list(experience.proven.items())[-EDGES:]:
        if carried == load:
            yield start, _Way(record, backwards=False, as_proven=True)
        if load in (None, carried) and is_untried(end, start):
            yield end, _Way(record, backwards=True, as_proven=False)
        if load is not None and carried not in (None, load) and is_untried(start, end):
            yield start, _Way(record, backwards=False, as_proven=False)


def _bent_to(query: Query, ways: list[_Way]) -> Iterator[ProvenEdge]:
    """Yield the long edges that nearly meet a start or a goal, with those ends moved there."""
    done = [way.record.transition for way in ways]
    ends = np.array([(each.start, each.predicted) for each in done])
    backwards = np.array([way.backwards for way in ways])
    ends[backwards] = ends[backwards, ::-1]
    long = np.flatnonzero(np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) > SHORTEST_BENT)
    ends = ends[long]
    starts = _nearest(ends[:, 0], query.starts.joints)
    goals = _nearest(ends[:, 1], query.goals.joints)
    for index in sorted({*_fewest(starts, ends[:, 1]), *_fewest(goals, ends[:, 0])}):
        choices = (
            [end, *near.get(index, ())[1:]]
            for end, near in zip(ends[index], (starts, goals), strict=True)
        )
        edge = ways[long[index]].edge()
        for moved in list(product(*choices))[1:]:
            yield _bent(edge, np.array(moved))


def _nearest(ends: JointPath, wanted: JointPath) -> dict[int, tuple[float, Joints]]:
    """Return, by row of `ends`, the distance to the nearest of `wanted` and that, if it is near."""
    apart = cdist(ends, wanted)
    gaps, nearest = apart.min(axis=1), wanted[apart.argmin(axis=1)]
    near = np.flatnonzero((gaps < BENDABLE) & (gaps > 1e-5)).tolist()
    return {row: (gaps[row], nearest[row]) for row in near}


def _fewest(near: dict[int, tuple[float, Joints]], far_ends: JointPath) -> list[int]:
    """Return the rows that need the least bending, one for each of their `far_ends`."""
    rows: dict[bytes, int] = {}
    for row in sorted(near, key=lambda row: near[row][0]):
        rows.setdefault(key(far_ends[row]), row)
        if len(rows) == BENT:
            break
    return list(rows.values())


def _bent(edge: ProvenEdge, ends: JointPath) -> ProvenEdge:
    first, last = ends - edge.ends
    travelled = distances(edge.passed)
    shares = travelled[:, None] / max(travelled[-1], 1e-9)
    return ProvenEdge(
        ends, edge.passed + first + shares * (last - first), edge.risk + REVERSED, False, True
    )
