"""Swept space: all that the arm and its parts have measurably passed through, and so is free.

It is a signed distance on a grid over the arm's reach, one byte a node, and so never grows.
"""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.space.body import Solid, arm_length, solids
from cmax_ros.arm.space.contact import Contact, locate_miss
from cmax_ros.arm.space.grid import Grid, carry, interpolate
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import Array, Indices, JointPath, Joints, Mask
from cmax_ros.compiled import kernel

PITCH = 1 / 66  # of the arm's length: 17 mm for a Panda
MOST_NODES = 5_000_000  # a long rail gets a coarser grid
SURFACE = 128.0  # the value on the boundary; it rises inwards
PER_PITCH = 64.0  # so the distance is known for two pitches either way
SKIN = 16.0  # the depth, in those steps, to which a thing that was touched may reach into it
MARGIN = 0.01  # m beyond swept space that count as swept
JOIN = 0.15  # rad; readings this near, one after the other, are joined by a straight line
CHANGED = 0.4  # share of the arm's length around a touch in swept space that is forgotten
ONWARD = 0.1  # rad; a touch is inside swept space if the arm has been this far beyond it
PUSHED = 0.3  # a miss that one push fits this well may have been a touch


@dataclass(frozen=True, eq=False, repr=False)
class SweptSpace:
    """A value: each update returns a new one, with the same `grid` if it adds nothing."""

    robot: Robot
    grid: Grid
    last: Joints | None = None  # where the newest transition left the arm

    @classmethod
    def empty(cls, robot: Robot) -> "SweptSpace":
        """Return the space of an arm that has not moved yet."""
        return cls(robot, _blank(robot))

    def updated(self, transitions: Iterable[Transition]) -> "SweptSpace":
        """Return this and what was passed through in `transitions`, which are in order."""
        swept = self
        for path, ending in _runs(transitions, self.last):
            if ending.miss is not None:
                swept = swept._touched(ending)
            swept = replace(swept.including(path, ending.load), last=ending.observed)
        return swept

    def including(self, path: JointPath, load: Part | None, first_joint: int = 0) -> "SweptSpace":
        """Return this and the space along `path`, of the links from `first_joint` on."""
        grid = self.grid
        frames = self.robot.frames(_subdivided(self.robot, path, 0.6 * grid.pitch))
        for solid in solids(self.robot, load):
            if solid.joint < first_joint:
                continue
            stencil = _stencil(solid, grid.pitch)
            poses = np.ascontiguousarray(frames[:, solid.joint, None])
            floors = stencil.floors - self._steps(MARGIN / 2)
            if (new := _leaves(grid, poses, stencil.points, floors)).any():
                if grid is self.grid:
                    grid = grid._replace(values=grid.values.copy())
                _stamp(grid, poses[new, 0], stencil.grid)
        return self if grid is self.grid else replace(self, grid=grid)

    def covers(self, joints: JointPath, load: Part | None) -> Mask:
        """Return for each row of `joints` whether the arm and `load` are within MARGIN of it."""
        frames = self.robot.frames(joints)
        inside = np.ones(len(joints), dtype=bool)
        for solid in reversed(solids(self.robot, load)):  # the hand is the likeliest to leave
            stencil = _stencil(solid, self.grid.pitch)
            poses = np.ascontiguousarray(frames[inside, solid.joint, None])
            floors = np.maximum(stencil.floors - self._steps(MARGIN), 1.0)
            inside[inside] = ~_leaves(self.grid, poses, stencil.points, floors)
        return inside

    def depths(self, points: Array) -> Array:
        """Return how far `points` (k, 3) are inside, in m, up to two pitches either way."""
        return (self.grid.at(points) - SURFACE) / self._steps(1.0)

    def leaves_room(self, contact: Contact) -> Mask:
        """Say for each point of `contact` whether what lies behind it is unswept."""
        pitch = self.grid.pitch
        return self.depths(contact.points - 0.7 * pitch * contact.normals) < 0

    def balls(self) -> Array:
        """Return balls that line it from inside, as rows of x, y, z and radius in m: (4, k)."""
        nodes = _deepest_of_blocks(self.grid.values)
        radii = (nodes[:, 3] - SURFACE - SKIN) / self._steps(1.0)
        return np.array([*self.grid.points(nodes[:, :3]).T, radii], dtype=np.float32)

    def _steps(self, metres: float) -> float:
        return metres * PER_PITCH / self.grid.pitch

    def _touched(self, failure: Transition) -> "SweptSpace":
        """Forget the space around a push that was felt well inside it: something there is new."""
        miss = failure.known_miss
        onward = miss.measured + ONWARD * miss.velocity / (np.linalg.norm(miss.velocity) + 1e-9)
        inside = self.covers(np.array([miss.measured, onward]), failure.load).all()
        return self.cleared_around(failure) if inside else self

    def cleared_around(self, failure: Transition) -> "SweptSpace":
        """Return this less the space around the push that `failure` felt, if it felt one."""
        miss = failure.known_miss
        contact = None if miss.trigger == "error" else locate_miss(self.robot, miss, failure.load)
        if contact is None or contact.fit < PUSHED:
            return self
        reach = CHANGED * arm_length(self.robot) / self.grid.pitch
        centre = (contact.point - self.grid.origin) / self.grid.pitch
        values = self.grid.values.copy()
        values[tuple(slice(max(int(x - reach), 0), max(int(x + reach), 0)) for x in centre)] = 0
        return replace(self, grid=self.grid._replace(values=values))


