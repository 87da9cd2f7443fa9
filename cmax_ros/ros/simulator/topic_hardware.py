"""The simulator as only the hardware, under ros2_control's own manager and controllers.

The manager runs on the simulated clock. Each tick of it brings one command, which the physics
follows for one period; the state that results is sent ahead of the next tick.
"""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from rcl_interfaces.srv import GetParameterTypes
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from cmax_ros.arrays import Joints
from cmax_ros.execution.profile import Profile
from cmax_ros.ros.settings import PATIENCE
from cmax_ros.ros.simulator.stack import Stack
from cmax_ros.ros.simulator.stack_description import ARM, TOOL, describe
from cmax_ros.ros.simulator.topics import arm_rows, joint_state
from cmax_ros.sim.hardware import Hardware

JUMP = 100.0  # rad/s²; a command that changes faster is a step, and gets no feed-forward
SAME_WIDTH = 1e-3  # m


class TopicHardware:
    """The far end of two JointStateTopicSystem components: the arm, and its tool.

    `on_ready` is called when the next step can be shown, and `on_recover` when the arm's own
    stop has been cleared, after which the manager needs its clock to restart the controllers.
    """

    def __init__(
        self,
        node: Node,
        profile: Profile,
        hardware: Hardware,
        on_ready: Callable[[], None],
        on_recover: Callable[[], None],
    ) -> None:
        self.hardware = hardware
        self._on_ready = on_ready
        self._on_recover = on_recover
        robot = hardware.world.robot
        layout = self._layout = describe(hardware, profile)
        self._joints = layout.joints
        self._scale = profile.efforts.scale(len(robot.joint_names))
        self._tool_command = self._tool_position = layout.released
        self._rates = np.zeros(len(self._joints))
        self._ahead = False  # the physics has run past the clock
        self._delivered = False  # and the plug-in has its state
        self._commanded_at = -math.inf  # on the steady clock
        self._stack = Stack(node, layout)

        self._arm_states = node.create_publisher(JointState, f"sim/{ARM}/states", 1)
        self._tool_states = node.create_publisher(JointState, f"sim/{TOOL}/states", 1)
        node.create_subscription(JointState, f"sim/{ARM}/commands", self._on_arm_command, 1)
        node.create_subscription(JointState, f"sim/{TOOL}/commands", self._on_tool_command, 1)
        self._echo = node.create_client(GetParameterTypes, f"sim/{ARM}/get_parameter_types")
        self._fault = profile.fault and node.create_publisher(Bool, profile.fault.topic, 1)
        node.create_service(Trigger, profile.recovery[0].name, self._recover)

    @property
    def paced(self) -> bool:
        """Say whether the clock may be held. A manager needs it to start its controllers."""
        return self._stack.ready and not self._failed

    def step(self) -> bool:
        """Get ready to show the next period, or say that its command is still awaited."""
        commanded = self.paced and time.monotonic() - self._commanded_at < PATIENCE
        if commanded and not (self._ahead and self._delivered):
            return False
        if not self._ahead:
            self._follow(self.hardware.command)  # nothing writes to this hardware
        self._ahead = False
        return True

    def repeat(self) -> None:
        """Send the state again, in case it was lost."""
        self._publish(0.0)

    def check(self) -> None:
        """Raise CmaxError if the manager has died, or could not start its controllers."""
        self._stack.check()

    def close(self) -> None:
        """End the manager."""
        self._stack.close()

    @property
    def _failed(self) -> bool:
        hardware = self.hardware
        return hardware.failed or bool(hardware.reflex and hardware.quirks.after_reflex == "abort")

    def _on_arm_command(self, message: JointState) -> None:
        self._commanded_at = time.monotonic()
        if self._ahead or list(message.name) != self._joints:
            return
        command = np.array(message.position)  # NaN until a controller has written to it
        self._follow(np.where(np.isfinite(command), command, self.hardware.command))
        self._ahead = True
        # The clock's thread could overtake the state. The plug-in's node takes messages before
        # requests, so any answer from it shows that the state has arrived.
        self._delivered = False
        if self._echo.service_is_ready():
            self._echo.call_async(GetParameterTypes.Request()).add_done_callback(self._on_delivered)
        else:
            self._on_delivered()

    def _on_delivered(self, *_: object) -> None:
        self._delivered = True
        self._on_ready()

    def _on_tool_command(self, message: JointState) -> None:
        world = self.hardware.world
        command = message.position[0]
        if not math.isfinite(command) or command == self._tool_command:
            return
        self._tool_command = command
        fingers = world.robot.gripper
        if fingers is None:
            world.grip(0.0 if command == self._layout.holding else 1.0)
            return
        width = fingers.width(command)
        # A controller that starts asks for the present width, which must not drop the part.
        if world.hand.moving or abs(width - fingers.width(self._tool_position)) > SAME_WIDTH:
            world.grip(width)

    def _follow(self, command: Joints) -> None:
        """Run for one period, at the end of which the motors are told `command`."""
        hardware = self.hardware
        rates = (command - hardware.command) / hardware.period
        change = rates - self._rates
        self._rates = rates
        # A parabola through the last three commands. Straight lines would put all acceleration
        # into the period's first step, and none into the efforts that are read at its end.
        share = np.linspace(0.0, 1.0, hardware.steps + 1)[:, None]
        curve = hardware.command + hardware.period * share * (rates + change * (share - 1) / 2)
        feedback = hardware.run(np.where(np.abs(change) < JUMP * hardware.period, curve, command))
        position = self._tool_command if feedback.gripper is None else float(feedback.gripper)
        speed = (position - self._tool_position) / hardware.period
        self._tool_position = position
        self._publish(speed)
        if self._fault:
            self._fault.publish(Bool(data=hardware.fault is not None))

    def _publish(self, tool_speed: float) -> None:
        feedback = self.hardware.feedback
        state = joint_state(feedback, arm_rows(self._joints, feedback, self._scale))
        if self._failed:
            # The plug-in has no way to report a fault. It does throw on a state with too few
            # positions, and the manager takes that exactly as it takes an ERROR from read().
            state.position = state.position[:-1]
            self._commanded_at = -math.inf
        self._arm_states.publish(state)
        tool = (self._layout.tool, self._tool_position, tool_speed, math.nan)
        self._tool_states.publish(joint_state(feedback, [tool]))

    def _recover(self, _: Any, response: Trigger.Response) -> Trigger.Response:
        response.success = self.hardware.recover()
        self.repeat()
        self._on_recover()
        return response
