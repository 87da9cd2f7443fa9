"""The guard node's worker: it does one goal at a time and, between goals, keeps MoveIt informed."""

import logging
import threading
import time
import traceback
from contextlib import suppress

import numpy as np

from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.scene.planning_scene import Scene
from cmax_ros.arrays import Joints
from cmax_ros.errors import CmaxError, Failure, TaskError
from cmax_ros.execution.driver import GoalState
from cmax_ros.execution.executor import Executor
from cmax_ros.execution.executor.feedback import NEAR_TARGET
from cmax_ros.execution.guard import Guard
from cmax_ros.ros.base import CellNode
from cmax_ros.ros.executor.driver import RosDriver
from cmax_ros.ros.guard.application import OWN_ID, Application
from cmax_ros.ros.guard.goals import goal_tolerances, sampled
from cmax_ros.ros.guard.job import Job
from cmax_ros.ros.planner.planning_scene import SceneFollower
from cmax_ros.ros.port import seconds
from cmax_ros.ros.settings import GuardParameters

logger = logging.getLogger(__name__)

TICK = 0.001  # s between two looks at a clock


class Performer:
    """Use it from one thread. `guard` moves `arm`, which is on `driver`."""

    def __init__(
        self,
        node: CellNode[GuardParameters],
        robot: Robot,
        driver: RosDriver,
        arm: Executor,
        guard: Guard,
    ) -> None:
        self._node = node
        self._settings = settings = node.settings
        self._robot = robot
        self._driver = driver
        self._arm = arm
        self._guard = guard
        self._scene_changed = threading.Event()
        where = settings.move_group_namespace, settings.scene_timeout
        self._application = Application(node.port("application"), *where, robot)
        self.scene = SceneFollower(node.port("scene"), robot, self._see, *where, without=OWN_ID)
        self.news_topics = self._application.status_topics  # on which `keep_up` is due at once
        guard.look_again = self.scene.refresh

    def perform(self, job: Job) -> None:
        """Decide `job`. It is done only once the arm is measured at its end."""
        try:
            self._await_turn(job)
            self._follow(job)
        except CmaxError as error:
            if job.verdict.done():
                logger.error("the arm has arrived, but %s", error)
            job.decide(error)
        except Exception as error:  # a bug; the application must not be left waiting
            logger.error("%s", traceback.format_exc())
            job.decide(CmaxError(f"the guard has failed: {error!r}"))
        else:
            job.decide(None)
        finally:
            self._driver.rest()

    def keep_up(self) -> None:
        """Keep a reading at hand, and the suspected obstacles up to date."""
        with suppress(TaskError):  # the diagnostics tell of it
            joints = self._driver.attend()
            if self._application.found_no_route():
                self._guard.give_way()
            if self.scene.fault:
                return
            if self._scene_changed.is_set() or self._application.expects_trajectory():
                self._scene_changed.clear()
                self._guard.hold(self._application.load())
            is_there = self.scene.has(OWN_ID, self._application.shown_at)
            self._application.show(self._guard.suspects(joints), is_there)

    def close(self) -> None:
        """Take the suspected obstacles away, since nobody would keep them up to date."""
        self.scene.close()
        with suppress(TaskError):
            self._application.show(())

    def _see(self, scene: Scene) -> None:
        self._guard.see(self._application.without_load(scene))
        self._scene_changed.set()

    def _await_turn(self, job: Job) -> None:
        """Return at the trajectory's start time, or raise why nothing may move."""
        header = job.goal.request.trajectory.header
        if start := seconds(header.stamp):
            while self._node.get_clock().now().nanoseconds < 1e9 * start and not job.is_off:
                time.sleep(TICK)
            header.stamp = type(header.stamp)()
        if job.is_off:
            raise job.halt or TaskError(Failure.CANCELLED, "it was cancelled or replaced")
        if fault := self._arm.fault:
            raise TaskError(fault.failure, f"{fault}; call {self._node.get_namespace()}/resume")
        if self.scene.fault:
            self.scene.refresh()
        job.is_running = True

    def _follow(self, job: Job) -> None:
        driver = self._driver
        request = job.goal.request
        load = self._application.take_trajectory()
        trajectory = sampled(request, driver.joints, driver.attend(), self._robot.continuous)
        tolerances = goal_tolerances(request, driver.joints)
        end = trajectory.positions[-1]
        is_near = False

        def arrived(joints: Joints) -> None:
            """Answer before learning, unless suspects must be cleared from around the arm."""
            nonlocal is_near
            is_near = bool((np.abs(joints - end) < tolerances.clip(max=NEAR_TARGET)).all())
            is_near &= not driver.was_out_of_tolerance
            if is_near and not self._application.shows_any:
                driver.rest()
                job.decide(None)

        self._arm.on_arrival = arrived
        driver.relay_feedback(job.relay)
        report = self._guard.follow(trajectory, load, job.passed_on.set)
        try:
            if not report.success:
                raise job.halt or TaskError(Failure(report.error_code), report.error or "")
            if not is_near:
                self._confirm(job, end, tolerances)
            if not job.verdict.done():
                self._sit_out(job, trajectory.duration - report.cycles[0].robot_seconds)
        finally:
            driver.rest()
            with suppress(TaskError):  # the verdict stands, whether MoveIt hears this or not
                self._application.show(self._guard.suspects(driver.attend()))

    def _confirm(self, job: Job, end: Joints, tolerances: Joints) -> None:
        """Raise unless the controller's tolerances and the goal's are met, which ξ may exceed."""
        settings = self._settings
        if settings.on_miss == "finish" and settings.end_point == "tool":
            tolerances = tolerances + np.inf  # other joint values will do
        patience = max(settings.settle_timeout, seconds(job.goal.request.goal_time_tolerance))
        first = reading = self._driver.read()
        while reading.time - first.time < patience and not job.is_off:
            if reading.goal in (GoalState.OUT_OF_TOLERANCE, GoalState.FAILED):
                break
            is_within = (np.abs(reading.positions - end) <= tolerances).all()
            if is_within and reading.goal is not GoalState.ACTIVE:
                return
            reading = self._driver.read()
        self._driver.stop()
        errors = np.abs(reading.positions - end)
        raise job.halt or TaskError(
            Failure.TOOL_OFF_TARGET,
            f"a tolerance of the goal or of the controller is broken: "
            f"{self._driver.joints[errors.argmax()]} ends {errors.max():.3f} rad off",
        )

    def _sit_out(self, job: Job, left: float) -> None:
        """move_group would fail the goal for new obstacles on what it takes to be still ahead."""
        self._driver.rest()
        until = time.monotonic() + left
        while time.monotonic() < until and not job.is_off:
            time.sleep(10 * TICK)
