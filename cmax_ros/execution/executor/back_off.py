"""After a miss, go back the way the arm came, to a state that held with margin."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.arm.trajectory.primitives import retrace, rows_at
from cmax_ros.arrays import Joints
from cmax_ros.execution.driver import Reading
from cmax_ros.execution.executor.attribution import FailureOnset
from cmax_ros.execution.executor.faults import stopped, unresponsive
from cmax_ros.execution.executor.follower import Follower
from cmax_ros.execution.executor.monitor import STILL, TrackingMonitor
from cmax_ros.execution.executor_settings import ExecutorSettings

STRAY = 0.3  # rad; an arm this far off its way back is blocked, and not just braking
FALLEN = 1.0  # rad by which an overloaded joint may sink
MOVED = 0.1  # rad; an arm this far from the way it came has been moved by somebody
BRAKING = 0.2  # s for which a stopped arm may have run on along its trajectory
SAG = 0.05  # rad; a back-off that ends this near is done, however small ξ is
MARGIN = 0.9  # share of the torque at the onset that a safe waypoint may need
SLOWEST = 0.05  # share of the joint limits


@dataclass(frozen=True, eq=False)
class BackOff:
    """The way back from one miss."""

    sent: Trajectory
    stopped: float  # s into `sent`
    targets: tuple[float, ...]  # s into `sent`: a safe waypoint, and where to go if that fails
    speed: float  # share of the joint limits
    sagging: int | None  # a joint that may be overloaded, and hang low until its load eases

    @classmethod
    def after(
        cls, monitor: TrackingMonitor, onset: FailureOnset, robot: Robot, settings: ExecutorSettings
    ) -> "BackOff":
        """Aim at the last waypoint that is well short of the onset, else the motion's start."""
        sent = monitor.sent
        miss = onset.miss
        load = monitor.motion.load
        times = monitor.motion.waypoint_times[1 : onset.edge + 1]
        places = rows_at(sent.times, sent.positions, times)
        safe = np.abs(places - miss.onset).max(axis=1) >= settings.back_off_distance
        sagging = None if miss.trigger == "contact" or not miss.felt else miss.joint
        if len(times) and sagging is not None:
            # It may be an overload, and a state that was passed at speed may not hold at rest.
            masses = [0.0] if load is None else [load.mass, load.mass + settings.unknown_payload]
            for mass in masses:
                too_much = robot.torques(miss.onset, miss.velocity, miss.acceleration, mass)
                needed = robot.torques(places, payload=mass)[:, sagging]
                safe &= np.abs(needed) <= MARGIN * abs(too_much[sagging]) + 1e-6
        passed = times[safe & (times <= onset.phase)].tolist()
        fastest = float((np.abs(sent.velocities) / robot.velocity).max())
        speed = min(max(fastest, SLOWEST), settings.back_off_speed)
        end = min(max(float(monitor.log().phases[-1]), 0.0), sent.duration)
        return cls(sent, end, (*passed[-1:], 0.0, 0.0), speed, sagging)

    def starts_near(self, positions: Joints) -> bool:
        """Say whether the arm is still where it missed, and nobody has moved it since."""
        passed = self.sent.positions[self.sent.times <= self.stopped + BRAKING]
        allowed = np.full(len(positions), MOVED)
        if self.sagging is not None:
            allowed[self.sagging] = FALLEN
        return bool((np.abs(passed - positions) < allowed).all(axis=1).any())

    def run(self, follower: Follower, robot: Robot, xi: float) -> Joints:
        """Back off, and return where the arm came to rest. Raises TaskError on a fault."""
        feedback = follower.feedback
        for target in self.targets:
            start = follower.after_stop()
            way = follower.joined(self._way(start, target, robot), start)
            rest = follower.follow(way, partial(self._strays, way, follower.latency or 0.0, xi))
            if stopped(feedback.trace[-1]):
                raise follower.cause_of_stop()
            if rest is not None and np.abs(rest - way.positions[-1]).max() <= max(xi, SAG):
                return rest

        # The arm cannot get back. Stop pushing, and find out whether it moves at all.
        rest = follower.hold()
        if np.abs(rest - start).max() < STILL + 5 * feedback.noise and not follower.responds():
            raise unresponsive()
        return rest

    def _strays(self, way: Trajectory, latency: float, xi: float, reading: Reading) -> bool:
        error = reading.positions - way.position(reading.progress - latency)
        if self.sagging is not None:
            error[self.sagging] *= STRAY / FALLEN
        return stopped(reading) or bool(np.abs(error).max() > max(STRAY, 2 * xi))

    def _way(self, start: Joints, target: float, robot: Robot) -> Trajectory:
        """Join the path where it is nearest: a blocked arm is behind its command."""
        times = np.linspace(target, max(self.stopped, target), 200)
        nearest = np.linalg.norm(
            rows_at(self.sent.times, self.sent.positions, times) - start, axis=1
        )
        velocity = self.speed * robot.velocity
        acceleration = max(self.speed**2, SLOWEST) * robot.acceleration
        begin = float(times[nearest.argmin()])
        way, _ = retrace(self.sent, begin, target, start, velocity, acceleration)
        return way.within_jerk(robot.jerk)
