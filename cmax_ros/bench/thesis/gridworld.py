"""`cmax bench gridworld`: one attempt on a 100×100 grid with unmodelled ice or obstacles.

K = 5, as published. Q-learning's ε is tuned in each setting, on other seeds.
"""

from cmax_ros.bench.harness.results import Panel, Results, Row, summarise
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.bench.harness.verdicts import Verdict, agrees, judged, lower
from cmax_ros.bench.thesis.baselines import AdaptiveRtaa, QLearning
from cmax_ros.bench.thesis.decision_speed import time_decisions
from cmax_ros.bench.thesis.episodes import OnlineAgent, SearchingAgain, Steps, attempt, capped
from cmax_ros.bench.thesis.grid import make_grid
from cmax_ros.planning.agents import Cmax, Rtaa
from cmax_ros.planning.estimators import TabularQ
from cmax_ros.planning.model import ArrayModel

EXPANSIONS = 5
PENALTY = 1e4
LIMIT = 100_000  # steps
EPSILONS = (0.1, 0.3, 0.5)
WANTED_SPEEDUP = 5

AGENTS = ("cmax", "adaptive-rtaa", "qlearning", "true-model")
PUBLISHED = {  # mean and standard error of the first three agents
    ("ice", 0.0): [(78, 4), (78, 4), (3914, 303)],
    ("ice", 0.4): [(231, 18), (219, 18), (1220, 103)],
    ("ice", 0.8): [(2869, 331), (2185, 249), (996, 108)],
    ("obstacles", 0.0): [(78, 4), (78, 4), (3879, 305)],
    ("obstacles", 0.4): [(1551, 373), (1015, 230), (11803, 2542)],
    ("obstacles", 0.8): [(138, 10), (137, 10), (510, 36)],
}
# The authors' own code gives these for CMAX, in place of its published figures.
RERUN = {("ice", 0.8): (4215, 484), ("obstacles", 0.4): (1000, 223)}


def cross_grid(kind: str, share: float, agent: str, epsilon: float, seed: int) -> Steps:
    """Run one trial. As in the thesis, the move into the goal is not counted."""
    grid = make_grid(kind, share, seed)
    model = grid.model
    learner: OnlineAgent
    if agent == "cmax":
        learner = SearchingAgain(Cmax(model, EXPANSIONS, incorrect_cost=PENALTY))
    elif agent == "adaptive-rtaa":
        learner = SearchingAgain(AdaptiveRtaa(model, EXPANSIONS))
    elif agent == "qlearning":
        learner = QLearning(model, TabularQ(lambda state, _: model.heuristic(state)), epsilon, seed)
    else:
        truth = ArrayModel(grid.truth, ~model.goals[grid.truth], model.goals, model.heuristics)
        learner = Rtaa(truth, EXPANSIONS)
    steps, _ = attempt(learner, grid.start, grid.execute, model.is_goal, LIMIT)
    return None if steps is None else steps - 1


def run(bench: Bench) -> Results:
    """Cross the same grids with every agent, and time a decision."""
    candidates = {(*world, "qlearning"): EPSILONS for world in PUBLISHED}
    epsilons = bench.tune(_steps_or_limit, candidates, seeds=10)
    cases = [(*world, a, epsilons.get((*world, a), 0.0)) for world in PUBLISHED for a in AGENTS]
    trials = bench.sweep(cross_grid, cases, bench.seeds(full=50, quick=2))
    steps = {case[:3]: each for case, each in trials.items()}
    rows = []
    verdicts = []
    for world, published in PUBLISHED.items():
        setting = f"{world[0]} {world[1]:.0%}"
        rows += [
            summarise(setting, agent, steps[*world, agent], published=mean, published_se=se)
            for agent, (mean, se) in zip(AGENTS, [*published, (None, None)], strict=True)
        ]
        cmax = capped(steps[*world, "cmax"], LIMIT)
        qlearning = capped(steps[*world, "qlearning"], LIMIT)
        verdicts.append(agrees(f"cmax takes the published steps at {setting}", cmax, *published[0]))
        if world in RERUN:
            claim = f"cmax takes the steps of the authors' code at {setting}"
            verdicts.append(agrees(claim, cmax, *RERUN[world]))
        if published[0] < published[2]:
            verdicts.append(lower(f"cmax beats qlearning at {setting}", cmax, qlearning))
        else:
            verdicts.append(lower(f"qlearning beats cmax at {setting}", qlearning, cmax))

    speed, verdict = _speed(bench)
    panel = Panel("Steps to the goal", rows, log_y=True)
    return judged(Results(rows + speed, [panel]), [*verdicts, verdict])


def _steps_or_limit(kind: str, share: float, agent: str, epsilon: float, seed: int) -> int:
    return cross_grid(kind, share, agent, epsilon, seed) or LIMIT


def _speed(bench: Bench) -> tuple[list[Row], Verdict]:
    cases = [(EXPANSIONS, PENALTY, seed) for seed in bench.seeds(full=20, quick=5)]
    ours, plain = zip(*bench.trials(time_decisions, cases, timed=True), strict=True)
    setting = f"decision at K={EXPANSIONS}"
    ratio = sum(plain) / sum(ours)
    rows = [
        summarise(setting, "cmax", ours, unit="µs"),
        summarise(setting, "heapq-and-dict", plain, unit="µs"),
        Row(setting, "speed-up", ratio, unit="×"),
    ]
    claim = f"a decision is at least {WANTED_SPEEDUP} times faster than with heapq and dicts"
    return rows, Verdict(claim, ratio >= WANTED_SPEEDUP, f"{ratio:.1f} times", published=False)
