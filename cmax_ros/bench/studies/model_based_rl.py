"""Why not just learn the model? Model-based learners beside agents that keep a wrong one."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count

import numpy as np

from cmax_ros.arrays import Array
from cmax_ros.bench.harness.results import Panel, Results, summarise
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.bench.harness.verdicts import as_low, judged, lower
from cmax_ros.bench.studies import grid_learners, pendulum_mpc

Trial = Callable[[str, int, float, int], Sequence[float]]  # agent, episodes, setting, seed

WINDOW = 10  # episodes on the grid that are averaged together
TABULATED_SAMPLES = (0, 20, 60, 100)
BAYES = "dirichlet + value iteration"


def icy_grid(bench: Bench) -> Results:
    """Run every agent on the grid, each with the best of its settings."""
    episodes = WINDOW if bench.quick else 60
    candidates = {"true model": (0.0,)} | {
        name: each.candidates for name, each in grid_learners.AGENTS.items()
    }
    tuned = _tune(bench, grid_learners.grid_steps, candidates, episodes)
    runs = _run(bench, grid_learners.grid_steps, tuned, episodes, 20)
    spans = {
        "first episode": slice(1),
        f"first {WINDOW} episodes": slice(WINDOW),
        f"last {WINDOW} episodes": slice(-WINDOW, None),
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
    mean = {agent: steps.mean(axis=1) for agent, steps in runs.items()}
    verdicts = [
        lower(f"{ours} beats {rival} over all episodes", mean[ours], mean[rival], published)
        for ours, rival, published in (
            (BAYES, "q-learning", True),
            (BAYES, "ml + value iteration", False),
            (BAYES, "dirichlet + thompson", False),
            (BAYES, "acmaxpp + belief", False),
            ("acmaxpp + belief", "acmaxpp", False),
        )
    ]
    last = [runs[agent][:, -WINDOW:].mean(axis=1) for agent in ("acmaxpp + belief", BAYES)]
    verdicts.append(as_low(f"acmaxpp + belief ends as well as {BAYES}", last[0], last[1], False))
    panel = Panel("icy grid", curves, "episodes", log_y=True)
    return judged(Results(rows, [panel], extra={"tuned": tuned}), verdicts)


def pendulum(bench: Bench) -> Results:
    """Run every agent on the pendulum, each with the best of its settings."""
    trial = pendulum_mpc.pendulum_costs
    settings = {
        agent: each[:1] if bench.quick else each for agent, each in pendulum_mpc.SETTINGS.items()
    }
    tuned = _tune(bench, trial, settings, episodes=3)
    runs = _run(bench, trial, tuned, 2 if bench.quick else 6, 5)
    curves = [
        summarise(f"pendulum, after {samples} samples", agent, values, unit="cost", x=samples)
        for agent, costs in runs.items()
        for samples, values in zip(count(0, pendulum_mpc.WORLD.horizon), costs.T, strict=False)
    ]
    rows = [row for samples in TABULATED_SAMPLES for row in curves if row.x == samples]
    early = _run(bench, trial, {agent: tuned[agent] for agent in ("gp", "pets")}, 2, 40)
    verdict = lower("gp beats pets after one episode", early["gp"][:, 1], early["pets"][:, 1])
    panel = Panel("pendulum", curves, "real samples used")
    return judged(Results(rows, [panel], extra={"tuned": tuned}), [verdict])


def run(bench: Bench) -> Results:
    """Run both tasks. The report's `tuned` holds the settings chosen."""
    return icy_grid(bench).joined(pendulum(bench))


def _tune(
    bench: Bench, trial: Trial, candidates: Mapping[str, Sequence[float]], episodes: int
) -> dict[str, float]:
    cases = {(trial, agent, episodes): each for agent, each in candidates.items()}
    return {case[1]: best for case, best in bench.tune(_mean_cost, cases, seeds=3).items()}


def _mean_cost(trial: Trial, agent: str, episodes: int, setting: float, seed: int) -> float:
    return float(np.mean(trial(agent, episodes, setting, seed)))


def _run(
    bench: Bench, trial: Trial, settings: Mapping[str, float], episodes: int, seeds: int
) -> dict[str, Array]:
    """Return (seeds, episodes) for each agent."""
    cases = [(agent, episodes, setting) for agent, setting in settings.items()]
    runs = bench.sweep(trial, cases, bench.seeds(seeds, quick=1))
    return {case[0]: np.array(each) for case, each in runs.items()}
