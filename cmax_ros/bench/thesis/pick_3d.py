"""`cmax bench pick-3d`: the planned route leads over a box, higher than a heavy part will go.

There are 20³ cells, and K = 3. The elbow is limited to 40 Nm, since at its rated 87 height does not
trouble the Panda. The thesis gives only a real PR2's times.
"""

import functools

import numpy as np

from cmax_ros.arm import ik
from cmax_ros.arm.geometry.poses import tool_down
from cmax_ros.arrays import Joints
from cmax_ros.bench.harness.results import Panel, Results, summarise
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.bench.harness.verdicts import judged, lower
from cmax_ros.bench.thesis.baselines import AdaptiveRtaa, plan_on_truth
from cmax_ros.bench.thesis.episodes import SearchingAgain, Steps, attempt, capped
from cmax_ros.bench.thesis.panda import ELBOW_UP, MOVE_SECONDS, Physics, panda
from cmax_ros.bench.thesis.tables import costs_to_goal, grid_cells, grid_successors, unit_moves
from cmax_ros.planning.agents import Cmax, Rtaa
from cmax_ros.planning.model import ArrayModel

SHAPE = (20, 20, 20)
LOW = np.array([0.30, -0.355, 0.095])  # m; z = 0 is the table
HIGH = np.array([0.54, 0.36, 0.54])
SIDE = (HIGH - LOW) / SHAPE
START = (19, 19, 0)
GOAL = (19, 2, 0)
BOX = np.array([0.53, 0.12, 0.1875])
BOX_SIZE = np.array([0.15, 0.12, 0.375])
MARGIN = 0.04  # m around the box, for the part
WEAK_ELBOW = {3: 40.0}  # Nm. At its rated 87, the Panda lifts whatever it can hold
MASSES = {"light": (0.1, 0.3), "heavy": (3.6, 4.4)}  # kg

EXPANSIONS = 3
PENALTY = 1e6
LIMIT = 300
AGENTS = {"cmax": Cmax, "adaptive-rtaa": AdaptiveRtaa, "rtaa": Rtaa}
PUBLISHED_SECONDS = {"light": 22, "heavy": 25}


@functools.cache
def make_model() -> ArrayModel:
    """Entering a cell costs 2; 1 on the route up, across and down; 1000 inside the box."""
    cells = grid_cells(SHAPE)
    inside = (np.abs(LOW + (cells + 0.5) * SIDE - BOX) < BOX_SIZE / 2 + MARGIN).all(axis=1)
    top = cells[inside, 2].max() + 1
    prices = np.full(SHAPE, 2.0)
    prices[START[0], [START[1], GOAL[1]], : top + 1] = 1.0
    prices[START[0], GOAL[1] : START[1], top] = 1.0
    successors = grid_successors(SHAPE, unit_moves(3))
    goals = (cells == GOAL).all(axis=1)
    costs = np.where(inside, 1000.0, prices.ravel())[successors]
    return ArrayModel(successors, costs, goals, costs_to_goal(successors, costs, goals))


@functools.cache
def _joints(state: int) -> Joints | None:
    position = LOW + (np.array(np.unravel_index(state, SHAPE)) + 0.5) * SIDE
    return ik.solve(panda(), tool_down(position, 0.0), ELBOW_UP, {2: 0.0})


def pick_and_place(part: str, agent: str, seed: int) -> Steps:
    """Run one trial. The seed draws the part's mass."""
    model = make_model()
    physics = Physics(np.random.default_rng(seed).uniform(*MASSES[part]), WEAK_ELBOW)

    @functools.cache
    def execute(state: int, action: int) -> int:
        here = _joints(state)
        there = _joints(int(model.successors[state, action]))
        if here is None or there is None:
            return state
        position = panda().tool_pose(physics.move(here, there)[-1])[:3, 3]
        cell = np.floor((position - LOW) / SIDE).astype(int)
        return int(np.ravel_multi_index(tuple(cell), SHAPE, mode="clip"))

    start = int(np.ravel_multi_index(START, SHAPE))
    if agent == "true-model":
        return plan_on_truth(model, start, execute)
    learner = SearchingAgain(AGENTS[agent](model, EXPANSIONS, incorrect_cost=PENALTY))
    return attempt(learner, start, execute, model.is_goal, LIMIT)[0]


def run(bench: Bench) -> Results:
    """Carry light and heavy parts with every agent."""
    cases = [(part, agent) for part in MASSES for agent in (*AGENTS, "true-model")]
    steps = bench.sweep(pick_and_place, cases, bench.seeds(full=10, quick=2))
    rows = [summarise(part, agent, steps[part, agent]) for part, agent in cases]
    times = [
        summarise(
            f"{part}, time",
            "cmax",
            [each and each * MOVE_SECONDS for each in steps[part, "cmax"]],
            published=seconds,
            unit="s",
        )
        for part, seconds in PUBLISHED_SECONDS.items()
    ]
    heavy = {agent: capped(steps["heavy", agent], LIMIT) for agent in AGENTS}
    verdict = lower("cmax beats rtaa with the heavy part", heavy["cmax"], heavy["rtaa"])
    return judged(Results(rows + times, [Panel("Steps to the goal", rows)]), [verdict])
