"""PyBullet as the exact model, with edges checked by conservative advancement.

Two bodies a distance d apart, whose points approach by at most s over the whole edge, cannot
meet within the next d / s of it. Each pair is measured again only when that share has passed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from cmax_ros.arm.exact.bodies import load_body, load_piece, pybullet
from cmax_ros.arm.exact.model import PART, RESOLUTION, RESTING, ExactModel, levers
from cmax_ros.arm.meshes import hulls
from cmax_ros.arm.poses import quaternion
from cmax_ros.arm.robot import Robot
from cmax_ros.arm.shapes import Part, Shape
from cmax_ros.arrays import Array, Joints

_MARGIN = 0.001  # m that PyBullet adds around the meshes of a URDF
_HORIZON = 0.1  # m; larger distances are not measured
_SOON = 0.01  # m; a pair this near to being due is measured now, which saves posing the arm again
_MAX_BODIES = 1000  # PyBullet never frees a shape, so the world starts afresh after this many


@dataclass(frozen=True, eq=False)
class _Solid:
    """A link, the held part or a convex piece of an obstacle."""

    shape: Shape
    points: Array  # its corners, in its frame
    frame: int  # of the chain; -1 is the base
    levers: Array
    link: int | None = None  # PyBullet's index, for a link
    margin: float = 0.0


class _Pairs:
    """The pairs to check, as arrays of indices into `solids`. The first of each moves."""

    def __init__(self, solids: list[_Solid], pairs: list[tuple[int, int, float]]) -> None:
        self.solids = solids
        table = np.reshape(pairs, (-1, 3))
        self.first, self.second = table[:, :2].T.astype(int)
        self.slack = table[:, 2]  # m of overlap that is allowed
        own = np.array([solid.levers for solid in solids])
        self.levers = own[self.first] * (
            own[self.second] == 0
        )  # joints that carry both add nothing
        low = np.array([solid.points.min(axis=0) for solid in solids])
        high = np.array([solid.points.max(axis=0) for solid in solids])
        self._centres, self._halves = (low + high) / 2, (high - low) / 2
        self._radii = np.linalg.norm(self._halves, axis=1)
        self._frames = np.array([solid.frame for solid in solids])

    def lower_bounds(self, frames: Array, rows: Array) -> Array:
        """Return the distance from a ball around each first solid to a box around the second."""
        first, second = self.first[rows], self.second[rows]
        own, other = frames[self._frames[first], :3], frames[self._frames[second], :3]
        centres = np.einsum("kij,kj->ki", own[..., :3], self._centres[first]) + own[..., 3]
        local = np.einsum("kji,kj->ki", other[..., :3], centres - other[..., 3])
        outside = np.maximum(np.abs(local - self._centres[second]) - self._halves[second], 0.0)
        return np.linalg.norm(outside, axis=1) - self._radii[first]


class BulletModel(ExactModel):
    """A private PyBullet world that is posed and measured, never stepped."""

    def __init__(self, robot: Robot, obstacles: Sequence[Shape]) -> None:
        self._robot = robot
        self._client = pybullet.connect(pybullet.DIRECT)
        self._body = load_body(self._client, robot)
        self._bodies: dict[_Solid, int] = {}  # made when something first comes near
        self._links = {
            link.name: replace(
                self._carried(link.joint, link.shapes),
                link=self._body.links[link.name],
                margin=_MARGIN * all(shape.kind == "mesh" for shape in link.shapes),
            )
            for link in robot.links()
        }
        self._parts: dict[Part, _Solid] = {}
        self.set_obstacles(obstacles)

    def set_obstacles(self, obstacles: Sequence[Shape]) -> None:
        self._scene = self._fixed(obstacles)
        self._tables: dict[tuple[Part | None, bool], _Pairs] = {}

    def close(self) -> None:
        if self._client >= 0:
            pybullet.disconnect(self._client)
        self._client = -1

    def pose(self, q: Joints) -> None:
        """Put the arm at `q`."""
        pybullet.resetJointStatesMultiDof(
            self._body.id, self._body.arm, q[:, None].tolist(), physicsClientId=self._client
        )

    def gap(self, one: str, other: str, horizon: float) -> float:
        """Return the distance between two links as last posed, or `horizon` if that is less."""
        return self._gap(self._links[one], self._links[other], horizon)

    def _sweep(
        self,
        edges: list[tuple[Joints, Joints]],
        held: Part | None,
        touching: bool,
        extra: Sequence[Shape],
    ) -> Iterator[tuple[str, str] | None]:
        if len(self._bodies) > _MAX_BODIES:
            pybullet.resetSimulation(physicsClientId=self._client)
            self._body, self._bodies = load_body(self._client, self._robot), {}
        if held and held not in self._parts:
            shape = replace(held.at(self._robot.chain.tool), name=PART)
            self._parts[held] = self._carried(len(self._body.arm) - 1, [shape])
        part = self._parts[held] if held else None
        if (held, touching) not in self._tables:
            self._tables[held, touching] = self._pairs(part, touching, self._scene, own=True)
        tables = [self._tables[held, touching]]
        if extra:
            tables.append(self._pairs(part, touching, self._fixed(extra), own=False))
        for start, end in edges:
            hits = (self._advance(start, end, pairs, part) for pairs in tables)
            yield next(filter(None, hits), None)

    def _pairs(self, part: _Solid | None, touching: bool, scene: list[_Solid], own: bool) -> _Pairs:
        """Pair all that moves with `scene` and, if `own`, with the arm itself."""
        arm = [*self._links.values(), *([part] if part else [])]
        pairs = [
            (i, len(arm) + j, RESTING * (touching and solid is part))
            for i, solid in enumerate(arm)
            if solid.frame >= 0
            for j in range(len(scene))
        ]
        for i, j in combinations(range(len(arm) * own), 2):
            i, j = (j, i) if arm[i].frame < arm[j].frame else (i, j)
            one, other = arm[i].shape.name, arm[j].shape.name
            touches = arm[i] is part and other in self._robot.touch_links
            if arm[i].frame != arm[j].frame and not touches:
                pairs += [] if {one, other} in self._robot.disabled else [(i, j, 0.0)]
        return _Pairs(arm + scene, pairs)

    def _advance(
        self, start: Joints, end: Joints, pairs: _Pairs, part: _Solid | None
    ) -> tuple[str, str] | None:
        speeds = pairs.levers @ np.abs(end - start) + 1e-12
        due = np.zeros(len(speeds))  # the share of the edge up to which each pair is clear
        waiting, share = np.arange(len(speeds)), 0.0
        while len(waiting):
            q = start + share * (end - start)
            frames = np.concatenate([self._robot.frames(q), np.eye(4)[None]])
            rows = waiting[(due[waiting] - share) * speeds[waiting] < _SOON]
            gaps = pairs.lower_bounds(frames, rows)
            near = np.flatnonzero(gaps < np.minimum(2 * _SOON, (1 - share) * speeds[rows] + 1e-9))
            if len(near):
                self.pose(q)
                self._hold(part, frames[-2] @ self._robot.chain.tool)
            for k, row in zip(near, rows[near], strict=True):
                one, other = pairs.solids[pairs.first[row]], pairs.solids[pairs.second[row]]
                gaps[k] = self._gap(one, other, _HORIZON) + pairs.slack[row]
                if gaps[k] < 0:
                    return one.shape.name, other.shape.name
            due[rows] = share + gaps / speeds[rows]
            waiting = waiting[(due[waiting] < 1.0) & (share < 1.0)]
            earliest = np.maximum(due[waiting], share + RESOLUTION / speeds[waiting])
            share = earliest.min(initial=1.0)
        return None

    def _hold(self, part: _Solid | None, tool: Array) -> None:
        if part:
            pybullet.resetBasePositionAndOrientation(
                self._locate(part)[0], tool[:3, 3], quaternion(tool), physicsClientId=self._client
            )

    def _gap(self, one: _Solid, other: _Solid, horizon: float) -> float:
        (a, link_a), (b, link_b) = self._locate(one), self._locate(other)
        points = pybullet.getClosestPoints(
            a, b, horizon, link_a, link_b, physicsClientId=self._client
        )
        return min([horizon, *(point[8] + one.margin + other.margin for point in points)])

    def _locate(self, solid: _Solid) -> tuple[int, int]:
        """Return PyBullet's body and link."""
        if solid.link is not None:
            return self._body.id, solid.link
        if solid not in self._bodies:
            body = self._bodies[solid] = load_piece(self._client, solid.shape, solid.points)
            pybullet.changeDynamics(body, -1, collisionMargin=0.0, physicsClientId=self._client)
        return self._bodies[solid], -1

    def _carried(self, frame: int, shapes: Sequence[Shape]) -> _Solid:
        points = np.vstack([points for shape in shapes for points, _ in hulls(shape)])
        return _Solid(shapes[0], points, frame, levers(self._robot, frame, shapes))

    def _fixed(self, shapes: Sequence[Shape]) -> list[_Solid]:
        still = np.zeros(len(self._body.arm))
        return [_Solid(shape, points, -1, still) for shape in shapes for points, _ in hulls(shape)]
