"""A client of FollowJointTrajectory that knows how far its trajectory has got."""

import math
import time
from functools import partial
from typing import Any

from action_msgs.msg import GoalStatus
from action_msgs.srv import CancelGoal
from builtin_interfaces.msg import Duration
from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTolerance
from rclpy.action import ActionClient
from trajectory_msgs.msg import JointTrajectoryPoint

from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.driver import GoalState
from cmax_ros.ros.executor.joint_feed import JointFeed
from cmax_ros.ros.port import Port, seconds, time_message

Result = FollowJointTrajectory.Result
TOLERANCE_CODES = (Result.PATH_TOLERANCE_VIOLATED, Result.GOAL_TOLERANCE_VIOLATED)
GOAL_TIME = 2.0  # s; without one, a blocked goal would never end
HOLD_TIME = 0.05  # s
SLACK = 0.05  # s by which two stamps of one moment may differ
VANISHED = 0.2  # s; a server can seem absent for a moment while the graph changes
UNSCALED = 0.9  # a measured rate of trajectory time above this is jitter


class Brake:
    """Cancels every goal of a controller, whoever sent it. The controller then holds still."""

    def __init__(self, port: Port, action: str) -> None:
        self._port = port
        self._client = port.node.create_client(CancelGoal, f"{action}/_action/cancel_goal")

    def apply(self, timeout: float) -> bool:
        """Say whether the controller confirmed that it had a goal to cancel."""
        response = self._port.answer(self._client.call_async(CancelGoal.Request()), timeout)
        return response is not None and bool(response.goals_canceling)


class TrajectoryClient:
    """Sends one goal at a time. `tolerance` (rad) is the controller's own last line of defence."""

    def __init__(
        self, port: Port, action: str, feed: JointFeed, tolerance: float, timeout: float
    ) -> None:
        self.name = port.node.resolve_topic_name(action)
        self.client = ActionClient(port.node, FollowJointTrajectory, action)
        self._port, self._feed, self._timeout = port, feed, timeout
        self._brake = Brake(port, action)
        self._tolerances = [JointTolerance(name=name, position=tolerance) for name in feed.names]
        self._state = GoalState.IDLE
        self._serial = 0  # of the newest goal; news of any other is ignored
        self._result: Any = None
        self._may_push = False  # the controller may have a target of ours
        self._absent_since = math.inf  # the server, on the steady clock
        self._began = 0.0  # on the arm's clock
        self._mark, self._rate = (0.0, 0.0), 1.0  # a time, the progress then, and its rate

    def state(self) -> GoalState:
        """Return what the controller says of the newest trajectory."""
        if self._state is not GoalState.ACTIVE:
            return self._state
        if self._result is not None and self._result.done():
            outcome = self._result.result()
            if outcome.status == GoalStatus.STATUS_CANCELED:
                self._state = GoalState.IDLE
                raise TaskError(Failure.DRIVER_FAULT, f"another node cancelled {self.name}")
            self._state = GoalState.FAILED
            if outcome.result.error_code in TOLERANCE_CODES:
                self._state = GoalState.OUT_OF_TOLERANCE
            elif outcome.status == GoalStatus.STATUS_SUCCEEDED:
                self._state = GoalState.SUCCEEDED
        elif self.client.server_is_ready():
            self._absent_since = math.inf
        else:
            self._absent_since = min(self._absent_since, time.monotonic())
            if time.monotonic() - self._absent_since > VANISHED:
                self._state = GoalState.FAILED
        return self._state

    def progress(self) -> float:
        """Return the trajectory's own time at the current reading."""
        then, progress = self._mark
        rate = self._rate if self._state is GoalState.ACTIVE else self._rate or 1.0
        return max(progress + rate * (self._feed.time - then), 0.0)

    def follow(self, trajectory: Trajectory, clock_runs: bool) -> None:
        """Send `trajectory`. The controller starts it from wherever the arm is."""
        columns = (trajectory.positions, trajectory.velocities, trajectory.accelerations)
        points = [
            JointTrajectoryPoint(
                positions=q,
                velocities=v,
                accelerations=a,
                time_from_start=time_message(Duration, t),
            )
            for t, q, v, a in zip(trajectory.times, *(c.tolist() for c in columns), strict=True)
        ]
        points[-1].velocities = points[-1].accelerations = [0.0] * len(self._feed.names)
        future = self._send(points)
        self._began = self._feed.time + clock_runs * (time.monotonic() - self._feed.taken_at)
        self._mark, self._rate = (self._began, 0.0), 1.0
        self._state, self._result, self._absent_since = GoalState.ACTIVE, None, math.inf
        handle = self._port.answer(future, self._timeout)
        if handle is None:
            raise TaskError(Failure.DRIVER_FAULT, f"{self.name} did not answer a goal")
        if not handle.accepted:
            self._state = GoalState.FAILED
            return
        self._result = handle.get_result_async()
        accepted = self._feed.on_arm_clock(handle.stamp)  # not every controller fills it in
        if -SLACK < accepted - self._began < self._timeout and not self._mark[1]:
            self._began, self._mark = accepted, (accepted, 0.0)

    def stop(self, measured: bool) -> None:
        """End our goal. `measured` says that the feed's positions are fresh enough to hold."""
        active, self._state = self._state is GoalState.ACTIVE, GoalState.IDLE
        if active and self._brake.apply(self._timeout):
            self._may_push = False
        # A controller that has reported success still pushes at the target it did not reach.
        positions = self._feed.positions
        if self._may_push and measured and positions is not None and self.client.server_is_ready():
            hold = JointTrajectoryPoint(
                positions=positions.tolist(),
                velocities=[0.0] * len(positions),
                time_from_start=time_message(Duration, HOLD_TIME),
            )
            handle = self._port.answer(self._send([hold]), self._timeout)
            if handle is not None and handle.accepted:
                handle.get_result_async()  # rclpy keeps the goal until its result is taken

    def _send(self, points: list[JointTrajectoryPoint]) -> Any:
        goal = FollowJointTrajectory.Goal(
            path_tolerance=self._tolerances,
            goal_tolerance=self._tolerances,
            goal_time_tolerance=time_message(Duration, GOAL_TIME),
        )
        goal.trajectory.joint_names, goal.trajectory.points = self._feed.names, points
        self._serial += 1
        self._may_push = True
        return self.client.send_goal_async(goal, partial(self._on_feedback, self._serial))

    def _on_feedback(self, serial: int, message: Any) -> None:
        """Follow the controller's trajectory time, which speed scaling stretches."""
        progress = seconds(message.feedback.desired.time_from_start)  # older ones leave it zero
        now = self._feed.on_arm_clock(message.feedback.header.stamp)
        plausible = abs(now - self._feed.time) < self._timeout and (
            0 < progress < now - self._began + SLACK
        )
        then, before = self._mark
        if serial == self._serial and plausible and now > then:
            if before:
                rate = max((progress - before) / (now - then), 0.0)
                self._rate = rate if rate < UNSCALED else 1.0
            self._mark = now, progress
