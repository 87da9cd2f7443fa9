"""`cmax bench soak`: whether memory use and decision time stay flat over 2,000 cycles."""

import resource
import tempfile
from pathlib import Path

from cmax_ros.arm.scenario import load_scenario
from cmax_ros.bench.harness.results import Results, summarise
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.errors import CmaxError
from cmax_ros.execution.memory import Memory
from cmax_ros.execution.observer import Observer
from cmax_ros.execution.report import CycleReport
from cmax_ros.sim.run import run_scenario

STRETCHES = 4


class _Gauge(Observer):
    def __init__(self) -> None:
        self.megabytes: list[float] = []

    def cycle_ended(self, cycle: int, report: CycleReport) -> None:
        self.megabytes.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def run(bench: Bench) -> Results:
    """Return memory use and planning time over one long run."""
    stretch = 1 if bench.quick else 500
    gauge = _Gauge()
    scenario = load_scenario("heavy_4")
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(Path(folder, "memory.sqlite"), scenario.cell.robot) as memory,
    ):
        report = run_scenario(scenario, None, STRETCHES * stretch, memory, [gauge])
    if not report.success:
        raise CmaxError(report.error)
    rows = []
    for first in range(0, len(report.cycles), stretch):
        setting = f"to cycle {first + stretch}"
        cycles = report.cycles[first : first + stretch]
        waits = [1000 * cycle.planning_seconds for cycle in cycles]
        peak = gauge.megabytes[first + stretch - 1]
        rows.append(summarise(setting, "unified", waits, unit="ms of planning a cycle"))
        rows.append(summarise(setting, "unified", [peak], unit="MB at peak"))
    failures = sum(cycle.failed_motions for cycle in report.cycles)
    return Results(sorted(rows, key=lambda row: row.unit), notes=[f"Failed motions: {failures}."])
