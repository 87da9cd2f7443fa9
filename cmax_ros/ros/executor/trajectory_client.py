"""A client of FollowJointTrajectory that knows whether, and how far, its trajectory is followed."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath
from typing import Any
from uuid import uuid4

from action_msgs.msg import GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from builtin_interfaces.msg import Duration
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionClient
from rclpy.qos import qos_profile_sensor_data
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint
from unique_identifier_msgs.msg import UUID

from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.arm.trajectory.primitives import straight
from cmax_ros.arrays import Joints
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.driver import GoalState
from cmax_ros.ros.executor.joint_feed import JointFeed
from cmax_ros.ros.executor.ownership import SLACK, Hold, TrajectoryClock
from cmax_ros.ros.executor.reference import ReferenceFeed
from cmax_ros.ros.port import LATCHED, Port, drain, goal_statuses, seconds, time_message

Result = FollowJointTrajectory.Result
TOLERANCE_CODES = (Result.PATH_TOLERANCE_VIOLATED, Result.GOAL_TOLERANCE_VIOLATED)
RUNNING = (GoalStatus.STATUS_ACCEPTED, GoalStatus.STATUS_EXECUTING)
FASTEST = 1.01  # speed scaling
HOLD_TIME = 0.1  # s
VANISHED = 0.2  # s; a server can seem absent for a moment while the graph changes
RESULT_DELAY = 0.5  # s by which a result may trail the controller's own reaction


class Brake:
    """Cancels a controller's goals. The controller then holds still."""

    def __init__(self, port: Port, action: str) -> None:
        self._port = port
        self._client = port.node.create_client(CancelGoal, f"{action}/_action/cancel_goal")

    def apply(self, timeout: float, goal: UUID | None = None) -> bool:
        """Cancel `goal`, or else anybody's. Say whether the controller had one to cancel."""
        request = CancelGoal.Request()
        if goal is not None:
            request.goal_info.goal_id = goal
        response = self._port.answer(self._client.call_async(request), timeout)
        return response is not None and bool(response.goals_canceling)


