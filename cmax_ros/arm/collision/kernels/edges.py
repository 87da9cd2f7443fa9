"""Decide whether a straight joint-space edge is free along its whole length."""

import functools
import math

import numpy as np

from cmax_ros.arm.collision.kernels import layout, posture
from cmax_ros.arm.collision.kernels.geometry import place, spread_frame, spread_vector
from cmax_ros.arm.collision.kernels.layout import (
    BODIES,
    FREE,
    Handle,
    Pointer,
    Table,
)
from cmax_ros.arm.collision.kernels.probe import BLOCKED, Probe
from cmax_ros.arm.collision.kernels.scene_contact import scene_contacts
from cmax_ros.arm.collision.kernels.self_contact import self_contacts
from cmax_ros.arm.collision.simd.lanes import (
    below,
    greatest,
    inner,
    lane,
    lane_numbers,
    lowest_bit,
    maximum,
    spread,
    stack,
    with_lane,
)
from cmax_ros.arm.collision.simd.memory import address, call_entry_point, entry_point
from cmax_ros.arm.collision.simd.tracing import WIDTH, Lanes
from cmax_ros.arrays import JointPath, Joints
from cmax_ros.compiled import borrowing, kernel

FIRST_STRETCH = 0.2  # m that the arm may travel, by the loosest bound, in a stretch not yet split
POSTURE_STEP = 0.06  # rad between tests of torque and tilt
LONGEST_TRAVEL = 1000.0  # m; a longer edge is refused
QUEUE = 4096  # stretches that may wait; an edge that grazes so much as to need more is refused
TRAVELS = 2 * BODIES


@inner
def _pose_arm(probe: Probe, t: Lanes) -> None:
    q = stack(t, BODIES)
    for j in range(len(layout.joints(probe.handle))):
        q[j] = t * probe.step[j] + probe.start[j]
    posture.place_frames(probe.handle, q, probe.frames)


@inner
def _rake(sweep: int, sweeps: int) -> Lanes:
    """Return one sweep's points, spread over the edge. Together the sweeps include both ends."""
    return (lane_numbers(0.0) * sweeps + sweep) * (1.0 / (WIDTH * sweeps - 1))


@inner
def _check_posture(probe: Probe) -> int:
    square = 0.0
    for j in range(len(layout.joints(probe.handle))):
        square += probe.step[j] * probe.step[j]
    sweeps = int((math.sqrt(square) / POSTURE_STEP + 1) / WIDTH) + 1
    for sweep in range(sweeps):
        _pose_arm(probe, _rake(sweep, sweeps))
        if posture.tilted(probe.handle, probe.frames):
            return layout.TILT
        if posture.overloaded(probe.handle, probe.frames):
            return layout.TORQUE
    return FREE


@inner
def _bound_travel(probe: Probe) -> tuple[float, int]:
    """Fill in `probe.travel`. Return the longest, and a bit for each body that moves."""
    joints = layout.joints(probe.handle)
    first = second = spread(0.0)  # eight bodies each
    for j in range(len(joints) - 1, -1, -1):
        reach = spread_vector(joints[j].reach)
        step = abs(probe.step[j])
        first = first + reach[0] * step
        second = second + reach[1] * step
        probe.travel[2 * j] = first
        probe.travel[2 * j + 1] = second
    moving = below(0.0, first) | below(0.0, second) << WIDTH
    return lane(greatest(maximum(first, second)), 0), moving


