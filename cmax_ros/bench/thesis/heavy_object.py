"""`cmax bench heavy-object`: carry, again and again, a part that overloads the arm."""

from typing import Any

import numpy as np

from cmax_ros.arrays import Array
from cmax_ros.bench.harness import Bench, Panel, Results, Row, summarise
from cmax_ros.bench.thesis.approximate import Recipe, Workshop
from cmax_ros.bench.thesis.baselines import plan_on_truth
from cmax_ros.bench.thesis.episodes import Learner, Steps, attempt, until_failure
from cmax_ros.bench.thesis.explained import OverloadPenalty
from cmax_ros.bench.thesis.orderings import (
    Verdict,
    capped,
    first_attempt,
    judged,
    over_repetitions,
)
from cmax_ros.bench.thesis.pose_lattice import GOAL, Carry, Cell, measured
from cmax_ros.bench.thesis.repetitions import Published, curves, tabulate
from cmax_ros.planning.agents import AdaptiveCmaxPP
from cmax_ros.planning.incorrect import Spheres

LIMIT, QUICK_LIMIT = 300, 25
RECIPE = Recipe(
    expansions=5,
    delta=3,
    xi=0,
    norm=1,
    penalty=100,
    ceiling=20,
    rate=4e-3,
    updates=3,
    rollout=1,
    replays=2,
    epsilon=0.1,
    averaging=0.5,
    neighbours=3,
    residual_layers=(64, 64),
    move=1,
)
# `unified` searches as the agents on an arm do: deeply, with tables, and with limited probing.
DEEP, ALPHA_FLOOR, PROBES = 300, 2.0, 5

AGENTS = ("unified", "cmax", "cmaxpp", "acmaxpp", "knn", "nn", "qlearning")
ABLATIONS = ("acmaxpp-deep", "unified-k5")  # `unified` without its explanation, and its search
COLUMNS = (1, 6, 11, 16, 20)  # the thesis heads the middle three 5, 10 and 15
PUBLISHED: Published = {  # over five of its ten instances
    "cmax": [(17.8, 3.4, 1), (13.6, 0.5, 0.6), (18, None, 0.2), (15, None, 0.2), (15, None, 0.2)],
    "cmaxpp": [(17, 4.9, 1), (14.2, 3.3, 1), (10.6, 0.3, 1), (11, 0, 1), (10.8, 0.1, 1)],
    "acmaxpp": [(17.8, 3.4, 1), (11.6, 0.7, 1), (17, 6, 1), (10.4, 0.3, 1), (10.6, 0.4, 1)],
    "knn": [(40.6, 7.3, 1), (12.8, 1.3, 1), (29.6, 16.1, 1), (15.8, 2.9, 1), (12.4, 1.4, 1)],
    "nn": [
        (56, 16.2, 1),
        (208.2, 92.1, 0.8),
        (124.5, 81.6, 0.4),
        (28, 7.7, 0.4),
        (37.5, 20.1, 0.4),
    ],
    "qlearning": [
        (172.4, 75, 1),
        (23.2, 10.3, 0.8),
        (26.5, 6.7, 0.8),
        (18, 2.8, 0.8),
        (10.2, 0.6, 0.8),
    ],
}
FINISHED = {"cmax": 1, "cmaxpp": 6, "acmaxpp": 5, "knn": 8, "nn": 2, "qlearning": 6}  # of ten


class CountedSteps(Carry):
    """The task with a cost of 1 for every step."""

    def cost(self, cell: Cell, action: int) -> float:
        return 1.0

    def heuristic(self, cell: Cell) -> float:
        return super().heuristic(cell) - max(0, GOAL[2] - cell[2]) // 2


def fewest_steps(seed: int) -> Steps:
    """Return the true optimum of one instance."""
    task = CountedSteps(seed)
    return plan_on_truth(task, task.start, task.execute)


