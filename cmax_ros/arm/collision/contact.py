"""Test eight stretches of an edge for contact, one in each lane.

Each stretch is tested at its middle, with a *slack* for how far the arm can move within it.
Ever finer bounds go first: a body's ball, a convex piece's ball, the piece's covering spheres and
last the piece itself. A stretch is then blocked, or free throughout, or must be split.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cmax_ros.arm.collision import tables
from cmax_ros.arm.collision.geometry import (
    Vector,
    box_distance,
    box_gaps,
    cross,
    cylinder_distance,
    dot,
    doubles,
    enclose,
    minus,
    norm,
    place,
    plus,
    relative,
    rotate,
    scaled,
    spread_frame,
    unplace,
)
from cmax_ros.arm.collision.gjk import separation
from cmax_ros.arm.collision.lanes import (
    WIDTH,
    Lanes,
    below,
    floats,
    inner,
    lane,
    least_lane,
    lowest_bit,
    maximum,
    minimum,
    spread,
    traced,
    with_lane,
)
from cmax_ros.arm.collision.tables import BODIES, MAP_CELLS, SKIN, Pointer, Record

BLOCKED = -1
FEW_BLOCKS = 3
LAST_CELL = MAP_CELLS - 1
LEAST_DIP = 0.0004  # m; see `_floor`
SELF_SHARE = 0.5  # of the clearance, kept between the arm's own links
WORTH_SPLITTING = 0.004  # m of room beyond the clearance, below which the exact test is cheaper


class Probe(NamedTuple):
    """An edge under test, and working space."""

    handle: Pointer
    start: Pointer
    step: Pointer  # the edge's end minus its start
    travel: (
        Pointer  # floats [BODIES * inner + outer]: m that `outer` moves, at most, seen from `inner`
    )
    frames: Pointer  # of each body
    centres: Pointer  # of each body's ball
    middle: Pointer  # [0]: of each stretch, as a share of the edge
    half: Pointer  # [0]: half of its length
    splits: Pointer  # [0]: into how many parts each stretch must be cut


@traced
def _floor(clearance: Any) -> Any:
    """Return the distance that is proven between the points at which `clearance` is tested."""
    return clearance - maximum(clearance * 0.5, LEAST_DIP)


@traced
def _needed(clearance: Any, slack: Lanes) -> Lanes:
    return maximum(slack + _floor(clearance), clearance)


@inner
def _travel(probe: Probe, viewer: int, body: int) -> Lanes:
    """Bound how far any point of `body` moves from the middle of each stretch to its ends."""
    return probe.half[0] * floats(probe.travel)[BODIES * viewer + body]


@inner
def _obstacle_distance(obstacle: Record, point: Vector) -> Lanes:
    """Return the distance to a point in the obstacle's frame; to a hull, only from its box."""
    if obstacle.kind == tables.CYLINDER:
        return cylinder_distance(obstacle.half, point)
    return box_distance(obstacle.half, point) - obstacle.margin


@inner
def _twist(probe: Probe, viewer: int, body: int, point: Vector) -> tuple[Vector, Vector, float]:
    """Return a point's velocity and spin per edge, seen from `viewer`, and the joints' turn."""
    joints = tables.joints(probe.handle)
    velocity = spin = scaled(point, 0.0)
    turn = 0.0
    for j in range(viewer, body):
        frame = probe.frames[j + 1]
        axis = scaled(frame[2], probe.step[j])
        if joints[j].prismatic:
            velocity = plus(velocity, axis)
        else:
            velocity = plus(velocity, cross(axis, minus(point, frame[3])))
            spin, turn = plus(spin, axis), turn + abs(probe.step[j])
    return velocity, spin, turn


