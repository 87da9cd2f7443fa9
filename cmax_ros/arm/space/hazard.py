"""The chance that each place is occupied, and what it costs the arm to move through them."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cmax_ros.arm.geometry.kinematics import advance
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.space.body import Cloud, arm_length, solids
from cmax_ros.arm.space.boxes import Suspects
from cmax_ros.arm.space.grid import Grid, carry, interpolate
from cmax_ros.arm.space.swept import PER_PITCH, SweptSpace, readings
from cmax_ros.arrays import Array, Indices, JointPath, Joints, Mask
from cmax_ros.compiled import borrowing, kernel

SUREST = 0.95  # chance that a place which every box fills is occupied
HALO = 1.2  # nodes beyond a box at which its chance has fallen to nothing
PROBES = (0.065, 0.04)  # arm's lengths between the points that are asked: of the arm, and the hand
STEP = 0.07  # rad between the configurations that are asked
CROSSING = 0.3  # arm's lengths of travel in which the arm meets a thing that lies across its way
BREADTH = 0.05  # weight of every point, beside that of the most exposed one
LESSON = 0.5  # share of its price that a touch repays, if it teaches a whole bit
SKIRTING = 0.1  # share of its cost that a point bears just inside swept space


class Field(NamedTuple):
    """A `Hazard` and an arm, as compiled code reads them."""

    rates: Grid  # -log(1 - the chance of being occupied)
    swept: Grid
    origins: Array  # (n, 4, 4) the chain's, transposed
    prismatic: Mask
    points: Array  # (p, 3) on the arm
    joints: Indices  # (p,) that carry them
    floors: Array  # (p,) below which `swept` reads at a point that is outside
    crossing: float  # m


@dataclass(frozen=True, eq=False)
class Hazard:
    """Where `suspects` say that something is, outside `swept` space."""

    rates: Grid
    swept: SweptSpace

    @classmethod
    def of(cls, suspects: Suspects, swept: SweptSpace) -> "Hazard":
        """Return at each place the greatest share of one contact's boxes that fill it."""
        fine = swept.grid
        shape = np.array(fine.values.shape) // 2 + 1
        grid = Grid(np.zeros(shape, np.float32), fine.origin, 2 * fine.pitch)
        boxes = suspects.boxes
        reach = np.einsum("bi,bij->bj", boxes.halves, np.abs(boxes.axes)) + HALO * grid.pitch
        corners = boxes.centres[:, None] + np.stack([-reach, reach], axis=1) - grid.origin
        bounds = np.clip(corners / grid.pitch + 1, 0, shape).astype(np.intp)
        shares = np.zeros(shape, np.float32)
        chosen = np.sort(suspects.chosen, axis=1)
        _fill(grid, shares, boxes.centres, boxes.halves, boxes.axes, bounds, chosen)
        return cls(grid._replace(values=-np.log1p(np.float32(-SUREST) * grid.values)), swept)

    def raised(self, rate: float, centre: Array, width: float) -> "Hazard":
        """Return this with more hazard: `rate` at `centre`, a Gaussian `width` m wide around it."""
        grid = self.rates
        x, y, z = (
            _bell((low + grid.pitch * np.arange(size) - at) / width)
            for low, size, at in zip(grid.origin, grid.values.shape, centre, strict=True)
        )
        values = grid.values + np.float32(rate) * x[:, None, None] * y[:, None] * z
        return Hazard(grid._replace(values=values), self.swept)

    def less_lessons(self) -> "Hazard":
        """Return this, cheaper by what a touch would teach: the entropy of each place."""
        rates = self.rates.values
        free = np.exp(-rates)
        nats = free * rates - (1 - free) * np.log(1 - free + np.float32(1e-9))
        values = rates * (1 - np.float32(LESSON / np.log(2)) * nats)
        return Hazard(self.rates._replace(values=values), self.swept)

    def field(self, load: Part | None) -> Field:
        """Return the arguments of `edge_cost`, for the arm with `load`."""
        robot = self.swept.robot
        cloud, floors = _probes(robot, load, self.swept.grid.pitch)
        origins = np.ascontiguousarray(robot.chain.origins.swapaxes(1, 2))
        arm = origins, robot.prismatic, cloud.points, cloud.joints, floors
        return Field(self.rates, self.swept.grid, *arm, CROSSING * arm_length(robot))

    def risk(self, path: JointPath, load: Part | None) -> float:
        """Return the chance that the arm hits something along the closely spaced rows of `path`.

        Each rise and fall of the greatest hazard on the arm is taken for one thing in its way.
        """
        peaks = _peaks(self.field(load), self.swept.robot.frames(path))
        held = np.maximum.reduce([peaks, np.roll(peaks, 1), np.roll(peaks, 2)])  # against jitter
        return float(-np.expm1(-np.diff(held, prepend=0.0).clip(min=0.0).sum()))


def _bell(spreads: Array) -> Array:
    """Return a Gaussian that is cut off, since arithmetic on subnormal numbers is slow."""
    return np.where(np.abs(spreads) < 5, np.exp(-0.5 * spreads**2), 0.0).astype(np.float32)


@functools.lru_cache(maxsize=16)
def _probes(robot: Robot, load: Part | None, pitch: float) -> tuple[Cloud, Array]:
    moving = solids(robot, load)
    last = len(robot.joint_names) - 1
    points = [each.outline(PROBES[each.joint == last] * arm_length(robot)) for each in moving]
    floors = [readings(*each, pitch) for each in zip(moving, points, strict=True)]
    return Cloud.of(moving, points), np.concatenate(floors) - 0.15 * PER_PITCH