def carry(agent: str, repetitions: int, limit: int, seed: int) -> list[Steps]:
    """Return the steps of each repetition. Each begins at the start."""
    task = Carry(seed)
    workshop = Workshop(task, RECIPE, seed)
    penalty = OverloadPenalty(task, RECIPE.penalty) if agent.startswith("unified") else None
    options: dict[str, Any] = {"penalty": penalty, "alpha_floor": ALPHA_FLOOR, "probes": PROBES}
    learner: Learner
    if agent in ("unified", "acmaxpp-deep"):
        spheres = Spheres(RECIPE.delta)
        learner = AdaptiveCmaxPP(
            task, DEEP, incorrect=spheres, incorrect_cost=RECIPE.penalty, **options
        )
    elif agent == "unified-k5":
        learner = workshop.rehearsing(AdaptiveCmaxPP, task, **options)
    else:
        learner = workshop.learner(agent)

    def execute(cell: Cell, action: int) -> Cell:
        target = task.successor(cell, action)
        revised = penalty and target and penalty.record(cell, target, measured(cell, target))
        if revised and isinstance(learner, AdaptiveCmaxPP):
            learner.invalidate(costs_fell=True)
        return task.execute(cell, action)

    return until_failure(
        lambda: attempt(learner, task.start, execute, task.is_goal, limit)[0], repetitions
    )


def run(bench: Bench) -> Results:
    repetitions, limit = (2, QUICK_LIMIT) if bench.quick else (COLUMNS[-1], LIMIT)
    seeds = bench.seeds(full=10, quick=1)
    cases = [(agent, repetitions, limit) for agent in AGENTS]
    trials = bench.sweep(carry, cases + [(agent, 1, limit) for agent in ABLATIONS], seeds)
    steps = {case[0]: trials[case] for case in cases}
    table = {agent: capped(runs, limit) for (agent, *_), runs in trials.items()}
    planned = capped(bench.trials(fewest_steps, [(seed,) for seed in seeds]), limit)
    # An agent may come upon a slip that happens to help, which the lazy search never tried.
    optimum = np.min([planned, *(each.min(axis=1) for each in table.values())], axis=0)

    rows = [summarise("optimum", "true-model", optimum)]
    rows += tabulate("repetition", steps, COLUMNS, PUBLISHED)
    for agent, runs in steps.items():
        finished = sum(None not in each for each in runs)
        share, published = finished / len(runs), FINISHED.get(agent)
        rows.append(Row("finished", agent, finished, None, share, published, unit="instances"))
    first = {agent: each[:, 0] for agent, each in table.items()}
    waste = {agent: each - optimum for agent, each in first.items()}
    for (agent, *_), runs in trials.items():
        share = sum(each[0] is not None for each in runs) / len(runs)
        rows.append(summarise("waste in repetition 1", agent, waste[agent], success=share))
    verdicts = [
        *first_attempt(first, ["knn", "nn", "qlearning"], "in repetition 1"),
        *over_repetitions({agent: table[agent] for agent in AGENTS}),
        *unified_goals(steps["unified"], waste),
    ]
    panel = Panel("Steps of a carry", curves("repetition", steps), "repetition", log_y=True)
    extra = {"steps": steps, "optimum": optimum.tolist()}
    return judged(Results(rows, [panel], extra=extra), verdicts)


def unified_goals(runs: list[list[Steps]], waste: dict[str, Array]) -> list[Verdict]:
    """Judge `unified`, given each agent's steps above the optimum in repetition 1."""
    finished = sum(None not in each for each in runs)
    claim = "unified finishes every repetition of every instance"
    pairs = [("unified", "acmaxpp"), ("unified", "acmaxpp-deep"), ("unified-k5", "acmaxpp")]
    return [Verdict(claim, finished == len(runs), f"{finished} of {len(runs)}")] + [
        Verdict(
            f"in repetition 1 {ours} wastes at most half as many steps as {rival}",
            bool(waste[ours].mean() <= waste[rival].mean() / 2),
            f"{waste[ours].mean():.1f} against {waste[rival].mean():.1f} above the optimum",
        )
        for ours, rival in pairs
    ]
