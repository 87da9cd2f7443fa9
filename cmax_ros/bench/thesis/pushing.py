"""`cmax bench pushing`: push a cube to a goal, past boxes that the model lacks."""

from dataclasses import replace

from cmax_ros.bench.harness import Bench, Panel, Results, summarise
from cmax_ros.bench.thesis.approximate import Recipe, Workshop
from cmax_ros.bench.thesis.episodes import Steps, attempt
from cmax_ros.bench.thesis.orderings import capped, first_attempt, judged
from cmax_ros.bench.thesis.push_table import BOXES, STRIDE, Push, Table
from cmax_ros.bench.thesis.repetitions import beside

LIMIT, QUICK_LIMIT = 400, 25
RECIPE = Recipe(  # in millimetres
    expansions=5,
    delta=20,
    xi=10,
    norm=2,
    penalty=1e4,
    ceiling=30,
    rate=4e-3,
    updates=2,
    rollout=1,
    replays=2,
    epsilon=0.3,
    averaging=0.9,
    neighbours=40,
    residual_layers=(32, 32),
    move=STRIDE,
)
DELTAS = (10, 20, 40, 80)

AGENTS = ("cmax", "qlearning", "nn", "knn", "true-model")
PUBLISHED = {
    "accurate": [(63, 22, 0.9), (34, 5, 0.9), (62, 26, 0.9), (106, 34, 0.95), (63, 22, 0.9)],
    "inaccurate": [
        (192, 40, 0.8),
        (441, 100, 0.45),
        (348, 82, 0.15),
        (533, 118, 0.5),
        (364, 53, 0.85),
    ],
}


def push(setting: str, agent: str, delta: float, limit: int, seed: int) -> Steps:
    """Run one trial. In the accurate setting the table is bare, as the model says."""
    boxes, informed = BOXES if setting == "inaccurate" else (), agent == "true-model"
    task = Push(seed, boxes if informed else ())
    workshop = Workshop(task, replace(RECIPE, delta=delta), seed)
    learner = workshop.learner("rtaa" if informed else agent)
    return attempt(learner, task.start, Table(task.start, boxes).execute, task.is_goal, limit)[0]


def run(bench: Bench) -> Results:
    limit = QUICK_LIMIT if bench.quick else LIMIT
    cases = [(setting, agent, RECIPE.delta, limit) for setting in PUBLISHED for agent in AGENTS]
    trials = bench.sweep(push, cases, bench.seeds(full=20, quick=1))
    radii = [("inaccurate", "cmax", delta, limit) for delta in DELTAS if delta != RECIPE.delta]
    seeds = bench.seeds(full=10, quick=1)
    sweep = {case: each[: len(seeds)] for case, each in trials.items()}
    sweep |= bench.sweep(push, radii, seeds)
    rows = [
        beside(setting, agent, trials[setting, agent, RECIPE.delta, limit], figure)
        for setting, figures in PUBLISHED.items()
        for agent, figure in zip(AGENTS, figures, strict=True)
    ]
    swept = [
        summarise(f"δ = {d / 1000} m", "cmax", sweep["inaccurate", "cmax", d, limit], x=d / 1000)
        for d in DELTAS
    ]
    panels = [Panel("Steps to the goal", rows), Panel("Sphere radius", swept, "δ, m")]
    table = {a: capped(trials["inaccurate", a, RECIPE.delta, limit], limit) for a in AGENTS}
    verdicts = first_attempt(table, ["knn", "nn", "qlearning"], "among unmodelled boxes")
    return judged(Results(rows + swept, panels), verdicts)