def _fill_grid(
    grid: Grid,
    shares: Array,
    centres: Array,
    halves: Array,
    axes: Array,
    bounds: Indices,
    chosen: Indices,
) -> None:
    """Raise each node to the share of the boxes in a sorted row of `chosen` that fill it.

    A box's nodes lie within its `bounds` (2, 3). `shares` are zeros to work in.
    """
    halo = HALO * grid.pitch
    for rows in chosen:
        for summed in (False, True):
            weight = 0.0
            for r, b in enumerate(rows):
                weight += 1 / len(rows)
                if r + 1 < len(rows) and rows[r + 1] == b:
                    continue
                a = axes[b]
                for i in range(bounds[b, 0, 0], bounds[b, 1, 0]):
                    x = grid.origin[0] + grid.pitch * i - centres[b, 0]
                    for j in range(bounds[b, 0, 1], bounds[b, 1, 1]):
                        y = grid.origin[1] + grid.pitch * j - centres[b, 1]
                        column = shares[i, j, bounds[b, 0, 2] : bounds[b, 1, 2]]
                        if summed:
                            greatest = grid.values[i, j, bounds[b, 0, 2] : bounds[b, 1, 2]]
                            for k in range(len(column)):
                                greatest[k] = max(greatest[k], column[k])
                                column[k] = 0.0
                            continue
                        for k in range(len(column)):
                            z = grid.origin[2] + grid.pitch * (k + bounds[b, 0, 2]) - centres[b, 2]
                            u = abs(a[0, 0] * x + a[0, 1] * y + a[0, 2] * z) - halves[b, 0]
                            v = abs(a[1, 0] * x + a[1, 1] * y + a[1, 2] * z) - halves[b, 1]
                            w = abs(a[2, 0] * x + a[2, 1] * y + a[2, 2] * z) - halves[b, 2]
                            filled = 1.3 * (1 - max(u, v, w) / halo)
                            column[k] += weight * min(max(filled, 0.0), 1.0)
                weight = 0.0


def _outside(field: Field, p: int, x: float, y: float, z: float) -> float:
    """Return 1 for a point half a pitch out of swept space, 0 on its edge, and less inside."""
    return min((field.floors[p] - interpolate(field.swept, x, y, z)) / (0.5 * PER_PITCH), 1.0)


def _edge_cost(field: Field, a: Joints, b: Joints, most: float, scratch: Any) -> tuple[float, int]:
    """Return the expected touches from `a` to `b`, or over `most`, and the configurations asked.

    `scratch` is from `new_scratch`.
    """
    frames, before = scratch
    squared = 0.0
    for j in range(len(a)):
        squared += (b[j] - a[j]) ** 2
    steps = int(np.sqrt(squared) / STEP) + 1
    cost = 0.0
    for step in range(steps + 1):
        _pose(field, a, b, step / steps, frames)
        worst = 0.0
        total = 0.0
        for p in range(len(field.points)):
            x, y, z = carry(frames, 0, field.joints[p], field.points, p)
            rate = interpolate(field.rates, x, y, z)
            if rate > 0:
                out = outside(field, p, x, y, z)
                rate *= max(out, SKIRTING * (1 + out / 4), 0.0)
            if step and rate + before[p, 3] > 0:
                moved = (x - before[p, 0]) ** 2 + (y - before[p, 1]) ** 2 + (z - before[p, 2]) ** 2
                exposure = np.sqrt(moved) * (rate + before[p, 3]) / 2
                worst = max(worst, exposure)
                total += exposure
            before[p, 0] = x
            before[p, 1] = y
            before[p, 2] = z
            before[p, 3] = rate
        cost += (worst + BREADTH * total) / field.crossing
        if cost > most:
            return cost, step + 1
    return cost, steps + 1


def _pose_chain(field: Field, a: Joints, b: Joints, share: float, frames: Array) -> None:
    x = (1.0, 0.0, 0.0, 0.0)
    y = (0.0, 1.0, 0.0, 0.0)
    z = (0.0, 0.0, 1.0, 0.0)
    for j in range(len(a)):
        value = a[j] + share * (b[j] - a[j])
        angle = 0.0 if field.prismatic[j] else value
        sine = np.sin(angle)
        cosine = np.cos(angle)
        x = _advance(x, field.origins[j], sine, cosine, value - angle)
        y = _advance(y, field.origins[j], sine, cosine, value - angle)
        z = _advance(z, field.origins[j], sine, cosine, value - angle)
        for k in range(4):
            frames[0, j, 0, k] = x[k]
            frames[0, j, 1, k] = y[k]
            frames[0, j, 2, k] = z[k]


_fill = borrowing(_fill_grid, fastmath=True)
_advance = borrowing(advance, from_python=False, fastmath=True)
_pose = borrowing(_pose_chain, from_python=False, fastmath=True)
outside = borrowing(_outside, from_python=False, fastmath=True, forceinline=True)
edge_cost = borrowing(_edge_cost, fastmath=True)


def new_scratch(field: Field) -> tuple[Array, Array]:
    """Return the working memory of `edge_cost`."""
    return np.zeros((1, len(field.origins), 4, 4)), np.zeros((len(field.points), 4))


@kernel
def _peaks(field: Field, frames: Array) -> Array:
    peaks = np.zeros(len(frames) + 2)
    for s in range(len(frames)):
        for p in range(len(field.points)):
            x, y, z = carry(frames, s, field.joints[p], field.points, p)
            rate = interpolate(field.rates, x, y, z)
            if rate > peaks[s]:
                peaks[s] = max(peaks[s], rate * outside(field, p, x, y, z))
    return peaks
