"""Why not just learn the model? Model-based learners beside agents that keep a wrong one."""

import numpy as np

from cmax_ros.bench.harness import Bench, Panel, Results, Row, summarise
from cmax_ros.bench.studies import grid_learners, pendulum_mpc

WINDOW = 10  # episodes on the grid that are averaged together
ILC_EPISODES = 41  # it needs more than the others, and they cost little to compute
TABULATED_SAMPLES = (0, 20, 60, 140, 400, 800)


def icy_grid(bench: Bench) -> tuple[list[Row], Panel]:
    episodes = 20 if bench.quick else 60
    cases = [(agent, episodes) for agent in ("true model", *grid_learners.AGENTS)]
    spans = {
        "first episode": slice(1),
        f"first {WINDOW} episodes": slice(WINDOW),
        f"last {WINDOW} episodes": slice(-WINDOW, None),
    }
    runs = {
        agent: np.array(steps)
        for (agent, _), steps in bench.sweep(
            grid_learners.grid_steps, cases, bench.seeds(20)
        ).items()
    }
    rows = [
        summarise(
            f"grid, {name}",
            agent,
            steps[:, span].mean(axis=1),
            success=float(np.mean(steps[:, span] < grid_learners.MAX_STEPS)),
        )
        for name, span in spans.items()
        for agent, steps in runs.items()
    ]
    curves = [
        summarise("", agent, steps[:, end - WINDOW : end].mean(axis=1), x=end)
        for agent, steps in runs.items()
        for end in range(WINDOW, episodes + 1, WINDOW)
    ]
    return rows, Panel("icy grid", curves, "episodes", log_y=True)


def pendulum(bench: Bench) -> tuple[list[Row], Panel]:
    episodes = 2 if bench.quick else 8
    cases = [(agent, ILC_EPISODES if agent == "ilc" else episodes) for agent in pendulum_mpc.AGENTS]
    runs = bench.sweep(pendulum_mpc.pendulum_costs, cases, bench.seeds(5, quick=1))
    horizon = pendulum_mpc.WORLD.horizon
    curves = [
        summarise(f"pendulum, after {samples} samples", agent, values, unit="cost", x=samples)
        for (agent, count), costs in runs.items()
        for samples, values in zip(
            range(0, count * horizon, horizon), np.transpose(costs), strict=True
        )
    ]
    rows = [row for samples in TABULATED_SAMPLES for row in curves if row.x == samples]
    return rows, Panel("pendulum", curves, "real samples used")


def run(bench: Bench) -> Results:
    (grid_rows, grid_panel), (pendulum_rows, pendulum_panel) = icy_grid(bench), pendulum(bench)
    return Results(grid_rows + pendulum_rows, [grid_panel, pendulum_panel])
