"""Test the stretches of a probe for contact between the arm's own links and its part."""

import math

import numpy as np

from cmax_ros.arm.collision.kernels import layout
from cmax_ros.arm.collision.kernels.geometry import dot, minus, norm, place, relative
from cmax_ros.arm.collision.kernels.layout import MAP_CELLS, Record
from cmax_ros.arm.collision.kernels.probe import BLOCKED, Probe, needed_gap, signed, travel
from cmax_ros.arm.collision.kernels.settling import settle
from cmax_ros.arm.collision.simd.lanes import below, inner, lane, minimum, spread
from cmax_ros.arm.collision.simd.tracing import WIDTH, Lanes

LAST_CELL = MAP_CELLS - 1
SELF_SHARE = 0.5  # of the clearance, kept between the arm's own links


@inner
def _against_body(probe: Probe, pair: Record, slack: Lanes, live: int, wanted: float) -> int:
    handle = probe.handle
    pieces = layout.pieces(handle)
    spheres = layout.spheres(handle)
    pairs = layout.piece_pairs(handle)
    pose = relative(probe.frames[pair.inner], probe.frames[pair.outer])
    outcome = 0
    for p in range(pair.first, pair.end):
        fixed = pieces[pairs[p].inner]
        moving = pieces[pairs[p].outer]
        clearance = min(wanted, pairs[p].most_clearance)
        needed = needed_gap(clearance, slack)
        apart = norm(minus(place(pose, moving.centre), fixed.centre))
        if not below(apart, needed + (fixed.radius + moving.radius)):
            continue
        gap = core_gap = spread(1e9)
        for s in range(moving.first, moving.end):
            centre = place(pose, spheres[s].centre)
            radius = spheres[s].radius
            if below(norm(minus(centre, fixed.centre)), needed + (fixed.radius + radius)):
                for t in range(fixed.first, fixed.end):
                    apart = norm(minus(centre, spheres[t].centre))
                    gap = minimum(gap, apart - (radius + spheres[t].radius))
                    core_gap = minimum(core_gap, apart - (spheres[s].core + spheres[t].core))
        doubts = below(gap, needed) & live
        if doubts:
            if below(core_gap, clearance):
                return BLOCKED
            body = signed(pair.outer)
            viewer = signed(pair.inner)
            other = signed(pairs[p].inner)
            outcome |= settle(probe, body, moving, viewer, other, gap, doubts, clearance)
            if outcome == BLOCKED:
                return BLOCKED
    return outcome


@inner
def _cells_crossed(
    probe: Probe, chart: Record, axis: int, middle: float, half: float
) -> tuple[int, int]:
    step = probe.step[chart.joints[axis]]
    value = probe.start[chart.joints[axis]] + middle * step
    first = math.floor((value - half * abs(step)) * chart.scales[axis])
    last = math.floor((value + half * abs(step)) * chart.scales[axis])
    return first, min(last - first + 1, MAP_CELLS)


@inner
def _may_touch(probe: Probe, chart: Record, middle: float, half: float) -> bool:
    """Look a stretch of the edge up in a pair's map."""
    first_row, rows = _cells_crossed(probe, chart, 0, middle, half)
    first_column, columns = _cells_crossed(probe, chart, 1, middle, half)
    bits = 0
    for row in range(first_row, first_row + rows):
        bits |= chart.touching[row & LAST_CELL]
    shift = first_column & LAST_CELL
    rolled = np.uint64(bits) >> np.uint64(shift) | np.uint64(bits << (-shift & LAST_CELL))
    return bool(rolled << np.uint64(MAP_CELLS - columns))


@inner
def _mapped_as_touching(probe: Probe, chart: Record, lanes: int) -> int:
    if not _may_touch(probe, chart, 0.5, 0.5):
        return 0
    for k in range(WIDTH):
        if not _may_touch(probe, chart, lane(probe.middle[0], k), lane(probe.half[0], k)):
            lanes &= ~(1 << k)
    return lanes


@inner
def self_contacts(probe: Probe, suspects: int, live: int, clearance: float) -> int:
    """Test each suspect body against the inner ones. Return BLOCKED, or those in doubt."""
    bodies = layout.bodies(probe.handle)
    pairs = layout.body_pairs(probe.handle)
    clearance *= SELF_SHARE
    doubtful = 0
    for p in range(len(pairs)):
        pair = pairs[p]
        if not suspects >> pair.outer & 1:
            continue
        slack = travel(probe, pair.inner, pair.outer)
        radius = needed_gap(clearance, slack) + (
            bodies[pair.inner].radius + bodies[pair.outer].radius
        )
        offset = minus(probe.centres[pair.outer], probe.centres[pair.inner])
        near = below(dot(offset, offset), radius * radius) & live
        if near and pair.map >= 0:
            near = _mapped_as_touching(probe, layout.maps(probe.handle)[pair.map], near)
        if near:
            outcome = _against_body(probe, pair, slack, near, clearance)
            if outcome == BLOCKED:
                return BLOCKED
            doubtful |= outcome << pair.outer
    return doubtful
