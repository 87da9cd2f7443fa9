"""The leg that ends at a station, as a rail on which the tool can stop at any height."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import CubicSpline

from cmax_ros.arm import ik
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.arm.trajectory.primitives import STEP, minimum_jerk, rows_at
from cmax_ros.arrays import Array, JointPath, Joints, Pose
from cmax_ros.execution.motion import Motion

# A blocked servo pushes with its damping times the joint's speed, so the tool's force goes with
# its speed times |dq/ds|². Above this, in rad²/m², the creep is slower: 58 N at 450 Nm s/rad.
GEARING = 6.5
SLOWEST = 0.33  # share of the creep that is left then
# An arm that brakes runs ahead of its command, by 2 mm or so, and falls back over its servos' lag.
TRAILING = 0.1  # share of the way down that is therefore commanded late
SERVO_LAG = 0.1  # s
BRISK = 0.02  # m/s above its creep, at which a tool has not finished braking
GLANCE = 0.015  # s either way, over which its speed is measured
SEARCH = 0.033  # m either side of the model's height; a tenth of it is for the arm's own errors
DEPTH = 0.075  # m that a rail reaches beyond its station, where the joints allow
SPACING = 0.0125  # m between its knots
LIMIT_MARGIN = 0.005  # rad
SHORTEST = 0.15  # s of any move, and of the stop at the end of a creep
BRISKER = 1.05  # times its speed along the whole leg that a joint may reach on a part of it
MOST_SHIFT = 0.4  # rad
SHIFT_SPEED = 0.4  # rad/s at which a joint leaves the rail or joins it, on average


class Rail:
    """Heights are in m from the modelled station, back along the `leg` that comes down onto it."""

    def __init__(self, robot: Robot, leg: JointPath, creep: float) -> None:
        """`creep` is the fastest that the station may be met, in m/s."""
        self.leg = leg
        self._robot = robot
        self._pinned = {int(j): float(leg[0, j]) for j in np.flatnonzero(np.ptp(leg, axis=0) == 0)}
        top, self._seat = robot.tool_pose(leg[[0, -1]])
        self.top = float(np.linalg.norm(top[:3, 3] - self._seat[:3, 3]))
        self.up: Array = (top[:3, 3] - self._seat[:3, 3]) / self.top

        heights = np.linspace(0.0, self.top, int(self.top / SPACING) + 2).tolist()
        guesses = rows_at(self.heights(leg)[::-1], leg[::-1], np.array(heights))
        knots = [leg[-1]]
        for height, guess in zip(heights[1:-1], guesses[1:-1], strict=True):
            found = self._solve(self.pose(height), guess)
            knots.append(guess if found is None else found)
        knots.append(leg[0])
        while heights[0] > -DEPTH:
            found = self._solve(self.pose(heights[0] - SPACING), knots[0])
            if found is None or np.abs(found - knots[0]).max() > 0.3:
                break
            heights.insert(0, heights[0] - SPACING)
            knots.insert(0, found)
        self.bottom: float = heights[0]
        self.path: JointPath = np.array(knots[::-1])  # from top to bottom
        self._spline = CubicSpline(heights, knots)
        rates = self._spline([-SEARCH / 2, SEARCH], 1)
        self._creep = creep * float(np.clip(GEARING / (rates**2).sum(axis=1).max(), SLOWEST, 1.0))

    def joints(self, height: float) -> Joints:
        """Return the joints that put the tool at `height`."""
        return self._spline(min(max(height, self.bottom), self.top))

    def pose(self, height: float) -> Pose:
        """Return the tool's pose at `height`."""
        pose = self._seat.copy()
        pose[:3, 3] += height * self.up
        return pose

    def heights(self, path: JointPath) -> Array:
        """Return the tool's height at each row of `path`."""
        return (self._robot.tool_pose(path)[:, :3, 3] - self._seat[:3, 3]) @ self.up

    def height(self, joints: Joints) -> float:
        """Return the tool's height at `joints`."""
        return float(self.heights(joints[None])[0])

    def braked_at(self, times: Array, trace: JointPath) -> float:
        """Return the height at which a tool that came down along `trace` had slowed to a creep."""
        heights = self.heights(trace)
        before, after = (np.interp(times + each, times, heights) for each in (-GLANCE, GLANCE))
        brisk = before - after > 2 * GLANCE * (self._creep + BRISK)
        return float(heights[brisk].min(initial=np.inf))

    def shift(self, height: float, pose: Pose) -> Joints | None:
        """Return what to add to the joints at `height` to give the tool `pose`, which is near.

        None if that takes more than a small turn, as it may beside a singularity.
        """
        near = self.joints(height)
        found = self._solve(pose, near)
        return None if found is None or np.abs(found - near).max() > MOST_SHIFT else found - near

    def straight(self, start: Joints, pose: Pose) -> JointPath | None:
        """Return a straight line to `pose` by the joints that the rail uses, if there is one."""
        line = ik.straight_line(self._robot, start, pose, self._pinned)
        return line if line is not None and self._has_room(line) else None

    def motion(
        self,
        whole: Motion,
        start: Joints,
        to: float,
        creep_from: float | None,
        shift: Joints | None,
        pace: float,
    ) -> Motion:
        """Return a motion from `start`, on the rail or beside it, to the height `to`.

        It is no faster than `whole`, which runs the whole leg the same way, and from the height
        `creep_from` on it creeps, at `pace` times the usual speed and without having stopped. It
        ends `shift` beside the rail.
        """
        first = min(max(self.height(start), self.bottom), self.top)
        to = min(max(to, self.bottom), self.top)
        slow = to if creep_from is None else min(max(creep_from, to), max(first, to))
        beside = start - self.joints(first)
        change = (0.0 if shift is None else shift) - beside
        model = whole.trajectory
        travelled = self.heights(model.positions)
        progress = (travelled - travelled[0]) / (travelled[-1] - travelled[0])
        share = abs(first - slow) / self.top
        seconds = max(
            max(share, share**0.5) * model.duration, SHORTEST, np.abs(change).max() / SHIFT_SPEED
        )

        # The creep sets in as the fast stretch fades, so its speed is never undercut.
        speed = min(pace * self._creep, self.top / model.duration) if slow > to else 0.0
        slow = max(min(slow, first - speed * seconds / 2), to) if speed else to
        creeping = (slow - to) / speed + SHORTEST / 2 if speed else 0.0
        times = np.linspace(0, seconds + creeping, int((seconds + creeping) / STEP) + 2)
        fast = CubicSpline(model.times / model.duration, progress)((times / seconds).clip(max=1))
        fading = minimum_jerk(((times[-1] - times) / SHORTEST).clip(max=1))[0]
        rates = speed * fast * fading
        crept = np.concatenate([[0.0], np.cumsum((rates[1:] + rates[:-1]) / 2 * times[1])])
        if speed:
            memory = np.exp(-times[times < 8 * SERVO_LAG] / SERVO_LAG)
            late = np.convolve(fast, memory / memory.sum())[: len(fast)]
            fast += TRAILING * (late - fast) * fading
        heights = first + (to - first + crept[-1]) * fast - crept
        positions = self._spline(heights) + beside + np.outer(fast, change)
        positions = positions.clip(self._robot.lower, self._robot.upper)
        velocities = np.gradient(positions, times, axis=0)
        velocities[[0, -1]] = 0.0
        timed = Trajectory(times, positions, velocities, np.gradient(velocities, times, axis=0))
        # Beside a singularity, a short stretch of the rail takes much of the joints' travel.
        fastest = BRISKER * np.abs(model.velocities / self._robot.velocity).max()
        limits = min(fastest, 1.0) * self._robot.velocity + np.abs(change) * 2 / seconds
        timed = timed.within_speed(np.minimum(limits, self._robot.velocity))
        timed = timed.within_jerk(self._robot.jerk)

        # A station's own leg stays one set of edges, wherever the station is found to be.
        waypoints = whole.waypoints
        passed = np.interp(whole.waypoint_times, model.times, progress)
        passed = np.interp(passed, (first - heights) / (first - to or 1.0), timed.times)
        passed[[0, -1]] = 0.0, timed.duration
        far, near = (first, to) if first > to else (to, first)
        if far < self.top - SPACING / 4 or near > SEARCH:
            waypoints = positions[[0, -1]]
            passed = timed.times[[0, -1]]
        return replace(
            whole,
            waypoints=waypoints,
            waypoint_times=passed,
            trajectory=timed,
            touches=whole.touches or to > first,
        )

    def _solve(self, pose: Pose, near: Joints) -> Joints | None:
        found = ik.solve(self._robot, pose, near, self._pinned)
        return found if found is not None and self._has_room(found) else None

    def _has_room(self, joints: Array) -> bool:
        room = np.minimum(joints - self._robot.lower, self._robot.upper - joints)
        return bool(np.delete(room, list(self._pinned), axis=-1).min() > LIMIT_MARGIN)
