"""A small typed client of the planner node. Use it from one thread."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import cmax_msgs.msg
from cmax_msgs.action import MoveTo, PickPlace
from rclpy.action import ActionClient
from std_srvs.srv import Trigger

from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.errors import CmaxError, Failure, TaskError
from cmax_ros.execution.report import CycleReport, Report
from cmax_ros.ros.port import Port, open_port
from cmax_ros.ros.settings import NAMESPACE

ANSWER_TIMEOUT = 20.0  # s


@dataclass(frozen=True)
class Target:
    """A pose of the tool: pointing down and turned by `yaw`, unless `orientation` is given."""

    position: Sequence[float]  # m, in the robot's base frame
    yaw: float = 0.0  # rad
    orientation: Sequence[float] = ()  # quaternion x, y, z, w


@dataclass(frozen=True)
class Feedback:
    """What a task is doing."""

    cycle: int
    phase: str
    failed_motions: int
    fault: TaskError | None  # the task is paused, and waits for `resume`
    ended: CycleReport | None  # this cycle has just ended


class Goal:
    """A task that the planner has been sent."""

    def __init__(self, port: Port, client: ActionClient, request: Any) -> None:
        self._port = port
        self._client = client
        self._news: deque[Any] = deque(maxlen=1000)
        sent = client.send_goal_async(request, lambda message: self._news.append(message.feedback))
        self._handle = port.answer(sent, ANSWER_TIMEOUT, self._planner_gone)
        if self._handle is None:
            raise CmaxError("the planner node did not answer the goal")
        self._result = self._handle.get_result_async()

    @property
    def done(self) -> bool:
        """Whether the task is over."""
        return self._result.done()

    def poll(self, timeout: float = math.inf) -> Feedback | None:
        """Return the next feedback; None once the task is over, or after `timeout` s."""
        self._port.wait(lambda: self._news or self.done or self._planner_gone(), timeout)
        if not self._news:
            return None
        news = self._news.popleft()
        fault = TaskError(Failure(news.error_code), news.message) if news.paused else None
        ended = CycleReport.model_validate_json(news.cycle_report) if news.cycle_report else None
        return Feedback(news.cycle, news.phase, news.failed_motions, fault, ended)

    def feedback(self) -> Iterator[Feedback]:
        """Yield feedback until the task is over."""
        return iter(self.poll, None)

    def cancel(self) -> None:
        """Ask for the arm to be stopped. It keeps hold of its part."""
        self._handle.cancel_goal_async()

    def result(self, timeout: float = math.inf) -> Report:
        """Wait for the task's report. A task that failed or was refused has one too."""
        outcome = self._port.answer(self._result, timeout, self._planner_gone)
        if outcome is None or not outcome.result.report:
            raise CmaxError("the planner node gave no result")
        return Report.model_validate_json(outcome.result.report)

    def _planner_gone(self) -> bool:
        return not self._client.server_is_ready()


class Client:
    """Get one from `connect`. What a goal leaves out comes from the planner's scenario."""

    def __init__(self, port: Port, simulation_only: bool = False) -> None:
        self._port = port
        self._simulation_only = simulation_only
        self._pick_place = ActionClient(port.node, PickPlace, "pick_place")
        self._move_to = ActionClient(port.node, MoveTo, "move_to")
        self._forget = port.node.create_client(Trigger, "forget")
        self._resume = port.node.create_client(Trigger, "resume")

    def wait_until_ready(self, timeout: float, give_up: Callable[[], object] = bool) -> bool:
        """Say whether the planner came up in time. Its first start compiles for a minute or two."""

        def ready() -> bool:
            actions = self._pick_place.server_is_ready() and self._move_to.server_is_ready()
            return actions and self._forget.service_is_ready() and self._resume.service_is_ready()

        self._port.wait(lambda: ready() or give_up(), timeout)
        return ready()

    def pick_place(
        self,
        cycles: int = 1,
        pick: Target | None = None,
        place: Target | None = None,
        part: Part | None = None,
    ) -> Goal:
        """Carry a part from `pick` to `place`, `cycles` times."""
        return self._carry(part, cycles=cycles, pick=_target(pick), place=_target(place))

    def pick(self, target: Target | None = None, part: Part | None = None) -> Goal:
        """Grasp and lift a part, and keep hold of it."""
        return self._carry(part, pick=_target(target), pick_only=True)

    def place(self, target: Target | None = None, part: Part | None = None) -> Goal:
        """Set down the part that the arm holds."""
        return self._carry(part, place=_target(target), place_only=True)

    def move_to(self, target: Target | Sequence[float]) -> Goal:
        """Move to a pose of the tool, or to joint values."""
        request = MoveTo.Goal(simulation_only=self._simulation_only)
        if isinstance(target, Target):
            request.pose = _target(target)
        else:
            request.joints = _floats(target)
        return Goal(self._port, self._move_to, request)

    def forget(self) -> bool:
        """Drop all that was learned, as after a repair. Say whether the planner did."""
        return self._trigger(self._forget)

    def resume(self) -> bool:
        """Go on after a fault. Say whether a task was waiting to."""
        return self._trigger(self._resume)

    def _carry(self, part: Part | None, **fields: object) -> Goal:
        request = PickPlace.Goal(simulation_only=self._simulation_only, **fields)
        if part is not None:
            request.part_size = _floats(part.size)
            request.part_mass = float(part.mass)
        return Goal(self._port, self._pick_place, request)

    def _trigger(self, service: Any) -> bool:
        response = self._port.answer(service.call_async(Trigger.Request()), ANSWER_TIMEOUT)
        if response is None:
            raise CmaxError(f"the planner node did not answer {service.srv_name}")
        return response.success


@contextmanager
def connect(
    namespace: str = NAMESPACE, timeout: float = 180.0, simulation_only: bool = False
) -> Iterator[Client]:
    """Yield a client of the planner in `namespace`. With `simulation_only`, no real arm obeys."""
    with open_port("client", namespace) as port:
        client = Client(port, simulation_only)
        if not client.wait_until_ready(timeout):
            raise CmaxError(f"no planner in {namespace} after {timeout:g} s: is one running?")
        yield client


def _floats(values: Sequence[float]) -> list[float]:
    return [float(value) for value in values]


def _target(target: Target | None) -> cmax_msgs.msg.Target:
    if target is None:
        return cmax_msgs.msg.Target()
    return cmax_msgs.msg.Target(
        position=_floats(target.position),
        yaw=float(target.yaw),
        orientation=_floats(target.orientation),
    )
