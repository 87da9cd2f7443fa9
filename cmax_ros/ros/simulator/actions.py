"""Action servers that treat their goals as ros2_control's do, and the gripper's among them."""

from typing import Any

import control_msgs.action
import numpy as np
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.action.server import GoalEvent
from rclpy.node import Node
from rclpy.task import Future

from cmax_ros.execution.profile import GripperProfile
from cmax_ros.sim.controller import Controller

RESULT_TIMEOUT = 10  # s


class OneGoal:
    """An action server on which a new goal takes the place of the running one.

    As in ros2_controllers 4.40, the old goal's client hears nothing until the new goal is over,
    and then that its own was cancelled.
    """

    def __init__(self, node: Node, action: Any, name: str) -> None:
        self.goal: Any = None
        self._replaced: Any = None
        self._node = node
        self._action = action
        self._results: dict[bytes, Future] = {}
        self.server = ActionServer(
            node,
            action,
            name,
            self._await_result,
            goal_callback=self._consider,
            handle_accepted_callback=self._accept,
            cancel_callback=self._cancel,
            result_timeout=RESULT_TIMEOUT,
        )

    def start(self, request: Any) -> bool:
        """Begin on `request`, or say that it is rejected."""
        raise NotImplementedError

    def halt(self) -> None:
        """The running goal is being cancelled."""

    def end(self, result: Any, succeeded: bool) -> None:
        """End the running goal."""
        goal = self.goal
        self.goal = None
        self._forget_replaced()
        self._finish(goal, result, succeeded)

    def _finish(self, goal: Any, result: Any, succeeded: bool) -> None:
        if goal.is_cancel_requested:
            goal.canceled()
        elif succeeded:
            goal.succeed()
        else:
            goal.abort()
        self._results[bytes(goal.goal_id.uuid)].set_result(result)
        self._node.executor.wake()

    def _forget_replaced(self) -> None:
        if self._replaced is None:
            return
        if not self._replaced.is_cancel_requested:
            self._replaced._update_state(GoalEvent.CANCEL_GOAL)  # rclpy has no public way
        self._finish(self._replaced, self._action.Result(), succeeded=False)
        self._replaced = None

    def _consider(self, request: Any) -> GoalResponse:
        return GoalResponse.ACCEPT if self.start(request) else GoalResponse.REJECT

    def _accept(self, goal: Any) -> None:
        self._forget_replaced()
        self._replaced = self.goal
        self.goal = goal
        self._results[bytes(goal.goal_id.uuid)] = Future(executor=self._node.executor)
        goal.execute()

    async def _await_result(self, goal: Any) -> Any:
        key = bytes(goal.goal_id.uuid)
        result = await self._results[key]
        del self._results[key]
        return result

    def _cancel(self, goal: Any) -> CancelResponse:
        if goal is self.goal:
            self.halt()
        return CancelResponse.ACCEPT


class GripperAction(OneGoal):
    """GripperCommand or ParallelGripperCommand."""

    def __init__(self, node: Node, profile: GripperProfile, controller: Controller) -> None:
        self.active = True  # an inactive one still accepts goals, and does nothing
        self._controller = controller
        self._profile = profile
        self._parallel = profile.type != "GripperCommand"
        super().__init__(node, getattr(control_msgs.action, profile.type), profile.action)

    def start(self, request: Any) -> bool:
        positions = np.atleast_1d(request.command.position)
        if len(positions) != 1 or not np.isfinite(positions[0]):
            return False
        if self.active:
            self._controller.grip(self._width(positions[0]))
        return True

    def _width(self, position: float) -> float:
        """Return how far the fingers go for a goal; 0 or 1 m for a tool that has none."""
        world = self._controller.world
        fingers = world.robot.gripper
        if fingers is None:
            return 0.0 if position == self._profile.hold else 1.0
        width = fingers.width(position)
        closes = width < fingers.width(world.hand.position or 0.0)
        return 0.0 if self._profile.grasp_window and closes else width  # such a hand seeks contact

    def switch(self, active: bool) -> None:
        """Activate or deactivate the controller."""
        self.active = active

    def update(self, position: float) -> None:
        """Give the result once the fingers have stopped."""
        ending = self._controller.grip_result
        if self.goal is None or ending is None or not self.active:
            return
        result = self._action.Result(
            stalled=bool(ending.stalled), reached_goal=bool(ending.reached)
        )
        if self._parallel:
            result.state.position = [position]
        else:
            result.position = position
        self.end(result, ending.succeeded)
