"""What `cmax run` prints: progress as it goes, and a table per cycle at the end."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.table import Table

from cmax_ros.arm.diagnosis import Diagnosis
from cmax_ros.arm.transition import Transition
from cmax_ros.compiled import watching_compilation
from cmax_ros.errors import TaskError
from cmax_ros.execution.incident import Incident
from cmax_ros.execution.observer import Observer
from cmax_ros.execution.report import CycleReport, Report

TABLE_ROWS = 40  # of a longer run, the first and last half of these are shown
PREPARING = "Preparing; the first run compiles the planner"
TOLD = 30  # incidents that are printed


class Progress(Observer):
    """A line for each cycle and each incident; on a terminal, also the present phase."""

    def __init__(self, cycles: int) -> None:
        self._console = Console(markup=False, highlight=False)
        self._cycles = cycles
        self._status = self._console.status(PREPARING)
        self._has_begun = False
        self._told = 0  # incidents

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Keep the present phase on the terminal, or how far a first start's compiling has come."""
        with self._status, watching_compilation(self._status.update):
            yield
        self._status.update(PREPARING)

    def phase(self, cycle: int, name: str) -> None:
        self._has_begun = True
        self._status.update(f"Cycle {cycle} of {self._cycles}: {name}")

    def learned(self, incorrect: Sequence[Transition], diagnosis: Sequence[Diagnosis]) -> None:
        for each in () if self._has_begun else diagnosis:
            self.say(f"Remembered: {each.text}")

    def incident(self, incident: Incident) -> None:
        self._told += 1
        if self._told <= TOLD:
            self.say("\n".join(f"  {each}" for each in incident.sentences))
        elif self._told == TOLD + 1:
            self.say("  Further incidents go only to the report and the memory.")

    def paused(self, fault: TaskError) -> None:
        self.say(f"  waiting for resume: {fault}")

    def cycle_ended(self, cycle: int, report: CycleReport) -> None:
        self.say(
            f"Cycle {cycle} of {self._cycles} {'done' if report.success else 'not done'}"
            f" in {report.robot_seconds:.1f} s; failed motions: {report.failed_motions}"
        )

    def say(self, text: str) -> None:
        """Print a line above the status."""
        self._console.print(text, soft_wrap=True)

    def summarise(self, report: Report) -> None:
        """Print the table of cycles, and the diagnosis."""
        for incident in report.incidents[self._told :]:  # those of another process
            self.incident(incident)
        table = Table("cycle", "done", "steps", "failed motions", "robot s", "place error mm")
        half = TABLE_ROWS // 2
        count = len(report.cycles)
        for number, cycle in enumerate(report.cycles, start=1):
            if number <= half or number > count - half:
                table.add_row(
                    str(number),
                    _verdict(cycle),
                    str(cycle.steps),
                    str(cycle.failed_motions),
                    f"{cycle.robot_seconds:.1f}",
                    "" if cycle.place_error is None else f"{1000 * cycle.place_error:.1f}",
                    end_section=number == half and count > TABLE_ROWS,
                )
        if report.cycles:
            self._console.print(table)
        for finding in report.diagnosis:
            age = "remembered" if finding.remembered else "new"
            self.say(f"Diagnosis ({finding.cause}): {finding.text} [{age}]")


def _verdict(cycle: CycleReport) -> str:
    """Say whether the cycle is done, and which of its stages nothing could confirm."""
    doubtful = [stage for stage, evidence in cycle.confirmed.items() if evidence == "unconfirmed"]
    if not cycle.success:
        return "no"
    return f"yes; unconfirmed: {', '.join(doubtful)}" if doubtful else "yes"
