"""Describe a robot, and the part it holds, to the kernels."""

import functools
from itertools import combinations, product
from typing import Any

import numpy as np

from cmax_ros.arm.collision.kernels import layout
from cmax_ros.arm.collision.kernels.layout import BODIES, MAX_JOINTS, SKIN, table
from cmax_ros.arm.collision.tables.reach import reach
from cmax_ros.arm.collision.tables.self_pairs import Piece, pair_tables
from cmax_ros.arm.collision.tables.spheres import cover, enclosing_ball
from cmax_ros.arm.geometry.meshes import hulls
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.robot import Link, Robot
from cmax_ros.arrays import Array
from cmax_ros.errors import InputError

_PART = ""  # in place of a link's name


@functools.lru_cache(maxsize=64)
def arm_tables(robot: Robot, held: Part | None, gripper_position: float | None) -> dict[str, bytes]:
    """Return the tables that do not depend on the scene. Body 0 is the base."""
    count = len(robot.joint_names)
    chain = robot.chain
    if count > MAX_JOINTS:
        raise InputError(f"{robot.name} has {count} joints; at most {MAX_JOINTS} are supported")
    links = robot.links(gripper_position)
    if held is not None:
        links.append(Link(_PART, count - 1, (held.at(chain.tool),)))
    bodies: list[list[Piece]] = [[] for _ in range(count + 1)]
    for link in sorted(links, key=lambda link: link.joint):
        for vertices, _ in (hull for shape in link.shapes for hull in hulls(shape)):
            bodies[link.joint + 1].append(Piece(sum(map(len, bodies)), link.name, vertices))

    contents = {
        "joints": _joint_table(robot, bodies),
        "gravity": table("gravity", [(robot.dynamics.gravity, robot.dynamics.payload_centre)]),
        **_solid_tables(bodies),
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


def _joint_table(robot: Robot, bodies: list[list[Piece]]) -> bytes:
    dynamics = robot.dynamics
    bounds = np.zeros((len(bodies) - 1, BODIES))
    for body, pieces in enumerate(bodies):
        bounds[:, body] = reach(robot, _points(pieces), body, 0)
    columns = layout.frame(robot.chain.origins), robot.prismatic, dynamics.masses, dynamics.centres
    return table("joints", list(zip(*columns, bounds.reshape(len(bounds), 2, -1), strict=True)))


def _points(pieces: list[Piece]) -> Array:
    return np.vstack([piece.vertices for piece in pieces] or [np.zeros(3)])


def _solid_tables(bodies: list[list[Piece]]) -> dict[str, bytes]:
    body_rows: list[tuple[Any, ...]] = []
    piece_rows: list[tuple[Any, ...]] = []
    sphere_rows: list[tuple[Any, ...]] = []
    vertex_rows = layout.VertexRows()
    for pieces in bodies:
        body_rows.append((*_ball(_points(pieces)), len(piece_rows), len(piece_rows) + len(pieces)))
        for piece in pieces:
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
