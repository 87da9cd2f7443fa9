"""The moving links and the held part, as points on their surfaces."""

import functools
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from cmax_ros.arm.geometry.convex import Mesh, areas
from cmax_ros.arm.geometry.meshes import hulls
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.robot import Link, Robot
from cmax_ros.arrays import Array, Indices, JointPath, Joints, Mask
from cmax_ros.compiled import borrowing

HELD_PART = "the held part"  # in place of a link's name
SPACING = 0.02  # between surface points, as a share of the arm's length
DIRECTIONS = 150  # from which a flat surface may meet a link
MOST_POINTS = 1500  # on one link's faces
FAR = 1e9  # m
STRETCH = 8  # rows of a path for which far points are ruled out together


@dataclass(frozen=True, eq=False)
class Solid:
    """A link or a part, in the chain's frame `joint`. Its points are about `spacing` m apart."""

    name: str
    joint: int
    pieces: list[Mesh]  # convex
    spacing: float

    @cached_property
    def vertices(self) -> Array:
        """The corners of its pieces, (v, 3)."""
        return np.vstack([vertices for vertices, _ in self.pieces])

    @cached_property
    def faces(self) -> tuple[Array, Array]:
        """Evenly spread points, and the outward normal at each. An edge may touch it there."""
        triangles = np.vstack([vertices[faces] for vertices, faces in self.pieces])
        normals = areas(triangles)
        sizes = np.linalg.norm(normals, axis=1)
        spacing = max(self.spacing, np.sqrt(sizes.sum() / MOST_POINTS))
        count = int(8 * sizes.sum() / spacing**2) + 8
        random = np.random.default_rng(0)
        chosen = random.choice(len(sizes), count, p=sizes / sizes.sum())
        points = np.einsum("pc,pci->pi", random.dirichlet(np.ones(3), count), triangles[chosen])
        kept = thinned(points, 0.75 * spacing)
        return points[kept], (normals / np.maximum(sizes, 1e-30)[:, None])[chosen[kept]]

    @cached_property
    def extremes(self) -> tuple[Array, Array]:
        """The point that a flat surface would meet from each direction, and those directions."""
        heights = np.linspace(-1, 1, DIRECTIONS + 2)[1:-1]
        angles = np.arange(DIRECTIONS) * np.pi * (3 - np.sqrt(5))
        rings = np.sqrt(1 - heights**2)
        ways = np.column_stack([rings * np.cos(angles), rings * np.sin(angles), heights])
        return self.vertices[(self.vertices @ ways.T).argmax(axis=0)], ways

    def outline(self, spacing: float) -> Array:
        """Return points at least `spacing` m apart, its outermost corners before any other."""
        corners = self.extremes[0]
        outermost = np.argsort(-np.linalg.norm(corners - corners.mean(axis=0), axis=1))
        points = np.vstack([corners[outermost], self.faces[0]])
        return points[thinned(points, spacing)]

    def distances(self, points: Array) -> Array:
        """Return how far each of `points` is outside, in m; negative inside, short at corners."""
        least = np.full(len(points), np.inf)
        points = np.column_stack([points, -np.ones(len(points))]).astype(np.float32)
        for planes in self.planes:
            for first in range(0, len(points), 1024):
                rows = slice(first, first + 1024)
                above = (planes.T @ points[rows].T).max(axis=0)
                least[rows] = np.minimum(least[rows], above)
        return least

    @cached_property
    def planes(self) -> list[Any]:
        """Each piece's bounding box and then its faces, as columns of a normal and a height."""
        pieces = []
        for vertices, faces in self.pieces:
            normals = areas(vertices[faces])
            sizes = np.linalg.norm(normals, axis=1)
            proper = sizes > 1e-6 * sizes.max()
            normals = np.vstack([np.eye(3), -np.eye(3), normals[proper] / sizes[proper, None]])
            heights = (vertices @ normals.T).max(axis=0)
            pieces.append(np.array([*normals.T, heights], dtype=np.float32))
        return pieces


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points that the chain carries: `points[i]` is fixed in frame `joints[i]`, which rise."""

    points: Array
    joints: Indices

    @classmethod
    def of(cls, solids: tuple[Solid, ...], points: list[Array]) -> "Cloud":
        """Gather the `points` of each of `solids`."""
        joints = np.repeat([solid.joint for solid in solids], [len(each) for each in points])
        return cls(np.vstack(points), joints)

    def at(self, frames: Array) -> Array:
        """Return the points, (..., p, 3), in the base's frame, given `frames` (..., n, 4, 4)."""
        placed = np.empty((*frames.shape[:-3], len(self.points), 3))
        for joint in np.unique(self.joints):
            frame = frames[..., joint, :3, :]
            own = self.joints == joint
            turned = self.points[own] @ frame[..., :3].swapaxes(-1, -2)
            placed[..., own, :] = turned + frame[..., None, :, 3]
        return placed

    def jacobians(self, robot: Robot, joints: Joints) -> Array:
        """Return each point's velocity for a unit rate of each joint, (p, 3, n)."""
        frames = robot.frames(joints)
        axes = frames[:, :3, 2]
        turning = np.cross(axes, self.at(frames)[:, None] - frames[:, :3, 3])
        columns = np.where(robot.prismatic[:, None], axes, turning)
        columns *= (np.arange(len(joints)) <= self.joints[:, None])[:, :, None]
        return columns.transpose(0, 2, 1)


