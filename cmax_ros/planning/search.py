"""The hybrid limited-expansion search (the thesis's Algorithm 1), compiled and resumable.

It works on flat tables and knows nothing of the model. When it needs a state's edges, or an
edge's verdict (which may also raise its cost), it returns a request; the caller fills the tables
in and resumes it. So one source serves Python models, graphs given as arrays, and the arm lattice.

Every edge has a target and a cost in each of two branches: the optimistic one of CMAX++ and the
cautious one of CMAX. An edge whose target is DUMMY costs Q(s, a), and popping it ends the search.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cmax_ros.compiled import borrowing, kernel

Table = NDArray[Any]

OPTIMISTIC = 0
CAUTIOUS = 1
DUMMY = -1
UNCHECKED, FREE, BLOCKED = range(3)  # an edge's verdict

# Why `resume` returned: three endings, then four requests.
AT_GOAL, STOPPED_SHORT, NO_ROUTE, NEEDS_EDGES, NEEDS_VERDICT, NEEDS_ROOM, PAUSED = range(7)
PAUSE_EVERY = 1024  # expansions between chances to cancel


def _record(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


NODE = _record(
    value=("f8", 2),  # V and Ṽ
    g="f8",
    seen="i8",  # the last search that gave it a g
    closed="i8",  # the last search that expanded it
    previous="i4",  # the node expanded just before it
    via="i4",  # the edge it was reached by
    first="i4",  # its edges are first … first + count - 1
    count="i4",
    revision="i4",  # its edges are current if this is the search's revision
    goal="?",
)
EDGE = _record(cost=("f8", 2), target=("i4", 2), source="i4", verdict="i1", incorrect="?")
ENTRY = _record(priority="f8", value="f8", order="i4", edge="i4")
SEARCH = _record(
    number="i8",
    revision="i8",
    branch="i8",
    start="i8",
    remaining="i8",  # expansions
    expanding="i8",  # the node to expand next, or -1
    last_closed="i8",
    open="i8",  # entries in the heap
    pushed="i8",
    request="i8",  # the node or edge asked about
    best="i8",  # the last edge of the plan
    priority="f8",  # p(best)
)


@kernel
def begin(searches: Table, nodes: Table, start: int, branch: int, expansions: int) -> None:
    """Set up a search from `start`, which is not a goal."""
    search = searches[0]
    search.number += 1
    search.branch = branch
    search.start = start
    search.remaining = expansions
    search.expanding = start
    search.last_closed = -1
    search.open = 0
    search.pushed = 0
    nodes[start].g = 0.0
    nodes[start].via = -1


@borrowing
def resume(searches: Table, nodes: Table, edges: Table, heap: Table) -> int:
    """Search until there is an ending or a request. Edges are checked only when they are best."""
    search = searches[0]
    branch = search.branch
    while True:
        if search.expanding >= 0:
            node = nodes[search.expanding]
            if node.revision != search.revision:
                search.request = search.expanding
                return NEEDS_EDGES
            if search.open + node.count > len(heap):
                return NEEDS_ROOM
            _expand(search, nodes, edges, heap)
            if search.remaining % PAUSE_EVERY == PAUSE_EVERY - 1:
                return PAUSED
        if search.open == 0:
            return NO_ROUTE

        best = heap[0].edge
        priority = heap[0].priority
        edge = edges[best]
        target = edge.target[branch]
        if edge.verdict == BLOCKED or (target != DUMMY and nodes[target].closed == search.number):
            _pop(search, heap)
            continue
        if edge.verdict == UNCHECKED:
            search.request = best
            return NEEDS_VERDICT

        value = heap[0].value
        g = nodes[edge.source].g + edge.cost[branch]
        _pop(search, heap)
        if g + value > priority:  # the verdict came with a higher cost
            if g < np.inf:
                _push(search, heap, g + value, value, best)
            continue
        search.best = best
        search.priority = priority
        if target != DUMMY and nodes[target].goal:
            return AT_GOAL
        if target == DUMMY or search.remaining == 0:
            return STOPPED_SHORT
        nodes[target].g = g
        nodes[target].via = best
        search.expanding = target


@kernel
def update_values(searches: Table, nodes: Table) -> None:
    """V(s) ← p(best) − g(s) for each closed state."""
    search = searches[0]
    index = search.last_closed
    while index >= 0:
        nodes[index].value[search.branch] = search.priority - nodes[index].g
        index = nodes[index].previous


@kernel
def closed_nodes(searches: Table, nodes: Table) -> Table:
    """Return the closed list, newest first."""
    closed = []
    index = searches[0].last_closed
    while index >= 0:
        closed.append(index)
        index = nodes[index].previous
    return np.array(closed)


@kernel
def backtrack(searches: Table, nodes: Table, edges: Table) -> Table:
    """Return the edges from the start to the best node."""
    path = [searches[0].best]
    while nodes[edges[path[-1]].source].via >= 0:
        path.append(nodes[edges[path[-1]].source].via)
    return np.array(path)[::-1]


@kernel
def first_move(
    searches: Table, nodes: Table, edges: Table, heap: Table, start: int, branch: int, limit: int
) -> int:
    """Search and update V in one call. Return the first edge's rank, or -1 on any request."""
    if nodes[start].goal:
        return -1
    begin(searches, nodes, start, branch, limit)
    status = PAUSED
    while status == PAUSED:
        status = resume(searches, nodes, edges, heap)
    if status > STOPPED_SHORT:
        return -1
    update_values(searches, nodes)
    edge = searches[0].best
    while edges[edge].source != start:
        edge = nodes[edges[edge].source].via
    return edge - nodes[start].first


