"""`cmax bench heavy-object`: carry, again and again, a part that overloads the arm."""

from dataclasses import replace
from typing import NamedTuple

from cmax_ros.arrays import Array
from cmax_ros.bench.harness.results import Panel, Results, Row
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.bench.harness.verdicts import Verdict, as_low, judged, lower
from cmax_ros.bench.thesis.approximate import AGENT_TYPES, Hyperparameters, LearnerFactory
from cmax_ros.bench.thesis.episodes import OnlineAgent, Steps, attempt, capped, until_failure
from cmax_ros.bench.thesis.explained import OverloadPenalty
from cmax_ros.bench.thesis.pose_lattice import Carry, Cell
from cmax_ros.bench.thesis.repetitions import Figure, Published, at_last, over_repetitions, tabulate
from cmax_ros.planning.incorrect import Spheres

LIMIT = 300  # steps
QUICK_LIMIT = 25
PARAMETERS = Hyperparameters(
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
    give_up=100,
)
DEEP = 300  # expansions of the agents with tables, which search as those on an arm do

COLUMNS = (1, 6, 11, 16, 20)  # the thesis heads the middle three 5, 10 and 15
_SLIDES: dict[str, list[Figure]] = {  # over five of its ten instances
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
PUBLISHED: Published = {
    agent: dict(zip(COLUMNS, figures, strict=True)) for agent, figures in _SLIDES.items()
}
FINISHED = {"cmax": 1, "cmaxpp": 6, "acmaxpp": 5, "knn": 8, "nn": 2, "qlearning": 6}  # of ten


class Variant(NamedTuple):
    """An agent, and the form of the experiment that it is put in."""

    agent: (
        str  # as for `LearnerFactory.learner`, or "acmaxpp-explained", which adds `OverloadPenalty`
    )
    trap: bool = True  # as for `Carry`
    deep: bool = False  # DEEP expansions and tables, in place of the thesis's 5 and networks
    clipped: bool = True  # residual values stop at the thesis's 20, and not at the penalty

    def __str__(self) -> str:
        notes = {f"K = {DEEP}": self.deep, "no bin": not self.trap, "unclipped": not self.clipped}
        return ", ".join([self.agent, *(note for note, applies in notes.items() if applies)])


INSTANCES = {  # how many, and how many of those are repeated
    Variant("cmax"): (60, 10),
    Variant("cmaxpp"): (10, 10),
    Variant("acmaxpp"): (10, 10),
    Variant("acmaxpp", clipped=False): (10, 10),
    Variant("knn"): (60, 5),
    Variant("nn"): (24, 5),
    Variant("qlearning"): (10, 5),
    Variant("cmax", trap=False): (10, 10),
    **{
        Variant(agent, trap=False, deep=deep): (10, 0)
        for deep in (False, True)
        for agent in ("acmaxpp", "acmaxpp-explained")
    },
}


def carry(variant: Variant, repetitions: int, limit: int, seed: int) -> list[Steps]:
    """Return the steps of each repetition, each from the start."""
    agent, trap, deep, clipped = variant
    parameters = PARAMETERS if clipped else replace(PARAMETERS, ceiling=PARAMETERS.penalty)
    task = Carry(seed, trap)
    name, _, explained = agent.partition("-")
    penalty = OverloadPenalty(task, PARAMETERS.penalty) if explained else None
    learner: OnlineAgent
    if deep:
        learner = planner = AGENT_TYPES[name](
            task,
            DEEP,
            incorrect=Spheres(PARAMETERS.delta),
            incorrect_cost=PARAMETERS.penalty,
            penalty=penalty,
        )
    elif penalty:
        learner = LearnerFactory(task, parameters, seed).rehearsing(
            AGENT_TYPES[name], task, penalty=penalty
        )
    else:
        learner = LearnerFactory(task, parameters, seed).learner(name)

    def execute(cell: Cell, action: int) -> Cell:
        target = task.successor(cell, action)
        if penalty and target and penalty.record(cell, target) and deep:
            planner.invalidate(costs_fell=True)
        return task.execute(cell, action)

    return until_failure(
        lambda: attempt(learner, task.start, execute, task.is_goal, limit)[0], repetitions
    )


def run(bench: Bench) -> Results:
    """Run each variant on the first of the same instances."""
    repetitions = 2 if bench.quick else COLUMNS[-1]
    limit = QUICK_LIMIT if bench.quick else LIMIT
    calls = [
        (variant, repetitions if index < repeated else 1, limit, seed)
        for variant, (count, repeated) in INSTANCES.items()
        for index, seed in enumerate(bench.seeds(count, quick=1))
        if variant.agent == str(variant) or not bench.quick
    ]
    steps: dict[str, list[list[Steps]]] = {}
    for (variant, *_), each in zip(calls, bench.trials(carry, calls), strict=True):
        steps.setdefault(str(variant), []).append(each)
    repeated = {name: [each for each in runs if len(each) > 1] for name, runs in steps.items()}

    rows = tabulate("repetition", steps, COLUMNS, PUBLISHED)
    for agent, published in FINISHED.items():
        finished = sum(None not in each for each in repeated[agent])
        share = finished / len(repeated[agent])
        rows.append(Row("finished", agent, finished, None, share, published, unit="instances"))
    panels = [
        Panel(
            title,
            tabulate("", {a: repeated[a] for a in agents}, range(1, repetitions + 1), PUBLISHED),
            "repetition",
            log_y=True,
        )
        for title, agents in (
            ("Carries that arrived", ("cmax", "cmaxpp", "acmaxpp")),
            ("The baselines'", ("knn", "nn", "qlearning")),
        )
    ]
    first = {name: capped([each[0] for each in runs], limit) for name, runs in steps.items()}
    tables = {name: capped(runs, limit) for name, runs in repeated.items() if runs}
    return judged(Results(rows, panels, extra={"steps": steps}), _verdicts(first, tables))


def _verdicts(first: dict[str, Array], tables: dict[str, Array]) -> list[Verdict]:
    verdicts = over_repetitions(tables)
    for rival in ("knn", "nn", "qlearning"):
        ours = first["cmax"][: len(first[rival])]
        verdicts.append(lower(f"cmax beats {rival} in repetition 1", ours, first[rival]))
    for rival in ("knn", "nn"):
        theirs = at_last(tables[rival])
        ours = at_last(tables["cmaxpp"])[: len(theirs)]
        verdicts.append(lower(f"cmaxpp ends better than {rival}", ours, theirs))
    if (unclipped := tables.get("acmaxpp, unclipped")) is not None:
        claim = "acmaxpp, unclipped ends as well as cmaxpp"
        verdicts.append(as_low(claim, at_last(unclipped), at_last(tables["cmaxpp"]), False))
    if (control := tables.get("cmax, no bin")) is not None:
        verdicts.append(lower("with no bin, cmax improves", at_last(control), control[:, 0], False))
    for name in first:
        if (plain := name.replace("-explained", "")) != name:
            claim = f"{name} beats {plain} in repetition 1"
            verdicts.append(lower(claim, first[name], first[plain], published=False))
    return verdicts
