"""Run ros2_control's manager as the simulator's child, where no launch file can remap it."""

import ctypes
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import yaml
from ament_index_python import PackageNotFoundError, get_package_prefix
from rclpy.node import Node
from std_msgs.msg import String

from cmax_ros.errors import CmaxError, InputError
from cmax_ros.ros.isolation import CLOCK
from cmax_ros.ros.port import LATCHED
from cmax_ros.ros.simulator.stack_description import CONTROLLERS, Layout

PACKAGES = (
    "controller_manager",
    "joint_state_broadcaster",
    "joint_state_topic_hardware_interface",
    "joint_trajectory_controller",
    "parallel_gripper_controller",
)
DESCRIPTION = "hardware_description"  # the topic under sim/ from which the manager takes its URDF
START_TIMEOUT = 120  # s, on a computer that may be busy
STOP_TIMEOUT = 3.0  # s
PR_SET_PDEATHSIG = 1


def missing_packages() -> list[str]:
    """Return those of `PACKAGES` that no sourced workspace has."""
    missing = []
    for package in PACKAGES:
        try:
            get_package_prefix(package)
        except (PackageNotFoundError, OSError):  # the latter when nothing is sourced
            missing.append(package)
    return missing


class Stack:
    """A controller manager under `<namespace>/sim`, and the spawner of its three controllers.

    Raises InputError if they are not installed. Neither outlives this process.
    """

    def __init__(self, node: Node, layout: Layout) -> None:
        if missing := missing_packages():
            raise InputError(
                f"ros2_control:=true needs the ROS 2 packages {', '.join(missing)}: "
                "see docs/ros2-control.md"
            )
        self.ready = False  # every controller has been activated
        self._folder = tempfile.TemporaryDirectory(prefix="cmax_ros2_control_")
        parameters = Path(self._folder.name, "controllers.yaml")
        parameters.write_text(yaml.safe_dump(layout.parameters()))
        description = node.create_publisher(String, f"sim/{DESCRIPTION}", LATCHED)
        description.publish(String(data=layout.urdf()))

        common = ["--ros-args", "--disable-external-lib-logs", "--log-level", "warn"]
        common += ["-r", f"__ns:={node.resolve_topic_name('sim')}"]
        clock = f"/clock:={node.resolve_topic_name(CLOCK)}"
        self._manager = self._start(
            "ros2_control_node",
            *common,
            *("-r", clock, "-r", f"robot_description:={DESCRIPTION}"),
            *("--params-file", str(parameters)),
        )
        self._spawner = self._start(
            "spawner",
            *CONTROLLERS,
            "--activate-as-group",
            f"--param-file={parameters}",
            f"--controller-ros-args=-r {clock}",
            *(f"--{wait}-timeout={START_TIMEOUT}" for wait in ("controller-manager", "switch")),
            f"--service-call-timeout={START_TIMEOUT}",
            *common,
        )

    def check(self) -> None:
        """Note when the controllers are up. Raise CmaxError if they never will be."""
        status = self._manager.poll()
        if status is not None or self._spawner.poll():
            self.close()
            if status is None:
                raise CmaxError("ros2_control's spawner could not start the controllers")
            raise CmaxError(f"ros2_control's manager ended with status {status}")
        self.ready = self._spawner.returncode == 0

    def close(self) -> None:
        """End both processes."""
        for process in (self._spawner, self._manager):
            process.send_signal(signal.SIGINT)
            try:
                process.wait(STOP_TIMEOUT)
            except subprocess.TimeoutExpired:
                process.kill()
        self._folder.cleanup()

    def _start(self, program: str, *arguments: str) -> subprocess.Popen[bytes]:
        prctl = ctypes.CDLL(None).prctl
        return subprocess.Popen(
            [Path(get_package_prefix(PACKAGES[0]), "lib", PACKAGES[0], program), *arguments],
            stdin=subprocess.DEVNULL,
            env={**os.environ, "ROS_HOME": self._folder.name},  # spawners share a lock there
            start_new_session=True,  # on Ctrl-C the executor must still be able to stop the arm
            preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
        )
