"""The simulator node: the PyBullet world, as one more ros2_control driver."""

import math
import time
from functools import partial
from typing import Any

from builtin_interfaces.msg import Time
from rclpy.context import Context
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from cmax_ros.arm.scenario import load_scenario
from cmax_ros.errors import InputError
from cmax_ros.execution.driver import GoalState
from cmax_ros.ros.base import ERROR, OK, CellNode
from cmax_ros.ros.executor.joint_feed import driver_joints
from cmax_ros.ros.isolation import PACE
from cmax_ros.ros.port import hidden_node, time_message
from cmax_ros.ros.settings import PATIENCE, SimulatorParameters
from cmax_ros.ros.simulator.actions import GripperAction, TrajectoryAction
from cmax_ros.ros.simulator.topics import StateTopics
from cmax_ros.sim.controller import Controller
from cmax_ros.sim.quirks import PRESETS
from cmax_ros.sim.world import World

REPEAT_PERIOD = 0.05  # s between transforms, and between joint states while the clock is held
LINGER = 0.5  # s without a word from the executor, after which a stopping simulator ends


class SimulatorNode(CellNode[SimulatorParameters]):
    """In lockstep, time passes at the executor's pace while it reads, and else in real time.

    So a busy computer slows the simulation, and never makes the executor late.
    """

    def __init__(self, context: Context | None = None, **options: Any) -> None:
        super().__init__("simulator", SimulatorParameters, context, **options)
        profile, settings = self.profile, self.settings
        if profile.real:
            raise InputError(f"to simulate the real driver {settings.driver}, set simulate")
        self._wire = hidden_node("simulated_driver", self.get_namespace(), self.context)
        self.nodes.append(self._wire)
        scenario = load_scenario(settings.scenario)
        robot = scenario.cell.robot
        quirks = None if "quirks" in scenario.simulation else PRESETS.get(settings.driver)
        self._controller = controller = Controller(World(scenario), quirks, settings.seed)
        self._topics = StateTopics(self._wire, profile, robot, settings.untidy)
        joints = driver_joints(profile, robot)[0]
        self._arm: TrajectoryAction | None = TrajectoryAction(
            self._wire, profile.trajectory_action, controller, joints
        )
        self._gripper = profile.gripper and GripperAction(self._wire, profile.gripper, controller)
        self._fault = profile.fault and self._wire.create_publisher(Bool, profile.fault.topic, 1)
        self._recovery_step = 0
        for step, call in enumerate(profile.recovery):
            self._wire.create_service(Trigger, call.name, partial(self._recover, step))

        self._asked_at = self._stepped_at = -math.inf
        self._step()
        if settings.lockstep:
            self._wire.create_subscription(Bool, PACE, self._on_pace, 1)
        idle_scale = min(settings.time_scale, 1.0) if settings.lockstep else settings.time_scale
        self.every(controller.period / idle_scale, self._tick)
        self.every(REPEAT_PERIOD, self._repeat)

    @property
    def busy(self) -> bool:
        return time.monotonic() - self._asked_at < LINGER

    def health(self) -> tuple[bytes, str, dict[str, object]]:
        world, fault = self._controller.world, self._controller.fault
        values: dict[str, object] = {
            "time": f"{world.time:.2f}",
            "peak_contact_force": world.peak_contact_force,
        }
        return (ERROR, fault, values) if fault else (OK, "simulating", values)

    @property
    def _held(self) -> bool:
        return time.monotonic() - self._asked_at < 2 * PATIENCE  # later, the executor is dead

    def _on_pace(self, wanted: Bool) -> None:
        self._asked_at = time.monotonic() if wanted.data else -math.inf
        if wanted.data:
            due = self._stepped_at + self._controller.period / self.settings.time_scale
            time.sleep(max(due - self._asked_at, 0.0))
            self._step(max(due, self._asked_at))

    def _tick(self) -> None:
        if not self._held:
            self._step(time.monotonic())

    def _repeat(self) -> None:
        self._topics.publish_transforms(self._stamp, self._feedback)
        if self._held and time.monotonic() - self._stepped_at > REPEAT_PERIOD:
            self._topics.publish(self._stamp, self._feedback)

    def _step(self, due: float = -math.inf) -> None:
        controller, self._stepped_at = self._controller, due
        feedback = self._feedback = controller.advance()
        stamp = self._stamp = time_message(Time, feedback.time)
        if self._arm and self.settings.dies_on_reflex and controller.goal is GoalState.FAILED:
            self._arm.server.destroy()
            self._arm = None
        if self._arm:
            self._arm.update(stamp, feedback.positions)
        if self._gripper:
            self._gripper.update(float(feedback.gripper or 0.0))
        if self._fault:
            self._fault.publish(Bool(data=controller.fault is not None))
        self._topics.publish(stamp, feedback)

    def _recover(self, step: int, _: Any, response: Trigger.Response) -> Trigger.Response:
        """Clear a reflex once the profile's calls have all been made, in their order."""
        response.success = step in (0, self._recovery_step)
        self._recovery_step = step + 1 if response.success else 0
        if self._recovery_step == len(self.profile.recovery):
            response.success = self._controller.recover()
        return response
