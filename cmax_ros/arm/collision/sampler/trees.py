"""RRT-Connect (Kuffner and LaValle, 2000) between many starts and many goals."""

import math
from typing import Any

import numpy as np

from cmax_ros.arm.collision.kernels import layout, posture
from cmax_ros.arm.collision.kernels.edges import move_is_free
from cmax_ros.arm.collision.kernels.geometry import spread_frame
from cmax_ros.arm.collision.kernels.layout import BODIES, Handle, Pointer, Table
from cmax_ros.arm.collision.simd.lanes import (
    if_below,
    inner,
    lane,
    least_lane,
    lowest_bit,
    minimum,
    spread,
    stack,
    with_lane,
)
from cmax_ros.arm.collision.simd.memory import address
from cmax_ros.arm.collision.simd.tracing import WIDTH
from cmax_ros.arrays import Array, JointPath, Joints
from cmax_ros.compiled import borrowing

STEP = 1.0  # rad, at most, from a node to its parent
SMALLER_SHARE = 0.875  # of the iterations, which go to the smaller tree
LOCAL_SHARE = 0.6  # of the samples, which are drawn round a node
MOST_DRAWS = 24  # of eight samples each, in search of one that obeys the posture rules
_EIGHT = np.dtype([("values", "f4", WIDTH)])


@inner
def distance(a: Joints, b: Joints) -> float:
    square = 0.0
    for j in range(len(a)):
        square += (a[j] - b[j]) * (a[j] - b[j])
    return math.sqrt(square)


@inner
def blend(out: Joints, a: Joints, b: Joints, share: float) -> None:
    """Set `out` to the point `share` of the way from `a` to `b`."""
    for j in range(len(out)):
        out[j] = a[j] + share * (b[j] - a[j])


