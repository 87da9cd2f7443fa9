"""`cmax bench pushing`: push a cube to a goal, past boxes that the model lacks."""

from dataclasses import replace
from typing import Any

from cmax_ros.bench.harness.results import Panel, Results
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.bench.harness.verdicts import judged, lower
from cmax_ros.bench.thesis.approximate import Hyperparameters, LearnerFactory
from cmax_ros.bench.thesis.episodes import OnlineAgent, Steps, attempt, capped
from cmax_ros.bench.thesis.push_table import BOXES, STRIDE, Push
from cmax_ros.bench.thesis.repetitions import UNPUBLISHED, beside
from cmax_ros.planning.agents import Rtaa

LIMIT = 1000  # steps
SWEEP_LIMIT = 400
QUICK_LIMIT = 25
PARAMETERS = Hyperparameters(  # in millimetres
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

DEEP = 20_000  # expansions: enough for the true model to see the goal from the start
AGENTS = {  # and their seeds
    "cmax": 24,
    "qlearning": 10,
    "nn": 16,
    "knn": 24,
    "true-model": 24,
    "true-model, full search": 24,
}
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
    """Return the steps to the goal, or None. In the accurate setting the table is bare."""
    world = Push(seed, BOXES if setting == "inaccurate" else ())
    learner: OnlineAgent
    if agent == "true-model, full search":
        learner = Rtaa(world, DEEP)
    elif agent == "true-model":
        learner = LearnerFactory(world, PARAMETERS, seed).learner("rtaa")
    else:
        learner = LearnerFactory(Push(seed), replace(PARAMETERS, delta=delta), seed).learner(agent)
    return attempt(learner, world.start, world.successor, world.is_goal, limit)[0]


def run(bench: Bench) -> Results:
    """Push with every agent on the same instances, and with CMAX at each radius of its spheres."""
    limit = QUICK_LIMIT if bench.quick else LIMIT
    trials: dict[tuple[Any, ...], list[Steps]] = {}
    for agent, seeds in AGENTS.items():
        cases = [(setting, agent, PARAMETERS.delta, limit) for setting in PUBLISHED]
        trials |= bench.sweep(push, cases, bench.seeds(seeds, quick=1))
    rows = [
        beside(setting, agent, trials[setting, agent, PARAMETERS.delta, limit], figure)
        for setting, figures in PUBLISHED.items()
        for agent, figure in zip(AGENTS, [*figures, UNPUBLISHED], strict=True)
    ]
    radii = [("inaccurate", "cmax", delta, min(limit, SWEEP_LIMIT)) for delta in DELTAS]
    swept = [
        beside(f"δ = {delta / 1000} m", "cmax", steps, x=delta / 1000)
        for (_, _, delta, _), steps in bench.sweep(push, radii, bench.seeds(6, quick=1)).items()
    ]
    panels = [Panel("Steps to the goal", rows), Panel("Sphere radius", swept, "δ, m")]
    steps = {agent: trials["inaccurate", agent, PARAMETERS.delta, limit] for agent in AGENTS}
    table = {agent: capped(each, limit) for agent, each in steps.items()}
    verdicts = [
        lower(f"cmax beats {rival} among boxes", table["cmax"][: len(table[rival])], table[rival])
        for rival in ("knn", "nn", "qlearning")
    ]
    return judged(Results(rows + swept, panels, extra={"steps": steps}), verdicts)
