"""`cmax bench pushing`: push a cube to a goal, past boxes that the model lacks.

K = 5, and a trial may take 1,000 steps. As in the thesis, one simulator is the truth with five
boxes and the model without. The authors' script calls its table empty, yet loads boxes; ours is
bare. Among boxes, the verdict is against Q-learning at the best of nine settings on other seeds.
"""

from dataclasses import replace

from cmax_ros.arrays import Array
from cmax_ros.bench.harness.results import Panel, Results
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.bench.harness.verdicts import Verdict, as_low, judged, lower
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
    residual_unit=STRIDE,
)
VARIANTS = {
    # The best among boxes of nine settings, on seeds that no run reports.
    "qlearning, tuned": replace(PARAMETERS, epsilon=0.6, averaging=0.99),
    "cmax, frozen V": replace(PARAMETERS, ceiling=0),
}
DELTAS: tuple[float, ...] = (10, 20, 40, 80)

DEEP = 20_000  # expansions: enough for the true model to see the goal from the start
BARE_SEEDS = 300
SWEEP_SEEDS = 100
AGENTS = {  # and their seeds among boxes
    "cmax": 24,
    "qlearning": 10,
    "nn": 16,
    "knn": 24,
    "true-model": 24,
    "true-model, full search": 24,
}
CONTROLS = {  # and their seeds
    ("accurate", "cmax, frozen V"): 100,
    ("inaccurate", "qlearning, tuned"): 16,
    ("known boxes", "qlearning, tuned"): 8,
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
    """Return the steps to the goal, or None.

    In the accurate setting the table is bare. The model has boxes only in "known boxes".
    """
    world = Push(seed, () if setting == "accurate" else BOXES)
    learner: OnlineAgent
    if agent == "true-model, full search":
        learner = Rtaa(world, DEEP)
    elif agent == "true-model":
        learner = LearnerFactory(world, PARAMETERS, seed).learner("rtaa")
    else:
        model = world if setting == "known boxes" else Push(seed)
        parameters = replace(VARIANTS.get(agent, PARAMETERS), delta=delta)
        learner = LearnerFactory(model, parameters, seed).learner(agent.partition(",")[0])
    return attempt(learner, world.start, world.successor, world.is_goal, limit)[0]


def run(bench: Bench) -> Results:
    """Push with every agent on the same instances, and with CMAX at each radius of its spheres."""
    limit = QUICK_LIMIT if bench.quick else LIMIT
    sweep_limit = min(limit, SWEEP_LIMIT)

    def pushes(setting: str, agent: str, delta: float, limit: int, count: int) -> list[Steps]:
        seeds = bench.seeds(count, quick=1)
        return bench.trials(push, [(setting, agent, delta, limit, seed) for seed in seeds])

    delta = PARAMETERS.delta
    bare = {a: pushes("accurate", a, delta, limit, BARE_SEEDS) for a in AGENTS}
    boxes = {a: pushes("inaccurate", a, delta, limit, count) for a, count in AGENTS.items()}
    radii = {each: pushes("inaccurate", "cmax", each, sweep_limit, SWEEP_SEEDS) for each in DELTAS}
    controls = {case: pushes(*case, delta, limit, count) for case, count in CONTROLS.items()}
    rows = [
        beside(setting, agent, steps[agent], figure)
        for setting, steps in (("accurate", bare), ("inaccurate", boxes))
        for agent, figure in zip(AGENTS, [*PUBLISHED[setting], UNPUBLISHED], strict=True)
    ]
    rows += [beside(*case, steps) for case, steps in controls.items()]
    swept = [beside(f"δ = {d / 1000} m", "cmax", steps, x=d / 1000) for d, steps in radii.items()]
    panels = [Panel("Steps to the goal", rows), Panel("Sphere radius", swept, "δ, m")]
    verdicts = _verdicts(
        {agent: capped(steps, limit) for agent, steps in bare.items()},
        {agent: capped(steps, limit) for agent, steps in boxes.items()},
        {each: capped(steps, sweep_limit) for each, steps in radii.items()},
        {case: capped(steps, limit) for case, steps in controls.items()},
    )
    return judged(Results(rows + swept, panels, extra={"steps": boxes}), verdicts)


def _verdicts(
    bare: dict[str, Array],
    boxes: dict[str, Array],
    radii: dict[float, Array],
    controls: dict[tuple[str, str], Array],
) -> list[Verdict]:
    boxes = boxes | {"tuned qlearning": controls["inaccurate", "qlearning, tuned"]}
    verdicts = [
        lower(f"cmax beats {rival} among boxes", boxes["cmax"][: len(boxes[rival])], boxes[rival])
        for rival in ("knn", "nn", "qlearning", "tuned qlearning")
    ]
    verdicts += [
        as_low(f"cmax does as well as {rival} on the bare table", bare["cmax"], bare[rival])
        for rival in ("true-model", "knn", "nn")
    ]
    frozen = controls["accurate", "cmax, frozen V"]
    known = controls["known boxes", "qlearning, tuned"]
    informed = boxes["true-model"][: len(known)]  # CMAX with a correct model is RTAA*
    verdicts += [
        lower("qlearning beats cmax on the bare table", bare["qlearning"], bare["cmax"]),
        lower("qlearning beats a frozen V", bare["qlearning"][: len(frozen)], frozen, False),
        lower("qlearning beats cmax among known boxes", known, informed, False),
    ]
    chosen = PARAMETERS.delta
    verdicts += [
        lower(f"δ = {chosen:g} mm beats δ = {other:g} mm", radii[chosen], radii[other], False)
        for other in (DELTAS[0], DELTAS[-1])
    ]
    return verdicts
