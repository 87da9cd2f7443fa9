"""Exploring a policy's parameters against exploring its actions, over dimension and horizon."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cmax_ros.bench.harness import Bench, Panel, Results, Row, summarise
from cmax_ros.bench.studies.lqr import lqr_gap
from cmax_ros.bench.studies.regression import regression_loss

TUNING_SEED = 2**32 - 1  # no trial that is reported has it
PUBLISHED = {  # test loss at 200,000 samples, read off the paper's plots
    ("ars", 10): 0.0,
    ("ars", 100): 3.5,
    ("ars", 1000): 11.0,
    ("reinforce", 10): 2.0,
    ("reinforce", 100): 0.3,
    ("reinforce", 1000): 0.6,
}


@dataclass(frozen=True)
class Study:
    """A trial `loss(agent, size, budget, step, spread, seed)`, and the settings to tune it over."""

    name: str
    size_name: str
    unit: str
    loss: Callable[[str, int, int, float, float, int], float]
    steps: Sequence[float]
    spreads: dict[str, Sequence[float]]  # of the exploration noise, by agent


REGRESSION = Study(
    "regression",
    "dimension",
    "test loss",
    regression_loss,
    steps=(3e-4, 1e-3, 3e-3, 1e-2, 3e-2),
    spreads={"ars": (0.01, 0.03, 0.1), "reinforce": (0.15, 0.5, 1.5)},
)
LQR = Study(
    "lqr",
    "horizon",
    "share of the gap left",
    lqr_gap,
    steps=(3e-5, 1e-4, 3e-4, 1e-3, 3e-3),
    spreads={"ars": (0.003, 0.01, 0.03), "exact": (0.3, 1.0, 3.0)},
)


def compare(bench: Bench, study: Study, sizes: Sequence[int], budget: int) -> list[Row]:
    """Tune each agent at each size, then run its best setting on fresh seeds."""
    candidates = [
        (agent, size, budget, step, spread)
        for size, agent in itertools.product(sizes, study.spreads)
        for step, spread in itertools.product(study.steps, study.spreads[agent])
    ]
    losses = bench.trials(study.loss, [(*case, TUNING_SEED) for case in candidates])
    best = {}
    for index in np.argsort(losses)[::-1]:  # the lowest loss comes last, and NaN first
        best[candidates[index][:2]] = candidates[index]
    cases = [best[agent, size] for size, agent in itertools.product(sizes, study.spreads)]
    return [
        summarise(
            f"{study.name}, {study.size_name} {size}",
            agent,
            values,
            published=PUBLISHED[agent, size] if study is REGRESSION else None,
            unit=study.unit,
            x=size,
        )
        for (agent, size, *_), values in bench.sweep(study.loss, cases, bench.seeds(10)).items()
    ]


def run(bench: Bench) -> Results:
    if bench.quick:
        runs = [(REGRESSION, (10, 100), 50_000), (LQR, (1, 10, 50), 1000)]
    else:
        runs = [(REGRESSION, (10, 100, 1000), 200_000), (LQR, (1, 3, 10, 30, 100, 300), 4000)]
    panels = [
        Panel(study.name, compare(bench, study, sizes, budget), study.size_name, True, True)
        for study, sizes, budget in runs
    ]
    note = f"Budgets: {runs[0][2]} predictions in regression, {runs[1][2]} episodes in LQR."
    return Results([row for panel in panels for row in panel.rows], panels, [note])
