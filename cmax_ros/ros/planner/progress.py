"""Tell the ROS graph what a task is doing."""

from collections.abc import Callable, Sequence
from typing import Any

from cmax_msgs.msg import IncorrectSet

from cmax_ros.arm.diagnosis import Diagnosis
from cmax_ros.arm.transition import Transition
from cmax_ros.errors import TaskError
from cmax_ros.execution.motion import Motion, Outcome
from cmax_ros.execution.observer import Observer
from cmax_ros.execution.report import CycleReport
from cmax_ros.ros.base import CellNode
from cmax_ros.ros.messages import incorrect_set_message
from cmax_ros.ros.port import LATCHED


class ProgressPublisher(Observer):
    """Publishes the incorrect set, the running goal's feedback, and a line of log per cycle."""

    def __init__(self, node: CellNode[Any], joints: Sequence[str]) -> None:
        self._node = node
        self._joints = joints
        self._incorrect_set = node.create_publisher(IncorrectSet, "incorrect_set", LATCHED)
        self._published: tuple[int, Transition | None] | None = None
        self.incorrect_count = 0
        self.diagnosis = ""
        self.begin(lambda **fields: None)

    def begin(self, feedback: Callable[..., None]) -> None:
        """Start on a new goal, whose feedback fields go to `feedback`."""
        self._feedback = feedback
        self.cycle = 0
        self.current_phase = ""
        self.failed_motions = 0
        self._failed_before = 0  # in earlier cycles
        self.fault: TaskError | None = None  # while it pauses the task

    def phase(self, cycle: int, name: str) -> None:
        self.cycle = cycle
        self.current_phase = name
        self.fault = None
        self._report()

    def planned(self, motion: Motion) -> None:
        if self.fault is not None:
            self.phase(self.cycle, self.current_phase)

    def executed(self, motion: Motion, outcome: Outcome) -> None:
        if outcome.missed:
            self.failed_motions += 1
            self._report()

    def learned(self, incorrect: Sequence[Transition], diagnosis: Sequence[Diagnosis]) -> None:
        self.incorrect_count = len(incorrect)
        self.diagnosis = diagnosis[0].text if diagnosis else ""
        summary = len(incorrect), incorrect[-1] if incorrect else None
        if summary != self._published:
            self._published = summary
            self._incorrect_set.publish(incorrect_set_message(incorrect, self._joints))

    def paused(self, fault: TaskError) -> None:
        self.fault = fault
        self._node.get_logger().error(f"{fault}. Waiting for the resume service")
        self._report(paused=True, error_code=int(fault.failure), message=str(fault))
        self._node.diagnose()

    def cycle_ended(self, cycle: int, report: CycleReport) -> None:
        self.cycle = cycle
        self.fault = None
        self.failed_motions = self._failed_before = self._failed_before + report.failed_motions
        self._node.get_logger().info(
            f"Cycle {cycle} {'done' if report.success else 'not done'}: "
            f"{report.failed_motions} failed motions, {report.robot_seconds:.1f} s"
        )
        self._report(cycle_report=report.model_dump_json())

    def _report(self, **fields: object) -> None:
        self._feedback(
            cycle=self.cycle, phase=self.current_phase, failed_motions=self.failed_motions, **fields
        )
