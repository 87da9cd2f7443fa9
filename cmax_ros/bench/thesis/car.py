"""A car on an (x, y, θ) lattice: a single-track tyre model, and the primitives made with it."""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np

from cmax_ros.arrays import Array
from cmax_ros.bench.thesis.tables import Indices
from cmax_ros.compiled import kernel

CELLS, HEADINGS = 100, 16
LEFT, BOTTOM = -2.46, -2.46  # m, the lattice's corner
CELL_X, CELL_Y = 5.92 / CELLS, 4.92 / CELLS  # m
TURN = 2 * math.pi / HEADINGS  # heading 0 faces +x, and they count anticlockwise

TICK, SUBSTEPS = 0.02, 4  # s; integration steps in each
SPEEDS, STEERING = (2.0, -2.0), (0.0, 0.4, -0.4)  # m/s, rad
DURATIONS = range(12, 16)  # ticks
HALF_WHEELBASE, GYRATION = 0.08, 0.055  # m
STIFFNESS = 60.0  # 1/s: an axle's force per kilogram of car, for each m/s of slip
GRIP = 9.0  # m/s²: the most that one axle gives on dry road


@dataclass(frozen=True)
class Primitive:
    """Constant controls from rest, and the cells they pass through on dry, open ground."""

    controls: tuple[float, float, int]  # speed, steering, ticks
    cells: Indices  # (ticks + 1, 2) offsets from the start
    heading: int  # at the end


@kernel
def drive(
    x: int, y: int, heading: int, speed: float, steering: float, ticks: int, friction: Array
) -> Array:
    """Return the lattice coordinates (x, y, heading) at each tick, from rest at a cell's centre.

    `friction` scales the grip in each cell. Where it is zero there is a wall to scrape along.
    """
    poses = np.empty((ticks + 1, 3))
    px, py, angle = float(x), float(y), heading * TURN
    vx = vy = spin = 0.0
    dt = TICK / SUBSTEPS
    for tick in range(ticks + 1):
        poses[tick, 0], poses[tick, 1], poses[tick, 2] = px, py, angle / TURN
        for _ in range(SUBSTEPS):
            limit = GRIP * friction[round(px), round(py)]
            ax = ay = torque = 0.0
            for lever, steer in ((HALF_WHEELBASE, steering), (-HALF_WHEELBASE, 0.0)):
                rx, ry = lever * math.cos(angle), lever * math.sin(angle)
                fx = STIFFNESS * (speed * math.cos(angle + steer) - (vx - spin * ry))
                fy = STIFFNESS * (speed * math.sin(angle + steer) - (vy + spin * rx))
                share = min(1.0, limit / max(math.hypot(fx, fy), 1e-9))  # the friction circle
                ax, ay = ax + share * fx, ay + share * fy
                torque += share * (rx * fy - ry * fx)
            vx, vy, spin = vx + ax * dt, vy + ay * dt, spin + torque / GYRATION**2 * dt
            vx *= _is_open(friction, px + vx * dt / CELL_X, py)
            px += vx * dt / CELL_X
            vy *= _is_open(friction, px, py + vy * dt / CELL_Y)
            py += vy * dt / CELL_Y
            angle += spin * dt
    return poses


@kernel
def _is_open(friction: Array, x: float, y: float) -> bool:
    return 0 <= round(x) < CELLS and 0 <= round(y) < CELLS and friction[round(x), round(y)] > 0


@functools.cache
def primitives(heading: int) -> list[Primitive]:
    """For each speed and steering angle, keep the duration that ends nearest a lattice state."""
    middle, open_ground, found = CELLS // 2, np.ones((CELLS, CELLS)), []
    for speed, steering in itertools.product(SPEEDS, STEERING):
        poses = drive(middle, middle, heading, speed, steering, DURATIONS[-1], open_ground)
        snapped = np.rint(poses).astype(np.int64)
        ticks = DURATIONS[np.linalg.norm(poses - snapped, axis=1)[DURATIONS].argmin()]
        cells, final = snapped[: ticks + 1, :2] - middle, int(snapped[ticks, 2] % HEADINGS)
        found.append(Primitive((speed, steering, ticks), cells, final))
    return found
