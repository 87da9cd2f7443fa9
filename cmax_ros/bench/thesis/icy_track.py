"""`cmax bench icy-track`: laps of a track with unmodelled ice and walls, without resets."""

from functools import partial

from cmax_ros.bench.harness import Bench, Panel, Results, summarise
from cmax_ros.bench.thesis import track
from cmax_ros.bench.thesis.baselines import QLearning
from cmax_ros.bench.thesis.episodes import Learner, Steps, attempt, until_failure
from cmax_ros.bench.thesis.orderings import capped, first_attempt, judged, over_repetitions
from cmax_ros.bench.thesis.repetitions import Published, curves, tabulate
from cmax_ros.planning import schedules
from cmax_ros.planning.agents import AdaptiveCmaxPP, Cmax, CmaxPP, Rtaa
from cmax_ros.planning.estimators import TabularQ
from cmax_ros.planning.model import ArrayModel

EXPANSIONS, PENALTY, LIMIT = 100, 1e6, 10_000
AGENTS = ("cmax", "cmaxpp", "acmaxpp", "qlearning", "true-model")
SCHEDULES = {  # of α; each begins at β = 100
    "acmaxpp": schedules.stepwise(100, drop=2.5, every=5),
    "exponential": schedules.exponential(100, ratio=0.9),
    "linear": schedules.linear(100, drop=0.5),
    "inverse-time": schedules.inverse_time(100),
}
LAPS = (1, 10, 50, 200)
PUBLISHED: Published = {
    "cmax": [(614, 48, None), (260, 34, None), (138, 17, None), (101, 33, 0.2)],
    "cmaxpp": [(1368, 270, 1), (532, 139, 1), (337, 68, 1), (126, 16, 1)],
    "acmaxpp": [(614, 48, 1), (242, 21, 1), (154, 14, 1), (118, 12, 1)],
    "qlearning": [(None, None, None)] * 3 + [(None, None, 0)],
}


def race(agent: str, laps: int, seed: int) -> list[Steps]:
    """Return the steps of each lap. Each checkpoint has its own values and incorrect set."""
    world = track.Track(seed)
    successors = world.true_successors() if agent == "true-model" else track.predictions()[0]
    legs = [track.leg(checkpoint, successors) for checkpoint in track.CHECKPOINTS]
    learners = [_learner(agent, leg) for leg in legs]
    state = int(track.lattice()[1][track.START])

    def lap() -> Steps:
        nonlocal state
        total = 0
        for leg, learner in zip(legs, learners, strict=True):
            steps, state = attempt(learner, state, world.execute, leg.is_goal, LIMIT - total)
            if steps is None:
                return None
            total += steps
        return total

    return until_failure(lap, laps)


def run(bench: Bench) -> Results:
    laps = LAPS[1] if bench.quick else LAPS[-1]
    names = dict.fromkeys([*AGENTS, *SCHEDULES])
    trials = bench.sweep(race, [(name, laps) for name in names], bench.seeds(full=10, quick=1))
    steps = {name: trials[name, laps] for name in names}
    agents = {name: steps[name] for name in AGENTS}
    by_schedule = {"stepwise" if name in AGENTS else name: steps[name] for name in SCHEDULES}

    rows = tabulate("lap", agents, LAPS, PUBLISHED)
    for name, races in by_schedule.items():
        totals = [None if None in each else capped(each, LIMIT).sum() for each in races]
        rows.append(summarise(f"{laps} laps, {name} α", "acmaxpp", totals))
    panel = partial(Panel, x_label="lap", log_x=True, log_y=True)
    panels = [
        panel("Steps of a lap", curves("lap", agents)),
        panel("A-CMAX++ by its schedule of α", curves("lap", by_schedule)),
    ]
    table = {name: capped(each, LIMIT) for name, each in agents.items()}
    first = {name: each[:, 0] for name, each in table.items()}
    verdicts = [*first_attempt(first, ["qlearning"], "on lap 1"), *over_repetitions(table)]
    return judged(Results(rows, panels, extra={"steps": steps}), verdicts)


def _learner(agent: str, leg: ArrayModel) -> Learner:
    if agent == "cmax":
        return Cmax(leg, EXPANSIONS, incorrect_cost=PENALTY)
    if agent == "cmaxpp":
        return CmaxPP(leg, EXPANSIONS)
    if agent == "qlearning":
        return QLearning(leg, TabularQ(partial(_lookahead, leg)), epsilon=0.0, seed=0)
    if agent == "true-model":
        return Rtaa(leg, EXPANSIONS)
    return AdaptiveCmaxPP(leg, EXPANSIONS, alpha=SCHEDULES[agent], incorrect_cost=PENALTY)


def _lookahead(leg: ArrayModel, state: int, action: int) -> float:
    successor = leg.successor(state, action)
    return PENALTY if successor is None else leg.cost(state, action) + leg.heuristic(successor)
