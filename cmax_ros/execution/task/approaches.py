"""The ways of reaching a station: IK solutions, each with its straight legs in and out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from cmax_ros.arm import ik
from cmax_ros.arm.geometry.joint_paths import length
from cmax_ros.arm.job.station import Station, Way
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.space.body import arm_length
from cmax_ros.arrays import Array, JointPath, Joints, Pose
from cmax_ros.errors import InputError
from cmax_ros.execution.task.grips import Hold
from cmax_ros.execution.task.postures import SOLUTIONS, Postures
from cmax_ros.execution.task.workspace import Workspace

APPROACH = 0.1  # m, back along the tool's z
LIFT = 0.04  # m by which a part that leaves sideways first rises; more than a stand may be off
# Lifts and lengths for a way that leaves sideways, in the order in which they are tried.
SIDEWAYS = (LIFT, APPROACH), (LIFT, 2 * APPROACH), (0.02, APPROACH), (0.02, 0.25), (0.006, 0.15)
STEEP = 0.7  # cosine; a way that is this near to straight up lifts the part by itself
MARGINS = 0.06, 0.03, 0.01  # rad from each joint's limits: the first that any solution keeps
OVERRUN = 0.04  # m beyond the station over which that margin is wanted, for a guarded move
WHIRL = 16.0  # rad of the joints, for each arm's length that the tool travels; usual is 3 to 9

Legs = tuple[JointPath, ...]


@dataclass(frozen=True, eq=False)
class ApproachLine:
    """The tool's straight legs to a station and away from it. It stops between two legs."""

    inward: Legs
    outward: Legs

    @cached_property
    def down(self) -> JointPath:
        """The whole way in."""
        return _joined(self.inward)

    @cached_property
    def up(self) -> JointPath:
        """The whole way out."""
        return _joined(self.outward)

    @property
    def above(self) -> Joints:
        """Where it begins."""
        return np.asarray(self.inward[0][0])

    @property
    def exit(self) -> Joints:
        """Where it ends."""
        return np.asarray(self.outward[-1][-1])

    @property
    def travel(self) -> float:
        """The length of the way in, in rad."""
        return length(self.down)

    def turned(self, by: Joints) -> "ApproachLine":
        """Return it with whole turns added to its joints."""
        return ApproachLine(
            *(tuple(leg + by for leg in way) for way in (self.inward, self.outward))
        )


def backwards(legs: Legs) -> Legs:
    """Return the same way, from its other end."""
    return tuple(leg[::-1] for leg in legs[::-1])


def whirls(robot: Robot, *legs: JointPath) -> bool:
    """Say whether `legs` pass so near to a singularity that the arm swings round on them."""
    path = np.vstack(legs)
    metres = length(robot.tool_pose(path)[:, :3, 3])
    return length(path) * arm_length(robot) > WHIRL * metres


def approaches(
    workspace: Workspace,
    name: str,
    hold: Hold,
    picking: bool,
    postures: Postures,
    pinned: Mapping[int, float],
) -> Iterator[list[ApproachLine]]:
    """Yield the lines of each way to pick or place at station `name`, the best way first.

    Raises InputError, with the reason, if there is none.
    """
    robot = workspace.cell.robot
    station = workspace.stations[name]
    pose = station.pose @ hold.grip.offset
    where = f"the {name} pose at ({', '.join(f'{x:g}' for x in station.pose[:3, 3])})"
    seats = cache(lambda: ik.solutions(robot, pose, None, pinned, SOLUTIONS))
    reason = None
    found = False
    cramped: list[list[ApproachLine]] = []
    for way_in, way_out in _ways(robot, station, pose, picking):
        lines = list(_lines(robot, pose, way_in, way_out, postures, pinned))
        if not (lines or len(seats())):
            break
        if not lines:
            continue
        clear, roomy, objection = _clear(workspace, station, hold, picking, lines)
        if clear and (roomy or len(way_in) == 1):
            yield clear
        elif clear:
            cramped.append(clear)
        found |= bool(clear)
        reason = reason or objection
        bare = workspace.checker(hold.load).replace(held=None, upright=None, clearance=0.0)
        if not (found or bare.free_each(seats()).any()):
            break  # no other way leads there either
    if found:
        yield from cramped
        return
    if reason is None:
        raise InputError(f"{where} is unreachable: no IK solution comes straight onto it")
    raise InputError(f"{where} is blocked: {reason}")


def upwards(robot: Robot) -> Array:
    """Return the unit vector against gravity."""
    return -robot.dynamics.gravity / np.linalg.norm(robot.dynamics.gravity)


