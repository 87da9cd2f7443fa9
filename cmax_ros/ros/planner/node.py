"""The planner node: serves the public actions and services with one `Task`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from cmax_msgs.action import MoveTo, PickPlace, RunSteps
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.context import Context

from cmax_ros.arm.job.steps import Move
from cmax_ros.arm.scenario import Cell
from cmax_ros.errors import Failure, InputError, TaskError
from cmax_ros.execution.checks.cell import require_cell, require_station
from cmax_ros.execution.memory import Memory, default_path
from cmax_ros.execution.profile import Profile
from cmax_ros.execution.report import Report
from cmax_ros.execution.task import Task
from cmax_ros.ros.base import ERROR, OK, WARN, CellNode
from cmax_ros.ros.heartbeat import Heartbeat
from cmax_ros.ros.messages import result_message
from cmax_ros.ros.planner.frames import Frames
from cmax_ros.ros.planner.markers import Markers
from cmax_ros.ros.planner.planning_scene import SceneFollower
from cmax_ros.ros.planner.progress import ProgressPublisher
from cmax_ros.ros.planner.relay import Relay
from cmax_ros.ros.planner.remote_arm import RemoteArm
from cmax_ros.ros.planner.requests import Requests
from cmax_ros.ros.planner.services import Services
from cmax_ros.ros.settings import PlannerParameters

WATCH_PERIOD = 0.05  # s


class PlannerNode(CellNode[PlannerParameters]):
    """It offers its actions only once everything is compiled and the executor is there."""

    def __init__(self, context: Context | None = None, **options: Any) -> None:
        super().__init__("planner", PlannerParameters, context, **options)
        port = self.port("arm")
        scenario = self.load(port)
        cell = scenario.cell
        self._frames = Frames(self, cell.robot, self.settings.tf_timeout, not self.profile.real)
        self._requests = Requests(cell, scenario.path.parent, self._frames.locate)
        self._robot = cell.robot
        self._progress = ProgressPublisher(self, cell.robot)
        self._progress.learned([], [])
        arm = RemoteArm(port, self.profile, Heartbeat(self, own="planner", peer="executor"))
        self._memory = self._open_memory()
        observers = [self._progress, Markers(self, cell), Relay(self)]
        self._task = Task(
            cell, arm, self.settings, self._memory, observers, station_check=require_station
        )
        self._cell_fault = self._check(cell)
        self._running = False
        self._goal: Any = None  # that of the running task, unless it began unasked
        self._last: Report | None = None
        self._scene: SceneFollower | None = None
        self._scene_lost: TaskError | None = None  # during the running goal
        if self.settings.follow_scene:
            self._scene = SceneFollower(
                self.port("scene"),
                cell.robot,
                partial(self._task.set_scene, "move_group"),
                self.settings.move_group_namespace,
                self.settings.scene_timeout,
            )
        arm.connect()
        self._refuse_twin()
        self._serve()

    def complete(self, given: dict[str, Any], profile: Profile) -> dict[str, Any]:
        if "real" in given:
            raise InputError("planner parameters: 'real' follows from the driver, and is not set")
        return {
            **profile.model_dump(include={"real", "speed", "max_failures", "rated_payload"}),
            "wait_for_resume": profile.real or not given.get("cycles"),
            "follow_scene": given.get("model") == "moveit"
            or given.get("move_group_namespace", "/") != "/",
            **given,
        }

    @property
    def busy(self) -> bool:
        return self._running

    def health(self) -> tuple[bytes, str, dict[str, object]]:
        progress = self._progress
        last = self._last
        values: dict[str, object] = {
            "cycle": progress.cycle,
            "failed_motions": progress.failed_motions,
            "incorrect_transitions": progress.incorrect_count,
            "diagnosis": progress.diagnosis,
        }
        if self._running and (fault := progress.fault):
            return (
                ERROR,
                f"waiting for resume: {fault}",
                values | {"error_code": int(fault.failure)},
            )
        if fault := self._scene_fault:
            return ERROR, str(fault), values | {"error_code": int(fault.failure)}
        failed = last and last.error_code not in (0, Failure.CANCELLED, Failure.INVALID_GOAL)
        if last and failed and not self._running:
            return ERROR, last.error or "", values | {"error_code": last.error_code}
        activity = (progress.current_phase or "planning") if self._running else "waiting for a goal"
        if progress.diagnosis:
            return WARN, progress.diagnosis, values | {"activity": activity}
        return OK, activity, values

    def close(self) -> None:
        if self._scene:
            self._scene.close()
        self._frames.close()
        self._task.close()
        if self._memory is not None:
            self._memory.close()

    @property
    def _scene_fault(self) -> TaskError | None:
        return self._scene.fault if self._scene else None

    def _check(self, cell: Cell) -> str | None:
        """Return why `cmax check` would refuse the scenario's job. Other goals may still work."""
        try:
            for warning in require_cell(cell, None, self.settings):
                self.get_logger().warning(f"{warning.name}: {warning.text}")
        except InputError as error:
            self.get_logger().warning(f"The scenario's own job will be refused: {error}")
            return str(error)
        return None

    def _open_memory(self) -> Memory | None:
        path = self.settings.memory
        real = self.profile.real
        if path == "none" or not (path or real):
            return None
        return Memory(path or default_path(self._robot), self._robot, real)

    def _refuse_twin(self) -> None:
        """Asked at the start and for each goal, since discovery can be some seconds late.

        Until then the executor guards the arm: it stops when it hears two planners' heartbeats.
        """
        if self.count_publishers("incorrect_set") > 1:
            raise InputError(
                f"another planner is running in {self.get_namespace()}: stop it, or choose "
                "another namespace or ROS_DOMAIN_ID"
            )

    def _serve(self) -> None:
        jobs = {
            "pick_place": (PickPlace, self._pick_place),
            "move_to": (MoveTo, self._move_to),
            "run_steps": (RunSteps, self._run_steps),
        }
        self._servers = [
            ActionServer(
                self,
                action,
                name,
                partial(self._execute, action, job),
                cancel_callback=self._cancel,
            )
            for name, (action, job) in jobs.items()
        ]
        self._world = Services(self, self._task, self._requests)
        self.every(WATCH_PERIOD, self._watch)
        if self.settings.cycles and not self.profile.real:
            # In the default group, this long callback would hold up the heartbeat.
            self._starter = self.create_guard_condition(self._run_unasked, ReentrantCallbackGroup())
            self._starter.trigger()
        else:
            self.get_logger().info(f"Waiting for a goal on {self.get_namespace()}/pick_place")

    def _pick_place(self, request: PickPlace.Goal) -> Report:
        self._refuse_twin()
        return self._pick_and_place(**self._requests.pick_place(request))

    def _pick_and_place(self, **goal: Any) -> Report:
        self._require_tool()
        changed = any(goal.get(key) is not None for key in ("pick", "place", "part"))
        changed |= bool(goal.get("pick_only") or goal.get("place_only"))
        if self._cell_fault and not (changed or self._world.changed_cell):
            raise InputError(self._cell_fault)
        return self._task.pick_place(**goal)

    def _move_to(self, request: MoveTo.Goal) -> Report:
        self._refuse_twin()
        return self._task.move_to(**self._requests.move_to(request))

    def _run_steps(self, request: RunSteps.Goal) -> Report:
        self._refuse_twin()
        goal = self._requests.run_steps(request)
        if not all(isinstance(step, Move) for step in goal["steps"]):
            self._require_tool()
        return self._task.run(**goal)

    def _require_tool(self) -> None:
        if problem := self.profile.tool_problem(self._robot):
            raise InputError(problem)

    async def _execute(self, action: Any, job: Callable[[Any], Report], goal: Any) -> Any:
        """Accept every goal, since a rejection could not carry its reason."""
        if goal.request.simulation_only and self.profile.real:
            report = self._failure(Failure.INVALID_GOAL, "this planner drives a real arm")
        elif self._running or self.stopping:
            report = self._failure(Failure.BUSY, "a task is running: wait for it, or cancel it")
        else:
            self._progress.begin(lambda **fields: goal.publish_feedback(action.Feedback(**fields)))
            report = await self._run(partial(job, goal.request), goal)
        if report.success:
            goal.succeed()
        elif goal.is_cancel_requested:
            goal.canceled()
        else:
            goal.abort()
        return result_message(action, report, self._robot.joint_names)

    async def _run_unasked(self) -> None:
        report = await self._run(partial(self._pick_and_place, cycles=self.settings.cycles), None)
        self.exit_status = int(not report.success)
        self.stopping |= not self.settings.stay

    async def _run(self, job: Callable[[], Report], goal: Any) -> Report:
        self._running = True
        self._goal = goal
        try:
            report = await self.work(partial(self._in_present_scene, job))
        except InputError as error:
            report = self._failure(Failure.INVALID_GOAL, str(error))
        except TaskError as error:
            report = self._failure(error.failure, str(error))
        finally:
            self._running = False
        self._last = report
        if report.success:
            self.get_logger().info("Task done")
        else:
            self.get_logger().warning(f"Task not done: {report.error}")
        self.diagnose()
        return report

    def _in_present_scene(self, job: Callable[[], Report]) -> Report:
        if self._scene:
            self._scene.refresh()
        self._scene_lost = None
        report = job()
        if (lost := self._scene_lost) and report.error_code == Failure.CANCELLED:
            return report.model_copy(update={"error": str(lost), "error_code": int(lost.failure)})
        return report

    def _failure(self, failure: Failure, message: str) -> Report:
        return Report(agent=self.settings.agent, error=message, error_code=int(failure))

    def _cancel(self, goal: Any) -> CancelResponse:
        if self._running and goal is self._goal:
            self._task.cancel()
        return CancelResponse.ACCEPT

    def _watch(self) -> None:
        """Repeat a cancel until the task ends, since one that was about to start forgets it."""
        cancelled = self._goal and self._goal.is_cancel_requested
        self._scene_lost = self._scene_lost or self._scene_fault
        if self._running and (self.stopping or cancelled or self._scene_lost):
            self._task.cancel()
