"""The arm lattice as a graph for the search, expanded and checked in compiled code."""

import functools
from typing import NamedTuple

import numpy as np

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.kernels.edges import move_is_free, verdict
from cmax_ros.arm.collision.kernels.layout import FREE, Handle
from cmax_ros.arm.lattice.cells import Lattice, short_way
from cmax_ros.arm.lattice.spheres import Prices, SphereIndex, exposure, surcharges
from cmax_ros.arrays import Array, JointPath
from cmax_ros.compiled import borrowing, kernel
from cmax_ros.planning import search
from cmax_ros.planning.graph import Graph, with_room
from cmax_ros.planning.search import NEEDS_EDGES, NEEDS_VERDICT, Table, resume

START = 0  # the node of an off-lattice start; the goals follow it, and then the cells
NODES, EDGES = range(2)  # what `used` counts
KEY, NODE = range(2)  # the columns of the hash table; node 0 marks an empty slot
FULL = search.PAUSED + 1  # the tables must grow


class Tables(NamedTuple):
    """What the kernels need to add cells and edges to the graph."""

    axes: Table
    goals: Array  # (n, k) points
    nodes: Table
    edges: Table
    points: Array  # of each node
    slots: Table  # a hash table from cells to nodes
    used: Table
    distances: Array  # (k,) working space


class LatticeGraph(Graph):
    """The lattice, joined by straight edges to one set of `goals` and to any start.

    Its states are points. Edges are priced as if they were free and safe; only the best open edge
    is checked for collisions and measured against `spheres`.
    """

    def __init__(
        self,
        lattice: Lattice,
        checker: Checker,
        goals: JointPath,
        spheres: SphereIndex,
        prices: Prices,
    ) -> None:
        super().__init__()
        self.lattice = lattice
        self.checker = checker
        self.spheres = spheres
        self.prices = prices
        self._goals = np.ascontiguousarray(lattice.point(goals).T)
        self._widest = 2 ** len(lattice.axes) + len(goals)  # the most edges that a node has
        self._used = np.array([1 + len(goals), self._widest])
        self._points = np.array([self._goals[:, 0], *self._goals.T])
        self._slots = np.zeros((0, 2), np.int64)
        self._grow()
        self.nodes["goal"][1 : 1 + len(goals)] = True
        self._cramped = np.array([False, *(not checker.free(goal) for goal in goals)])

    def __len__(self) -> int:
        return int(self._used[NODES])

    def avoid(self, spheres: SphereIndex) -> None:
        """Measure edges against `spheres` from now on."""
        self.spheres = spheres
        self.reprice()

    def block(self, step: int) -> None:
        """Take one step of the newest plan out of the graph, until the next `reprice`."""
        path = search.backtrack(self.searches, self.nodes, self.edges)
        self.edges["verdict"][path[step]] = search.BLOCKED

    def _start(self, point: Array) -> int:
        self._grow()
        revision = self.searches["revision"][0]
        if self.nodes["revision"][START] != revision or (self._points[START] != point).any():
            self._points[START] = point
            self.nodes["revision"][START] = revision
            self._cramped[START] = not self.checker.free(self.lattice.joints(point))
            _join_start(self._tables(), self.lattice.corners(point))
        return START

    def _state(self, node: int) -> Array:
        return self._points[node].copy()

    def _resume(self, branch: int) -> int:
        rules = self.checker.compiled, self._cramped, self.spheres, self.prices
        status = _serve(self.searches, self.heap, self._tables(), self._widest, *rules)
        if status == FULL:
            self._grow()
        return status

    def _tables(self) -> Tables:
        graph = self.nodes, self.edges, self._points, self._slots, self._used
        return Tables(self.lattice.axes, self._goals, *graph, np.empty(self._goals.shape[1]))

    def _grow(self) -> None:
        nodes, edges = self._used + self._widest + 2048
        self.edges = with_room(self.edges, edges)
        if len(self._points) < nodes:
            self._points = with_room(self._points, nodes)
            self.nodes = with_room(self.nodes, len(self._points), spare=1)
            slots = np.zeros((1 << len(self._points).bit_length(), 2), np.int64)
            _rehash(self._slots, slots)
            self._slots = slots


_inlined = functools.partial(borrowing, forceinline=True)