def _ways(robot: Robot, station: Station, pose: Pose, picking: bool) -> Iterator[list[list[Array]]]:
    """Yield ways in and out, best first. Each is the tool's displacements from the station on."""
    up = upwards(robot)
    back = -pose[:3, 2]

    def legs(way: Way, sign: float, loaded: bool, usual: Array, lift: float) -> list[Array]:
        far = way.length or float(np.linalg.norm(usual))
        away = sign * np.array(way.direction) if way.direction else usual / np.linalg.norm(usual)
        if away @ up > STEEP or (way.direction and not loaded):
            lift = 0.0
        elif station.lift is not None:
            lift = station.lift
        return [lift * up, far * away] if lift else [far * away]

    tried = []
    if back @ up > STEEP:
        own = -station.pose[:3, 2]  # the part's z, from which a grip may slant
        tried = [(APPROACH * (own if own @ up > STEEP else up), LIFT)]
        # Under a roof, leave towards the arm's base.
        back = (pose[:3, 3] @ up) * up - pose[:3, 3]
        back = back / np.linalg.norm(back) if back.any() else up
    seen = set()
    for usual, lift in tried + [(far * back, lift) for lift, far in SIDEWAYS]:
        way_in = legs(station.approach, -1.0, not picking, usual, lift)
        way_out = legs(station.retreat, 1.0, picking, usual, lift)
        if (key := (np.array(way_in).tobytes(), np.array(way_out).tobytes())) not in seen:
            seen.add(key)
            yield [way_in, way_out]


def _lines(
    robot: Robot,
    pose: Pose,
    way_in: list[Array],
    way_out: list[Array],
    postures: Postures,
    pinned: Mapping[int, float],
) -> Iterator[ApproachLine]:
    def corners(way: list[Array]) -> Array:
        poses = np.tile(pose, (len(way) + 1, 1, 1))
        poses[1:, :3, 3] += np.cumsum(way, axis=0)
        return poses

    def through(starts: Sequence[Joints], poses: Array) -> dict[int, Legs]:
        """Return the legs from each of `starts` that has any, by its index."""
        ways: dict[int, Legs] = dict.fromkeys(range(len(starts)), ())
        for each in poses:
            ends = [legs[-1][-1] if legs else starts[i] for i, legs in ways.items()]
            found = zip(ways, ik.straight_lines(robot, np.array(ends), each, pinned), strict=True)
            ways = {i: (*ways[i], leg) for i, leg in found if leg is not None}
        return ways

    entering = corners(way_in)[::-1]
    inward = list(through(list(postures.solve(robot, entering[0], pinned)), entering[1:]).values())
    if np.array_equal(way_in, way_out):
        outward = dict(enumerate(map(backwards, inward)))
    else:
        outward = through([legs[-1][-1] for legs in inward], corners(way_out)[1:])
    return (ApproachLine(inward[i], legs) for i, legs in outward.items())


def _clear(
    workspace: Workspace, station: Station, hold: Hold, picking: bool, lines: list[ApproachLine]
) -> tuple[list[ApproachLine], bool, str | None]:
    """Return the free `lines`, and whether they keep the whole clearance; or else what blocks."""
    robot = workspace.cell.robot
    load = hold.load
    loaded = workspace.checker(load)
    margins = np.array([_margin(robot, each) for each in lines])
    clear: list[ApproachLine] = []
    for clearance in (loaded.clearance, loaded.clearance / 4, 0.0):
        arm = loaded.replace(
            held=None, upright=None, clearance=min(clearance, loaded.clearance / 2)
        )
        carrying = loaded.replace(clearance=clearance)
        free = np.array(
            [
                carrying.free(x.exit if picking else x.above)
                and arm.first_blocked(np.vstack([x.down, x.up])) is None
                for x in lines
            ]
        )
        wanted = next((each for each in MARGINS if (margins[free] >= each).any()), np.inf)
        if clear := [lines[i] for i in np.flatnonzero(free & (margins >= wanted))]:
            break

    # The hand and the part take the same way in every solution, so one line speaks for them.
    line = (clear or lines)[0]
    empty, carried = (line.down, line.up) if picking else (line.up, line.down)
    resting = [load.declared.at(station.pose)] if robot.gripper else []
    collision = workspace.collision(carried, load, at_station=True)
    if collision := collision or workspace.exact.collision(empty, extra=resting):
        return [], False, collision.text
    if clear and robot.gripper:  # open fingers straddle a nest's wall, and closed ones land on it
        width = round(load.width, 3)  # m; the checker works out each width once
        closed = arm.replace(clearance=0.0, gripper_position=robot.gripper.position(width))
        if objection := closed.objection(line.down[-1]):
            return [], False, f"with the fingers closed, {objection}"
    if clear:
        return clear, clearance == loaded.clearance, None
    if free.any():
        return [], False, f"every way there comes within {MARGINS[-1]} rad of a joint's limit"
    path = np.vstack([line.down, line.up])
    tight = [carrying.objection(line.above), *map(arm.objection, path, path[1:])]
    return [], False, next(filter(None, tight), "it is too tight")


def _margin(robot: Robot, line: ApproachLine) -> float:
    """Return how near the joints that move come to their limits, in rad.

    A line that has no room to search beyond its station gets the least margin at most.
    """
    path = np.vstack([line.down, line.up])
    before, seat = line.down[-2:]
    step = np.linalg.norm(np.diff(robot.tool_pose(line.down[-2:])[:, :3, 3], axis=0))
    per_unit = np.maximum(3.0 / (robot.upper - robot.lower), 1.0)  # a short range needs less
    moves = np.ptp(path, axis=0) > 1e-6

    def room(joints: Array) -> float:
        left = np.minimum(joints - robot.lower, robot.upper - joints) * per_unit
        return float(left[..., moves].min())

    return min(room(path), max(room(seat + (seat - before) * OVERRUN / step), MARGINS[-1]))


def _joined(legs: Sequence[JointPath]) -> JointPath:
    return np.vstack([legs[0], *(leg[1:] for leg in legs[1:])])
