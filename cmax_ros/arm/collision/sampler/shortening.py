"""Shorten a free path by random changes, keeping each that is both cheaper and free.

Cost is tested first, since it is nearly free. Every waypoint costs a little, so few remain.
"""

import math

from cmax_ros.arm.collision.kernels.edges import move_is_free
from cmax_ros.arm.collision.kernels.layout import Handle, Table
from cmax_ros.arm.collision.sampler.trees import blend, copy_rows, distance, draw, jitter
from cmax_ros.arm.collision.simd.lanes import inner
from cmax_ros.arrays import Array, JointPath, Joints
from cmax_ros.compiled import borrowing

WAYPOINT_COST = 0.04  # rad; the arm slows at each corner
BOLD_GAIN = 0.1  # rad that a change must promise at first, to be worth an edge check
LEAST_GAIN = 0.002  # rad, likewise, in the second half of the work
DRAWS_PER_CHECK = 12  # changes that may be drawn for each one that is checked

Ends = tuple[JointPath, JointPath]  # the starts and the goals
Costs = tuple[Array, Array]  # of each of those


@inner
def cut_short(handle: Handle, path: JointPath, count: int) -> int:
    """Skip from each row to the last that a free edge reaches. Return how many rows are left."""
    kept = at = 0
    while at < count - 1:
        ahead = count - 1 - (at == 0)  # the edge between the ends has been tried
        while ahead > at + 1 and not move_is_free(handle, path[at], path[ahead]):
            ahead -= 1
        at = max(ahead, at + 1)
        kept += 1
        copy_rows(path, kept, path, at, 1)
    return kept + 1


@borrowing
def shorten_in_place(
    handle: Handle,
    path: JointPath,
    count: int,
    draft: JointPath,
    ends: Ends,
    costs: Costs,
    bounds: Array,
    random: Table,
    checks: int,
) -> tuple[int, float]:
    """Improve the first `count` rows of `path`. Return how many there are then, and their cost.

    `draft` is working space as large as `path`. The path may change to others of the `ends`, at
    their `costs`.
    """
    paid = _cost_of(ends[0], costs[0], path[0]), _cost_of(ends[1], costs[1], path[count - 1])
    cost = _cost(path, count) + paid[0] + paid[1]
    left = checks
    for _ in range(checks * DRAWS_PER_CHECK):
        if left == 0:
            break
        side = int(draw(random) * 2)
        prices = paid
        if len(ends[side]) > 1 and (count == 2 or draw(random) < 0.4):
            other = int(draw(random) * len(ends[side]))
            edges = 1 if count == 2 or draw(random) < 0.3 else 2
            first = side * (count - 1 - edges)
            last = first + edges
            prices = (paid[0], costs[1][other]) if side else (costs[0][other], paid[1])
            copy_rows(draft, first, path, first, edges + 1)
            copy_rows(draft, side * last, ends[side], other, 1)
            if edges == 2:
                _shift(draft, first + 1, bounds, random)
        elif count > 2:
            first, last, edges = draft_change(path, count, draft, bounds, random)
        else:
            continue
        rows = first + edges + count - last
        if rows + 2 > len(path):  # the next draft needs room too
            continue
        copy_rows(draft, 0, path, 0, first)
        copy_rows(draft, first + edges + 1, path, last + 1, count - 1 - last)
        drafted = _cost(draft, rows) + prices[0] + prices[1]
        if cost - drafted < max(BOLD_GAIN * (2 * left / checks - 1), LEAST_GAIN):
            continue
        left -= 1
        if _is_free(handle, draft, first, edges):
            copy_rows(path, first, draft, first, rows - first)
            count, cost, paid = rows, drafted, prices
    return count, cost


@inner
def _cost_of(points: JointPath, costs: Array, end: Joints) -> float:
    """Return the cost of `end`; if several of `points` equal it, the least."""
    cost = math.inf
    for row in range(len(points)):
        if costs[row] < cost and distance(points[row], end) == 0:
            cost = costs[row]
    return cost


@inner
def _cost(path: JointPath, count: int) -> float:
    total = WAYPOINT_COST * (count - 2)
    for row in range(count - 1):
        total += distance(path[row], path[row + 1])
    return total


@inner
def _is_free(handle: Handle, path: JointPath, first: int, edges: int) -> bool:
    """Test the middle edge first: it is the one that is most often blocked."""
    for offset in range(edges):
        row = first + (edges // 2 + offset) % edges
        if not move_is_free(handle, path[row], path[row + 1]):
            return False
    return True


@inner
def _shift(draft: JointPath, row: int, bounds: Array, random: Table) -> None:
    """Pull some joints of a row towards the line between its neighbours, and shake them."""
    behind = distance(draft[row - 1], draft[row])
    ahead = distance(draft[row], draft[row + 1])
    along = behind / (behind + ahead + 1e-12) + 0.2 * jitter(random)
    pull = draw(random) ** 2
    shake = 0.6 * draw(random) ** 2
    share_of_joints = 0.3 + draw(random)
    for j in range(draft.shape[1]):
        if draw(random) < share_of_joints:
            straight = draft[row - 1, j] + along * (draft[row + 1, j] - draft[row - 1, j])
            value = draft[row, j] + pull * (straight - draft[row, j]) + shake * jitter(random)
            draft[row, j] = min(max(value, bounds[0, j]), bounds[1, j])


@inner
def draft_change(
    path: JointPath, count: int, draft: JointPath, bounds: Array, random: Table
) -> tuple[int, int, int]:
    """Draft new rows for path[first] to path[last]. Return first, last and the edges drafted."""
    kind = draw(random)
    first = int(draw(random) * (count - 2))
    last = first + 2
    if kind < 0.36:  # a stretch of any length, with more weight on short ones
        last += int(draw(random) ** 2 * (count - last))
    inside = first + 1 + int(draw(random) * (last - first - 1))
    edges = 1 if kind < 0.15 else 3 if kind < 0.45 else 2
    copy_rows(draft, first, path, first, 1)
    copy_rows(draft, first + edges, path, last, 1)
    new = draft[first + 1]
    if edges == 3:  # cut a corner off
        blend(new, path[first], path[first + 1], 1 - draw(random) ** 2)
        blend(draft[first + 2], path[last], path[last - 1], 1 - draw(random) ** 2)
    elif edges == 2:  # move a waypoint, or put one in place of several
        blend(new, path[inside], path[min(inside + 1, last - 1)], draw(random))
        if draw(random) < 0.25:  # along one of its edges
            blend(new, new, draft[first + 2 * int(draw(random) * 2)], draw(random))
        _shift(draft, first + 1, bounds, random)
    return first, last, edges
