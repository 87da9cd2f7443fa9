"""Test the stretches of a probe against the obstacles."""

from typing import Any

from cmax_ros.arm.collision.kernels import layout
from cmax_ros.arm.collision.kernels.geometry import (
    Vector,
    box_distance,
    box_gaps,
    cylinder_distance,
    enclose,
    place,
    relative,
    unplace,
)
from cmax_ros.arm.collision.kernels.layout import Pointer, Record
from cmax_ros.arm.collision.kernels.probe import BLOCKED, Probe, needed_gap, signed, travel
from cmax_ros.arm.collision.kernels.settling import SCENE, settle
from cmax_ros.arm.collision.simd.lanes import below, inner, lowest_bit, minimum, spread
from cmax_ros.arm.collision.simd.tracing import WIDTH, Lanes

FEW_BLOCKS = 3


@inner
def _obstacle_distance(obstacle: Record, point: Vector) -> Lanes:
    """Return the distance to a point in the obstacle's frame; to a hull, only from its box."""
    if obstacle.kind == layout.CYLINDER:
        return cylinder_distance(obstacle.half, point)
    return box_distance(obstacle.half, point) - obstacle.margin


@inner
def _against_obstacle(
    probe: Probe, body: int, index: int, needed: Lanes, live: int, clearance: float
) -> int:
    handle = probe.handle
    obstacle = layout.obstacles(handle)[index]
    whole = layout.bodies(handle)[body]
    pieces = layout.pieces(handle)
    spheres = layout.spheres(handle)
    pose = relative(obstacle.pose, probe.frames[body])
    outcome = 0
    for p in range(whole.first, whole.end):
        piece = pieces[p]
        distance = _obstacle_distance(obstacle, place(pose, piece.centre))
        if not below(distance, needed + piece.radius):
            continue
        gap = core_gap = spread(1e9)
        for s in range(piece.first, piece.end):
            distance = _obstacle_distance(obstacle, place(pose, spheres[s].centre))
            gap = minimum(gap, distance - spheres[s].radius)
            core_gap = minimum(core_gap, distance - spheres[s].core)
        doubts = below(gap, needed) & live
        if doubts:
            if obstacle.kind != layout.HULL and below(core_gap, clearance):
                return BLOCKED
            outcome |= settle(probe, body, piece, signed(SCENE), index, gap, doubts, clearance)
            if outcome == BLOCKED:
                return BLOCKED
    return outcome


@inner
def _obstacles_near(handle: Pointer, group: int, box: Any) -> int:
    """Return a bit for each of a group's 64 obstacles whose box overlaps `box`."""
    blocks = layout.blocks(handle)
    near = 0
    candidates = (1 << len(blocks)) - 1  # testing a few blocks is quicker than choosing among them
    if len(blocks) > FEW_BLOCKS:
        candidates = below(box_gaps(layout.groups(handle)[group].corners, box), 0.0)
    while candidates:
        block = lowest_bit(candidates)
        candidates &= candidates - 1
        near |= below(box_gaps(blocks[WIDTH * group + block].corners, box), 0.0) << WIDTH * block
    return near


@inner
def scene_contacts(probe: Probe, suspects: int, live: int, clearance: float) -> int:
    """Test the bodies with a bit in `suspects`. Return BLOCKED, or the bits still in doubt."""
    handle = probe.handle
    bodies = layout.bodies(handle)
    obstacles = layout.obstacles(handle)
    first = signed(layout.rules(handle)[0].first_body)
    doubtful = 0
    for body in range(len(bodies) - 1, first - 1, -1):  # the tool's end is the likeliest to hit
        if not suspects >> body & 1:
            continue
        needed = needed_gap(clearance, travel(probe, 0, body))
        centre = probe.centres[body]
        radius = needed + bodies[body].radius
        box = enclose(centre, radius)
        for group in range(len(layout.groups(handle))):
            near = _obstacles_near(handle, group, box)
            while near:
                index = WIDTH * WIDTH * group + lowest_bit(near)
                near &= near - 1
                local = unplace(obstacles[index].pose, centre)
                if below(_obstacle_distance(obstacles[index], local), radius):
                    outcome = _against_obstacle(probe, body, index, needed, live, clearance)
                    if outcome == BLOCKED:
                        return BLOCKED
                    doubtful |= outcome << body
    return doubtful