class TrajectoryClient:
    """Sends one goal at a time. None carries tolerances, so the controller's own stay in force."""

    def __init__(self, port: Port, action: str, feed: JointFeed, timeout: float) -> None:
        """`timeout` is the longest wait for the controller's answer, in s."""
        self.name = port.node.resolve_topic_name(action)
        self.controller = str(PurePosixPath(self.name).parent)
        self.client = ActionClient(port.node, FollowJointTrajectory, action)
        self.references = ReferenceFeed(port, self.controller, feed)
        self.goal = GoalState.IDLE
        self.foreign_commands = 0
        self.is_taken = False  # the newest command was somebody else's
        self.set_point: Joints | None = None  # at rest, and as said since our last command
        self.on_feedback: Callable[[Any], object] = lambda _: None
        self._port = port
        self._feed = feed
        self._timeout = timeout
        self._brake = Brake(port, action)
        self._signature = uuid4().bytes[:6]  # begins the id of each of our goals
        self._goal_id: UUID | None = None  # the newest; news of any other is ignored
        self._result: Any = None
        self._progress: TrajectoryClock | None = None
        self._hold = Hold()
        self._may_push = False  # the controller may have a target of ours
        self._absent_since = math.inf  # the server, on the steady clock
        self._foreign_goals: set[bytes] | None = None  # on the status topic
        self._foreign_runs = False  # such a goal
        self._foreign_moves = False  # a trajectory from the topic
        self._topic_was_used = False
        self._topic = port.node.create_subscription(
            JointTrajectory,
            f"{self.controller}/joint_trajectory",
            self._on_topic,
            qos_profile_sensor_data,
        )
        self._statuses = port.node.create_subscription(
            GoalStatusArray, f"{self.name}/_action/status", self._on_statuses, LATCHED, raw=True
        )

    @property
    def has_result(self) -> bool:
        """Whether the running goal has ended, and `update` has yet to see that."""
        return self.goal is GoalState.ACTIVE and self._result is not None and self._result.done()

    @property
    def aborted(self) -> bool:
        """Whether the controller has given the newest goal up, and not for its tolerances."""
        if not self.has_result:
            return self.goal is GoalState.FAILED
        outcome = self._result.result()
        ended = outcome.status == GoalStatus.STATUS_ABORTED
        return ended and outcome.result.error_code not in TOLERANCE_CODES

    def progress(self) -> float:
        """Return the trajectory's own time at the current reading."""
        if self._progress is None:
            return 0.0
        return self._progress.at(self._feed.time, self.goal is GoalState.ACTIVE)

    def update(self) -> None:
        """Take in the controller's news. Raises TaskError if it cannot go on with a goal."""
        drain(self._statuses, self._on_statuses, 1)
        drain(self._topic, self._on_topic, 1)
        reference = self.references.take()
        if reference is not None:
            self.set_point = None if reference.moving else reference.positions
            self._foreign_moves &= reference.moving
        # In mid-motion the reference tells whether the controller took that message at all.
        by_topic = self._topic_was_used and not (self._in_motion and self.references.is_published)
        if self._foreign_runs or self._foreign_moves or by_topic:
            self._lose_arm()
        if self.goal is GoalState.ACTIVE and self._progress is not None:
            if reference is not None and reference.speed_scaling > FASTEST:
                raise TaskError(
                    Failure.DRIVER_FAULT,
                    f"the controller scales its speed by {reference.speed_scaling:g}, which could "
                    "break the arm's limits: set that to 1 or less",
                )
            departed = reference is not None and not self._progress.follows(reference)
            if departed:  # by itself, the controller does that only as it ends the goal
                self._port.wait(lambda: self.has_result or self._foreign_runs, RESULT_DELAY)
            self._update_goal()
            if departed and self.goal in (GoalState.ACTIVE, GoalState.SUCCEEDED):
                self._lose_arm()
        elif reference is not None and not self._hold.is_kept(reference):
            self._lose_arm()
            self._foreign_moves = reference.moving

    def follow(self, trajectory: Trajectory, clock_runs: bool) -> None:
        """Send `trajectory`. Without `clock_runs`, the arm's clock waits for our next reading."""
        began = self._feed.now() if clock_runs else self._feed.time
        self._progress = TrajectoryClock(trajectory, began)
        self.goal = GoalState.ACTIVE
        self._result = None
        self._absent_since = math.inf
        goal = trajectory.original or self._goal(self._points(trajectory))
        handle = self._port.answer(self._send(goal), self._timeout)
        if handle is None:
            raise TaskError(Failure.DRIVER_FAULT, f"{self.name} did not answer a goal")
        if not handle.accepted:
            self._end(GoalState.FAILED)
            return
        self._result = handle.get_result_async()
        accepted = self._feed.on_arm_clock(handle.stamp)  # not every controller fills it in
        if -SLACK < accepted - began < self._timeout:
            self._progress.accepted(accepted)

    def stop(self, measured: bool) -> None:
        """End our goal. `measured` says that the feed's positions are fresh enough to hold."""
        with suppress(TaskError):  # a controller that has gone needs no stopping
            self.update()
        if not self._may_push:
            return
        active = self.goal is GoalState.ACTIVE
        if active and self._brake.apply(self._timeout, self._goal_id):
            self._may_push = False
        elif measured and self.goal is not GoalState.FAILED:
            drain(self._statuses, self._on_statuses, 1)
            if self._may_push:  # after a success, a controller still pushes at its target
                self.hold_measured()
        self._end(GoalState.IDLE)
        self.set_point = None
        self.references.take()

    def hold_measured(self) -> Any:
        """Have the controller hold the feed's positions. Return the result's future, or None."""
        positions = self._feed.positions
        if positions is None or not self.client.server_is_ready():
            return None
        if self.set_point is None:  # the controller then starts from the measured state
            points = self._points(straight(positions, positions, HOLD_TIME))[-1:]
        else:
            points = self._points(straight(self.set_point, positions, HOLD_TIME))
        handle = self._port.answer(self._send(self._goal(points)), self._timeout)
        # rclpy keeps the goal until its result is taken.
        return handle.get_result_async() if handle is not None and handle.accepted else None

    def restart(self) -> None:
        """Accept whatever a controller that may have been restarted now holds."""
        self.references.take()
        self.goal = GoalState.IDLE
        self._hold = Hold(self._feed.now()) if self._may_push else Hold()
        self._foreign_moves = False
        self.set_point = None

    @property
    def _in_motion(self) -> bool:
        active = self.goal is GoalState.ACTIVE
        return (
            active
            and self._progress is not None
            and self.progress() < self._progress.trajectory.duration
        )

    def _update_goal(self) -> None:
        if self.has_result:
            outcome = self._result.result()
            if outcome.status == GoalStatus.STATUS_CANCELED:
                self._lose_arm()
            elif outcome.result.error_code in TOLERANCE_CODES:
                self._end(GoalState.OUT_OF_TOLERANCE)
            elif outcome.status == GoalStatus.STATUS_SUCCEEDED:
                self._end(GoalState.SUCCEEDED)
            else:
                self._end(GoalState.FAILED)
        elif self.client.server_is_ready():
            self._absent_since = math.inf
        elif self.goal is GoalState.ACTIVE:
            self._absent_since = min(self._absent_since, time.monotonic())
            if time.monotonic() - self._absent_since > VANISHED:
                self._end(GoalState.IDLE)
                raise TaskError(Failure.DRIVER_FAULT, f"{self.name} has gone: did the driver die?")

    def _end(self, goal: GoalState) -> None:
        self.goal = goal
        succeeded = self._progress if goal is GoalState.SUCCEEDED else None
        self._hold = Hold(
            self._feed.now(), succeeded.trajectory.positions[-1] if succeeded else None
        )

    def _lose_arm(self) -> None:
        """Leave the controller to somebody else. Even cancelling our goal would stop theirs."""
        self.foreign_commands += 1
        self.is_taken = True
        self._topic_was_used = False
        self._may_push = False
        self.goal = GoalState.IDLE
        self._hold = Hold()  # whatever moves now is theirs

    def _goal(self, points: list[JointTrajectoryPoint]) -> Any:
        goal = FollowJointTrajectory.Goal()
        goal.trajectory.joint_names = self._feed.names
        goal.trajectory.points = points
        return goal

    def _send(self, goal: Any) -> Any:
        self._goal_id = UUID(uuid=list(self._signature + uuid4().bytes[6:]))
        self._may_push = True
        self.is_taken = False
        self.set_point = None
        return self.client.send_goal_async(
            goal, partial(self._on_feedback, self._goal_id), self._goal_id
        )

    def _on_feedback(self, goal_id: UUID, message: Any) -> None:
        """Follow the trajectory's time, where the controller has no state topic to tell it."""
        now = self._feed.on_arm_clock(message.feedback.header.stamp)
        current = goal_id is self._goal_id and self.goal is GoalState.ACTIVE
        phase = seconds(message.feedback.desired.time_from_start)  # older ones leave it zero
        if current:
            self.on_feedback(message.feedback)
        if current and phase and self._progress and abs(now - self._feed.time) < self._timeout:
            self._progress.note(now, phase)

    def _on_topic(self, _: JointTrajectory) -> None:
        self._topic_was_used = True

    def _on_statuses(self, data: bytes) -> None:
        statuses = goal_statuses(data)
        foreign = {goal for goal in statuses if not goal.startswith(self._signature)}
        self._foreign_runs = any(statuses[goal] in RUNNING for goal in foreign)
        if self._foreign_goals is not None and foreign - self._foreign_goals:
            self._lose_arm()
        self._foreign_goals = foreign

    def _points(self, trajectory: Trajectory) -> list[JointTrajectoryPoint]:
        positions = trajectory.positions + self.references.turns
        columns = positions, trajectory.velocities, trajectory.accelerations
        points = [
            JointTrajectoryPoint(
                positions=q,
                velocities=v,
                accelerations=a,
                time_from_start=time_message(Duration, t),
            )
            for t, q, v, a in zip(trajectory.times, *(c.tolist() for c in columns), strict=True)
        ]
        points[-1].velocities = points[-1].accelerations = [0.0] * len(points[-1].positions)
        return points