@inner
def _check_contacts(probe: Probe, longest: float, suspects: int, clearance: float) -> int:
    """Test evenly spaced stretches, then the parts of those left in doubt, coarsest first."""
    bodies = layout.bodies(probe.handle)
    waiting = stack((0.0, 0.0, 0, 0), QUEUE)  # middle, half length, suspects for scene and self
    head = tail = sweep = 0
    sweeps = int((longest / FIRST_STRETCH + 1) / WIDTH) + 1
    while sweep < sweeps or head < tail:
        if sweep < sweeps:
            t = _rake(sweep, sweeps)
            half = spread(0.5 / (WIDTH * sweeps - 1))
            count = WIDTH if longest > 0 else 1
            in_scene = suspects
            in_self = suspects
            sweep += 1
        else:
            t = spread(waiting[head % QUEUE][0])
            half = spread(0.0)
            count = min(tail - head, WIDTH)
            in_scene = 0
            in_self = 0
            for k in range(count):
                stretch = waiting[(head + k) % QUEUE]
                t = with_lane(t, k, stretch[0])
                half = with_lane(half, k, stretch[1])
                in_scene = in_scene | stretch[2]
                in_self = in_self | stretch[3]
            head += count

        _pose_arm(probe, t)
        for body in range(len(bodies)):
            probe.centres[body] = place(probe.frames[body], bodies[body].centre)
        probe.middle[0] = t
        probe.half[0] = half
        probe.splits[0] = spread(0.0)
        live = (1 << count) - 1
        in_scene = scene_contacts(probe, in_scene, live, clearance)
        if in_scene == BLOCKED:
            return layout.SCENE
        in_self = self_contacts(probe, in_self, live, clearance)
        if in_self == BLOCKED:
            return layout.SELF

        doubts = below(0.0, probe.splits[0])
        while doubts:
            k = lowest_bit(doubts)
            doubts &= doubts - 1
            low = max(lane(t - half, k), 0.0)
            high = min(lane(t + half, k), 1.0)
            parts = int(min(lane(probe.splits[0], k) + 1, 4.0))
            if tail - head + parts > QUEUE:
                return layout.SCENE if in_scene else layout.SELF
            radius = 0.5 * (high - low) / parts
            for part in range(parts):
                waiting[tail % QUEUE] = (low + (2 * part + 1) * radius, radius, in_scene, in_self)
                tail += 1
    return FREE


@functools.partial(borrowing, from_python=False, by_address=True)
def _edge_kernel(handle: Pointer, a: Pointer, b: Pointer, share: float, start_is_free: int) -> int:
    if posture.outside_limits(handle, a) or posture.outside_limits(handle, b):
        return layout.LIMIT
    if posture.enters_keep_out(handle, a, b):
        return layout.KEEP_OUT
    count = len(layout.joints(handle))
    rules = layout.rules(handle)[0]
    for j in range(count):  # always go the same way, so that both directions get one verdict
        if a[j] != b[j]:
            a, b = (a, b) if a[j] < b[j] else (b, a)
            break
    frame = spread_frame(rules.base)
    lanes = spread(0.0)
    step = stack(0.0, BODIES)
    travel = stack(lanes, TRAVELS)
    frames = stack(frame, BODIES)
    centres = stack(frame[3], BODIES)
    middle = stack(lanes, 1)
    half = stack(lanes, 1)
    splits = stack(lanes, 1)
    probe = Probe(handle, a, step, travel, frames, centres, middle, half, splits)
    for j in range(count):
        step[j] = b[j] - a[j]
    longest, moving = _bound_travel(probe)
    suspects = moving if start_is_free else -1
    if not longest < LONGEST_TRAVEL:
        return layout.LIMIT
    found = _check_posture(probe) if posture.has_posture_rules(handle) else FREE
    return found or _check_contacts(probe, longest, suspects, share * rules.clearance)


@functools.cache
def kernel_address() -> int:
    """Compile the edge kernel, or load it, and return the address that a handle carries."""
    return entry_point(_edge_kernel)


@borrowing
def verdict(handle: Handle, a: Joints, b: Joints, share: float) -> int:
    """Return FREE or what blocks the edge, with the clearance scaled by `share`."""
    return call_entry_point(address(handle), address(a), address(b), share, 0)


@borrowing
def move_is_free(handle: Handle, a: Joints, b: Joints) -> bool:
    """Test an edge whose start is known to be free, skipping the links that stay still."""
    return call_entry_point(address(handle), address(a), address(b), 1.0, 1) == FREE


@kernel
def verdicts(handle: Handle, a: JointPath, b: JointPath) -> Table:
    """Return the verdict on each edge from a[k] to b[k]."""
    found = np.empty(len(a), np.int64)
    for k in range(len(a)):
        found[k] = call_entry_point(address(handle), address(a[k]), address(b[k]), 1.0, 0)
    return found
