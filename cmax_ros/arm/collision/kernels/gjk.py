"""The distance between two convex solids, by Gilbert, Johnson and Keerthi's algorithm."""

import math
from typing import Any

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
    scaled,
    spread_vector,
    unrotate,
)
from cmax_ros.arm.collision.kernels.layout import Record, Table
from cmax_ros.arm.collision.simd.lanes import if_below, inner, lane, least_lane, maximum, spread

PRECISION = 1e-5  # m
MAX_ITERATIONS = 40


@inner
def furthest_vertex(rows: Table, direction: Vector) -> Vector:
    """Return the hull's support point along `direction`."""
    towards = spread_vector(direction)
    best = spread(-1e30)
    best_row = spread(0.0)
    row_number = spread(0.0)
    for row in range(len(rows)):
        height = dot(rows[row].points, towards)
        best_row = if_below(best, height, row_number, best_row)
        best = maximum(height, best)
        row_number = row_number + 1.0
    winner = least_lane(0.0 - best)
    return lane(rows[int(lane(best_row, winner))].points, winner)


@inner
def _furthest_point(kind: int, half: Vector, direction: Vector) -> Vector:
    x, y, z = direction
    if kind == layout.BOX:
        return math.copysign(half[0], x), math.copysign(half[1], y), math.copysign(half[2], z)
    stretch = half[0] / (math.sqrt(x * x + y * y) + 1e-30)
    return x * stretch, y * stretch, math.copysign(half[2], z)


@inner
def _nearest_on_segment(a: Vector, b: Vector) -> Vector:
    along = minus(b, a)
    return plus(a, scaled(along, min(max(-dot(a, along) / (dot(along, along) + 1e-30), 0.0), 1.0)))


@inner
def _nearest_on_triangle(a: Vector, b: Vector, c: Vector) -> tuple[Vector, Vector, Vector, int]:
    """Return the point nearest the origin, the corners besides `a` that it needs, and how many.

    `a` is the newest corner, so the point cannot lie on the edge bc.
    """
    normal = cross(minus(b, a), minus(c, a))
    if dot(cross(a, b), normal) > 0 and dot(cross(c, a), normal) > 0 <= dot(cross(b, c), normal):
        return scaled(normal, dot(a, normal) / dot(normal, normal)), b, c, 2
    on_ab = _nearest_on_segment(a, b)
    on_ac = _nearest_on_segment(a, c)
    return (on_ab, b, b, 1) if dot(on_ab, on_ab) < dot(on_ac, on_ac) else (on_ac, c, c, 1)


@inner
def _nearest_on_tetrahedron(
    a: Vector, b: Vector, c: Vector, d: Vector
) -> tuple[Vector, Vector, Vector, int]:
    best = ((0.0, 0.0, 0.0), b, c, 2)
    least_square = math.inf
    for _ in range(3):
        normal = cross(minus(b, a), minus(c, a))
        if dot(normal, a) * dot(normal, minus(d, a)) >= 0:  # the origin is outside this face
            found = _nearest_on_triangle(a, b, c)
            if dot(found[0], found[0]) < least_square:
                best = found
                least_square = dot(found[0], found[0])
        b, c, d = c, d, b
    return best


@inner
def separation(
    piece: Table,
    pose: Frame,
    kind: int,
    half: Record,
    hull: Table,
    guess: Vector,
    too_near: float,
    far_enough: float,
) -> tuple[float, Any]:
    """Return a lower bound on the distance from a solid to a piece, and the direction it holds in.

    The piece's vertices are at `pose` in the frame of the solid, which is a box or cylinder of
    extents ±`half`, or a `hull`. The search starts along `guess`. It goes on only until the bound
    reaches `far_enough` or is nearly exact, or the distance is known to be under `too_near`.
    """
    nearest = b = c = d = direction = guess  # nearest: to the origin, on the simplex a, b, c, d
    corners = 0
    lower = -math.inf
    for _ in range(MAX_ITERATIONS):
        axis = scaled(nearest, 1.0 / (norm(nearest) + 1e-30))
        a = place(pose, furthest_vertex(piece, unrotate(pose, scaled(axis, -1.0))))
        if kind == layout.HULL:
            a = minus(a, furthest_vertex(hull, axis))
        else:
            a = minus(a, _furthest_point(kind, doubles(half), axis))
        if dot(a, axis) > lower:
            lower = dot(a, axis)
            direction = axis
            if lower >= far_enough:
                break
        if corners == 0:
            nearest = a
        elif corners == 1:
            nearest = _nearest_on_segment(a, b)
            c = b
        elif corners == 2:
            nearest, c, d, corners = _nearest_on_triangle(a, b, c)
        else:
            nearest, c, d, corners = _nearest_on_tetrahedron(a, b, c, d)
        b = a
        corners = corners + 1
        upper = norm(nearest)
        if upper < too_near or upper - lower < max(PRECISION, 0.3 * (lower - too_near)):
            break
    return lower, direction
