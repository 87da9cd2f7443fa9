"""Survey which parts of an arm can touch each other, so that the kernel tests only those."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np

from cmax_ros.arm.collision import edges, tables
from cmax_ros.arm.collision.tables import table
from cmax_ros.arm.robot import Robot
from cmax_ros.arrays import Array, JointPath

CLEARANCES = (0.005, 0.002, 0.001, 0.0)  # m between links: the most that their design leaves
_PROBES = 32  # random configurations that show what a pair's usual distance is
_SLICES = 128  # of a joint's range, in the search for where a pair cannot touch

PiecePair = tuple[int, int, float]  # the inner piece, the outer, and their largest clearance


def pair_tables(
    robot: Robot,
    contents: Mapping[str, bytes],
    candidates: Mapping[tuple[int, int], list[tuple[int, int]]],
) -> dict[str, bytes]:
    """Return the pair tables, given the pairs of pieces to keep apart on each two bodies."""
    body_rows: list[tuple[Any, ...]] = []
    piece_rows: list[PiecePair] = []
    for (inner, outer), pieces in candidates.items():
        survey = _Survey(robot, contents, inner, outer)
        pairs = [(*pair, survey.largest_clearance(*pair)) for pair in pieces]
        if pairs and (safe := survey.safe_range(pairs))[1:] != (-np.inf, np.inf):
            body_rows.append((inner, outer, len(piece_rows), len(piece_rows) + len(pairs), *safe))
            piece_rows += pairs
    return {
        "body_pairs": table("body_pairs", body_rows),
        "piece_pairs": table("piece_pairs", piece_rows),
    }


class _Survey:
    """Runs the edge kernel on two bodies alone."""

    def __init__(self, robot: Robot, contents: Mapping[str, bytes], inner: int, outer: int) -> None:
        self._robot, self._inner, self._outer = robot, inner, outer
        self._lower = np.where(robot.continuous, -np.pi, robot.lower)
        self._upper = np.where(robot.continuous, np.pi, robot.upper)
        shares = np.random.default_rng(0).random((_PROBES, len(robot.lower)))
        self._probes = self._lower + shares * (self._upper - self._lower)
        self._reach = np.frombuffer(contents["bodies"], tables.LAYOUT["bodies"])["reach"][outer]
        self._contents = {**contents, "rules": tables.rule_table(1.0, robot.chain.tool)}

    def largest_clearance(self, inner: int, outer: int) -> float:
        """Return a clearance that leaves the pair free, twice over, in most configurations."""
        for clearance in CLEARANCES:
            if self._free([(inner, outer, 2 * clearance)], self._probes, self._probes).mean() > 0.5:
                break
        return clearance

    def safe_range(self, pairs: list[PiecePair]) -> tuple[int, float, float]:
        """Return a joint, and a range of it that keeps the bodies apart whatever the others do.

        Bodies more than two joints apart get an empty range: their balls part them cheaply.
        """
        between = range(self._inner, self._outer)
        best_count, best = 0, (self._inner, 1.0, -1.0)
        for joint in between if len(between) <= 2 else ():
            cuts = np.linspace(self._lower[joint], self._upper[joint], _SLICES + 1)
            a, b = np.tile(self._lower, (2, _SLICES, 1))
            b[:, between] = self._upper[between]
            a[:, joint] = b[:, joint] = (cuts[:-1] + cuts[1:]) / 2
            thickness = (cuts[1] - cuts[0]) * self._reach[joint]  # the kernel proves half of this
            free = self._free([(*pair, most + thickness) for *pair, most in pairs], a, b)
            if not self._robot.continuous[joint] or free.all():
                cuts[0], cuts[-1] = -np.inf, np.inf
            for is_free, group in groupby(range(_SLICES), key=free.__getitem__):
                if is_free and len(run := list(group)) > best_count:
                    best_count, best = len(run), (joint, cuts[run[0]], cuts[run[-1] + 1])
        return best

    def _free(self, pairs: list[Any], a: JointPath, b: JointPath) -> Array:
        row = (self._inner, self._outer, 0, len(pairs), 0, 1.0, -1.0)
        own = {"body_pairs": table("body_pairs", [row]), "piece_pairs": table("piece_pairs", pairs)}
        handle = tables.pack(edges.kernel_address(), self._contents | own)
        return edges.verdicts(handle, a, b) == tables.FREE
