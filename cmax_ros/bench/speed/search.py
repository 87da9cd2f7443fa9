"""The compiled lattice search against heapq and dict, and against a large incorrect set."""

import heapq
import itertools
import math
import time
from collections.abc import Callable

import numpy as np

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.kernels.edges import move_is_free
from cmax_ros.arm.lattice.cells import Lattice
from cmax_ros.arm.lattice.graph import LatticeGraph
from cmax_ros.arm.lattice.spheres import Failures, Prices
from cmax_ros.arm.scenario import load_scenario
from cmax_ros.arrays import Array
from cmax_ros.bench.cells.static_cell import StaticCell, attempt
from cmax_ros.bench.harness.results import Row, summarise
from cmax_ros.planning.search import CAUTIOUS

STEP = 0.1  # rad; fine enough that every search uses all its expansions
DELTAS = (3, 30)  # cells: the thesis's and the default; and spheres that cover most of the lattice
INCORRECT = 10_000


def plain_search(
    lattice: Lattice, checker: Checker, start: Array, goal: Array, expansions: int
) -> tuple[float, int]:
    """Lazy A* between two cells with heapq and dict. Return p(best) and the expansions made."""
    limits = list(zip(lattice.axes["first"].tolist(), lattice.axes["last"].tolist(), strict=True))
    origin = lattice.axes["origin"].copy()
    step = lattice.axes["step"].copy()
    first = tuple(start.tolist())
    last = tuple(goal.tolist())
    order = itertools.count()
    distance = float(np.abs(goal - start).sum())
    heap = [(distance, distance, next(order), first, origin + step * start)]
    values: dict[tuple[float, ...], float] = {}
    closed: dict[tuple[float, ...], float] = {}  # g
    while heap:
        priority, value, _, cell, parent = heapq.heappop(heap)
        if cell in closed:
            continue
        joints = origin + step * cell
        if not move_is_free(checker.compiled, parent, joints):
            continue
        if cell == last or len(closed) == expansions:
            values.update((each, priority - g) for each, g in closed.items())
            return priority, len(closed)
        g = closed[cell] = priority - value
        for joint, (place, (low, high)) in enumerate(zip(cell, limits, strict=True)):
            for moved in (place - 1, place + 1):
                child = (*cell[:joint], moved, *cell[joint + 1 :])
                if low <= moved <= high and child not in closed:
                    nearer = abs(moved - last[joint]) - abs(place - last[joint])
                    h = values.get(child, value + nearer)
                    heapq.heappush(heap, (g + 1 + h, h, next(order), child, joints))
    return math.inf, len(closed)


def rows(quick: bool = False) -> list[Row]:
    """Time each search per expansion, in turns, on the carry of the default cell."""
    cell = StaticCell(load_scenario(None))
    checker = cell.checkers[cell.part]
    lattice = Lattice(cell.robot, STEP)
    start, goal = (free_cell(lattice, checker, ends[0]) for ends in (cell.picks, cell.places))
    expansions = 5_000 if quick else 20_000

    def compiled(failures: Failures, delta: float) -> Callable[[], int]:
        spheres = failures.index(lattice, delta)
        goals = lattice.joints(goal)[None]

        def search() -> int:
            graph = LatticeGraph(lattice, checker, goals, spheres, Prices(2.0, 100.0))
            plan = graph.plan(start, CAUTIOUS, expansions)
            assert plan is not None
            return plan.expansions

        return search

    failures = _scattered_failures(lattice)
    burdens = {f"{INCORRECT:,} incorrect, δ = {delta} cells": delta for delta in DELTAS}
    searches = {
        "heapq and dict": lambda: plain_search(lattice, checker, start, goal, expansions)[1],
        "compiled": compiled(Failures(), 0),
        **{name: compiled(failures, delta) for name, delta in burdens.items()},
    }
    times = np.array([list(map(_time, searches.values())) for _ in range(4 if quick else 11)])[1:]
    plain, fast, *burdened = times.T
    return [
        summarise("search", "heapq and dict", plain, unit="µs per expansion"),
        summarise("search", "compiled", fast, unit="µs per expansion"),
        summarise("search", "speed-up over heapq and dict", plain / fast, unit="times"),
        *(
            summarise("search", f"slowdown with {name}", column / fast, unit="times")
            for name, column in zip(burdens, burdened, strict=True)
        ),
    ]


def free_cell(lattice: Lattice, checker: Checker, joints: Array) -> Array:
    """Return a free cell beside `joints`."""
    corners = lattice.corners(lattice.point(joints))
    return corners[checker.free_each(lattice.joints(corners))][0]


def _time(search: Callable[[], int]) -> float:
    began = time.thread_time()
    expansions = search()
    return (time.thread_time() - began) * 1e6 / expansions


def _scattered_failures(lattice: Lattice) -> Failures:
    """Failed lattice moves, drawn evenly from the whole joint space."""
    rng = np.random.default_rng(0)
    axes = lattice.axes
    failures = Failures()
    for point in rng.integers(axes["first"], axes["last"], (INCORRECT, len(axes))):
        move = np.eye(len(axes))[rng.integers(len(axes))] * rng.choice([-1, 1])
        start = lattice.joints(point)
        end = lattice.joints(point + move)
        failures.add(attempt(start, end, None, start), start)
    return failures
