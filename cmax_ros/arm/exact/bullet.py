"""PyBullet as the exact model, with edges checked by conservative advancement.

Two bodies a distance d apart, whose points approach by at most s over the whole edge, cannot
meet within the next d / s of it. Each pair is measured again only when that share has passed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from cmax_ros.arm.exact.bodies import load_body, load_shape, pybullet
from cmax_ros.arm.exact.model import PART, RESOLUTION, RESTING, ExactModel, levers
from cmax_ros.arm.meshes import hulls
from cmax_ros.arm.poses import quaternion
from cmax_ros.arm.robot import Robot
from cmax_ros.arm.shapes import Part, Shape
from cmax_ros.arrays import Array, Joints

__all__ = ["BulletModel", "load_body", "load_shape", "pybullet"]

_MARGIN = 0.001  # m that PyBullet adds around every mesh
_HORIZON = 0.1  # m; PyBullet is asked only about bodies whose bounds are nearer


@dataclass(frozen=True, eq=False)
class _Solid:
    """A link, the part or a piece of an obstacle, with a box around it in its frame."""

    name: str
    body: int
    link: int
    frame: int  # of the chain; -1 is the base
    centre: Array
    half: Array
    margin: float
    levers: Array


class BulletModel(ExactModel):
    """A private PyBullet world that is posed and measured, never stepped."""

    def __init__(self, robot: Robot, obstacles: Sequence[Shape]) -> None:
        self._robot = robot
        self._client = pybullet.connect(pybullet.DIRECT)
        self._body = load_body(self._client, robot)
        self._links = {
            link.name: self._solid(
                self._body.id, self._body.links[link.name], link.joint, link.shapes
            )
            for link in robot.links()
        }
        self._own_pairs = [
            (b, a) if a.frame < b.frame else (a, b)
            for a, b in combinations(self._links.values(), 2)
            if a.frame != b.frame and {a.name, b.name} not in robot.disabled
        ]
        self._parts: dict[tuple[float, ...], _Solid] = {}
        self._scene = self._load(obstacles)

    def set_obstacles(self, obstacles: Sequence[Shape]) -> None:
        self._remove(self._scene)
        self._scene = self._load(obstacles)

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
        added = self._load(extra)
        try:
            scene = self._scene + added
            moving = [link for link in self._links.values() if link.frame >= 0]
            pairs = self._own_pairs + [(link, solid) for link in moving for solid in scene]
            slack = [0.0] * len(pairs)
            part = self._part(held) if held else None
            if part:
                arm = [v for k, v in self._links.items() if k not in self._robot.touch_links]
                pairs += [(part, solid) for solid in arm + scene]
                slack += [0.0] * len(arm) + [RESTING * touching] * len(scene)
            table = _Pairs(pairs, np.array(slack))
            for start, end in edges:
                yield self._advance(start, end, table, part) if pairs else None
        finally:
            self._remove(added)

    def _advance(
        self, start: Joints, end: Joints, pairs: "_Pairs", part: _Solid | None
    ) -> tuple[str, str] | None:
        speeds = pairs.levers @ np.abs(end - start) + 1e-12
        due = np.zeros(len(speeds))  # the share of the edge up to which each pair is clear
        share = 0.0
        while True:
            q = start + share * (end - start)
            frames = np.concatenate([self._robot.frames(q), np.eye(4)[None]])
            gaps = pairs.lower_bounds(frames)
            due = np.maximum(due, share + (gaps > RESOLUTION) * gaps / speeds)
            # Pairs that will be due soon are measured now, which saves posing the arm again.
            near = np.flatnonzero((due - share) * speeds < _HORIZON / 10)
            near = near[(due[near] <= 1.0) | (share == 1.0)]
            if len(near):
                self.pose(q)
                if part:
                    tool = frames[-2] @ self._robot.chain.tool
                    pybullet.resetBasePositionAndOrientation(
                        part.body, tool[:3, 3], quaternion(tool), physicsClientId=self._client
                    )
            for i in near:
                one, other = pairs.solids[i]
                gap = self._gap(one, other, _HORIZON) + pairs.slack[i]
                if gap < 0:
                    return one.name, other.name
                due[i] = share + max(gap, RESOLUTION) / speeds[i]
            if share == 1.0:
                return None
            share = min(due.min(), 1.0)

    def _gap(self, one: _Solid, other: _Solid, horizon: float) -> float:
        points = pybullet.getClosestPoints(
            one.body, other.body, horizon, one.link, other.link, physicsClientId=self._client
        )
        return min([horizon, *(point[8] + one.margin + other.margin for point in points)])

    def _solid(self, body: int, link: int, frame: int, shapes: Sequence[Shape]) -> _Solid:
        points = np.vstack([vertices for shape in shapes for vertices, _ in hulls(shape)])
        margin = _MARGIN * all(shape.kind == "mesh" for shape in shapes)
        low, high = points.min(axis=0), points.max(axis=0)
        reach = levers(self._robot, frame, shapes)
        centre, half = (low + high) / 2, (high - low) / 2
        return _Solid(shapes[0].name, body, link, frame, centre, half, margin, reach)

    def _part(self, part: Part) -> _Solid:
        if part.size not in self._parts:
            [body] = load_shape(self._client, part.at(np.eye(4)))
            shape = Shape(PART, "box", np.array(part.size), self._robot.chain.tool)
            self._parts[part.size] = self._solid(body, -1, len(self._body.arm) - 1, [shape])
        return self._parts[part.size]

    def _load(self, shapes: Sequence[Shape]) -> list[_Solid]:
        solids = []
        still = np.zeros(len(self._body.arm))
        for shape in shapes:
            margin = _MARGIN * (shape.kind == "mesh")
            for body, (points, _) in zip(
                load_shape(self._client, shape), hulls(shape), strict=True
            ):
                low, high = points.min(axis=0), points.max(axis=0)
                centre, half = (low + high) / 2, (high - low) / 2
                solids.append(_Solid(shape.name, body, -1, -1, centre, half, margin, still))
        return solids

    def _remove(self, solids: Sequence[_Solid]) -> None:
        for solid in solids:
            pybullet.removeBody(solid.body, physicsClientId=self._client)


class _Pairs:
    """Pairs of solids as arrays. The first of each is the farther along the arm."""

    def __init__(self, solids: list[tuple[_Solid, _Solid]], slack: Array) -> None:
        self.solids, self.slack = solids, slack
        # Joints that carry both solids do not change the distance between them.
        self.levers = np.array([a.levers * (b.levers == 0) for a, b in solids])
        self._frames = np.array([(a.frame, b.frame) for a, b in solids]).T
        self._centres = np.array([(*a.centre, 1.0) for a, _ in solids])
        self._radii = np.linalg.norm(np.reshape([a.half for a, _ in solids], (-1, 3)), axis=1)
        self._middles = np.array([b.centre for _, b in solids])
        self._halves = np.array([b.half for _, b in solids])

    def lower_bounds(self, frames: Array) -> Array:
        """Return the distance from a ball around each first solid to the second's box."""
        centres = np.einsum("kij,kj->ki", frames[self._frames[0], :3], self._centres)
        seats = frames[self._frames[1], :3]
        local = np.einsum("kji,kj->ki", seats[:, :, :3], centres - seats[:, :, 3])
        outside = np.maximum(np.abs(local - self._middles) - self._halves, 0.0)
        return np.linalg.norm(outside, axis=1) - self._radii
