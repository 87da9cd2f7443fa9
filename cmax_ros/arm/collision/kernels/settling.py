"""Decide, on the convex pieces themselves, the stretches that the spheres leave in doubt."""

import functools

from cmax_ros.arm.collision.kernels import layout
from cmax_ros.arm.collision.kernels.geometry import (
    Frame,
    Vector,
    cross,
    dot,
    doubles,
    minus,
    norm,
    place,
    plus,
    relative,
    rotate,
    scaled,
    spread_frame,
    unrotate,
)
from cmax_ros.arm.collision.kernels.gjk import furthest_vertex, separation
from cmax_ros.arm.collision.kernels.layout import SKIN, Record, Table
from cmax_ros.arm.collision.kernels.probe import (
    BLOCKED,
    Probe,
    least_distance,
    needed_gap,
    signed,
    travel,
)
from cmax_ros.arm.collision.simd.lanes import (
    below,
    inner,
    lane,
    least_lane,
    lowest_bit,
    maximum,
    minimum,
    spread,
    with_lane,
)
from cmax_ros.arm.collision.simd.tracing import WIDTH, Lanes, traced

SCENE = -1  # in place of a body
WORTH_SPLITTING = 0.004  # m of room beyond the clearance, below which the exact test is cheaper


@inner
def _twist(probe: Probe, viewer: int, body: int, point: Vector) -> tuple[Vector, Vector, float]:
    """Return a point's velocity and spin per edge, seen from `viewer`, and the joints' turn."""
    joints = layout.joints(probe.handle)
    velocity = spin = scaled(point, 0.0)
    turn = 0.0
    for j in range(viewer, body):
        frame = probe.frames[j + 1]
        axis = scaled(frame[2], probe.step[j])
        if joints[j].prismatic:
            velocity = plus(velocity, axis)
        else:
            velocity = plus(velocity, cross(axis, minus(point, frame[3])))
            spin = plus(spin, axis)
            turn = turn + abs(probe.step[j])
    return velocity, spin, turn


@inner
def _lowest(vertices: Table, up: Vector) -> float:
    return dot(up, furthest_vertex(vertices, scaled(up, -1.0)))


@traced
def _lowest_of_eight(points: Vector, up: Vector) -> Lanes:
    heights = (dot(up, tuple(x.shuffled([k] * WIDTH) for x in points)) for k in range(WIDTH))
    return functools.reduce(minimum, heights)


@inner
def _heights(vertices: Table, poses: Frame, up: Vector) -> Lanes:
    """Return the height of a piece's lowest vertex in each lane."""
    lowest = spread(1e9)
    own_up = unrotate(poses, up)
    for row in range(len(vertices)):
        lowest = minimum(lowest, _lowest_of_eight(vertices[row].points, own_up))
    return lowest + dot(poses[3], up)


@inner
def _several(bits: int) -> bool:
    bits &= bits - 1
    return bits & (bits - 1) != 0


@inner
def _closing(
    piece: Record, vertices: Table, normal: Vector, drift: float, tilt: Vector, room: float
) -> float:
    """Bound how far a piece comes nearer to a plane, going either way along a stretch.

    The point r from its centre rises along `normal` by ±(drift + tilt · r). The piece's ball gives
    a quick bound. If that is more than `room`, its lowest vertices give the exact one.
    """
    quick = abs(drift) + norm(tilt) * piece.radius
    if quick <= room:
        return quick
    drift -= dot(tilt, piece.centre)
    now = _lowest(vertices, normal)
    ahead = _lowest(vertices, plus(normal, tilt))
    behind = _lowest(vertices, minus(normal, tilt))
    return now - min(ahead + drift, behind - drift)


@traced
def _clamped(point: Vector, half: Vector) -> Vector:
    return tuple(minimum(maximum(x, 0.0 - h), h) for x, h in zip(point, half, strict=True))


@inner
def settle(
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

    That is the piece `other` on the body `viewer` or, if `viewer` is SCENE, an obstacle.
    Return BLOCKED, 1 if some stretch must be split, or 0.
    """
    handle = probe.handle
    half = probe.half[0]
    if viewer == SCENE:
        obstacle = layout.obstacles(handle)[other]
        kind = signed(obstacle.kind)
        extents = doubles(obstacle.half)
        margin = SKIN + obstacle.margin
        hull = layout.obstacle_vertices(handle)[obstacle.first_vertex : obstacle.end_vertex]
        home = spread_frame(obstacle.pose)
        middle = (0.0, 0.0, 0.0)
        viewer = 0
    else:
        link = layout.pieces(handle)[other]
        kind = layout.HULL
        extents = (0.0, 0.0, 0.0)
        margin = 2 * SKIN
        hull = layout.piece_vertices(handle)[link.first_vertex : link.end_vertex]
        home = probe.frames[viewer]
        middle = doubles(link.centre)

    # Within a stretch a point moves by its velocity, plus a bend that its acceleration bounds.
    velocity, spin, turn = _twist(probe, viewer, body, place(probe.frames[body], piece.centre))
    furthest = travel(probe, viewer, body)
    bend = furthest * half * turn
    slack = minimum((norm(velocity) + norm(spin) * piece.radius) * half + bend, furthest)
    doubts &= below(gap, needed_gap(clearance, slack))

    vertices = layout.piece_vertices(handle)[piece.first_vertex : piece.end_vertex]
    poses = relative(home, probe.frames[body])
    floor = least_distance(clearance)
    outcome = 0
    nearest = least_lane(gap)  # is tested first, as the likeliest to be blocked
    axis = minus(place(lane(poses, nearest), piece.centre), middle)
    axis = minus(axis, scaled(_clamped(axis, extents), 0.999))  # each lane starts from the last's
    while doubts:
        k = nearest if doubts >> nearest & 1 else lowest_bit(doubts)
        doubts ^= 1 << k
        distance = lane(gap, k)
        approach = lane(slack, k)
        if distance < clearance + WORTH_SPLITTING:
            pose = lane(poses, k)
            near = clearance + margin
            far = needed_gap(clearance, approach) + margin
            distance, axis = separation(vertices, pose, kind, extents, hull, axis, near, far)
            if distance < near:
                return BLOCKED
            distance -= margin
            if k == nearest and _several(doubts):  # the plane just found may part those too
                heights = _heights(vertices, poses, axis)
                gap = maximum(gap, heights + (distance - lane(heights, k)))
                doubts &= below(gap, needed_gap(clearance, slack))
            if approach > distance - floor:  # only motion along the axis can close the gap
                normal = rotate(lane(home, k), axis)
                span = lane(half, k)
                drift = span * dot(lane(velocity, k), normal)
                tilt = unrotate(lane(probe.frames[body], k), cross(normal, lane(spin, k)))
                room = distance - floor - lane(bend, k)
                up = unrotate(pose, axis)
                tilt = scaled(tilt, span)
                closing = _closing(piece, vertices, up, drift, tilt, room)
                approach = min(approach, closing + lane(bend, k))
        if approach > distance - floor:
            parts = max(lane(probe.splits[0], k), approach / (distance - floor))
            probe.splits[0] = with_lane(probe.splits[0], k, parts)
            outcome = 1
    return outcome
