"""Vectors and rigid frames for kernels. Each component is a float or eight lanes."""

from math import factorial, tau
from typing import Any

from cmax_ros.arm.collision.simd.lanes import (
    double,
    greatest,
    least,
    magnitude,
    maximum,
    rounded,
    spread,
    sqrt,
)
from cmax_ros.arm.collision.simd.tracing import Lanes, traced
from cmax_ros.arm.geometry.kinematics import advance

Vector = Any  # (x, y, z)
Frame = Any  # (x axis, y axis, z axis, origin)


@traced
def doubles(a: Vector) -> Vector:
    """Return `a` in double precision."""
    return tuple(double(x) for x in a)


@traced
def plus(a: Vector, b: Vector) -> Vector:
    return tuple(x + y for x, y in zip(a, b, strict=True))


@traced
def minus(a: Vector, b: Vector) -> Vector:
    return tuple(x - y for x, y in zip(a, b, strict=True))


@traced
def scaled(a: Vector, factor: Lanes) -> Vector:
    return tuple(x * factor for x in a)


@traced
def dot(a: Vector, b: Vector) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@traced
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@traced
def norm(a: Vector) -> Lanes:
    return sqrt(dot(a, a))


@traced
def spread_vector(a: Vector) -> Vector:
    """Return `a` in every lane."""
    return tuple(spread(x) for x in a)


@traced
def spread_frame(frame: Frame) -> Frame:
    """Return `frame` in every lane."""
    return tuple(spread_vector(row) for row in frame)


@traced
def rotate(frame: Frame, a: Vector) -> Vector:
    """Return the direction `a`, given in `frame`, in that frame's parent."""
    return tuple(dot(row, a) for row in zip(*frame[:3], strict=True))


@traced
def unrotate(frame: Frame, a: Vector) -> Vector:
    """Undo `rotate`."""
    return tuple(dot(axis, a) for axis in frame[:3])


@traced
def place(frame: Frame, point: Vector) -> Vector:
    """Return `point`, given in `frame`, in that frame's parent."""
    columns = zip(*frame, strict=True)
    return tuple(o + x * point[0] + y * point[1] + z * point[2] for x, y, z, o in columns)


@traced
def unplace(frame: Frame, point: Vector) -> Vector:
    """Undo `place`."""
    return unrotate(frame, minus(point, frame[3]))


@traced
def relative(viewer: Frame, frame: Frame) -> Frame:
    """Return `frame` as seen from `viewer`."""
    return *(unrotate(viewer, axis) for axis in frame[:3]), unplace(viewer, frame[3])


def _series(square: Lanes, first_power: int) -> Lanes:
    """Sum six terms of the Taylor series of cos(x), or of sin(x)/x, given x²."""
    total: Lanes = -1 / factorial(10 + first_power)
    for term in reversed(range(5)):
        total = total * square + (-1) ** term / factorial(2 * term + first_power)
    return total


@traced
def sine_and_cosine(angle: Lanes) -> tuple[Lanes, Lanes]:
    """Work on half the angle, which keeps the series within 1e-6."""
    half = (angle - rounded(angle * (1 / tau)) * tau) * 0.5
    half_sine = _series(half * half, 1) * half
    twice = half_sine + half_sine
    return twice * _series(half * half, 0), 1.0 - twice * half_sine


@traced
def next_frame(parent: Frame, origin: Frame, sine: Lanes, cosine: Lanes, slide: Lanes) -> Frame:
    """Return the frame of a joint at `origin` in `parent`, turned about z and slid along it."""
    rows = (advance(row, origin, sine, cosine, slide) for row in zip(*parent, strict=True))
    return tuple(zip(*rows, strict=True))


@traced
def box_distance(half: Vector, point: Vector) -> Lanes:
    """Return how far `point` is outside the centred box of half extents `half`; 0 inside."""
    return norm(tuple(maximum(magnitude(x) - h, 0.0) for x, h in zip(point, half, strict=True)))


@traced
def cylinder_distance(half: Vector, point: Vector) -> Lanes:
    """Return the same for a cylinder along z, of radius half[0] and half length half[2]."""
    x, y, z = point
    side = maximum(sqrt(x * x + y * y) - half[0], 0.0)
    end = maximum(magnitude(z) - half[2], 0.0)
    return sqrt(side * side + end * end)


@traced
def enclose(centre: Vector, radius: Lanes) -> Any:
    """Return the low and high corners of the box round the balls of all lanes."""
    return tuple(least(x - radius) for x in centre), tuple(greatest(x + radius) for x in centre)


@traced
def box_gaps(corners: Any, box: Any) -> Lanes:
    """Compare eight boxes, as rows of low then high coordinates, with one. Negative: overlap."""
    low, high = box
    x, y, z = (maximum(corners[k] - high[k], low[k] - corners[k + 3]) for k in range(3))
    return maximum(maximum(x, y), z)
