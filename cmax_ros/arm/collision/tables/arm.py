"""Describe a robot, and the part it holds, to the kernels."""

import functools
import itertools
from itertools import combinations, product
from typing import Any

import numpy as np

from cmax_ros.arm.collision.kernels import layout
from cmax_ros.arm.collision.kernels.layout import BODIES, MAX_JOINTS, SKIN, table
from cmax_ros.arm.collision.tables.reach import reach
from cmax_ros.arm.collision.tables.self_pairs import Piece, pair_tables
from cmax_ros.arm.collision.tables.spheres import cover, enclosing_ball
from cmax_ros.arm.geometry.meshes import grown, hulls
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.robot import Link, Robot
from cmax_ros.arrays import Array
from cmax_ros.errors import InputError

_PART = "the held part"  # in place of a link's name


@functools.lru_cache(maxsize=64)
def arm_tables(robot: Robot, held: Part | None, gripper_position: float | None) -> dict[str, bytes]:
    """Return the tables that do not depend on the scene. Body 0 is the base."""
    count = len(robot.joint_names)
    if count > MAX_JOINTS:
        raise InputError(f"{robot.name} has {count} joints; at most {MAX_JOINTS} are supported")
    bodies, padded = _pieces(robot, held, gripper_position)
    contents = {
        "joints": _joint_table(robot, padded),
        "gravity": table("gravity", [(robot.dynamics.gravity, robot.dynamics.payload_centre)]),
        **_solid_tables(padded, _rows(bodies, padded)),
    }
    exempt = robot.disabled | {frozenset((_PART, link)) for link in robot.touch_links}
    candidates = {
        (inner, outer): [
            (a, b)
            for a, b in product(bodies[inner], bodies[outer])
            if frozenset((a.link, b.link)) not in exempt
        ]
        for inner, outer in combinations(range(count + 1), 2)
    }
    return contents | pair_tables(robot, contents, candidates)


def piece_names(robot: Robot, held: Part | None, gripper_position: float | None) -> list[str]:
    """Return the link of each row in the table of pieces."""
    return [piece.link for piece in _rows(*_pieces(robot, held, gripper_position))]


def _pieces(
    robot: Robot, held: Part | None, gripper_position: float | None
) -> tuple[list[list[Piece]], list[list[Piece]]]:
    """Return each body's pieces as the arm meets them, and as the scene does: with padding."""
    count = len(robot.joint_names)
    links = robot.links(gripper_position)
    padding = {link.name: robot.tree.bodies[link.name].padding for link in links}
    if held is not None:
        links.append(Link(_PART, count - 1, (held.at(robot.chain.tool),)))
    solids = [
        (link, vertices)
        for link in sorted(links, key=lambda link: link.joint)
        for shape in link.shapes
        for vertices, _ in hulls(shape)
    ]
    bare: list[list[Piece]] = [[] for _ in range(count + 1)]
    padded: list[list[Piece]] = [[] for _ in range(count + 1)]
    spare_rows = itertools.count(len(solids))
    for index, (link, vertices) in enumerate(solids):
        outer = inner = Piece(index, link.name, vertices)
        if margin := padding.get(link.name):
            outer = Piece(index, link.name, grown(vertices, margin))
            inner = Piece(next(spare_rows), link.name, vertices)
        bare[link.joint + 1].append(inner)
        padded[link.joint + 1].append(outer)
    return bare, padded


def _rows(bare: list[list[Piece]], padded: list[list[Piece]]) -> list[Piece]:
    unique = {piece.index: piece for body in (*bare, *padded) for piece in body}
    return [unique[index] for index in sorted(unique)]


def _joint_table(robot: Robot, bodies: list[list[Piece]]) -> bytes:
    dynamics = robot.dynamics
    bounds = np.zeros((len(bodies) - 1, BODIES))
    for body, pieces in enumerate(bodies):
        bounds[:, body] = reach(robot, _points(pieces), body, 0)
    columns = layout.frame(robot.chain.origins), robot.prismatic, dynamics.masses, dynamics.centres
    return table("joints", list(zip(*columns, bounds.reshape(len(bounds), 2, -1), strict=True)))


def _points(pieces: list[Piece]) -> Array:
    return np.vstack([piece.vertices for piece in pieces] or [np.zeros(3)])


def _solid_tables(bodies: list[list[Piece]], rows: list[Piece]) -> dict[str, bytes]:
    body_rows: list[tuple[Any, ...]] = []
    piece_rows: list[tuple[Any, ...]] = []
    sphere_rows: list[tuple[Any, ...]] = []
    vertex_rows = layout.VertexRows()
    first = 0
    for pieces in bodies:
        body_rows.append((*_ball(_points(pieces)), first, first + len(pieces)))
        first += len(pieces)
    for piece in rows:
        balls = cover(piece.vertices)
        run = len(sphere_rows), len(sphere_rows) + len(balls)
        piece_rows.append((*_ball(piece.vertices), *run, *vertex_rows.add(piece.vertices)))
        sphere_rows += [(ball[:3], ball[3], ball[4]) for ball in balls]
    return {
        "bodies": table("bodies", body_rows),
        "pieces": table("pieces", piece_rows),
        "spheres": table("spheres", sphere_rows),
        "piece_vertices": bytes(vertex_rows.content),
    }


def _ball(points: Array) -> tuple[Array, float]:
    centre, radius = enclosing_ball(points)
    return centre, radius + SKIN