_inlined = functools.partial(kernel, inline="always")


@_inlined
def _expand(search: Any, nodes: Table, edges: Table, heap: Table) -> None:
    node = nodes[search.expanding]
    node.closed = search.number
    node.previous = search.last_closed
    search.last_closed = search.expanding
    search.expanding = -1
    search.remaining -= 1
    for index in range(node.first, node.first + node.count):
        edge = edges[index]
        g = node.g + edge.cost[search.branch]
        if edge.verdict == BLOCKED or g == np.inf:
            continue
        value = 0.0
        if edge.target[search.branch] != DUMMY:
            child = nodes[edge.target[search.branch]]
            if child.closed == search.number or (child.seen == search.number and child.g <= g):
                continue
            if edge.verdict == FREE:  # only a checked edge may rule out its rivals
                child.seen = search.number
                child.g = g
            value = child.value[search.branch]
        if value < np.inf:
            _push(search, heap, g + value, value, index)


@_inlined
def _precedes(priority: float, value: float, order: int, other: Any) -> bool:
    """Ties go to the smaller V, then to the earlier insertion."""
    if priority != other.priority:
        return priority < other.priority
    if value != other.value:
        return value < other.value
    return order < other.order


@_inlined
def _push(search: Any, heap: Table, priority: float, value: float, edge: int) -> None:
    slot = search.open
    while slot > 0 and _precedes(priority, value, search.pushed, heap[(slot - 1) >> 1]):
        heap[slot] = heap[(slot - 1) >> 1]
        slot = (slot - 1) >> 1
    entry = heap[slot]
    entry.priority = priority
    entry.value = value
    entry.order = search.pushed
    entry.edge = edge
    search.open += 1
    search.pushed += 1


@_inlined
def _pop(search: Any, heap: Table) -> None:
    search.open -= 1
    last = heap[search.open]
    slot = 0
    child = 1
    while child < search.open:
        right = heap[child + 1]
        if child + 1 < search.open:
            child += _precedes(right.priority, right.value, right.order, heap[child])
        if _precedes(last.priority, last.value, last.order, heap[child]):
            break
        heap[slot] = heap[child]
        slot = child
        child = 2 * child + 1
    heap[slot] = last
