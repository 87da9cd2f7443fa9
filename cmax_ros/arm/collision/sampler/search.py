"""One whole search, compiled: try straight edges, sample routes, shorten each, polish the best."""

import math

import numpy as np

from cmax_ros.arm.collision.kernels.edges import move_is_free
from cmax_ros.arm.collision.kernels.layout import Handle, Table
from cmax_ros.arm.collision.sampler.shortening import (
    WAYPOINT_COST,
    Costs,
    Ends,
    cut_short,
    shorten_in_place,
)
from cmax_ros.arm.collision.sampler.trees import EIGHT, connect, copy_rows, distance, plant
from cmax_ros.arm.collision.simd.lanes import inner
from cmax_ros.arm.collision.simd.tracing import WIDTH
from cmax_ros.arrays import Array, JointPath
from cmax_ros.compiled import kernel

STRAIGHT_TRIES = 48  # of the cheapest pairs of ends
ITERATIONS = 6000  # of all restarts together; this and the next two are for effort 1
ROUGH_CHECKS = 150  # to shorten each route
FINE_CHECKS = 1200  # to shorten the best
CHECKS_PER_WAYPOINT = 2  # more, for a raw route
QUICK_ITERATIONS = 500  # of a restart
USUAL_EXCESS = 0.2  # of a route's cost over the straight line's; beyond it, a low effort rises
DETOURS = (0.4, 0.8, 1.4, 2.4)  # rad by which a restart's ends may cost more than the cheapest pair
SCATTERS = (1.0, 1.6, 0.7)  # rad by which its samples may stray from the lines between them


@kernel
def search(
    handle: Handle,
    ends: Ends,
    costs: Costs,
    bounds: Array,
    random: Table,
    effort: float,
    iterations: int,
) -> JointPath:
    """Return the best route between the free `ends` that was found, or no rows.

    With QUICK_ITERATIONS it restarts as `effort` allows, each time among the ends that could beat
    the best route so far. With more it samples once, widely, among all ends.
    """
    starts, goals = ends
    joints = starts.shape[1]
    rows = (len(starts) + len(goals) + iterations) // WIDTH + 4
    sizes = np.empty(2, np.int64)
    points = np.empty((2, rows * WIDTH, joints))
    forest = (
        points,
        np.empty((2, rows, joints), EIGHT),
        np.empty((2, rows * WIDTH), np.int64),
        sizes,
    )
    space = np.empty((3, 2 * rows * WIDTH, joints))
    best, path, draft = space[0], space[1], space[2]
    pairs = np.empty((1, len(starts), len(goals)))[0]
    least = np.empty((1, 2, len(starts) + len(goals)))[0]
    cheapest = _price_pairs(ends, costs, pairs, least)
    best_cost = _straight(handle, ends, pairs, best)
    best_count = 2 * (best_cost < math.inf)
    quick = iterations == QUICK_ITERATIONS
    work = effort
    restart = 0
    while best_cost >= cheapest + 2 * WAYPOINT_COST:
        ceiling = min(best_cost, cheapest + DETOURS[restart % len(DETOURS)]) if quick else math.inf
        scatter = SCATTERS[restart % len(SCATTERS)] if quick else iterations / 1000
        for side in range(2):
            sizes[side] = 0
            for row in range(len(ends[side])):
                if least[side, row] <= ceiling:
                    plant(forest, side, ends[side][row])
        count = connect(handle, forest, bounds, scatter, random, iterations, path)
        if count:
            count = cut_short(handle, path, count)
            checks = int(ROUGH_CHECKS * work) + CHECKS_PER_WAYPOINT * count
            count, cost = shorten_in_place(
                handle, path, count, draft, ends, costs, bounds, random, checks
            )
            if cost < best_cost:
                best, path, best_count, best_cost = path, best, count, cost
            excess = (best_cost - cheapest) / (USUAL_EXCESS * abs(cheapest) + 1e-9)
            work = max(effort, min(effort * excess**2, 1.0))
        restart += 1
        if not quick or restart * iterations >= ITERATIONS * work:
            break
    if best_count and best_cost > cheapest + 1e-9:
        checks = int(FINE_CHECKS * work)
        best_count, _ = shorten_in_place(
            handle, best, best_count, draft, ends, costs, bounds, random, checks
        )
    return best[:best_count]


@inner
def _price_pairs(ends: Ends, costs: Costs, pairs: Array, least: Array) -> float:
    """Fill in the least cost of a route between each pair, and by each end. Return the least."""
    cheapest = math.inf
    for row in range(least.shape[1]):
        least[0, row] = least[1, row] = math.inf
    for start in range(len(ends[0])):
        for goal in range(len(ends[1])):
            cost = distance(ends[0][start], ends[1][goal]) + costs[0][start] + costs[1][goal]
            pairs[start, goal] = cost
            least[0, start] = min(least[0, start], cost)
            least[1, goal] = min(least[1, goal], cost)
            cheapest = min(cheapest, cost)
    return cheapest


@inner
def _straight(handle: Handle, ends: Ends, pairs: Array, path: JointPath) -> float:
    """Write the cheapest single edge that is free into `path`, and return its cost, or ∞."""
    for _ in range(min(STRAIGHT_TRIES, pairs.size)):
        cost = math.inf
        first = last = 0
        for start in range(len(ends[0])):
            for goal in range(len(ends[1])):
                if pairs[start, goal] < cost:
                    cost, first, last = pairs[start, goal], start, goal
        pairs[first, last] = math.inf
        if move_is_free(handle, ends[0][first], ends[1][last]):
            copy_rows(path, 0, ends[0], first, 1)
            copy_rows(path, 1, ends[1], last, 1)
            return cost
    return math.inf