def _runs(
    transitions: Iterable[Transition], last: Joints | None
) -> Iterator[tuple[JointPath, Transition]]:
    """Yield unbroken runs of readings under one load, each with its final transition."""
    rows: list[Array] = []
    before = None
    for transition in transitions:
        miss = transition.miss
        end = transition.observed if miss is None else miss.measured
        passed = np.vstack([transition.samples.positions, end])
        joined = last is not None and np.linalg.norm(passed[0] - last) < JOIN
        if before and (before.miss or before.load != transition.load or not joined):
            yield np.vstack(rows), before
            rows = []
        if not rows and last is not None and joined:
            rows = [last]
        rows.append(passed)
        before = transition
        last = transition.observed
    if before:
        yield np.vstack(rows), before


def _subdivided(robot: Robot, path: JointPath, step: float) -> JointPath:
    """Return `path` in steps of about `step` m. A gap in the readings is not filled."""
    gaps = np.diff(path, axis=0)
    tool = robot.tool_pose(path)[:, :3, 3]
    lengths = np.linalg.norm(gaps, axis=1)
    metres = np.maximum(
        np.linalg.norm(np.diff(tool, axis=0), axis=1), arm_length(robot) * lengths / 6
    )
    counts = np.where(lengths < 2 * JOIN, np.ceil(metres / step), 1).astype(int)
    shares = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    edges = np.repeat(np.arange(len(gaps)), counts)
    return np.vstack([path[edges] + (shares / counts[edges])[:, None] * gaps[edges], path[-1]])


@functools.lru_cache(maxsize=8)
def _blank(robot: Robot) -> Grid:
    length = arm_length(robot)
    lower = np.where(robot.continuous, -np.pi, robot.lower)
    upper = np.where(robot.continuous, np.pi, robot.upper)
    drawn = np.random.default_rng(0).uniform(lower, upper, (2000, len(lower)))
    places = np.vstack([*robot.frames(drawn)[:, :, :3, 3], robot.tool_pose(drawn)[:, :3, 3]])
    low = places.min(axis=0) - length / 4
    high = places.max(axis=0) + length / 4
    pitch = max(PITCH * length, np.cbrt(np.prod(high - low) / MOST_NODES))
    return Grid.around(low, high, float(pitch), np.uint8)


class _Stencil(NamedTuple):
    """A solid as swept space sees it."""

    grid: Grid  # its own signed distance, in its frame
    points: Array  # on its surface
    floors: Array  # what swept space reads at each, once it has been there; less at a corner