@inner
def _settle(
    probe: Probe,
    body: int,
    piece: Record,
    viewer: int,
    other: int,
    gap: Lanes,
    doubts: int,
    clearance: float,
) -> int:
    """Decide the lanes in `doubts`, where the spheres of `piece` come within `gap` of a solid.

    That is the piece `other` on the body `viewer` or, if `viewer` is negative, an obstacle.
    Return BLOCKED, 1 if some stretch must be split, or 0.
    """
    handle, half = probe.handle, probe.half[0]
    if viewer < 0:
        obstacle = tables.obstacles(handle)[other]
        kind, extents, margin = (
            np.int64(obstacle.kind),
            doubles(obstacle.half),
            SKIN + obstacle.margin,
        )
        hull = tables.obstacle_vertices(handle)[obstacle.first_vertex : obstacle.end_vertex]
        home, middle, viewer = spread_frame(obstacle.pose), (0.0, 0.0, 0.0), 0
    else:
        link = tables.pieces(handle)[other]
        kind, extents, margin = tables.HULL, (0.0, 0.0, 0.0), 2 * SKIN
        hull = tables.piece_vertices(handle)[link.first_vertex : link.end_vertex]
        home, middle = probe.frames[viewer], doubles(link.centre)

    # Within a stretch a point moves by its velocity, plus a bend that its acceleration bounds.
    velocity, spin, turn = _twist(probe, viewer, body, place(probe.frames[body], piece.centre))
    travel = _travel(probe, viewer, body)
    bend = travel * half * turn
    slack = minimum((norm(velocity) + norm(spin) * piece.radius) * half + bend, travel)
    doubts &= below(gap, _needed(clearance, slack))

    vertices = tables.piece_vertices(handle)[piece.first_vertex : piece.end_vertex]
    poses, floor, outcome = relative(home, probe.frames[body]), _floor(clearance), 0
    nearest = least_lane(gap)  # is tested first, as the likeliest to be blocked
    axis = minus(place(lane(poses, nearest), piece.centre), middle)
    axis = minus(axis, scaled(_clamped(axis, extents), 0.999))  # each lane starts from the last's
    while doubts:
        k = nearest if doubts >> nearest & 1 else lowest_bit(doubts)
        doubts ^= 1 << k
        distance, approach = lane(gap, k), lane(slack, k)
        if distance < clearance + WORTH_SPLITTING:
            pose = lane(poses, k)
            near, far = clearance + margin, _needed(clearance, approach) + margin
            distance, axis = separation(vertices, pose, kind, extents, hull, axis, near, far)
            if distance < near:
                return BLOCKED
            distance -= margin
            normal = rotate(lane(home, k), axis)  # only motion along it can close the gap
            speed = abs(dot(lane(velocity, k), normal))
            speed += norm(cross(lane(spin, k), normal)) * piece.radius
            approach = min(approach, speed * lane(half, k) + lane(bend, k))
        if approach > distance - floor:
            parts = max(lane(probe.splits[0], k), approach / (distance - floor))
            probe.splits[0], outcome = with_lane(probe.splits[0], k, parts), 1
    return outcome


@traced
def _clamped(point: Vector, half: Vector) -> Vector:
    return tuple(minimum(maximum(x, 0.0 - h), h) for x, h in zip(point, half, strict=True))


@inner
def _against_obstacle(
    probe: Probe, body: int, index: int, needed: Lanes, live: int, clearance: float
) -> int:
    handle = probe.handle
    obstacle, whole = tables.obstacles(handle)[index], tables.bodies(handle)[body]
    pieces, spheres = tables.pieces(handle), tables.spheres(handle)
    pose, outcome = relative(obstacle.pose, probe.frames[body]), 0
    for p in range(whole.first, whole.end):
        piece = pieces[p]
        if not below(
            _obstacle_distance(obstacle, place(pose, piece.centre)), needed + piece.radius
        ):
            continue
        gap = core_gap = spread(1e9)
        for s in range(piece.first, piece.end):
            distance = _obstacle_distance(obstacle, place(pose, spheres[s].centre))
            gap = minimum(gap, distance - spheres[s].radius)
            core_gap = minimum(core_gap, distance - spheres[s].core)
        doubts = below(gap, needed) & live
        if doubts:
            if obstacle.kind != tables.HULL and below(core_gap, clearance):
                return BLOCKED
            outcome |= _settle(probe, body, piece, np.int64(-1), index, gap, doubts, clearance)
            if outcome == BLOCKED:
                return BLOCKED
    return outcome


@inner
def _obstacles_near(handle: Pointer, group: int, box: Any) -> int:
    """Return a bit for each of a group's 64 obstacles whose box overlaps `box`."""
    blocks, near = tables.blocks(handle), 0
    candidates = (1 << len(blocks)) - 1  # testing a few blocks is quicker than choosing among them
    if len(blocks) > FEW_BLOCKS:
        candidates = below(box_gaps(tables.groups(handle)[group].corners, box), 0.0)
    while candidates:
        block = lowest_bit(candidates)
        candidates &= candidates - 1
        near |= below(box_gaps(blocks[WIDTH * group + block].corners, box), 0.0) << WIDTH * block
    return near


@inner
def scene_contacts(probe: Probe, suspects: int, live: int, clearance: float) -> int:
    """Test the bodies with a bit in `suspects`. Return BLOCKED, or the bits still in doubt."""
    handle = probe.handle
    bodies, obstacles = tables.bodies(handle), tables.obstacles(handle)
    doubtful = 0
    for body in range(len(bodies) - 1, 0, -1):  # the tool's end is the likeliest to hit
        if not suspects >> body & 1:
            continue
        needed = _needed(clearance, _travel(probe, 0, body))
        centre, radius = probe.centres[body], needed + bodies[body].radius
        box = enclose(centre, radius)
        for group in range(len(tables.groups(handle))):
            near = _obstacles_near(handle, group, box)
            while near:
                index = WIDTH * WIDTH * group + lowest_bit(near)
                near &= near - 1
                local = unplace(obstacles[index].pose, centre)
                if below(_obstacle_distance(obstacles[index], local), radius):
                    outcome = _against_obstacle(probe, body, index, needed, live, clearance)
                    if outcome == BLOCKED:
                        return BLOCKED
                    doubtful |= outcome << body
    return doubtful


