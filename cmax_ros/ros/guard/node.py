"""The guard node: takes MoveIt's trajectories, and has one `Guard` watch over each."""

import sys
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from action_msgs.msg import GoalStatusArray
from cmax_msgs.msg import Transition
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.context import Context
from std_srvs.srv import Trigger

from cmax_ros.arm.model.robot import Robot
from cmax_ros.errors import CmaxError, InputError, TaskError
from cmax_ros.execution.executor import Executor
from cmax_ros.execution.guard import Guard
from cmax_ros.execution.memory import Memory, default_path
from cmax_ros.execution.profile import Profile
from cmax_ros.ros.base import ERROR, OK, WARN, CellNode
from cmax_ros.ros.executor.driver import RosDriver
from cmax_ros.ros.guard.job import YIELD, Job
from cmax_ros.ros.guard.performer import Performer
from cmax_ros.ros.guard.robot import move_group_robot
from cmax_ros.ros.guard.watchdog import Watchdog
from cmax_ros.ros.messages import transition_message
from cmax_ros.ros.planner.move_group import MoveGroup
from cmax_ros.ros.planner.progress import ProgressPublisher
from cmax_ros.ros.settings import PATIENCE, GuardParameters

ACTION = "follow_joint_trajectory"
WATCH_PERIOD = 0.02  # s
SWITCH_INTERVAL = 0.0002  # s that a thread waits for Python's lock; the default is 0.005
RESULT_TIMEOUT = 10  # s for which a result waits to be fetched


