"""Run one agent on one cell, and measure it against the simulator's truth."""

import functools
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cmax_ros.arm.geometry.joint_paths import length
from cmax_ros.arm.scenario import Scenario, load_scenario
from cmax_ros.bench.cells.baselines import baseline
from cmax_ros.bench.cells.ompl_routers import OracleRouter
from cmax_ros.bench.cells.truth import KnownFaults
from cmax_ros.execution.memory import Memory
from cmax_ros.execution.task_settings import AGENTS, TaskSettings
from cmax_ros.sim.run import run_scenario, simulated_task

RAISED_BUDGET = 60  # failed motions per cycle, for every agent but the unified one


@dataclass(frozen=True)
class Result:
    """One run. The figures of the last cycle are None unless every cycle finished."""

    cell: str
    agent: str
    causes: list[str]  # the cell's true faults
    finished: bool
    failures: list[int]  # in each cycle begun
    named: list[str]  # the diagnosis's causes
    travel: float | None  # rad from grasp to release
    seconds: float | None  # on the arm's clock
    place_error: float | None  # m, the worst of the part's true placements
    restart_failures: int | None  # in two finished cycles of a new run on the same memory
    cpu_seconds: float
    error: str | None

    @property
    def family(self) -> str:
        """The cell's name without its number."""
        return self.cell.rsplit("_", 1)[0]


def run_cell(
    path: Path, agent: str, cycles: int, seed: int, extra: dict[str, Any] | None = None
) -> Result:
    """Run `agent` for `cycles`, with `extra` added to the cell's simulation section."""
    scenario = load_scenario(path)
    began = time.process_time()
    scenario = replace(scenario, simulation={**scenario.simulation, **(extra or {})})
    settings = TaskSettings(agent=agent, seed=seed)
    restart = None
    if agent != "unified":
        settings = settings.model_copy(update={"max_failures": RAISED_BUDGET})
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(Path(folder, "memory.sqlite"), scenario.cell.robot) as memory,
    ):
        options = _options(scenario, agent, memory)
        with simulated_task(scenario, settings, **options) as (task, world):
            report = task.pick_place(cycles)
            errors = [np.linalg.norm((p - scenario.cell.place)[:3, 3]) for p in world.placements]
        if agent == "unified" and report.success and extra is None:
            again = run_scenario(scenario, settings, 2, memory)
            restart = sum(c.failed_motions for c in again.cycles) if again.success else None
    last = report.cycles[-1] if report.success else None
    return Result(
        cell=path.stem,
        agent=agent,
        causes=KnownFaults(scenario).causes,
        finished=report.success,
        failures=[cycle.failed_motions for cycle in report.cycles],
        named=[finding.cause for finding in report.diagnosis],
        travel=length(last.carry_path) if last else None,
        seconds=last.robot_seconds if last else None,
        place_error=float(max(errors)) if errors else None,
        restart_failures=restart,
        cpu_seconds=time.process_time() - began,
        error=report.error,
    )


def _options(scenario: Scenario, agent: str, memory: Memory) -> dict[str, Any]:
    if agent == "oracle":
        faults = KnownFaults(scenario)
        return {"router_factory": functools.partial(OracleRouter, faults), "assumed": [faults]}
    if agent == "unified":
        return {"memory": memory}
    return {} if agent in AGENTS else baseline(agent, scenario)
