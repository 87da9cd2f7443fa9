"""One goal of the guard's action, between the thread that serves it and the one that does it."""

import threading
from typing import Any

from control_msgs.action import FollowJointTrajectory
from rclpy.task import Future

from cmax_ros.errors import CmaxError, Failure, TaskError
from cmax_ros.ros.guard.goals import JointNamesError

Result = FollowJointTrajectory.Result
YIELD = 0.02  # s, at most, for which one thread leaves Python's lock to the other


class Job:
    """While a message is on its way through one thread, the other waits, or both would be slow."""

    def __init__(self, goal: Any, executor: Any) -> None:
        self.goal = goal
        self.is_running = False  # the arm may be moving for it
        self.is_off = False  # it was cancelled or replaced, or the guard is ending
        self.halt: TaskError | None = None  # any other reason to stop
        self.verdict = Future(executor=executor)  # None, or why it was not done
        self.passed_on = threading.Event()  # to the controller, or else it never will be
        self._answered = threading.Event()
        self._executor = executor

    def decide(self, error: CmaxError | None) -> None:
        """Have the application told, unless it has been."""
        if not self.verdict.done():
            self.is_running = False
            self.verdict.set_result(error)
            self.passed_on.set()
            self._executor.wake()
            self._answered.wait(YIELD)

    def relay(self, feedback: Any) -> None:
        """Pass the controller's feedback on."""
        if self.is_running:
            self.goal.publish_feedback(feedback)

    def answer(self, error: CmaxError | None) -> FollowJointTrajectory.Result:
        """End the goal, and return its result."""
        if error is None:
            self.goal.succeed()
        elif self.goal.is_cancel_requested:
            self.goal.canceled()
        else:
            self.goal.abort()
        self._answered.set()
        return Result(error_code=_code(error), error_string=str(error)) if error else Result()


def _code(error: CmaxError) -> int:
    """Return the nearest of FollowJointTrajectory's error codes."""
    if isinstance(error, JointNamesError):
        return Result.INVALID_JOINTS
    if not isinstance(error, TaskError):
        return Result.INVALID_GOAL
    if error.failure is Failure.TOOL_OFF_TARGET:
        return Result.GOAL_TOLERANCE_VIOLATED
    strayed = error.failure in (Failure.NO_ROUTE, Failure.BUDGET_SPENT, Failure.REFLEX)
    return Result.PATH_TOLERANCE_VIOLATED if strayed else Result.INVALID_GOAL