class GuardNode(CellNode[GuardParameters]):
    """It offers its action once move_group has described the robot and the driver is up."""

    def __init__(self, context: Context | None = None, **options: Any) -> None:
        super().__init__("guard", GuardParameters, context, **options)
        settings = self.settings
        port = self.port("driver")
        action = port.node.resolve_topic_name(self.profile.trajectory_action)
        if action == self.resolve_topic_name(ACTION):
            raise InputError(f"{action} is the guard's own action: name the real controller's")
        timeout = (
            settings.peer_timeout if self.profile.real else max(settings.peer_timeout, PATIENCE)
        )
        self._watchdog = Watchdog(action, self.get_namespace(), timeout)
        self._robot = robot = self._await_robot()
        profile = self.profile.model_copy(update={"gripper": None})  # that is the application's
        self._driver = RosDriver(port, profile, robot, settings)
        transitions = self.create_publisher(Transition, "transitions", 1000)
        self._arm = Executor(
            self._driver, robot, settings, lambda t: transitions.publish(transition_message(t))
        )
        self._memory = None
        if settings.memory != "none" and (settings.memory or profile.real):
            self._memory = Memory(settings.memory or default_path(robot), robot, profile.real)
        self._progress = ProgressPublisher(self, robot, logs_cycles=False)
        self._guard = guard = Guard(robot, self._arm, settings, self._memory, [self._progress])
        self._performer = Performer(self, robot, self._driver, self._arm, guard)
        self._jobs: list[Job] = []  # the newest replaces the others
        self._serving = 0  # service calls; a recovery moves the arm too
        self._work: list[Future[None]] = []  # whose errors `_watch` raises
        self._await("the driver", self._connect)
        self._watchdog.wait_until_ready()
        if self.count_publishers("incorrect_set") > 1:
            raise InputError(f"another guard or planner is running in {self.get_namespace()}")
        self._serve()

    def complete(self, given: dict[str, Any], profile: Profile) -> dict[str, Any]:
        fixed = {"real": profile.real, "wait_for_resume": False}  # MoveIt would not wait
        limits = profile.model_dump(include={"speed", "max_failures", "rated_payload"})
        return {**limits, **given, **fixed}

    @property
    def busy(self) -> bool:
        return bool(self._jobs or self._serving)

    def health(self) -> tuple[bytes, str, dict[str, object]]:
        values: dict[str, object] = {"diagnosis": self._progress.diagnosis, **self._arm.warnings}
        if fault := self._arm.fault or self._hindrance():
            return ERROR, str(fault), values | {"error_code": int(fault.failure)}
        if doubts := [each for each in values.values() if each]:
            return WARN, "; ".join(map(str, doubts)), values
        return OK, "moving" if self.busy else "waiting for a trajectory", values

    def close(self) -> None:
        self._worker.shutdown()
        self._performer.close()
        self._guard.close()
        if self._memory is not None:
            self._memory.close()

    def _await_robot(self) -> Robot:
        settings = self.settings
        port = self.port("description")
        move_group = MoveGroup(port, settings.move_group_namespace, PATIENCE)
        ask = partial(move_group_robot, port, move_group, settings.group, settings.tool)
        robot: Robot = self._await("move_group", ask)
        port.close()
        return robot

    def _await(self, what: str, attempt: Callable[[], Any]) -> Any:
        """Repeat `attempt` while it raises TaskError, since `what` may be starting too."""
        said = None
        while True:
            try:
                return attempt()
            except TaskError as error:
                if str(error) != said:
                    self.get_logger().info(f"Waiting for {what}: {error}")
                said = str(error)
                time.sleep(WATCH_PERIOD)

    def _connect(self) -> None:
        try:
            self._driver.connect()
            self._guard.locate()
        finally:
            self._driver.rest()

    def _serve(self) -> None:
        sys.setswitchinterval(SWITCH_INTERVAL)
        self._server = ActionServer(
            self,
            FollowJointTrajectory,
            ACTION,
            self._end,
            handle_accepted_callback=self._begin,
            cancel_callback=self._cancel,
            result_timeout=RESULT_TIMEOUT,
        )
        waiting = ReentrantCallbackGroup()  # in the default group they would starve the watchdog
        self.create_service(Trigger, "resume", self._resume, callback_group=waiting)
        self.create_service(Trigger, "forget", self._forget, callback_group=waiting)
        self.every(WATCH_PERIOD, self._watch)
        for topic in self._performer.news_topics:
            self.create_subscription(GoalStatusArray, topic, lambda _: self._watch(), 1, raw=True)
        self.get_logger().info(
            f"Guarding {self.profile.trajectory_action} as {self.get_namespace()}"
        )

    def _begin(self, goal: Any) -> None:
        """Every goal is accepted, since a rejection could not carry its reason."""
        for each in self._jobs:
            self._call_off(each)
        job = Job(goal, self.executor)
        job.halt = self._watchdog.fault
        job.is_off = self.stopping or job.halt is not None
        self._jobs.append(job)
        self._watchdog.feed(moving=True)
        self._work.append(self._worker.submit(self._performer.perform, job))
        job.passed_on.wait(YIELD)
        goal.execute()

    async def _end(self, goal: Any) -> FollowJointTrajectory.Result:
        [job] = (each for each in self._jobs if each.goal is goal)
        error = await job.verdict
        self._jobs.remove(job)
        result = job.answer(error)
        self._watchdog.feed(self.busy)
        if error is not None:
            self.get_logger().warning(f"Trajectory not done: {error}")
        return result

    def _cancel(self, goal: Any) -> CancelResponse:
        for job in self._jobs:
            if job.goal is goal:
                self._call_off(job)
        return CancelResponse.ACCEPT

    def _call_off(self, job: Job) -> None:
        job.is_off = True
        if job.is_running:
            self._guard.cancel()

    def _hindrance(self) -> TaskError | None:
        return self._watchdog.fault or self._performer.scene.fault

    def _watch(self) -> None:
        """Repeat any reason to stop, since a motion that was only about to start forgets it."""
        self._watchdog.feed(self.busy)
        for job in self._jobs:
            if job.is_running:
                job.halt = job.halt or self._hindrance()
            if job.is_off or job.halt or self.stopping:
                self._call_off(job)
        while self._work and self._work[0].done():
            self._work.pop(0).result()
        if self.stopping:
            self._guard.cancel()
        elif not (self._work or self.busy):
            self._work.append(self._worker.submit(self._performer.keep_up))

    async def _resume(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        def resume() -> str:
            self._guard.retry(recover=self._arm.fault is not None)
            return "the next trajectory will be tried"

        return await self._answer(resume, response)

    async def _forget(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        return await self._answer(lambda: f"forgot {self._guard.forget()} transitions", response)

    async def _answer(self, job: Callable[[], str], response: Trigger.Response) -> Trigger.Response:
        if self.busy:
            response.message = "a trajectory is running: wait for it, or cancel it"
            return response
        self._serving += 1
        try:
            response.message = await self.work(job)
            response.success = True
        except CmaxError as error:
            response.message = str(error)
        finally:
            self._serving -= 1
            self._driver.rest()
        return response