@inner
def draw(state: Table) -> float:
    """Return a number from [0, 1), by a 64-bit linear congruential generator (Knuth's MMIX)."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(11)) * 2.0**-53


@inner
def jitter(state: Table) -> float:
    """Return a bell-shaped random number from -1 to 1."""
    return draw(state) - draw(state)


@inner
def _propose(out: Joints, between: Any, bounds: Array, scatter: float, random: Table) -> None:
    """Draw a point within `bounds`, and within `scatter` of a line between two sets of points."""
    starts, goals = between
    start = starts[int(draw(random) * len(starts))]
    goal = goals[int(draw(random) * len(goals))]
    blend(out, start, goal, draw(random))
    for j in range(len(out)):
        low = max(out[j] - scatter, bounds[0, j])
        high = min(out[j] + scatter, bounds[1, j])
        out[j] = low + draw(random) * (high - low)


@inner
def _sample(
    handle: Pointer, out: Joints, between: Any, bounds: Array, scatter: float, random: Table
) -> int:
    """Draw a target that obeys the posture rules, which may leave a thin set. Count the draws."""
    if not posture.has_posture_rules(handle):
        _propose(out, between, bounds, scatter, random)
        return 0
    q = stack(spread(0.0), BODIES)
    frames = stack(spread_frame(layout.rules(handle)[0].base), BODIES)
    for draws in range(MOST_DRAWS):
        for k in range(WIDTH):
            _propose(out, between, bounds, scatter, random)
            for j in range(len(out)):
                q[j] = with_lane(q[j], k, out[j]) if k else spread(out[j])
        posture.place_frames(handle, q, frames)
        allowed = ~(posture.tilted(handle, frames) | posture.overloaded(handle, frames)) & 0xFF
        if allowed:
            for j in range(len(out)):
                out[j] = min(max(lane(q[j], lowest_bit(allowed)), bounds[0, j]), bounds[1, j])
            return draws
    return MOST_DRAWS


@inner
def _nearest(columns: Table, count: int, target: Joints) -> int:
    """Scan a tree's nodes, which `columns` holds eight to a row."""
    best = spread(1e30)
    best_row = spread(0.0)
    row_number = spread(0.0)
    for row in range((count + WIDTH - 1) // WIDTH):
        square = spread(0.0)
        for j in range(len(target)):
            offset = spread(columns[row, j].values) - target[j]
            square = square + offset * offset
        best_row = if_below(square, best, row_number, best_row)
        best = minimum(square, best)
        row_number = row_number + 1.0
    winner = least_lane(best)
    return WIDTH * int(lane(best_row, winner)) + winner


@inner
def _index(columns: Table, node: int, point: Joints) -> None:
    for j in range(len(point)):  # the lanes not yet used repeat this node, and lose ties to it
        for k in range(node % WIDTH, WIDTH):
            columns[node // WIDTH, j].values[k] = point[j]


@borrowing
def _grow(
    handle: Handle,
    ends: tuple[JointPath, JointPath],
    bounds: Array,
    scatter: float,
    random: Table,
    iterations: int,
    forest: Any,
) -> tuple[int, int]:
    """Grow the forest's two trees. Return a node of each that a free edge joins, or (-1, -1)."""
    points, columns, parents, sizes = forest
    for side in range(2):
        sizes[side] = len(ends[side])
        for node in range(sizes[side]):
            blend(points[side, node], ends[side][node], ends[side][node], 0.0)
            _index(columns[side], node, points[side, node])
            parents[side, node] = -1
    target = points[0, -1]
    room = points.shape[1] - 1
    while iterations > 0:
        smaller = int(sizes[1] - len(ends[1]) <= sizes[0] - len(ends[0]))
        side = smaller if draw(random) < SMALLER_SHARE else 1 - smaller
        between = ends
        reach = scatter * (0.3 + draw(random))
        if draw(random) < LOCAL_SHARE:  # far samples only press a hemmed-in tree against its walls
            node = int(math.sqrt(draw(random)) * sizes[side])  # more often a new one
            near = points[side, node : node + 1]
            between = (near, near)
            reach = STEP * (0.1 + draw(random))
        iterations -= 1 + _sample(address(handle), target, between, bounds, reach, random) // 4
        node = _nearest(columns[side], sizes[side], target)
        reached = -1
        while sizes[side] < room:  # one step towards the sample, then the other tree follows
            here = points[side, node]
            new = sizes[side]
            share = min(STEP / (distance(here, target) + 1e-12), 1.0)
            blend(points[side, new], here, target, share)
            if reached >= 0 and share == 1.0:
                if move_is_free(handle, here, target):
                    return (reached, node) if side == 1 else (node, reached)
                break
            if not move_is_free(handle, here, points[side, new]):
                break
            _index(columns[side], new, points[side, new])
            parents[side, new] = node
            sizes[side] = new + 1
            node = new
            if reached < 0:
                blend(target, points[side, new], points[side, new], 0.0)
                side = 1 - side
                reached = new
                node = _nearest(columns[side], sizes[side], target)
    return -1, -1


def connect(
    handle: Handle,
    starts: JointPath,
    goals: JointPath,
    bounds: Array,
    scatter: float,
    random: Table,
    iterations: int,
) -> JointPath | None:
    """Return a free path from one of the free `starts` to one of the free `goals`.

    Samples fall within about `scatter` of the lines between them. `random` is the state of `draw`.
    """
    rows = (len(starts) + len(goals) + iterations) // WIDTH + 4
    count = starts.shape[1]
    shape = (2, rows * WIDTH)
    points = np.empty((*shape, count))
    parents = np.empty(shape, np.int64)
    forest = points, np.empty((2, rows, count), _EIGHT), parents, np.empty(2, np.int64)
    meeting = _grow(handle, (starts, goals), bounds, scatter, random, iterations, forest)
    branches = []
    for side, node in enumerate(meeting):
        if node < 0:
            return None
        branch = [node]
        while parents[side, branch[-1]] >= 0:
            branch.append(parents[side, branch[-1]])
        branches.append(points[side].take(branch, axis=0))
    return np.concatenate([branches[0][::-1], branches[1]])