@functools.lru_cache(maxsize=256)
def _stencil(solid: Solid, pitch: float) -> _Stencil:
    low = solid.vertices.min(axis=0) - 2 * pitch
    high = solid.vertices.max(axis=0) + 2 * pitch
    fine = max(pitch / 2, float(np.cbrt(np.prod(high - low) / 200_000)))
    grid = Grid.around(low, high, fine, np.float32)
    nodes = grid.points(np.indices(grid.values.shape).reshape(3, -1).T)
    grid.values.flat = SURFACE - PER_PITCH / pitch * solid.distances(nodes)
    points = solid.outline(1.2 * pitch)
    return _Stencil(grid, points, _blurred(grid, points, pitch))


def readings(solid: Solid, points: Array, pitch: float) -> Array:
    """Return what a grid of that `pitch` reads at `points` of `solid`, once it has been there."""
    return _blurred(_stencil(solid, pitch).grid, points, pitch)


def _blurred(own: Grid, points: Array, pitch: float) -> Array:
    corners = product((-pitch / 2, pitch / 2), repeat=3)
    return np.asarray(np.mean([own.at(points + each) for each in corners], axis=0))


@kernel
def _deepest_of_blocks(values: Any) -> Indices:
    """Return the indices and value of the deepest node in each block of eight near the boundary."""
    found = []
    for i in range(0, values.shape[0] - 1, 2):
        for j in range(0, values.shape[1] - 1, 2):
            for k in range(0, values.shape[2] - 1, 2):
                if values[i, j, k]:
                    best = i, j, k, 0
                    least = 255
                    for corner in range(8):
                        node = i + corner // 4, j + corner // 2 % 2, k + corner % 2
                        least = min(least, values[node])
                        if values[node] > best[3]:
                            best = node[0], node[1], node[2], values[node] + 0
                    if best[3] > SURFACE + SKIN and least < SURFACE + 2 * SKIN:
                        found.append(best)
    return np.array(found).reshape(-1, 4)


@kernel
def _leaves(grid: Grid, poses: Array, points: Array, floors: Array) -> Mask:
    """Say for each of `poses` (m, 1, 4, 4) whether one of `points` reads less than its floor."""
    outside = np.zeros(len(poses), dtype=np.bool_)
    for s in range(len(poses)):
        for p in range(len(points)):
            x, y, z = carry(poses, s, 0, points, p)
            if interpolate(grid, x, y, z) < floors[p]:
                outside[s] = True
                break
    return outside


@kernel
def _stamp(grid: Grid, poses: Array, own: Grid) -> None:
    """Raise `grid` to a solid's `own` values, at each of `poses` (m, 4, 4)."""
    values = grid.values
    sizes = own.values.shape
    first = np.empty(3, dtype=np.intp)
    end = np.empty(3, dtype=np.intp)
    for f in poses:
        for axis in range(3):
            low = high = f[axis, 3] - grid.origin[axis]
            for side in range(3):
                near = f[axis, side] * own.origin[side]
                far = near + f[axis, side] * own.pitch * sizes[side]
                low += min(near, far)
                high += max(near, far)
            first[axis] = max(int(low / grid.pitch) + 1, 0)
            end[axis] = min(int(high / grid.pitch) + 1, values.shape[axis])
        for i in range(first[0], end[0]):
            x = grid.origin[0] + grid.pitch * i - f[0, 3]
            for j in range(first[1], end[1]):
                y = grid.origin[1] + grid.pitch * j - f[1, 3]
                for k in range(first[2], end[2]):
                    if values[i, j, k] < 255:
                        z = grid.origin[2] + grid.pitch * k - f[2, 3]
                        u = f[0, 0] * x + f[1, 0] * y + f[2, 0] * z
                        v = f[0, 1] * x + f[1, 1] * y + f[2, 1] * z
                        w = f[0, 2] * x + f[1, 2] * y + f[2, 2] * z
                        value = interpolate(own, u, v, w)
                        if value > values[i, j, k]:
                            values[i, j, k] = min(value + 0.5, 255.0)
