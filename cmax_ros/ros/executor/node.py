"""The executor node: runs the planner's motions on a driver, and publishes what happened."""

import math
from dataclasses import replace
from typing import Any

from cmax_msgs.action import Execute
from cmax_msgs.msg import Transition
from rclpy.action import ActionServer, CancelResponse
from rclpy.context import Context

from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.executor import Executor
from cmax_ros.execution.motion import Outcome
from cmax_ros.ros.base import ERROR, OK, WARN, CellNode
from cmax_ros.ros.codec import METHODS, decode, encode
from cmax_ros.ros.executor.driver import RosDriver
from cmax_ros.ros.heartbeat import Heartbeat
from cmax_ros.ros.isolation import executor_link
from cmax_ros.ros.messages import transition_message
from cmax_ros.ros.settings import ExecutorParameters

ORPHANED = "the planner node fell silent, so the arm was stopped"
WATCH_PERIOD = 0.05  # s
RESULT_TIMEOUT = 10  # s for which a result waits to be fetched


class ExecutorNode(CellNode[ExecutorParameters]):
    """Stops the arm on a cancel, on a signal, and when the planner falls silent."""

    def __init__(self, context: Context | None = None, **options: Any) -> None:
        super().__init__("executor", ExecutorParameters, context, **options)
        transitions = self.create_publisher(Transition, "transitions", 1000)
        port = self.port("driver")
        robot = self.load(port).cell.robot
        self._driver = RosDriver(port, self.profile, robot, self.settings)
        self._arm = Executor(
            self._driver,
            robot,
            self.settings,
            lambda transition: transitions.publish(transition_message(transition)),
            self.profile.gripper,
        )
        if not self.profile.real:
            self._driver.connect(math.inf)  # the simulator is starting too
            self._driver.rest()
        self._goals: list[Any] = []
        self._orphaned = False  # the planner vanished during the last request
        self._heartbeat = Heartbeat(self, own="executor", peer="planner")
        self.every(WATCH_PERIOD, self._watch)
        self._server = ActionServer(
            self,
            Execute,
            f"{executor_link(self.profile)}/execute",
            self._execute,
            cancel_callback=self._cancel,
            result_timeout=RESULT_TIMEOUT,
        )

    @property
    def busy(self) -> bool:
        return bool(self._goals)

    def health(self) -> tuple[bytes, str, dict[str, object]]:
        warnings: dict[str, object] = dict(self._arm.warnings)
        if self._orphaned:
            return ERROR, ORPHANED, warnings
        if fault := self._arm.fault:
            return ERROR, str(fault), {**warnings, "error_code": int(fault.failure)}
        if warnings:
            return WARN, "; ".join(map(str, warnings.values())), warnings
        return OK, "moving" if self.busy else "idle", warnings

    async def _execute(self, goal: Any) -> Execute.Result:
        self._heartbeat.expect()
        self._orphaned = False
        self._goals.append(goal)
        try:
            result = Execute.Result(value=encode(await self.work(lambda: self._perform(goal))))
        except TaskError as error:
            result = Execute.Result(error_code=int(error.failure), message=str(error))
        finally:
            self._goals.remove(goal)
        goal.succeed()  # a fault is an answer too
        return result

    def _perform(self, goal: Any) -> object:
        if self.stopping or goal.is_cancel_requested:
            raise TaskError(Failure.CANCELLED, "the motion was cancelled")
        request = goal.request
        arguments = decode(request.arguments, METHODS[request.method][0])
        try:
            value = getattr(self._arm, request.method)(*arguments)
        finally:
            self._driver.rest()
        if self._orphaned and isinstance(value, Outcome) and value.fault:  # it may only be late
            return replace(value, fault=TaskError(Failure.PLANNER_LOST, ORPHANED))
        return value

    def _cancel(self, goal: Any) -> CancelResponse:
        self._arm.cancel()
        return CancelResponse.ACCEPT

    def _watch(self) -> None:
        """Repeat any reason to stop, since a motion that was only about to start forgets it."""
        if self.busy and self._heartbeat.lost and not self._orphaned:
            self._orphaned = True
            self.get_logger().error(ORPHANED)
            self.diagnose()
        if self._orphaned or self.stopping or any(g.is_cancel_requested for g in self._goals):
            self._arm.cancel()
