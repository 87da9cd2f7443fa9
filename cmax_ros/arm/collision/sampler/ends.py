"""Turn the starts and goals that a caller offers into free configurations to search between."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arrays import Array, JointPath, Joints

ESCAPE_LENGTHS = (0.04, 0.08, 0.16, 0.3, 0.5)  # rad, tried in turn
ESCAPE_TRIES = (24, 400)  # random directions at each length; the second if no end is free yet
ESCAPES_KEPT = 4  # for each cramped end


class FreeEnds(NamedTuple):
    """Free configurations at which a path may start, or finish, and what each costs."""

    points: JointPath
    costs: Array
    cramped: Sequence[JointPath] = ()  # for each, if any is an escape: from where, or no rows

    def behind(self, end: Joints) -> JointPath:
        """Return the cramped configuration that `end` escapes from, as one row, or no rows."""
        if not self.cramped:
            return self.points[:0]
        costs = np.where((self.points == end).all(axis=1), self.costs, np.inf)
        return self.cramped[int(costs.argmin())]


def free_ends(checker: Checker, offered: JointPath, costs: Array | None, seed: int) -> FreeEnds:
    """Return the free ends among those `offered`, and escapes from those inside the clearance."""
    offered = np.array(offered, float, order="C", ndmin=2)
    if costs is None:
        costs = np.zeros(len(offered))
    else:
        usable = np.isfinite(costs)
        offered = offered[usable]
        costs = np.asarray(costs, dtype=float)[usable]
    free = checker.free_each(offered)
    if np.count_nonzero(free) == len(free):
        return FreeEnds(offered, costs)
    points = [offered[free]]
    prices = [costs[free]]
    behind = [offered[:0]] * len(points[0])
    tight = checker.replace(clearance=0.0)
    cramped = np.flatnonzero(~free & tight.free_each(offered))
    random = np.random.default_rng(seed)
    for tries in ESCAPE_TRIES:
        for row in cramped:
            exits = _escapes(checker, tight, offered[row], tries, random)
            points.append(exits)
            prices.append(costs[row] + np.linalg.norm(exits - offered[row], axis=1))
            behind += [offered[row : row + 1]] * len(exits)
        if behind:
            break
    return FreeEnds(np.concatenate(points), np.concatenate(prices), behind)


def _escapes(
    checker: Checker, tight: Checker, point: Joints, tries: int, random: np.random.Generator
) -> JointPath:
    """Return a few free configurations that short edges join to `point` without clearance."""
    for step in ESCAPE_LENGTHS:
        directions = random.normal(size=(tries, len(point)))
        directions[:, list(checker.constraints.pinned)] = 0.0
        directions *= step / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-12)
        exits = np.clip(point + directions, checker.robot.lower, checker.robot.upper)
        exits = exits[checker.free_each(exits)][: 4 * ESCAPES_KEPT]
        exits = exits[tight.free_each(np.broadcast_to(point, exits.shape), exits)]
        if len(exits):
            break
    return exits[:ESCAPES_KEPT]


def nearest_turns(
    robot: Robot, starts: JointPath, goals: JointPath, costs: Array | None
) -> tuple[JointPath, Array | None]:
    """Shift the goals' continuous joints by whole turns, to lie the short way from each start."""
    if not np.count_nonzero(robot.continuous):
        return goals, costs
    goals = np.atleast_2d(np.asarray(goals, dtype=float))
    turns = np.rint((starts[:, None] - goals) / (2 * np.pi)) * robot.continuous
    owners = np.broadcast_to(np.arange(len(goals))[:, None], (*turns.shape[:2], 1))
    table = np.concatenate([owners, turns + 0.0], axis=2).reshape(-1, goals.shape[1] + 1)
    table = np.unique(table, axis=0)
    rows = table[:, 0].astype(int)
    shifted = goals[rows] + 2 * np.pi * table[:, 1:]
    return shifted, None if costs is None else np.asarray(costs)[rows]