@functools.lru_cache(maxsize=64)
def solids(robot: Robot, load: Part | None) -> tuple[Solid, ...]:
    """Return what moves, base first. The fingers are open, as they are for the checker."""
    if load is None:
        moving = sorted((link for link in robot.links() if link.joint >= 0), key=lambda x: x.joint)
        return tuple(_solid(robot, link) for link in moving)
    part = Link(HELD_PART, len(robot.joint_names) - 1, (load.at(robot.chain.tool),))
    return (*solids(robot, None), _solid(robot, part))


@functools.lru_cache(maxsize=64)
def gripping(robot: Robot, load: Part | None) -> tuple[Solid, ...]:
    """Return the `solids` as they can be touched: with the fingers closed on `load`."""
    if load is None or (gripper := robot.gripper) is None:
        return solids(robot, load)
    links = robot.links(gripper.position(load.width))
    fingers = {link.name: _solid(robot, link) for link in links if link.name in gripper.fingers}
    return tuple(fingers.get(each.name, each) for each in solids(robot, load))


@functools.lru_cache(maxsize=64)
def outline(robot: Robot, load: Part | None, share: float) -> Cloud:
    """Return points all over what moves, at least `share` of the arm's length apart."""
    moving = solids(robot, load)
    return Cloud.of(moving, [_outline(solid, share * arm_length(robot)) for solid in moving])


def inside(robot: Robot, load: Part | None, path: JointPath, points: Array, depth: float) -> Mask:
    """Say which of `points`, in the base's frame, are `depth` m inside the arm along `path`."""
    found = np.full((1, len(points)), float(depth))
    return np.asarray(_deepened(found, robot, load, path, points, depth, depth)[0] > depth)


def depths(robot: Robot, load: Part | None, path: JointPath, points: Array, least: float) -> Array:
    """Return how far each of `points` is inside the arm at each row of `path`, (m, p), in m.

    No answer is below `least`, which may be negative. The nearer it is to zero, the quicker.
    """
    found = np.full((len(path), len(points)), float(least))
    return _deepened(found, robot, load, path, points, least, FAR)


def arm_length(robot: Robot) -> float:
    """Return the m from the second joint to the tool, link by link: 1.1 for a Panda."""
    offsets = [*robot.chain.origins[2:, :3, 3], robot.chain.tool[:3, 3]]
    return max(float(np.linalg.norm(offsets, axis=1).sum()), 0.3)


def thinned(points: Array, spacing: float) -> Indices:
    """Return the indices of `points` that are `spacing` from every earlier one that is kept."""
    free = np.ones(len(points), dtype=bool)
    tree = KDTree(points)
    kept = []
    for index in range(len(points)):
        if free[index]:
            kept.append(index)
            free[tree.query_ball_point(points[index], spacing)] = False
    return np.array(kept)


def _deepened(
    found: Array,
    robot: Robot,
    load: Part | None,
    path: JointPath,
    points: Array,
    least: float,
    enough: float,
) -> Array:
    """Raise `found`, which has a row for each of `path` or one for all, but not past `enough`."""
    frames = robot.frames(path)
    points = np.ascontiguousarray(points, dtype=float)
    near = np.empty(len(points), dtype=np.intp)
    for solid in solids(robot, load):
        for planes in solid.planes:
            _deepen(
                found, frames, solid.joint, planes, points, max(-least, 0.0), float(enough), near
            )
    return found


def _deepen_in_piece(
    found: Array,
    frames: Array,
    j: int,
    planes: Array,
    points: Array,
    reach: float,
    enough: float,
    near: Indices,
) -> None:
    """Raise `found` to the depths in one piece, which frame `j` carries. `near` is to work in."""
    u = (planes[3, 0] - planes[3, 3]) / 2
    v = (planes[3, 1] - planes[3, 4]) / 2
    w = (planes[3, 2] - planes[3, 5]) / 2
    radius = np.sqrt((planes[3, 0] - u) ** 2 + (planes[3, 1] - v) ** 2 + (planes[3, 2] - w) ** 2)
    radius += np.sqrt(3) * reach
    for first in range(0, len(frames), STRETCH):
        rows = range(first, min(first + STRETCH, len(frames)))
        count = len(points)
        for axis in range(3):
            low = FAR
            high = -FAR
            for s in rows:
                f = frames[s, j, axis]
                centre = f[0] * u + f[1] * v + f[2] * w + f[3]
                low = min(low, centre - radius)
                high = max(high, centre + radius)
            kept = 0
            for i in range(count):
                p = near[kept] = near[i] if axis else i
                kept += (points[p, axis] > low) & (points[p, axis] < high)
            count = kept
        for s in rows:
            f = frames[s, j]
            row = found[min(s, len(found) - 1)]
            for p in near[:count]:
                if row[p] > enough:
                    continue
                a = points[p, 0] - f[0, 3]
                b = points[p, 1] - f[1, 3]
                c = points[p, 2] - f[2, 3]
                x = f[0, 0] * a + f[1, 0] * b + f[2, 0] * c
                y = f[0, 1] * a + f[1, 1] * b + f[2, 1] * c
                z = f[0, 2] * a + f[1, 2] * b + f[2, 2] * c
                depth = FAR
                for k in range(planes.shape[1]):
                    below = planes[3, k] - planes[0, k] * x - planes[1, k] * y - planes[2, k] * z
                    depth = min(depth, below)
                    if depth <= row[p]:
                        break
                row[p] = max(row[p], depth)


_deepen = borrowing(_deepen_in_piece, fastmath=True)
_outline = functools.lru_cache(maxsize=1024)(Solid.outline)


def _solid(robot: Robot, link: Link) -> Solid:
    pieces = [piece for shape in link.shapes for piece in hulls(shape)]
    return Solid(link.name, link.joint, pieces, SPACING * arm_length(robot))
