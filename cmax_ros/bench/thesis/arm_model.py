"""An arm's joint lattice as a black-box model, for the baselines that learn in Python."""

import functools

import numpy as np

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.lattice.cells import Lattice
from cmax_ros.arrays import Array, JointPath, Joints
from cmax_ros.bench.thesis.tables import unit_moves

Point = tuple[float, ...]  # in cells
Edge = tuple[Point, Point]

SNAP = 0.08  # cells; a configuration this near a lattice point, in every joint, is at it
GREED = 2.0  # inflates the heuristic: these searches are too slow to exhaust a plateau
REMEMBERED = 20_000  # states whose edges are kept


def snap(lattice: Lattice, joints: Joints) -> Point:
    """Name the state of a configuration, so that a slightly different reading has the same."""
    point = lattice.point(joints)
    point = point.round() if np.abs(point - point.round()).max() < SNAP else point.round(1)
    return tuple(_wrapped(lattice, point).tolist())


def move(lattice: Lattice, start: Point, ends: Array) -> Array:
    """Return the cells from `start` to one or more `ends`, the short way round."""
    period = lattice.axes["period"]
    difference = ends - np.array(start)
    turn = np.where(np.isfinite(period), period, 0.0)
    return difference - turn * np.rint(difference / period)


def _wrapped(lattice: Lattice, points: Array) -> Array:
    period = lattice.axes["period"]
    return np.mod(points, period, out=points.copy(), where=np.isfinite(period))


class ArmModel:
    """The lattice, joined to any start and to `goals`. An action is the point that it aims at."""

    def __init__(
        self, lattice: Lattice, checker: Checker, goals: JointPath, refused: set[Edge]
    ) -> None:
        self.lattice = lattice
        self.checker = checker
        self.refused = refused
        self._tight = checker.replace(clearance=0.0)  # an end may lie within the clearance
        self._goals = {snap(lattice, goal): goal for goal in goals}
        self._goal_points = np.array(list(self._goals))
        self._free = functools.lru_cache(REMEMBERED)(self._free_edges)

    def actions(self, state: Point) -> list[Point]:
        return [end for end in self._free(state) if (state, end) not in self.refused]

    def successor(self, state: Point, action: Point) -> Point | None:
        return action

    def cost(self, state: Point, action: Point) -> float:
        return self._free(state)[action]

    def is_goal(self, state: Point) -> bool:
        return state in self._goals

    def heuristic(self, state: Point) -> float:
        return GREED * float(self._goal_distances(state).min())

    def waypoints(self, start: Joints, points: list[Point]) -> JointPath:
        """Return the route from `start` through `points`."""
        return self.lattice.unwrap(start, np.array([start, *map(self._joints, points)]))

    def _joints(self, point: Point) -> Joints:
        return self._goals[point] if point in self._goals else self.lattice.joints(np.array(point))

    def _goal_distances(self, state: Point) -> Array:
        return np.abs(move(self.lattice, state, self._goal_points)).sum(axis=1)

    def _free_edges(self, state: Point) -> dict[Point, float]:
        lattice = self.lattice
        point = np.array(state)
        here = self._joints(state)
        if on_lattice := bool((point == point.round()).all()):
            cells = _wrapped(lattice, point + unit_moves(len(point)))
            within = (lattice.axes["first"] <= cells) & (cells <= lattice.axes["last"])
            cells = cells[within.all(axis=1)]
        else:
            cells = lattice.corners(point)
        near = self._goal_points[self._goal_distances(state) <= len(point) / 2 + 1]
        edges: dict[Point, float] = {}
        for ends, checker in (
            (near, self._tight),
            (cells, self.checker if on_lattice else self._tight),
        ):
            if len(ends):
                moves = move(lattice, state, ends)
                there = here + moves * lattice.axes["step"]
                free = checker.free_each(np.tile(here, (len(ends), 1)), there)
                lengths = np.abs(moves[free]).sum(axis=1).tolist()
                edges.update(zip(map(tuple, ends[free].tolist()), lengths, strict=True))
        return edges
