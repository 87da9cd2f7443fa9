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

STEP = 0.55  # rad, at most, from a node towards a sample
STRIDE = 2.0  # rad, likewise, towards the other tree
SMALLER_SHARE = 0.95  # of the iterations, which go to the smaller tree
LOCAL_SHARE = 0.4  # of the samples, which are drawn round a node
LOCAL_REACH = 0.7  # rad, about, in each joint
HOMING = 0.17  # share of the way to the other tree's root by which those may be shifted
NEWNESS = 0.15  # the lower, the more often that node is a new one
MOST_DRAWS = 24  # of eight samples each, in search of one that obeys the posture rules
EIGHT = np.dtype([("values", "f4", WIDTH)])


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


@inner
def copy_rows(target: JointPath, to: int, source: JointPath, first: int, count: int) -> None:
    """Copy `count` rows of `source`, from `first` on, into `target` from its row `to` on."""
    for row in range(count):
        for j in range(source.shape[1]):
            target[to + row, j] = source[first + row, j]


@inner
def plant(forest: Any, side: int, root: Joints) -> None:
    """Add a root to the tree of the starts (`side` 0) or of the goals."""
    points, columns, parents, sizes = forest
    node = sizes[side]
    blend(points[side, node], root, root, 0.0)
    _index(columns[side], node, root)
    parents[side, node] = -1
    sizes[side] = node + 1


@inner
def _trace(forest: Any, start_node: int, goal_node: int, path: JointPath) -> int:
    """Write the route through two nodes that a free edge joins, and return its rows."""
    points, _, parents, _ = forest
    count = 0
    node = start_node
    while node >= 0:
        count += 1
        node = parents[0, node]
    for row in range(count - 1, -1, -1):
        copy_rows(path, row, points[0], start_node, 1)
        start_node = parents[0, start_node]
    while goal_node >= 0:
        copy_rows(path, count, points[1], goal_node, 1)
        goal_node = parents[1, goal_node]
        count += 1
    return count


@inner
def connect(
    handle: Handle,
    forest: Any,
    bounds: Array,
    scatter: float,
    random: Table,
    iterations: int,
    path: JointPath,
) -> int:
    """Grow the planted trees until they meet. Write the route into `path`, and return its rows.

    Samples fall within about `scatter` of the lines between the roots.
    """
    points, columns, parents, sizes = forest
    roots = points[0, : sizes[0]], points[1, : sizes[1]]
    target = points[0, -1]
    centre = points[1, -1:]
    room = points.shape[1] - 1
    while iterations > 0:
        smaller = int(sizes[1] - len(roots[1]) <= sizes[0] - len(roots[0]))
        side = smaller if draw(random) < SMALLER_SHARE else 1 - smaller
        between = roots
        reach = scatter * (0.3 + draw(random))
        if draw(random) < LOCAL_SHARE:  # far samples only press a hemmed-in tree against its walls
            node = int(draw(random) ** NEWNESS * (sizes[side] - 1e-6))
            other = roots[1 - side][int(draw(random) * len(roots[1 - side]))]
            blend(centre[0], points[side, node], other, HOMING * draw(random))
            between = (centre, centre)
            reach = LOCAL_REACH * (0.2 + draw(random))
        iterations -= 1 + _sample(address(handle), target, between, bounds, reach, random) // 4
        node = _nearest(columns[side], sizes[side], target)
        reached = -1
        step = STEP
        while sizes[side] < room:  # one step towards the sample, then the other tree follows
            here = points[side, node]
            new = sizes[side]
            share = min(step / (distance(here, target) + 1e-12), 1.0)
            blend(points[side, new], here, target, share)
            if reached >= 0 and share == 1.0:
                if not move_is_free(handle, here, target):
                    break
                if side == 1:
                    reached, node = node, reached
                return _trace(forest, node, reached, path)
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
                step = STRIDE
                node = _nearest(columns[side], sizes[side], target)
    return 0
