"""`cmax bench icy-track`: laps of a track with unmodelled ice and walls, without resets.

K = 100, and a lap may take 10,000 steps. The authors' initial values were never published: ours are
what RTAA* learns in six laps of the model. The car has their mass, wheels and tyres, without Box2D,
and 74 motion primitives to their 66. The track is a spline.
"""

from functools import partial

import numpy as np

from cmax_ros.bench.harness.results import Panel, Results, summarise
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.bench.harness.verdicts import as_low, judged, lower, mostly
from cmax_ros.bench.thesis import track
from cmax_ros.bench.thesis.baselines import QLearning
from cmax_ros.bench.thesis.episodes import OnlineAgent, Steps, attempt, capped, until_failure
from cmax_ros.bench.thesis.repetitions import Published, over_repetitions, tabulate
from cmax_ros.planning import schedules
from cmax_ros.planning.agents import AdaptiveCmaxPP, Agent, Cmax, CmaxPP
from cmax_ros.planning.estimators import TabularQ
from cmax_ros.planning.model import ArrayModel

PENALTY = 1e6
LIMIT = 10_000  # steps of a lap
PRACTICE = 6  # laps in the model; on other seeds, these gave the published first lap
EARLY = 10  # laps
SCHEDULES = {  # of α; each begins at β = 100
    "acmaxpp": schedules.stepwise(100, drop=2.5, every=5),
    "exponential": schedules.exponential(100, ratio=0.9),
    "linear": schedules.linear(100, drop=0.5),
    "inverse-time": schedules.inverse_time(100),
}
SCHEDULE_TRACKS = 8
FRESH_TRACKS = 36  # for the exponential schedule, which comes near the margin
LAPS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200)
# From the result files in github.com/vvanirudh/CMAXPP: means at LAPS, their errors, and survivors.
_FILES = {
    "cmax": (
        (614, 517, 346, 308, 307, 260, 236, 212, 187, 138, 104, 100, 60, 100),
        (48, 76, 44, 52, 32, 34, 20, 19, 32, 17, 8, 9, 4, 33),
        (1, 1, 1, 1, 1, 1, 0.9, 0.9, 0.7, 0.5, 0.4, 0.4, 0.2, 0.2),
    ),
    "cmaxpp": (
        (1368, 908, 780, 750, 422, 532, 580, 478, 364, 336, 326, 232, 130, 126),
        (270, 205, 141, 124, 77, 139, 87, 86, 56, 68, 48, 55, 19, 16),
        (1,) * len(LAPS),
    ),
    "acmaxpp": (
        (614, 520, 324, 301, 265, 242, 229, 239, 162, 154, 490, 178, 153, 118),
        (48, 75, 46, 35, 28, 21, 24, 21, 12, 14, 83, 22, 21, 12),
        (1,) * len(LAPS),
    ),
}
PUBLISHED: Published = {
    agent: dict(zip(LAPS, zip(*columns, strict=True), strict=True))
    for agent, columns in _FILES.items()
}


class Replaying:
    """An agent with Q-values as the thesis runs it: at each step, this leg's mismatches replay."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.act = agent.act
        self._replayed: dict[tuple[int, int, int], float] = {}  # V(s′) when last learned from

    def observe(self, state: int, action: int, observed: int) -> None:
        if self.agent.observe(state, action, observed):
            self._replayed[state, action, observed] = self.agent.value(observed)
        for transition, before in self._replayed.items():
            if (value := self.agent.value(transition[2])) > before:
                self.agent.observe(*transition)
                self._replayed[transition] = value

    def finish_repetition(self) -> None:
        self.agent.finish_repetition()
        self._replayed.clear()


class UnbootstrappedQLearning(QLearning):
    """The authors' baseline on the track, whose targets use the initial V and never the Q."""

    def value(self, state: int) -> float:
        return self.task.heuristic(state)


