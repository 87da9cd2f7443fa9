"""`cmax bench heavy-object`: carry, again and again, a part that overloads the arm.

K = 5, and a carry may take 500 steps. The lattice is of the tool's pose and joint 3, and only the
part collides. It starts in a snug bin, and the lift out falls short: our form of the published
trap, a move that is wrong but needed. The published means cover five of their ten instances. Our
network model fits cells, where theirs fits metres and radians under a weight decay that outweighs
an error of one cell. `acmaxpp-explained` adds the product's overload explanation, which reads joint
positions where the other agents see only cells.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cmax_ros.arrays import Array
from cmax_ros.bench.harness.results import Panel, Results, Row
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.bench.harness.verdicts import Verdict, as_low, judged, lower
from cmax_ros.bench.thesis.approximate import AGENT_TYPES, Hyperparameters, LearnerFactory
from cmax_ros.bench.thesis.episodes import OnlineAgent, Steps, attempt, capped, until_failure
from cmax_ros.bench.thesis.explained import OverloadPenalty
from cmax_ros.bench.thesis.networks import BATCH
from cmax_ros.bench.thesis.pose_lattice import STEP, Carry, Cell
from cmax_ros.bench.thesis.repetitions import Figure, Published, at_last, over_repetitions, tabulate
from cmax_ros.planning.incorrect import Spheres

LIMIT = 500  # steps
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
    residual_unit=1,
    give_up=100,
)
# The authors' network model fits metres and radians, not cells. Their decay of 0.001 stands against
# the mean square of seven errors; scikit-learn's, against half of a batch's sum of squares.
AUTHORS_LOSS = replace(PARAMETERS, residual_unit=1 / STEP, residual_decay=1e-3 * BATCH * 7 / 2)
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
    authors_loss: bool = False  # as in AUTHORS_LOSS

    def __str__(self) -> str:
        notes = {
            f"K = {DEEP}": self.deep,
            "no bin": not self.trap,
            "unclipped": not self.clipped,
            "authors' loss": self.authors_loss,
        }
        return ", ".join([self.agent, *(note for note, applies in notes.items() if applies)])


INSTANCES = {  # how many, and how many of those are repeated
    Variant("cmax"): (60, 10),
    Variant("cmaxpp"): (40, 40),
    Variant("cmaxpp", clipped=False): (40, 40),
    Variant("acmaxpp"): (10, 10),
    Variant("acmaxpp", clipped=False): (10, 10),
    Variant("knn"): (60, 40),
    Variant("nn"): (40, 40),
    Variant("nn", authors_loss=True): (20, 20),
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
    agent, trap, deep, clipped, authors_loss = variant
    parameters = AUTHORS_LOSS if authors_loss else PARAMETERS
    if not clipped:
        parameters = replace(parameters, ceiling=parameters.penalty)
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
            tabulate(
                "",
                {a: repeated[a] for a in agents if a in repeated},
                range(1, repetitions + 1),
                PUBLISHED,
            ),
            "repetition",
            log_y=True,
        )
        for title, agents in (
            ("Carries that arrived", ("cmax", "cmaxpp", "acmaxpp")),
            ("The baselines'", ("knn", "nn", "nn, authors' loss", "qlearning")),
        )
    ]
    first = {name: capped([each[0] for each in runs], limit) for name, runs in steps.items()}
    tables = {name: capped(runs, limit) for name, runs in repeated.items() if runs}
    return judged(Results(rows, panels, extra={"steps": steps}), _verdicts(first, tables, limit))


def _verdicts(first: dict[str, Array], tables: dict[str, Array], limit: int) -> list[Verdict]:
    verdicts = over_repetitions({agent: tables[agent][: len(tables["cmax"])] for agent in tables})
    last = {name: at_last(table) for name, table in tables.items()}
    for rival in ("knn", "nn", "qlearning"):
        claim = f"cmax beats {rival} in repetition 1"
        verdicts.append(lower(claim, *_paired(first["cmax"], first[rival])))
    for rival in ("knn", "nn", "nn, authors' loss"):
        if rival in last:  # the thesis's means leave out failures
            ours, theirs = _paired(last["cmaxpp"], last[rival])
            finished = np.maximum(*_paired(tables["cmaxpp"][:, -1], tables[rival][:, -1])) < limit
            claim = f"cmaxpp ends better than {rival}"
            verdicts.append(lower(f"{claim}, where both finish", ours[finished], theirs[finished]))
            verdicts.append(lower(f"{claim}, failures included", ours, theirs, published=False))
    finished = tables["cmaxpp"][:, -1] < limit
    for scope, kept in (("where it finishes", finished), ("failures included", slice(None))):
        claim = f"cmaxpp improves on all its instances, {scope}"
        verdicts.append(lower(claim, last["cmaxpp"][kept], first["cmaxpp"][kept], kept is finished))
    if "cmaxpp, unclipped" in last:
        claim = "cmaxpp, unclipped ends better than knn, failures included"
        verdicts.append(lower(claim, *_paired(last["cmaxpp, unclipped"], last["knn"]), False))
    if "acmaxpp, unclipped" in last:
        claim = "acmaxpp, unclipped ends as well as cmaxpp"
        verdicts.append(as_low(claim, *_paired(last["acmaxpp, unclipped"], last["cmaxpp"]), False))
    if (control := tables.get("cmax, no bin")) is not None:
        verdicts.append(lower("with no bin, cmax improves", at_last(control), control[:, 0], False))
    for name in first:
        if (plain := name.replace("-explained", "")) != name:
            claim = f"{name} beats {plain} in repetition 1"
            verdicts.append(lower(claim, first[name], first[plain], published=False))
    return verdicts


def _paired(ours: Array, theirs: Array) -> tuple[Array, Array]:
    """Keep the instances that both ran."""
    return ours[: len(theirs)], theirs[: len(ours)]