@inner
def _against_body(probe: Probe, pair: Record, slack: Lanes, live: int, wanted: float) -> int:
    handle = probe.handle
    pieces, spheres, pairs = (
        tables.pieces(handle),
        tables.spheres(handle),
        tables.piece_pairs(handle),
    )
    pose, outcome = relative(probe.frames[pair.inner], probe.frames[pair.outer]), 0
    for p in range(pair.first, pair.end):
        fixed, moving = pieces[pairs[p].inner], pieces[pairs[p].outer]
        clearance = min(wanted, pairs[p].most_clearance)
        needed = _needed(clearance, slack)
        apart = norm(minus(place(pose, moving.centre), fixed.centre))
        if not below(apart, needed + (fixed.radius + moving.radius)):
            continue
        gap = core_gap = spread(1e9)
        for s in range(moving.first, moving.end):
            centre, radius = place(pose, spheres[s].centre), spheres[s].radius
            if below(norm(minus(centre, fixed.centre)), needed + (fixed.radius + radius)):
                for t in range(fixed.first, fixed.end):
                    apart = norm(minus(centre, spheres[t].centre))
                    gap = minimum(gap, apart - (radius + spheres[t].radius))
                    core_gap = minimum(core_gap, apart - (spheres[s].core + spheres[t].core))
        doubts = below(gap, needed) & live
        if doubts:
            if below(core_gap, clearance):
                return BLOCKED
            body, viewer, other = (
                np.int64(pair.outer),
                np.int64(pair.inner),
                np.int64(pairs[p].inner),
            )
            outcome |= _settle(probe, body, moving, viewer, other, gap, doubts, clearance)
            if outcome == BLOCKED:
                return BLOCKED
    return outcome


@inner
def _may_touch(probe: Probe, chart: Record, middle: float, half: float) -> bool:
    """Look a stretch of the edge up in a pair's map."""
    first_row, rows = _cells_crossed(probe, chart, 0, middle, half)
    first_column, columns = _cells_crossed(probe, chart, 1, middle, half)
    bits = 0
    for row in range(first_row, first_row + rows):
        bits |= chart.touching[row & LAST_CELL]
    shift = first_column & LAST_CELL
    bits = np.uint64(bits) >> np.uint64(shift) | np.uint64(bits << (-shift & LAST_CELL))
    return bits << np.uint64(MAP_CELLS - columns) != 0


@inner
def _cells_crossed(
    probe: Probe, chart: Record, axis: int, middle: float, half: float
) -> tuple[int, int]:
    step = probe.step[chart.joints[axis]]
    value = probe.start[chart.joints[axis]] + middle * step
    first = math.floor((value - half * abs(step)) * chart.scales[axis])
    last = math.floor((value + half * abs(step)) * chart.scales[axis])
    return first, min(last - first + 1, MAP_CELLS)


@inner
def _mapped_as_touching(probe: Probe, chart: Record, lanes: int) -> int:
    if not _may_touch(probe, chart, 0.5, 0.5):
        return 0
    for k in range(WIDTH):
        if not _may_touch(probe, chart, lane(probe.middle[0], k), lane(probe.half[0], k)):
            lanes &= ~(1 << k)
    return lanes


@inner
def self_contacts(probe: Probe, suspects: int, live: int, clearance: float) -> int:
    """Test each suspect body against those nearer the base. Return as `scene_contacts` does."""
    bodies, pairs = tables.bodies(probe.handle), tables.body_pairs(probe.handle)
    clearance *= SELF_SHARE
    doubtful = 0
    for p in range(len(pairs)):
        pair = pairs[p]
        if not suspects >> pair.outer & 1:
            continue
        slack = _travel(probe, pair.inner, pair.outer)
        radius = _needed(clearance, slack) + (bodies[pair.inner].radius + bodies[pair.outer].radius)
        offset = minus(probe.centres[pair.outer], probe.centres[pair.inner])
        near = below(dot(offset, offset), radius * radius) & live
        if near and pair.map >= 0:
            near = _mapped_as_touching(probe, tables.maps(probe.handle)[pair.map], near)
        if near:
            outcome = _against_body(probe, pair, slack, near, clearance)
            if outcome == BLOCKED:
                return BLOCKED
            doubtful |= outcome << pair.outer
    return doubtful
