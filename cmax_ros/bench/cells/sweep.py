"""Choose the lattice agents' parameters: a wide sweep without physics, then a check with it.

The step and δ are swept together. Each other parameter is then swept alone, from the best so far.
The best setting finishes the most runs and, among those, has the fewest failed motions. Settings
within a standard error of it are level: of those the present one stays, or else the finest lattice
wins, as it fits through the narrowest gaps.
"""

import functools
from collections.abc import Sequence
from itertools import product

import numpy as np

from cmax_ros.arm.lattice.settings import LatticeSettings
from cmax_ros.arm.lattice_router import LatticeRouter
from cmax_ros.arm.scenario import load_scenario
from cmax_ros.bench.cells.static_cell import StaticCell
from cmax_ros.bench.harness.results import Panel, Results, Row, summarise
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.execution.task_settings import TaskSettings
from cmax_ros.sim.run import simulated_task

Choice = dict[str, float]

CYCLES = 20
BUDGET = 200  # failed motions per cycle, in physics
FAMILIES = {"heavy": 6, "weak": 3, "hidden": 4}  # no lattice route keeps a stuck joint still
FAULTY = [f"{name}_{i + 1}" for name, count in FAMILIES.items() for i in range(count)]
IN_PHYSICS = [*FAULTY[:6], "accurate_1", "accurate_2", "accurate_3"]
FIRST = {
    "expansions": 5000,
    "cautious_price": 100.0,
    "optimistic_price": 2.0,
    "alpha_floor": 2.0,
    "probes": 5,
}
DELTAS = {  # step: δ, in rad. Spheres of more than about 8 cells use up every search's K
    0.2: (0.6, 1.2),
    0.3: (1.2, 2.0),
    0.45: (2.0, 3.0),
    0.6: (2.0, 3.0, 4.0, 5.0),
    0.8: (2.0, 3.0, 4.0, 5.0, 6.5),
    1.0: (2.0, 3.0, 4.0, 6.5),
    1.3: (3.0, 4.0),
}
SHARED = {"expansions": (5, 100, 1000, 5000, 20_000), "cautious_price": (1.0, 10.0, 100.0)}
ALONE: dict[str, dict[str, tuple[float, ...]]] = {
    "cmax": {**SHARED},
    "acmaxpp": {**SHARED, "alpha_floor": (1.0, 2.0, 4.0, 8.0), "probes": (0, 1, 5, 1000)},
}


def run(bench: Bench) -> Results:
    """Sweep both agents, and run each one's best setting in physics."""
    rows = list[Row]()
    panels = list[Panel]()
    notes = list[str]()
    for agent, parameters in ALONE.items():
        grid = [
            (step, delta) for step in ([0.6] if bench.quick else DELTAS) for delta in DELTAS[step]
        ]
        stages = {"step and δ": [{"step": step, "delta": delta} for step, delta in grid]}
        if not bench.quick:
            stages |= {name: [{name: v} for v in values] for name, values in parameters.items()}
        best: Choice = dict(FIRST)
        for title, changes in stages.items():
            tried, travel = zip(
                *(_static_rows(bench, agent, best, c) for c in changes), strict=True
            )
            best |= _winner(best, changes, tried)
            rows += tried + travel
            panels.append(Panel(f"{agent}: {title}", tried, log_y=True))
        notes.append(f"Best for {agent}: {_name(best)}.")

        cells, cycles = (IN_PHYSICS[:1], 1) if bench.quick else (IN_PHYSICS, CYCLES)
        runs = bench.trials(in_physics, [(agent, best, cell, cycles, bench.seed) for cell in cells])
        for cell, (failures, finished, error) in zip(cells, runs, strict=True):
            rows.append(
                Row(f"physics, {cell}", agent, sum(failures), None, finished, unit="failed motions")
            )
            notes.append(
                f"{agent} on {cell}: {sum(failures[:5])} failed motions in the first five cycles, "
                f"{sum(failures[-5:])} in the last five; placed within {1000 * error:.1f} mm."
            )
    return Results(rows, panels, notes)


def without_physics(agent: str, choice: Choice, name: str, seed: int) -> tuple[int, bool, float]:
    """Return one run's failed motions, whether it finished, and its travel per cycle in rad."""
    cell = _static_cell(name, seed)
    settings = LatticeSettings.model_validate(choice)
    tally = cell.run(LatticeRouter(agent, cell.checkers.__getitem__, cell.robot, settings), CYCLES)
    return sum(tally.failures), tally.finished, tally.travel / len(tally.failures)


def in_physics(
    agent: str, choice: Choice, name: str, cycles: int, seed: int
) -> tuple[list[int], bool, float]:
    """Return each cycle's failed motions, whether the task finished, and the worst placing, m."""
    scenario = load_scenario(name)
    lattice = LatticeSettings.model_validate(choice)
    with simulated_task(
        scenario,
        TaskSettings(agent=agent, max_failures=BUDGET, seed=seed),
        router_factory=lambda checker_for, robot, _: LatticeRouter(
            agent, checker_for, robot, lattice
        ),
    ) as (task, world):
        report = task.pick_place(cycles)
        errors = [np.linalg.norm((p - scenario.cell.place)[:3, 3]) for p in world.placements]
    failures = [cycle.failed_motions for cycle in report.cycles]
    return failures, report.success, float(max(errors, default=np.nan))


def _winner(best: Choice, changes: list[Choice], rows: Sequence[Row]) -> Choice:
    top = min(rows, key=lambda row: (-row.success, row.mean))
    level = [
        change
        for change, row in zip(changes, rows, strict=True)
        if row.success == top.success and (row.mean or 0) <= (top.mean or 0) + (top.se or 0)
    ]
    return next((change for change in level if best | change == best), level[0])


@functools.cache
def _static_cell(name: str, seed: int) -> StaticCell:
    return StaticCell(load_scenario(name), seed)


def _static_rows(bench: Bench, agent: str, best: Choice, change: Choice) -> tuple[Row, Row]:
    cases = product(FAULTY[:1] if bench.quick else FAULTY, bench.seeds(full=2, quick=1))
    runs = bench.trials(without_physics, [(agent, best | change, *case) for case in cases])
    failures, finished, travel = np.array(runs).T
    row = functools.partial(summarise, f"static, {_name(change)}", agent, success=finished.mean())
    return row(failures, unit="failed motions"), row(travel, unit="rad per cycle")


def _name(choice: Choice) -> str:
    return ", ".join(f"{name} {value:g}" for name, value in choice.items())
