"""`cmax bench pushing`: push a cube to a goal, past boxes that the model lacks."""

from dataclasses import replace

from cmax_ros.bench.harness import Bench, Panel, Results
from cmax_ros.bench.harness.verdicts import judged, lower
from cmax_ros.bench.thesis.approximate import Hyperparameters, LearnerFactory
from cmax_ros.bench.thesis.episodes import Steps, attempt, capped
from cmax_ros.bench.thesis.push_table import BOXES, STRIDE, Push
from cmax_ros.bench.thesis.repetitions import beside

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
    world = Push(seed, BOXES if setting == "inaccurate" else ())
    model = world if agent == "true-model" else Push(seed)
    factory = LearnerFactory(model, replace(PARAMETERS, delta=delta), seed)
    learner = factory.learner("rtaa" if agent == "true-model" else agent)
    return attempt(learner, world.start, world.successor, world.is_goal, limit)[0]


def run(bench: Bench) -> Results:
    """Push with every agent on the same instances, and with CMAX at each radius of its spheres."""
    limit = QUICK_LIMIT if bench.quick else LIMIT
    cases = [(setting, agent, PARAMETERS.delta, limit) for setting in PUBLISHED for agent in AGENTS]
    trials = bench.sweep(push, cases, bench.seeds(full=24, quick=1))
    rows = [
        beside(setting, agent, trials[setting, agent, PARAMETERS.delta, limit], figure)
        for setting, figures in PUBLISHED.items()
        for agent, figure in zip(AGENTS, figures, strict=True)
    ]
    radii = [("inaccurate", "cmax", delta, min(limit, SWEEP_LIMIT)) for delta in DELTAS]
    swept = [
        beside(f"δ = {delta / 1000} m", "cmax", steps, x=delta / 1000)
        for (_, _, delta, _), steps in bench.sweep(push, radii, bench.seeds(10, quick=1)).items()
    ]
    panels = [Panel("Steps to the goal", rows), Panel("Sphere radius", swept, "δ, m")]
    steps = {agent: trials["inaccurate", agent, PARAMETERS.delta, limit] for agent in AGENTS}
    table = {agent: capped(each, limit) for agent, each in steps.items()}
    verdicts = [
        lower(f"cmax beats {rival} among unmodelled boxes", table["cmax"], table[rival])
        for rival in ("knn", "nn", "qlearning", "true-model")
    ]
    return judged(Results(rows + swept, panels, extra={"steps": steps}), verdicts)
