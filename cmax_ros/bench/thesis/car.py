"""The thesis's car on an (x, y, θ) lattice, and the motion primitives made with it.

Mass, wheels and tyres are those of the authors' Box2D car. Each wheel pulls in proportion to its
slip, up to a limit that a dry road never reaches and ice does.
"""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np

from cmax_ros.arrays import Array
from cmax_ros.bench.thesis.tables import Indices
from cmax_ros.compiled import kernel

CELLS = 100
HEADINGS = 16
CORNER = (-2.46, -2.46)  # m
CELL = (5.92 / CELLS, 4.92 / CELLS)  # m
TURN = 2 * math.pi / HEADINGS  # heading h faces (h + ½)·TURN anticlockwise from +y

TICK = 0.02  # s
CONTROLS = np.array(list(itertools.product((-2.0, 2.0), (0.4, 0.0, -0.4))))  # m/s, and rad
WHEELS = ((-0.0275, 0.04), (0.0275, 0.04), (-0.0275, -0.041), (0.0275, -0.041))  # m right, ahead
GYRATION = 0.0406  # m
STIFFNESS = 11.2  # 1/s: a wheel's force per kilogram of car, for each m/s of slip
GRIP = 54.8  # m/s²: the most that one wheel gives on dry ground

LONGEST = 15  # ticks of a primitive
ON_CENTRE = 1 / 50  # cells: a primitive ends this near a lattice state

Motion = tuple[float, float, float, float, float, float]  # x, y, heading in cells, and their rates


@dataclass(frozen=True)
class MotionPrimitive:
    """Controls from rest, and the cells that they pass through on dry, open ground."""

    controls: Indices  # (ticks,) rows of CONTROLS
    cells: Indices  # (ticks + 1, 2) offsets from the start
    heading: int  # at the end


@kernel
def drive(x: int, y: int, heading: int, controls: Indices, friction: Array) -> Array:
    """Return (x, y, heading) in cells at each tick, from rest at the centre of a cell.

    `friction` scales the grip in each cell. Where it is zero there is a wall to scrape along.
    """
    poses = np.empty((len(controls) + 1, 3))
    motion = (float(x), float(y), float(heading), 0.0, 0.0, 0.0)
    poses[0] = motion[:3]
    for tick, control in enumerate(controls):
        motion = _tick(motion, control, friction)
        poses[tick + 1] = motion[:3]
    return poses


@kernel
def _tick(motion: Motion, control: int, friction: Array) -> Motion:
    x, y, heading, vx, vy, spin = motion  # rates in m/s and rad/s
    speed, steering = CONTROLS[control]
    angle = (heading + 0.5) * TURN
    ax = ay = torque = 0.0
    for right, ahead in WHEELS:
        rx = right * math.cos(angle) - ahead * math.sin(angle)
        ry = right * math.sin(angle) + ahead * math.cos(angle)
        facing = angle + (steering if ahead > 0 else 0.0)
        fx = STIFFNESS * (-speed * math.sin(facing) - (vx - spin * ry))
        fy = STIFFNESS * (speed * math.cos(facing) - (vy + spin * rx))
        limit = GRIP * (_friction_at(friction, x + rx / CELL[0], y + ry / CELL[1]) or 1.0)
        share = min(1.0, limit / max(math.hypot(fx, fy), 1e-9))  # the friction circle
        ax += share * fx
        ay += share * fy
        torque += share * (rx * fy - ry * fx)
    vx += ax * TICK
    vy += ay * TICK
    spin += torque / GYRATION**2 * TICK
    vx *= _friction_at(friction, x + vx * TICK / CELL[0], y) > 0
    x += vx * TICK / CELL[0]
    vy *= _friction_at(friction, x, y + vy * TICK / CELL[1]) > 0
    y += vy * TICK / CELL[1]
    return x, y, heading + spin * TICK / TURN, vx, vy, spin


@kernel
def _friction_at(friction: Array, x: float, y: float) -> float:
    inside = 0 <= round(x) < CELLS and 0 <= round(y) < CELLS
    return friction[round(x), round(y)] if inside else 0.0


@functools.cache
def primitives(heading: int) -> list[MotionPrimitive]:
    """Return the shortest controls that end on each lattice state, as the authors choose them."""
    middle = CELLS // 2
    open_ground = np.ones((CELLS, CELLS))
    found: dict[tuple[int, ...], MotionPrimitive] = {}
    for controls in sorted(_ending_on_centres(middle, heading, open_ground), key=len):
        poses = np.rint(drive(middle, middle, heading, controls, open_ground)).astype(np.int64)
        primitive = MotionPrimitive(controls, poses[:, :2] - middle, int(poses[-1, 2] % HEADINGS))
        found.setdefault((*primitive.cells[-1], primitive.heading), primitive)
    return list(found.values())


@kernel
def _ending_on_centres(middle: int, heading: int, friction: Array) -> list[Indices]:
    """Try every sequence that takes CONTROLS in order, depth first."""
    found = []
    controls = np.zeros(LONGEST, dtype=np.int64)
    stack = [(0, 0, (float(middle), float(middle), float(heading), 0.0, 0.0, 0.0))]
    while stack:
        ticks, last, motion = stack.pop()
        if ticks:
            controls[ticks - 1] = last
        x, y, turned = motion[:3]
        error = max(abs(x - round(x)), abs(y - round(y)), abs(turned - round(turned)))
        if error <= ON_CENTRE and (round(x) != middle or round(y) != middle):
            found.append(controls[:ticks].copy())
        elif ticks < LONGEST:
            for control in range(last, len(CONTROLS)):
                stack.append((ticks + 1, control, _tick(motion, control, friction)))
    return found
