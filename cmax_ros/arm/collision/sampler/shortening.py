"""Shorten a free path by random changes, keeping each that is both cheaper and free.

Cost is tested first, since it is nearly free. Every waypoint costs a little, so few remain.
"""

from cmax_ros.arm.collision.kernels.edges import move_is_free
from cmax_ros.arm.collision.kernels.layout import Handle, Table
from cmax_ros.arm.collision.sampler.trees import blend, distance, draw, jitter
from cmax_ros.arm.collision.simd.lanes import inner
from cmax_ros.arrays import Array, JointPath
from cmax_ros.compiled import borrowing

WAYPOINT_COST = 0.04  # rad; the arm slows at each corner
LEAST_GAIN = 0.002  # rad; a smaller one is not worth an edge check
DRAWS_PER_CHECK = 12  # changes that may be drawn for each one that is checked


@inner
def _copy(target: JointPath, to: int, source: JointPath, first: int, count: int) -> None:
    for row in range(count):
        for j in range(source.shape[1]):
            target[to + row, j] = source[first + row, j]


@inner
def _cost(path: JointPath, first: int, last: int) -> float:
    total = WAYPOINT_COST * (last - first)
    for row in range(first, last):
        total += distance(path[row], path[row + 1])
    return total


@inner
def _is_free(handle: Handle, path: JointPath, edges: int) -> bool:
    """Test the middle edge first: it is the one that is most often blocked."""
    for offset in range(edges):
        row = (edges // 2 + offset) % edges
        if not move_is_free(handle, path[row], path[row + 1]):
            return False
    return True


@inner
def _shift(
    draft: JointPath, point: int, before: int, after: int, bounds: Array, random: Table
) -> None:
    """Pull some joints of a row towards the line between two others, and shake them."""
    behind = distance(draft[before], draft[point])
    ahead = distance(draft[point], draft[after])
    along = behind / (behind + ahead + 1e-12) + 0.2 * jitter(random)
    pull = draw(random) ** 2
    shake = 0.6 * draw(random) ** 2
    share_of_joints = 0.2 + draw(random)
    for j in range(draft.shape[1]):
        if draw(random) < share_of_joints:
            straight = draft[before, j] + along * (draft[after, j] - draft[before, j])
            value = draft[point, j] + pull * (straight - draft[point, j]) + shake * jitter(random)
            draft[point, j] = min(max(value, bounds[0, j]), bounds[1, j])


@inner
def _draft_change(
    path: JointPath, count: int, draft: JointPath, bounds: Array, random: Table
) -> tuple[int, int, int]:
    """Draft new rows for path[first] to path[last]. Return first, last and the edges drafted."""
    kind = draw(random)
    first = int(draw(random) * (count - 2))
    last = first + 2
    if kind < 0.4:  # a stretch of any length, with more weight on short ones
        last += int(draw(random) ** 2 * (count - last))
    inside = first + 1 + int(draw(random) * (last - first - 1))
    edges = 1 if kind < 0.1 else 3 if kind < 0.25 else 2
    _copy(draft, 0, path, first, 1)
    _copy(draft, edges, path, last, 1)
    if edges == 3:  # cut a corner off
        blend(draft[1], path[first], path[first + 1], 1 - draw(random) ** 2)
        blend(draft[2], path[last], path[last - 1], 1 - draw(random) ** 2)
    elif edges == 2:  # move a waypoint, or put one in place of several
        blend(draft[1], path[inside], path[min(inside + 1, last - 1)], draw(random))
        _shift(draft, 1, 0, 2, bounds, random)
    return first, last, edges


@borrowing
def shorten_in_place(
    handle: Handle,
    path: JointPath,
    count: int,
    draft: JointPath,
    ends: tuple[JointPath, JointPath],
    costs: tuple[Array, Array],
    end_costs: Array,
    bounds: Array,
    random: Table,
    checks: int,
) -> tuple[int, float]:
    """Improve the first `count` rows of `path`. Return how many there are then, and their cost.

    `draft` is working space as large as `path`. The path may change to others of the starts and
    goals in `ends`, at their `costs`; `end_costs` holds those of the two in use.
    """
    for _ in range(checks * DRAWS_PER_CHECK):
        if checks == 0:
            break
        side = int(draw(random) * 2)
        price = 0.0
        switch = len(ends[side]) > 1 and (count == 2 or draw(random) < 0.4)
        if switch:
            other = int(draw(random) * len(ends[side]))
            edges = 1 if count == 2 or draw(random) < 0.3 else 2
            first = side * (count - 1 - edges)
            last = first + edges
            price = costs[side][other] - end_costs[side]
            _copy(draft, 0, path, first, edges + 1)
            _copy(draft, side * edges, ends[side], other, 1)
            if edges == 2:
                _shift(draft, 1, 0, 2, bounds, random)
        elif count > 2:
            first, last, edges = _draft_change(path, count, draft, bounds, random)
        else:
            continue
        tail = count - 1 - last
        gain = _cost(path, first, last) - _cost(draft, 0, edges) - price
        if gain < LEAST_GAIN or first + edges + tail >= len(path):
            continue
        checks -= 1
        if _is_free(handle, draft, edges):
            _copy(draft, edges + 1, path, last + 1, tail)
            _copy(path, first, draft, 0, edges + 1 + tail)
            count = first + edges + 1 + tail
            end_costs[side] += price
    return count, _cost(path, 0, count - 1) - WAYPOINT_COST + end_costs[0] + end_costs[1]