def race(agent: str, practice: int | None, laps: int, seed: int) -> list[Steps]:
    """Return the steps of each lap, from the initial values of `track.legs(practice)`.

    Each checkpoint has its own values and incorrect set.
    """
    world = track.Track(seed)
    legs = track.legs(practice)
    learners = [_learner(agent, leg) for leg in legs]
    state = track.START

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
    """Race every agent on the same tracks, and CMAX and CMAX++ from exact values too."""
    laps = 2 if bench.quick else LAPS[-1]
    early = min(laps, EARLY)
    seeds = bench.seeds(full=24, quick=1)
    cases: dict[str, tuple[str, int | None, int]]
    cases = {agent: (agent, PRACTICE, laps) for agent in PUBLISHED}
    cases |= {agent: (agent, PRACTICE, early) for agent in ("qlearning", "qlearning-fixed-v")}
    cases |= {f"{agent}-exact": (agent, None, laps) for agent in ("cmax", "cmaxpp")}
    trials = bench.sweep(race, cases.values(), seeds)
    steps = {name: trials[case] for name, case in cases.items()}
    rows = tabulate("lap", steps, LAPS, PUBLISHED)
    panels = [
        Panel(title, [row for row in rows if row.agent in agents], "lap", log_x=True, log_y=True)
        for title, agents in (("Steps of a lap", PUBLISHED), ("Variants", steps.keys() - PUBLISHED))
    ]
    table = {name: capped(each, LIMIT) for name, each in steps.items()}
    opening = {name: each[:, :early].mean(axis=1) for name, each in table.items()}
    verdicts = [
        lower(f"cmax beats {rival} over the first {early} laps", opening["cmax"], opening[rival])
        for rival in ("cmaxpp", "qlearning")
    ]
    for name in ("qlearning", "qlearning-fixed-v"):  # the authors' ten races all ended by lap 8
        failed = [None in each for each in steps[name]]
        verdicts.append(mostly(f"{name} fails within {early} laps", failed, name == "qlearning"))
    verdicts += over_repetitions(table)

    def raced(agent: str, tracks: range) -> list[list[Steps]]:
        return bench.trials(race, [(agent, PRACTICE, laps, seed) for seed in tracks])

    fresh = bench.seeds(full=len(seeds) + FRESH_TRACKS, quick=2)[len(seeds) :]
    usual = steps["cmaxpp"][:SCHEDULE_TRACKS]
    for name, races, rival in (
        ("stepwise", steps["acmaxpp"][:SCHEDULE_TRACKS], usual),
        ("linear", raced("linear", seeds[:SCHEDULE_TRACKS]), usual),
        ("inverse-time", raced("inverse-time", seeds[:SCHEDULE_TRACKS]), usual),
        ("exponential", raced("exponential", fresh), raced("cmaxpp", fresh)),
    ):
        totals = [None if None in each else capped(each, LIMIT).sum() for each in races]
        rows.append(summarise(f"{laps} laps, {name} α", "acmaxpp", totals))
        claim = f"acmaxpp with {name} α needs no more steps in all than cmaxpp"
        verdicts.append(as_low(claim, capped(races, LIMIT).sum(1), capped(rival, LIMIT).sum(1)))
    return judged(Results(rows, panels, extra={"steps": steps}), verdicts)


def _learner(agent: str, leg: ArrayModel) -> OnlineAgent:
    if agent == "cmax":
        return Cmax(leg, track.EXPANSIONS, incorrect_cost=PENALTY)
    if agent == "cmaxpp":
        return Replaying(CmaxPP(leg, track.EXPANSIONS, q=TabularQ()))
    if agent in SCHEDULES:
        return Replaying(
            AdaptiveCmaxPP(
                leg, track.EXPANSIONS, alpha=SCHEDULES[agent], incorrect_cost=PENALTY, q=TabularQ()
            )
        )
    kind = QLearning if agent == "qlearning" else UnbootstrappedQLearning
    return kind(leg, TabularQ(partial(_lookahead, leg)), epsilon=0.0, seed=0)


def _lookahead(leg: ArrayModel, state: int, action: int) -> float:
    successor = leg.successor(state, action)
    return np.inf if successor is None else leg.cost(state, action) + leg.heuristic(successor)
