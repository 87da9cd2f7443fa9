"""Routes that a search chose and that then worked, bent to ends that have moved a little.

Between nearly the same ends, and on the same belief, another search would find little better.
"""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from cmax_ros.arm.agent import Query
from cmax_ros.arm.belief.fault_model import SAFE
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.unified.incorrect import IncorrectBalls
from cmax_ros.arrays import JointPath, Joints

KEPT = 64
NEAR = 0.6  # rad by which each end may be moved
SAME = 0.1  # rad
RISKIER = 2 * SAFE  # than the route as it was
TRIED = 3  # the nearest


class _Precedent(NamedTuple):
    path: JointPath
    load: Part | None
    outlook: Hashable  # of the fault model that it was chosen under
    risk: float  # as that had it

    def is_between(self, query: Query, start: Joints, goal: Joints, within: float) -> bool:
        if (self.load, self.outlook) != (query.load, query.belief.faults.outlook):
            return False
        return math.dist(self.path[0], start) < within and math.dist(self.path[-1], goal) < within


class Precedents:
    """They hold for one scene."""

    def __init__(self) -> None:
        self._kept: list[_Precedent] = []

    def add(self, query: Query, path: JointPath) -> None:
        """Note the route that a search has chosen, in place of any between the same ends."""
        faults = query.belief.faults
        others = [
            each for each in self._kept if not each.is_between(query, path[0], path[-1], SAME)
        ]
        new = _Precedent(path, query.load, faults.outlook, faults.risk(path, query.load))
        self._kept = [*others, new][-KEPT:] if len(path) > 1 else self._kept

    def bent(self, query: Query) -> JointPath | None:
        """Return a route for `query` that is free, and as safe as a precedent, if any is."""
        start, *others = query.starts.joints
        goals = query.goals.joints
        if others or query.goals.costs.any():
            return None
        near = []
        for each in self._kept:
            if math.dist(each.path[0], start) >= NEAR:
                continue
            goal = goals[np.linalg.norm(goals - each.path[-1], axis=1).argmin()]
            if each.is_between(query, start, goal, NEAR):
                moved = np.vstack([start, each.path[1:-1], goal])
                near.append((float(np.linalg.norm(moved - each.path)), moved, each))
        for _, moved, each in sorted(near, key=lambda found: found[0])[:TRIED]:
            if query.belief.experience.is_proven(each.path, each.load) and _is_safe(
                query, moved, each.risk
            ):
                return moved
        return None


def _is_safe(query: Query, path: JointPath, risk: float) -> bool:
    faults = query.belief.faults
    return (
        not np.ptp(path[:, list(faults.pinned)], axis=0).any()
        and query.checker.first_blocked(path) is None
        and not IncorrectBalls(query).evidence(path)
        and faults.risk(path, query.load) <= risk + RISKIER
    )
