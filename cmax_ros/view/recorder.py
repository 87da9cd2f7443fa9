"""Follow a task as a series of snapshots. Recording one costs microseconds and draws nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cmax_ros.arm.diagnosis import Diagnosis
from cmax_ros.arm.scenario import Cell
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import JointPath, Joints, Pose
from cmax_ros.errors import TaskError
from cmax_ros.execution.motion import Motion, Outcome
from cmax_ros.execution.observer import Observer
from cmax_ros.execution.report import CycleReport, Report
from cmax_ros.view.drawing import MAX_INCORRECT

MAX_TRACES = 12  # motions of the present cycle that stay drawn


@dataclass(frozen=True, eq=False)
class Snapshot:
    """All that a picture shows. It never changes, so any thread may draw it."""

    cell: Cell
    part_at: Pose | None  # None while the arm holds it
    joints: Joints | None = None  # as last measured
    plan: JointPath | None = None
    traces: tuple[JointPath, ...] = ()
    incorrect: tuple[Transition, ...] = ()  # the newest
    incorrect_count: int = 0
    diagnosis: tuple[Diagnosis, ...] = ()
    cycle: int = 0
    activity: str = "waiting for a goal"
    fault: str | None = None
    failed_motions: int = 0  # in this cycle
    failed_before: int = 0  # in the earlier cycles of this goal

    @property
    def status(self) -> list[str]:
        """The cycle, its failures and their causes, a line each."""
        lines = [
            f"Cycle {self.cycle}: {self.activity}" if self.cycle else self.activity.capitalize()
        ]
        if self.cycle:
            total = self.failed_before + self.failed_motions
            lines.append(f"Failed motions: {self.failed_motions} in this cycle, {total} in all")
        if self.incorrect_count:
            some = self.incorrect_count > len(self.incorrect)
            drawn = f" (newest {len(self.incorrect):,} drawn)" if some else ""
            lines.append(f"Incorrect transitions: {self.incorrect_count:,}{drawn}")
        if self.fault:
            lines.append(self.fault)
        return lines + [f"Diagnosis: {each.text}" for each in self.diagnosis]


class Recorder(Observer):
    """Keeps `now` up to date. `on_snapshot` gets each, with any motion that led to it."""

    def __init__(
        self,
        cell: Cell,
        start: Joints | None = None,
        on_snapshot: Callable[[Snapshot, Outcome | None], None] = lambda *_: None,
    ) -> None:
        self.now = Snapshot(cell, cell.pick, start)
        self._on_snapshot = on_snapshot
        self._between_cycles = self._between_goals = True

    def cell_changed(self, cell: Cell) -> None:
        waiting = self.now.part_at is self.now.cell.pick
        self._change(cell=cell, part_at=cell.pick if waiting else self.now.part_at)

    def phase(self, cycle: int, name: str) -> None:
        now = self.now
        changes = dict[str, Any]()
        if self._between_cycles:
            before = 0 if self._between_goals else now.failed_before + now.failed_motions
            changes = {"traces": (), "failed_motions": 0, "failed_before": before}
        if name == "reach":
            changes["part_at"] = now.cell.pick
        self._between_cycles = self._between_goals = False
        self._change(cycle=cycle, activity=name, fault=None, **changes)

    def planned(self, motion: Motion) -> None:
        part_at = None if motion.load else self.now.part_at
        if part_at is None and not motion.load:
            part_at = self.now.cell.robot.tool_pose(motion.waypoints[0])  # where it was let go
        self._change(plan=motion.trajectory.positions, part_at=part_at, fault=None)

    def executed(self, motion: Motion, outcome: Outcome) -> None:
        self._change(
            outcome,
            joints=outcome.state.positions,
            traces=(*self.now.traces, outcome.trace)[-MAX_TRACES:],
            failed_motions=self.now.failed_motions + outcome.missed,
        )

    def learned(self, incorrect: Sequence[Transition], diagnosis: Sequence[Diagnosis]) -> None:
        newest = tuple(incorrect[-MAX_INCORRECT:])
        self._change(
            incorrect=self.now.incorrect if newest == self.now.incorrect else newest,
            incorrect_count=len(incorrect),
            diagnosis=tuple(diagnosis),
        )

    def paused(self, fault: TaskError) -> None:
        self._change(fault=f"Waiting for resume: {fault}")

    def cycle_ended(self, cycle: int, report: CycleReport) -> None:
        self._between_cycles = True
        self._change(
            cycle=cycle,
            activity=f"done in {report.robot_seconds:.1f} s" if report.success else "not done",
            failed_motions=report.failed_motions,
        )

    def finished(self, report: Report) -> None:
        self._between_cycles = self._between_goals = True
        self._change(fault=f"Stopped: {report.error}" if report.error else None)

    def _change(self, outcome: Outcome | None = None, **changes: Any) -> None:
        self.now = replace(self.now, **changes)
        self._on_snapshot(self.now, outcome)