@kernel
def _serve(
    searches: Table,
    heap: Table,
    tables: Tables,
    widest: int,
    checker: Handle,
    cramped: Table,
    spheres: SphereIndex,
    prices: Prices,
) -> int:
    """Run the search, answering its requests. A `cramped` end may be inside the clearance."""
    axes, _, nodes, edges, points, _, used, _ = tables
    point = np.empty(len(axes))
    move = np.empty(len(axes))
    here = np.empty(len(axes))
    there = np.empty(len(axes))
    while True:
        status = resume(searches, nodes, edges, heap)
        request = searches[0].request
        if status == NEEDS_EDGES:
            if used[NODES] + widest > len(points) or used[EDGES] + widest > len(edges):
                return FULL
            _expand(tables, request, point)
            nodes[request].revision = searches[0].revision
            continue
        if status != NEEDS_VERDICT:
            return status

        edge = edges[request]
        source = edge.source
        target = edge.target[0]
        for joint in range(len(axes)):
            axis = axes[joint]
            point[joint] = points[source, joint]
            move[joint] = short_way(points[target, joint] - point[joint], axis.period)
            here[joint] = axis.origin + axis.step * point[joint]
            there[joint] = here[joint] + axis.step * move[joint]
        if source == START or target < len(cramped):
            tight = (source == START and cramped[START]) or (
                target < len(cramped) and cramped[target]
            )
            free = verdict(checker, here, there, 0.0 if tight else 1.0) == FREE
        else:
            free = move_is_free(checker, here, there)
        edge.verdict = search.FREE if free else search.BLOCKED
        if free and len(spheres.distances):
            depth, repeats = exposure(spheres, axes, point, move)
            optimistic, cautious = surcharges(prices, depth, repeats)
            edge.cost[search.OPTIMISTIC] += optimistic
            edge.cost[search.CAUTIOUS] += cautious
            edge.incorrect = repeats > 0


@_inlined
def _expand(tables: Tables, source: int, point: Array) -> None:
    """Give a cell an edge to each goal nearby, and two moves per joint."""
    node = tables.nodes[source]
    is_new = node.count == 0
    if is_new:
        node.first = tables.used[EDGES]
    for joint in range(len(point)):
        point[joint] = tables.points[source, joint]
    _join_goals(tables, source, point)
    key = _key(tables.axes, point)
    for joint in range(len(point)):
        axis = tables.axes[joint]
        place = point[joint]
        for moved in (place - 1, place + 1):
            point[joint] = moved % axis.period if axis.period < np.inf else moved
            if axis.first <= point[joint] <= axis.last:
                moved_key = key + int(point[joint] - place) * axis.stride
                _link(tables, source, _cell(tables, point, moved_key), 1.0)
        point[joint] = place
    if is_new:
        tables.used[EDGES] += node.count


@_inlined
def _join_start(tables: Tables, corners: Array) -> None:
    start = tables.points[START]
    _join_goals(tables, START, start)
    for index in range(len(corners)):
        cost = 0.0
        for joint in range(len(start)):
            cost += abs(short_way(corners[index, joint] - start[joint], tables.axes[joint].period))
        corner = corners[index]
        _link(tables, START, _cell(tables, corner, _key(tables.axes, corner)), cost)


@_inlined
def _join_goals(tables: Tables, source: int, point: Array) -> None:
    """Begin a node's edges. Every goal has cells within n / 2 of it."""
    tables.nodes[source].count = 0
    _measure_goals(tables, point)
    for goal in range(len(tables.distances)):
        if tables.distances[goal] <= len(point) / 2 + 1:
            _link(tables, source, 1 + goal, tables.distances[goal])


@_inlined
def _link(tables: Tables, source: int, target: int, cost: float) -> None:
    node = tables.nodes[source]
    edge = tables.edges[node.first + node.count]
    edge.source = source
    edge.verdict = search.UNCHECKED
    edge.incorrect = False
    for branch in range(2):
        edge.cost[branch] = cost
        edge.target[branch] = target
    node.count += 1


@_inlined
def _key(axes: Table, point: Array) -> int:
    key = 0
    for joint in range(len(point)):
        key += int(point[joint] - axes[joint].first) * axes[joint].stride
    return key


@_inlined
def _cell(tables: Tables, point: Array, key: int) -> int:
    """Find the node of a lattice point, or add one, valued by the nearest goal."""
    slot = _slot(tables.slots, key)
    if tables.slots[slot, NODE] == 0:
        node = tables.used[NODES]
        tables.used[NODES] += 1
        tables.slots[slot, KEY] = key
        tables.slots[slot, NODE] = node
        for joint in range(len(point)):
            tables.points[node, joint] = point[joint]
        nearest = _measure_goals(tables, point)
        tables.nodes[node].value[0] = tables.nodes[node].value[1] = nearest
    return tables.slots[slot, NODE]


@_inlined
def _measure_goals(tables: Tables, point: Array) -> float:
    """Fill in the Manhattan distance to each goal, and return the least."""
    distances = tables.distances
    goals = tables.goals
    for goal in range(len(distances)):
        distances[goal] = 0.0
    for joint in range(len(point)):
        place = point[joint]
        period = tables.axes[joint].period
        for goal in range(len(distances)):
            gap = abs(goals[joint, goal] - place)
            distances[goal] += min(gap, period - gap)
    nearest = np.inf
    for goal in range(len(distances)):
        nearest = min(nearest, distances[goal])
    return nearest


@_inlined
def _slot(slots: Table, key: int) -> int:
    """Probe for `key` or an empty slot, from its Fibonacci hash."""
    mask = len(slots) - 1
    slot = np.int64(np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & mask
    while slots[slot, NODE] != 0 and slots[slot, KEY] != key:
        slot = (slot + 1) & mask
    return int(slot)


@_inlined
def _rehash(old: Table, new: Table) -> None:
    for row in range(len(old)):
        if old[row, NODE] != 0:
            slot = _slot(new, old[row, KEY])
            new[slot, KEY] = old[row, KEY]
            new[slot, NODE] = old[row, NODE]
