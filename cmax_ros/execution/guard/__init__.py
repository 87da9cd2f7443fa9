"""The guard: run somebody else's trajectories through the task's own loop, and learn from them."""

from collections.abc import Callable, Sequence

import numpy as np

from cmax_ros.arm.belief import Belief
from cmax_ros.arm.belief.fault_model import DOOMED, SPACING
from cmax_ros.arm.explanations.obstacle import Obstructed
from cmax_ros.arm.geometry.joint_paths import resample
from cmax_ros.arm.geometry.poses import from_rotation
from cmax_ros.arm.geometry.shapes import THINNEST, Part, Shape
from cmax_ros.arm.job.steps import Move
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.scenario import Cell
from cmax_ros.arm.scene.planning_scene import Scene
from cmax_ros.arm.trajectory import Trajectory
from cmax_ros.arrays import Joints
from cmax_ros.errors import Failure, InputError, TaskError
from cmax_ros.execution.guard.motions import as_motion, slowed
from cmax_ros.execution.guard.suspects import SuspectedSpace, runs_into
from cmax_ros.execution.memory import Memory
from cmax_ros.execution.motion import Arm, Motion
from cmax_ros.execution.observer import Observer
from cmax_ros.execution.report import Report
from cmax_ros.execution.task import Task
from cmax_ros.execution.task.plans import Ending, Given
from cmax_ros.execution.task_settings import GuardSettings

NOWHERE = from_rotation((0.0, 0.0, -90.0), np.eye(3))  # a guard has no stations
SLOWEST = 0.02  # share of the velocity limits


class Guard(Task):
    """A task whose motions an application has planned. The arguments are `Task`'s.

    The application has checked them against its scene, so that is taken in only when it is needed:
    to explain a miss, or for a route of the guard's own. `see` may be called from any thread.
    """

    settings: GuardSettings

    def __init__(
        self,
        robot: Robot,
        arm: Arm,
        settings: GuardSettings,
        memory: Memory | None = None,
        observers: Sequence[Observer] = (),
    ) -> None:
        cell = Cell(robot, (), Part((THINNEST,) * 3, 0.0), NOWHERE, NOWHERE)
        super().__init__(cell, arm, settings, memory, observers)
        self.look_again: Callable[[], object] = lambda: None  # has `see` called, if there is news
        self._scene = Scene()
        self._planning = False  # a route of the guard's own
        self._may_retest = False
        self._suspects = SuspectedSpace(self._workspace)

    @property
    def belief(self) -> Belief:
        """All that has been learned."""
        return self._loop.belief

    def see(self, scene: Scene) -> None:
        """Take the application's scene, less what the tool holds."""
        self._scene = scene
        if self._planning:
            self.set_scene("application", scene)

    def locate(self) -> None:
        """Measure the arm, before the first trajectory. Raises TaskError if the driver fails."""
        with self._goal():
            self._session.locate()

    def retry(self, recover: bool) -> None:
        """Let the next trajectory be tried even if it is expected to fail.

        With `recover`, first clear the arm's fault. Raises TaskError if that stays.
        """
        with self._goal():
            if recover:
                self._arm.recover()
            self._session.locate()
            self._may_retest = True

    def hold(self, load: Part | None) -> None:
        """Take the tool to bear `load`, which the suspected obstacles then keep clear of too."""
        self._session.assume_load(load)

    def follow(
        self,
        trajectory: Trajectory,
        load: Part | None = None,
        started: Callable[[], object] | None = None,
    ) -> Report:
        """Run `trajectory` while holding `load`, unless it is known to fail, and report.

        `started` is called, from another thread, once the controller has it.
        Raises TaskError if a goal is running. All other failures are in the report.
        """
        session = self._session
        reporter = self._reporter
        with self._goal():
            self.hold(load)
            reporter.begin_goal()
            reporter.begin_cycle(session.state.time)
            reporter.phase("move")
            failure = None
            try:
                self._follow(as_motion(trajectory, load, self.belief), started)
                reporter.succeed()
            except TaskError as error:
                failure = error
            except InputError as error:
                failure = TaskError(Failure.NO_ROUTE, str(error))
            reporter.end_cycle(session.state.time, session.supervisor.take_wait())
            return reporter.end_goal(self.belief, failure)

    def suspects(self, joints: Joints) -> Sequence[Shape]:
        """Return boxes for the application to plan around, clear of the arm at `joints`.

        It is the same object while they have not changed.
        """
        if self._suspects.is_outdated(self.belief):
            self._take_in_scene()
        return self._suspects.boxes(self.belief, joints, self._session.load)

    def give_way(self) -> None:
        """Suspect less, since the application has found no route."""
        self._suspects.shrink()

    def _follow(self, motion: Motion, started: Callable[[], object] | None) -> None:
        end = motion.trajectory.positions[-1]
        self._suspects.aim(end)
        objection = None if self._may_retest else self._objection(motion)
        self._may_retest = False
        if objection:
            setback = TaskError(Failure.NO_ROUTE, f"the trajectory was not sent: it {objection}")
        else:
            sent = motion
            if self.settings.slow:
                sent = slowed(self._cell.robot, motion, self._pacing, self.belief)
            if self._loop.attempt(Given(sent), started) is Ending.ARRIVED:
                return
            if not self._reporter.cycle.failed_motions:
                raise TaskError(Failure.DRIVER_FAULT, "a fault has stopped the motion")
            setback = TaskError(Failure.BUDGET_SPENT, "the motion failed, and on_miss is abort")
        if self.settings.on_miss == "abort":
            raise setback
        self._finish(motion)

    def _finish(self, motion: Motion) -> None:
        """Reach the end of `motion` by our own route, no faster than the application asked."""
        robot = self._cell.robot
        end = motion.trajectory.positions[-1]
        asked = float((np.abs(motion.trajectory.velocities) / robot.velocity).max())
        self._pacing.set_speed(min(max(round(asked, 2), SLOWEST), self.settings.speed))
        self._session.locate()  # others may have moved the arm since its last motion
        self.hold(motion.load)
        self._planning = True
        try:
            self.look_again()
            self._take_in_scene()
            by_tool = self.settings.end_point == "tool"
            self._runner.move(Move(robot.tool_pose(end) if by_tool else end))
        finally:
            self._planning = False

    def _objection(self, motion: Motion) -> str | None:
        """Say why `motion` is known to fail. What is only suspected is no reason."""
        hypotheses = self.belief.faults.hypotheses
        points = (
            resample(motion.trajectory.positions, SPACING / 2) if hypotheses else motion.waypoints
        )
        for each in hypotheses:
            if isinstance(each, Obstructed):
                if runs_into(self._cell.robot, each, points, motion.load):
                    self._suspects.insist()
                    return "runs into what was touched before"
            elif each.risk(points, motion.load) >= DOOMED:
                return "is expected to fail"
        return None

    def _take_in_scene(self) -> None:
        self.set_scene("application", self._scene)
        self._loop.take_in_scene()
