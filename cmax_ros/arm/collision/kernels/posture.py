"""Forward kinematics, and the rules that concern the arm's posture alone."""

from cmax_ros.arm.collision.kernels import layout
from cmax_ros.arm.collision.kernels.geometry import (
    cross,
    dot,
    minus,
    next_frame,
    place,
    plus,
    rotate,
    scaled,
    sine_and_cosine,
    spread_frame,
    spread_vector,
)
from cmax_ros.arm.collision.kernels.layout import BODIES, Pointer
from cmax_ros.arm.collision.simd.lanes import below, inner, magnitude, spread, stack
from cmax_ros.arm.collision.simd.tracing import Lanes


@inner
def place_frames(handle: Pointer, q: Pointer, frames: Pointer) -> None:
    """Fill in the frame of each body, the base first, for eight configurations."""
    joints = layout.joints(handle)
    turns = stack((q[0], q[0]), BODIES)
    for j in range(len(joints)):  # in a loop of their own, these long sums overlap in time
        turns[j] = sine_and_cosine(q[j])
    frame = frames[0] = spread_frame(layout.rules(handle)[0].base)
    for j in range(len(joints)):
        if joints[j].prismatic:
            frame = next_frame(frame, joints[j].origin, 0.0, 1.0, q[j])
        else:
            frame = next_frame(frame, joints[j].origin, turns[j][0], turns[j][1], 0.0)
        frames[j + 1] = frame


@inner
def has_posture_rules(handle: Pointer) -> bool:
    """Tell whether torque or tilt is bounded at all."""
    return len(layout.torque_bounds(handle)) > 0 or layout.rules(handle)[0].least_cosine > -1


@inner
def tilted(handle: Pointer, frames: Pointer) -> int:
    """Return a bit for each lane in which the tool's z axis leans too far."""
    rules = layout.rules(handle)[0]
    axis = rotate(frames[len(layout.joints(handle))], spread_frame(rules.tool)[2])
    return below(dot(axis, rules.up), rules.least_cosine)


@inner
def overloaded(handle: Pointer, frames: Pointer) -> int:
    """Return a bit for each lane in which holding still breaks a torque bound."""
    joints = layout.joints(handle)
    bounds = layout.torque_bounds(handle)
    gravity = layout.gravity(handle)[0]
    down = spread_vector(gravity.acceleration)
    payload = place(frames[len(joints)], gravity.payload_centre)
    mass = 0.0  # of everything beyond the joint: Σ m
    moment = scaled(payload, 0.0)  # Σ m·position
    broken = 0
    for j in range(len(joints) - 1, -1, -1):
        frame = frames[j + 1]
        mass += joints[j].mass
        moment = plus(moment, scaled(place(frame, joints[j].centre), joints[j].mass))
        if joints[j].prismatic:
            per_kilogram: Lanes = dot(down, frame[2])
            own: Lanes = per_kilogram * mass
        else:
            turning = cross(
                down, frame[2]
            )  # the torque of a kilogram is its lever dotted with this
            per_kilogram = dot(turning, minus(payload, frame[3]))
            own = dot(turning, minus(moment, scaled(frame[3], mass)))
        for k in range(len(bounds)):
            torque = own + per_kilogram * bounds[k].payload
            broken |= below(spread(bounds[k].limits[j]), magnitude(torque))
    return broken


@inner
def outside_limits(handle: Pointer, q: Pointer) -> bool:
    """Tell whether a joint of `q` is beyond its limits, or NaN."""
    limits = layout.limits(handle)
    inside = True
    for j in range(len(limits)):
        inside &= (limits[j].lower <= q[j]) & (q[j] <= limits[j].upper)
    return not inside


@inner
def enters_keep_out(handle: Pointer, a: Pointer, b: Pointer) -> bool:
    """Test the whole edge exactly, at its nearest point to each ball's centre."""
    keep_outs = layout.keep_outs(handle)
    for k in range(len(keep_outs)):
        start = 0.0  # |x|², for the edge x + t·d as seen from the centre
        slope = 0.0  # x·d
        length = 1e-30  # |d|²
        for j in range(len(layout.joints(handle))):
            x = a[j] - keep_outs[k].centre[j]
            d = b[j] - a[j]
            start += x * x
            slope += x * d
            length += d * d
        t = min(max(-slope / length, 0.0), 1.0)
        if start + t * (2 * slope + t * length) < keep_outs[k].radius * keep_outs[k].radius:
            return True
    return False
