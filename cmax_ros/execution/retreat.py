"""After a miss, go back the way the arm came, to a state that held with margin."""

from dataclasses import dataclass, replace

import numpy as np

from cmax_ros.arm.robot import Robot
from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.arrays import Joints
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.blame import Blame
from cmax_ros.execution.commands import retrace, rows_at
from cmax_ros.execution.driver import Reading
from cmax_ros.execution.executor_settings import ExecutorSettings
from cmax_ros.execution.follower import Follower, faulted
from cmax_ros.execution.watch import STILL, Watch

STRAY = 0.5  # rad; a saturated joint may trail a retreat by this much, until its load eases
SAG = 0.05  # rad; a retreat that ends this near is done, however small ξ is
SLOWEST = 0.05  # share of the joint limits


@dataclass(frozen=True, eq=False)
class Retreat:
    """The way back from one miss."""

    sent: Trajectory
    stopped: float  # s into `sent`
    havens: tuple[float, ...]  # s into `sent`: where to retreat to, and where if that fails
    speed: float  # share of the joint limits

    @classmethod
    def after(
        cls, watch: Watch, blame: Blame, robot: Robot, settings: ExecutorSettings
    ) -> "Retreat":
        """Aim at the last waypoint that is well short of the onset, else the motion's start."""
        sent, onset = watch.sent, watch.sent.position(blame.phase)
        passed = [
            float(time)
            for time in watch.motion.waypoint_times[1 : blame.edge + 1]
            if time <= blame.phase
            and np.abs(sent.position(time) - onset).max() >= settings.back_off_distance
        ]
        fastest = float((np.abs(sent.velocities) / robot.velocity).max())
        speed = min(max(fastest, SLOWEST), settings.back_off_speed)
        stopped = min(max(float(watch.log().phases[-1]), 0.0), sent.duration)
        return cls(sent, stopped, (*passed[-1:], 0.0), speed)

    def starts_near(self, positions: Joints) -> bool:
        """Say whether the arm is still where it missed, and has not been moved by hand since."""
        passed = self.sent.positions[: np.searchsorted(self.sent.times, self.stopped) + 1]
        return bool(np.abs(passed - positions).max(axis=1).min() < STRAY)

    def run(self, follower: Follower, robot: Robot, xi: float) -> Joints:
        """Back off, and return where the arm came to rest. Raises TaskError on a fault."""
        feedback, stopped = follower.feedback, self.stopped
        for haven in self.havens:
            start = feedback.read().positions
            way = self._way(start, haven, stopped, robot)

            def strays(reading: Reading, way: Trajectory = way) -> bool:
                error = reading.positions - way.position(reading.progress - follower.latency)
                return faulted(reading) or bool(np.abs(error).max() > max(STRAY, 2 * xi))

            rest = follower.follow(way, strays)
            _raise_if_stopped(feedback.trace[-1])
            if rest is not None and np.abs(rest - way.positions[-1]).max() <= max(xi, SAG):
                return rest
            stopped = haven if rest is not None else stopped

        # The arm cannot get back. Stop pushing, and find out whether it moves at all.
        rest = follower.hold()
        if np.abs(rest - start).max() < STILL + 5 * feedback.noise and not follower.responds():
            raise unresponsive()
        return rest

    def _way(self, start: Joints, haven: float, stopped: float, robot: Robot) -> Trajectory:
        """Join the path where it is nearest: a blocked arm is behind its command."""
        times = np.linspace(haven, max(stopped, haven), 200)
        nearest = np.linalg.norm(
            rows_at(self.sent.times, self.sent.positions, times) - start, axis=1
        )
        limits = self.speed * robot.velocity, max(self.speed**2, SLOWEST) * robot.acceleration
        way, _ = retrace(self.sent, float(times[nearest.argmin()]), haven, start, *limits)
        return replace(way, positions=way.positions.clip(robot.lower, robot.upper))


def unresponsive() -> TaskError:
    return TaskError(
        Failure.UNRESPONSIVE,
        "the arm is unresponsive: its controller accepts trajectories, yet no joint moves. "
        "Check that it is enabled and connected",
    )


def reflex(reading: Reading) -> TaskError:
    cause = reading.fault or "its controller aborted the motion"
    return TaskError(Failure.REFLEX, f"the arm stopped itself: {cause}")


def _raise_if_stopped(reading: Reading) -> None:
    if faulted(reading):
        raise reflex(reading)
