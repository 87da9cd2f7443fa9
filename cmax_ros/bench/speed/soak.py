"""`cmax bench soak`: whether memory use and decision time stay flat over 2,000 new poses."""

import resource
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from cmax_ros.arm.scenario import load_scenario
from cmax_ros.bench.cells.jobs import done, drawn_poses
from cmax_ros.bench.harness.results import Results, summarise
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.execution.memory import Memory
from cmax_ros.sim.run import simulated_task

STRETCHES = 8
FEEDBACK_RATE = 50.0  # Hz; watching the arm takes most of the run


def run(bench: Bench) -> Results:
    """Return memory use, the file's size and decision time, with new poses in every cycle."""
    stretch, stretches = (1, 2) if bench.quick else (250, STRETCHES)
    scenario = load_scenario("hidden_1")
    quirks = {"feedback_rate": FEEDBACK_RATE}
    scenario = replace(scenario, simulation={**scenario.simulation, "quirks": quirks})
    cell = scenario.cell
    random = np.random.default_rng(bench.seed)
    rows = []
    failures = 0
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(Path(folder, "memory.sqlite"), cell.robot) as memory,
        simulated_task(scenario, memory=memory) as (task, _),
    ):
        for last in range(stretch, (stretches + 1) * stretch, stretch):
            decisions = []
            began = time.process_time()
            for _ in range(stretch):
                report = task.pick_place(1, *drawn_poses(cell, random))
                failures += done(report)[0].failed_motions
                decisions.append(report.decision_ms.p99)
            figures = {
                "ms for a cycle's slowest decision, median": [float(np.median(decisions))],
                "ms of CPU a cycle": [1000 * (time.process_time() - began) / stretch],
                "MB at peak": [resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024],
                "MB on disk": [sum(each.stat().st_size for each in Path(folder).iterdir()) / 1e6],
            }
            so_far = "; ".join(f"{value:.1f} {unit}" for unit, [value] in figures.items())
            print(f"To cycle {last}: {so_far}", file=sys.stderr)
            for unit, values in figures.items():
                rows.append(summarise(f"to cycle {last}", "unified", values, unit=unit))
    return Results(sorted(rows, key=lambda row: row.unit), notes=[f"Failed motions: {failures}."])
