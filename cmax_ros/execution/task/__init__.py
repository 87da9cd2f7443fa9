"""The task loop: pick and place, or move, on any `Arm`, learning from each motion."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from cmax_ros.arm import ik
from cmax_ros.arm.belief import Belief
from cmax_ros.arm.belief.fault_model import built_in_explanations
from cmax_ros.arm.explanations import ArmExplanation, Hypothesis
from cmax_ros.arm.geometry.joint_paths import matching
from cmax_ros.arm.geometry.shapes import Part, Shape
from cmax_ros.arm.scenario import Cell
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import Array, JointPath, Pose
from cmax_ros.errors import Failure, InputError, TaskError
from cmax_ros.execution.memory import Memory
from cmax_ros.execution.motion import Arm
from cmax_ros.execution.observer import Observer
from cmax_ros.execution.report import CycleReport, DecisionTimes, Finding, Report
from cmax_ros.execution.task.agents import RouterFactory, make_agent, warm_up
from cmax_ros.execution.task.cancel_token import Supervision
from cmax_ros.execution.task.cycle import Cycle
from cmax_ros.execution.task.generator import MotionMaker
from cmax_ros.execution.task.learner import Learner
from cmax_ros.execution.task.mover import Mover
from cmax_ros.execution.task.navigator import Navigator
from cmax_ros.execution.task.session import Link
from cmax_ros.execution.task.stations import Stand, Stands
from cmax_ros.execution.task.workspace import Workspace
from cmax_ros.execution.task_settings import TaskSettings, check_cycles

EXPLAINED = {Failure.BUDGET_SPENT, Failure.NO_ROUTE}  # endings that the diagnosis accounts for


class Task:
    """An agent at work in `cell`. Building it compiles what it needs and does not touch the arm.

    `explanations` are the user's own, beside the built-in ones; `assumed` hypotheses hold from
    the start. `cancel`, `resume` and `set_obstacles` may be called from any thread.
    """

    def __init__(
        self,
        cell: Cell,
        arm: Arm,
        settings: TaskSettings | None = None,
        memory: Memory | None = None,
        observers: Sequence[Observer] = (),
        router_factory: RouterFactory | None = None,
        explanations: Sequence[ArmExplanation] = (),
        assumed: Sequence[Hypothesis] = (),
    ) -> None:
        self.settings = settings = settings or TaskSettings()
        self._cell, self._arm, self._observers = cell, arm, observers
        self._supervision, self._busy = Supervision(), threading.Lock()
        self._workspace = workspace = Workspace(cell, settings)
        causes = [*built_in_explanations(cell.robot), *explanations]
        prior = Belief.prior(cell.robot, causes, assumed, settings.agent == "unified")
        agent = make_agent(workspace, settings, router_factory)
        self._learner = Learner(workspace, prior, agent, memory, observers)
        warm_up(workspace, settings, router_factory)
        link = Link(arm, settings, self._supervision, observers)
        self._mover = Mover(link, cell.robot, self._learner, settings, observers)
        maker = MotionMaker(workspace, settings.speed)
        self._navigator = Navigator(self._mover, self._learner, maker, workspace)
        self._cycle = Cycle(self._mover, self._navigator, self._learner, self._refresh, self._phase)
        self._stands = Stands(workspace)
        self._number = 0  # of the running cycle

    def pick_place(
        self,
        cycles: int = 1,
        pick: Pose | None = None,
        place: Pose | None = None,
        part: Part | None = None,
        pick_only: bool = False,
        place_only: bool = False,
    ) -> Report:
        """Run `cycles`, with the cell's own poses and part unless others are given.

        Bad input raises InputError before anything moves. Any other failure is in the report.
        """
        check_cycles(cycles)
        if (pick_only or place_only) and (cycles > 1 or pick_only == place_only):
            raise InputError("a goal to pick only, or to place only, is one of those, done once")
        given = {"pick": pick, "place": place, "part": part}
        goal: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        used: list[Stand] = (
            ["pick"] if pick_only else ["place"] if place_only else ["pick", "place"]
        )

        def cycle() -> None:
            cell, mover = self._workspace.cell, self._mover
            if mover.load is None:
                if place_only:
                    raise TaskError(Failure.INVALID_GOAL, "there is no part in the hand to place")
                if mover.state.holding:
                    raise TaskError(
                        Failure.ALREADY_HOLDING,
                        "the gripper already holds something, and will not be opened on it",
                    )
                self._cycle.pick(cell, then_place=not pick_only)
            if not pick_only:
                self._cycle.place(cell)

        with self._goal():
            before = self._workspace.cell
            try:
                self._use(replace(self._cell, **goal))
                self._stands.check(*used)
            except InputError:
                self._use(before)
                raise
            return self._run(cycle, cycles)

    def move_to(self, goal: Array) -> Report:
        """Move to joint values (n,), or to a tool pose (4, 4), with whatever is held."""
        goal, robot = np.asarray(goal, dtype=float), self._cell.robot
        if goal.shape != (4, 4):
            goal = robot.within_limits(goal)
        elif not np.isfinite(goal).all():
            raise InputError("the goal pose holds a number that is not finite")

        def move() -> None:
            mover = self._mover
            unknown_load = mover.state.holding and mover.load is None
            mover.load = self._cell.part if unknown_load else mover.load
            try:
                self._phase("move")
                while matching(mover.at, goals := self._goals(goal), robot.continuous) is None:
                    if not self._navigator.advance(goals):
                        raise TaskError(Failure.NO_ROUTE, "the model has no route to the goal")
                if goal.ndim == 2 and (off_target := mover.align()):
                    raise off_target
            finally:
                mover.load = None if unknown_load else mover.load

        with self._goal():
            self._goals(goal)
            return self._run(move, 1)

    def cancel(self) -> None:
        """Stop the arm, which keeps hold of its part, and end the goal."""
        self._supervision.cancel()
        self._arm.cancel()

    def resume(self) -> bool:
        """Go on after a fault; False if nothing was waiting."""
        return self._supervision.resume()

    def forget(self) -> int:
        """Drop all experience, the memory's too, and return how many transitions that was."""
        with self._goal():
            self._mover.corrections.learned.forget()
            return self._learner.forget()

    def set_obstacles(self, obstacles: Sequence[Shape]) -> None:
        """Replace the scene, from the next route on."""
        self._cell = replace(self._cell, obstacles=tuple(obstacles))

    @property
    def incorrect(self) -> list[Transition]:
        """The transitions that failed when last attempted, oldest first."""
        return self._learner.belief.experience.failures()

    def close(self) -> None:
        self._workspace.exact.close()

    @contextmanager
    def _goal(self) -> Iterator[None]:
        if not self._busy.acquire(blocking=False):
            raise TaskError(Failure.BUSY, "a goal is running: wait for it, or cancel it")
        try:
            self._supervision.begin()
            yield
        finally:
            self._busy.release()

    def _refresh(self) -> Stands:
        """Take in the newest scene."""
        self._use(replace(self._workspace.cell, obstacles=self._cell.obstacles))
        return self._stands

    def _use(self, cell: Cell) -> None:
        """Plan in `cell` from now on. The facts are kept; what followed from them is redone."""
        old = self._workspace.cell
        same_poses = np.array_equal([cell.pick, cell.place], [old.pick, old.place])
        if not (same_poses and cell.obstacles is old.obstacles and cell.part == old.part):
            self._workspace.change(cell)
            for observer in self._observers:
                observer.cell_changed(cell)
            self._learner.recall(self._learner.belief.experience.facts())
            self._navigator.maker = MotionMaker(self._workspace, self.settings.speed)
            self._stands = Stands(self._workspace)

    def _goals(self, goal: Array) -> JointPath:
        """Return the collision-free configurations that meet `goal`, or raise InputError."""
        self._refresh()
        robot, load = self._cell.robot, self._mover.load
        found = goal[None]
        if goal.ndim == 2:
            found = ik.solutions(robot, goal, pinned=self._learner.belief.faults.pinned, count=32)
            found = found if len(found) else ik.solutions(robot, goal, count=32)
            if not len(found):
                raise InputError("the goal pose is unreachable: it has no IK solution")
        checker = self._workspace.checker(load).replace(clearance=0.0)
        if not (free := checker.free_each(found)).any():
            collision = self._workspace.collision(found[0], load, at_stand=False)
            reason = collision.text if collision else checker.objection(found[0])
            raise InputError(f"the goal is blocked: {reason}")
        return found[free]

    def _run(self, job: Callable[[], None], repeats: int) -> Report:
        report, mover = Report(agent=self.settings.agent), self._mover
        self._navigator.decision_seconds.clear()
        try:
            mover.locate()
            self._check_start()
            for self._number in range(1, repeats + 1):
                with self._timed_cycle(report):
                    self._cycle.leave_stand()
                    job()
            report.success = True
        except TaskError as error:
            report.error, report.error_code = str(error), int(error.failure)
        except InputError as error:
            if not any(cycle.steps for cycle in report.cycles):
                raise
            report.error, report.error_code = str(error), int(Failure.NO_ROUTE)  # a new scene
        diagnosis = self._learner.belief.faults.diagnosis()
        report.diagnosis = [Finding.of(each) for each in diagnosis]
        if diagnosis and report.error_code in EXPLAINED:
            report.error = f"{report.error}: {diagnosis[0].text}"
        if seconds := self._navigator.decision_seconds:
            median, p99 = 1000 * np.quantile(seconds, [0.5, 0.99])
            report.decision_ms = DecisionTimes(median=median, p99=p99)
        for observer in self._observers:
            observer.finished(report)
        return report

    @contextmanager
    def _timed_cycle(self, report: Report) -> Iterator[None]:
        mover = self._mover
        cycle = mover.report = CycleReport()
        report.cycles.append(cycle)
        began = mover.state.time
        try:
            yield
            cycle.success = True
            self._learner.finish_cycle()
        finally:
            cycle.planning_seconds = mover.link.take_wait()
            cycle.robot_seconds = mover.state.time - began
            for observer in self._observers:
                observer.cycle_ended(self._number, cycle)

    def _check_start(self) -> None:
        mover = self._mover
        self._cell.robot.within_limits(mover.state.positions)
        if collision := self._workspace.collision(mover.at, None, at_stand=True):
            raise InputError(f"the arm starts in collision: {collision.text}")

    def _phase(self, name: str) -> None:
        for observer in self._observers:
            observer.phase(self._number, name)
