"""Survey which parts of an arm can touch each other, so that the kernel tests only those.

Bodies a few joints apart are often close all the time, which no bounding ball can show to be
harmless. Each such pair gets a *map* over its first two joints, of the cells where it may touch.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cmax_ros.arm.collision.kernels import edges, layout
from cmax_ros.arm.collision.kernels.layout import MAP_CELLS, table
from cmax_ros.arm.collision.tables.reach import reach
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arrays import Array, JointPath
from cmax_ros.stored import digest, stored

CLEARANCES = (0.005, 0.002, 0.001, 0.0)  # m between links: the most that their design leaves
MAPPED_JOINTS = 3  # bodies that are more joints apart get no map
_PROBES = 32  # random configurations that show what a pair's usual distance is
_MOST_BOXES = 60_000  # tested for one map, after which the cells in doubt count as touching
_VERSION = 1  # of the cached surveys


@dataclass(frozen=True, eq=False)
class Piece:
    """A convex part of a link, in its body's frame."""

    index: int  # in the table of pieces
    link: str
    vertices: Array


def pair_tables(
    robot: Robot,
    contents: Mapping[str, bytes],
    candidates: Mapping[tuple[int, int], list[tuple[Piece, Piece]]],
) -> dict[str, bytes]:
    """Return the pair tables, given the pairs of pieces to keep apart on each two bodies."""
    rows: dict[str, list[Any]] = {"body_pairs": [], "piece_pairs": [], "maps": []}
    for (inner, outer), pieces in candidates.items():
        if not pieces:
            continue
        bodies = _TwoBodies(robot, contents, inner, outer, pieces)
        map_row = -1
        if outer - inner <= MAPPED_JOINTS:
            touching = np.fromfile(stored("maps", bodies.digest, bodies.survey), "<i8")
            if not touching.any():
                continue
            map_row = len(rows["maps"])
            rows["maps"].append((bodies.axes, bodies.scales, touching))
        first = len(rows["piece_pairs"])
        rows["body_pairs"].append((inner, outer, first, first + len(pieces), map_row))
        rows["piece_pairs"] += bodies.pairs
    return {name: table(name, content) for name, content in rows.items()}


class _TwoBodies:
    """Runs the edge kernel on two bodies alone."""

    def __init__(
        self,
        robot: Robot,
        contents: Mapping[str, bytes],
        inner: int,
        outer: int,
        pieces: list[tuple[Piece, Piece]],
    ) -> None:
        self._inner = inner
        self._outer = outer
        self._lower = np.where(robot.continuous, -np.pi, robot.lower)
        self._upper = np.where(robot.continuous, np.pi, robot.upper)
        self.axes = [inner, min(inner + 1, outer - 1)]  # the joints of the map
        # A map wraps round: after one turn of a hinge, or just beyond the whole travel of a slide.
        self._periods = np.where(robot.prismatic, 1.1 * (self._upper - self._lower), 2 * np.pi)
        self.scales = MAP_CELLS / self._periods[self.axes]
        self._contents = {**contents, "rules": layout.rule_table(1e3, robot.chain.tool)}
        self.pairs = [(a.index, b.index, self._clearance(a.index, b.index)) for a, b in pieces]
        near, far = (np.vstack([p.vertices for p in side]) for side in zip(*pieces, strict=True))
        # Either body may be taken as the one that moves, so the smaller bound holds.
        self._reach = np.minimum(reach(robot, near, inner, outer), reach(robot, far, outer, inner))
        inputs = near, far, robot.chain.origins[inner:outer], self._lower, self._upper, self.scales
        self.digest = digest(_VERSION, self.pairs, *(array.tobytes() for array in inputs))

    def _clearance(self, inner: int, outer: int) -> float:
        """Return a clearance that leaves the pair free, twice over, in most configurations."""
        shape = _PROBES, len(self._lower)
        probes = np.random.default_rng(0).uniform(self._lower, self._upper, shape)
        for clearance in CLEARANCES:
            if self._free([(inner, outer, 2 * clearance)], probes, probes).mean() > 0.5:
                break
        return clearance

    def survey(self) -> bytes:
        """Return a bit for each cell in which the bodies are not proven to stay apart.

        A cell is a box of joint values. An edge runs along its longest side, with extra clearance
        for the other sides; a box that fails only for that extra is cut in two.
        """
        cells, middles, half = self._cells()
        touching = np.zeros((MAP_CELLS, MAP_CELLS), bool)
        along = np.eye(len(half))[np.argmax(half * self._reach)] * half
        half = half - along
        tested = 0
        while len(cells) and (tested := tested + len(cells)) <= _MOST_BOXES:
            extra = 2 * half @ self._reach  # the kernel proves half of a clearance
            widened = [(*pair, most + extra) for *pair, most in self.pairs]
            doubtful = ~self._free(widened, middles - along, middles + along)
            cells = cells[doubtful]
            middles = middles[doubtful]
            touching.flat[cells[~self._free(self.pairs, middles - along, middles + along)]] = True
            undecided = ~touching.flat[cells]
            cut = np.eye(len(half))[np.argmax(half * self._reach)] * half / 2
            cells = np.tile(cells[undecided], 2)
            middles = middles[undecided]
            half = half - cut
            middles = np.concatenate([middles - cut, middles + cut])
        touching.flat[cells] = True
        return np.packbits(touching, bitorder="little").tobytes()

    def _cells(self) -> tuple[Any, JointPath, Array]:
        """Return the flat index and middle of each cell within the limits, and their half size."""
        half = np.minimum(self._upper - self._lower, self._periods) / 2
        spans = []
        for joint, scale in zip(self.axes, self.scales, strict=True):
            first, last = np.floor(scale * np.array([self._lower[joint], self._upper[joint]]))
            spans.append(np.arange(int(first), int(last) + 1)[:MAP_CELLS])
        grid = np.reshape(np.meshgrid(*spans), (2, -1))
        if self.axes[0] == self.axes[1]:
            grid = np.array(spans)
        middles = np.tile((self._lower + self._upper) / 2, (grid.shape[1], 1))
        middles[:, self.axes] = (grid.T + 0.5) / self.scales
        half[self.axes] = 0.5 / self.scales
        return grid[0] % MAP_CELLS * MAP_CELLS + grid[1] % MAP_CELLS, middles, half

    def _free(self, pairs: list[Any], a: JointPath, b: JointPath) -> Any:
        row = (self._inner, self._outer, 0, len(pairs), -1)
        own = {"body_pairs": table("body_pairs", [row]), "piece_pairs": table("piece_pairs", pairs)}
        handle = layout.pack(edges.kernel_address(), self._contents | own)
        return edges.verdicts(handle, a, b) == layout.FREE
