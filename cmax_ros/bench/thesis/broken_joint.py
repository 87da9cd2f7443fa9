"""`cmax bench broken-joint`: reach a position on a 7D joint lattice with the shoulder stuck.

There are 20⁷ cells, K = 10 and δ = 10, and a trial may take 300 steps. Unlike the thesis's, the
regression keeps only the newest 200 states. The published curves over γ and δ are not to hand, so
the verdicts on those sweeps are our own.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from cmax_ros.arrays import Array
from cmax_ros.bench.harness.results import Panel, Results, summarise
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.bench.harness.verdicts import judged, lower
from cmax_ros.bench.thesis.baselines import AdaptiveRtaa
from cmax_ros.bench.thesis.episodes import OnlineAgent, SearchingAgain, Steps, attempt, capped
from cmax_ros.bench.thesis.panda import Physics, panda
from cmax_ros.bench.thesis.repetitions import UNPUBLISHED, beside
from cmax_ros.bench.thesis.tables import unit_moves
from cmax_ros.planning.agents import Cmax
from cmax_ros.planning.estimators import KernelValues
from cmax_ros.planning.incorrect import Spheres

Cell = tuple[int, ...]


class Setup(NamedTuple):
    """The lattice and the search of one experiment."""

    cells: int  # for each joint
    delta: int
    expansions: int
    tolerance: float  # m
    limit: int


COMPARISON = Setup(20, 10, 10, 0.1, 300)
SWEEP = Setup(15, 3, 5, 0.2, 100)
QUICK_LIMIT = 30
STUCK = 1
PENALTY = 1e6
GAMMA = 0.1  # the length scale is 1/√(2γ) cells
GAMMAS = (0.01, 0.1, 1.0, 10.0, 100.0)
REMEMBERED = 200  # states that the kernel regression keeps
LEAST_STEPS = 10  # that a healthy arm needs
MOVES = unit_moves(7)
AGENTS = ("cmax", "cmax-tabular", "adaptive-rtaa")
PUBLISHED = {"cmax": (47, 6, 1.0), "adaptive-rtaa": (138, 65, 0.3)}


class Reach:
    """The model: every joint moves. A step costs the metres left, floored to centimetres."""

    def __init__(self, setup: Setup, goal: Cell) -> None:
        self.setup = setup
        robot = panda()
        self.side = (robot.upper - robot.lower) / setup.cells
        self.target = robot.tool_pose(self.joints(np.array(goal)))[:3, 3]
        self._distances: dict[Cell, float] = {}
        self.neighbours = functools.cache(self._neighbours)

    def joints(self, cells: Array) -> Array:
        """Return the joint angles at the centre of each cell, in rad."""
        return panda().lower + (cells + 0.5) * self.side

    def distance(self, cell: Cell) -> float:
        """Return the metres from the tool to the target."""
        if cell not in self._distances:
            self._measure([cell])
        return self._distances[cell]

    def actions(self, cell: Cell) -> range:
        return range(len(MOVES))

    def successor(self, cell: Cell, action: int) -> Cell:
        return self.neighbours(cell)[action]

    def cost(self, cell: Cell, action: int) -> float:
        after = self.successor(cell, action)
        if self.is_goal(after):
            return 0.0
        idle = abs(self.distance(after) - self.distance(cell)) < 0.001
        return 1.0 if idle else self.heuristic(after)

    def is_goal(self, cell: Cell) -> bool:
        return self.distance(cell) < self.setup.tolerance

    def heuristic(self, cell: Cell) -> float:
        return math.floor(100 * self.distance(cell)) / 100

    def _neighbours(self, cell: Cell) -> list[Cell]:
        cells = list(map(tuple, (MOVES + cell).clip(0, self.setup.cells - 1).tolist()))
        self._measure(cells)
        return cells

    def _measure(self, cells: list[Cell]) -> None:
        offsets = panda().tool_pose(self.joints(np.array(cells)))[:, :3, 3] - self.target
        self._distances.update(zip(cells, np.linalg.norm(offsets, axis=1).tolist(), strict=True))


def make_reach(setup: Setup, seed: int) -> tuple[Reach, Cell]:
    """Draw a task and a start from which a healthy arm's greedy descent uses the stuck joint."""
    rng = np.random.default_rng(seed)
    while True:
        start, goal = rng.integers(setup.cells, size=(2, 7))
        goal[STUCK] = start[STUCK]
        task = Reach(setup, tuple(goal.tolist()))
        path = [tuple(start.tolist())]
        while not task.is_goal(path[-1]) and path[-1] not in path[:-1]:
            path.append(min(task.neighbours(path[-1]), key=task.distance))
        uses_joint = len({cell[STUCK] for cell in path}) > 1
        if task.is_goal(path[-1]) and uses_joint and len(path) > LEAST_STEPS + 1:
            return task, path[0]


@functools.cache
def _physics() -> Physics:
    return Physics(stuck=STUCK)


def reach(setup: Setup, agent: str, gamma: float, seed: int) -> Steps:
    """Return the steps that `agent` takes on the task of `seed`; None if it never arrives."""
    task, start = make_reach(setup, seed)

    @functools.cache
    def execute(cell: Cell, action: int) -> Cell:
        ends = task.joints(np.array([cell, task.successor(cell, action)]))
        reached = (_physics().move(*ends)[-1] - panda().lower) // task.side
        return tuple(reached.clip(0, setup.cells - 1).astype(int).tolist())

    learner: OnlineAgent
    if agent == "adaptive-rtaa":
        learner = SearchingAgain(AdaptiveRtaa(task, setup.expansions))
    else:
        values = KernelValues(task.heuristic, gamma=gamma, capacity=REMEMBERED)
        learner = Cmax(
            task,
            setup.expansions,
            incorrect=Spheres(setup.delta),
            incorrect_cost=PENALTY,
            values=values if agent == "cmax" else None,
        )
    return attempt(learner, start, execute, task.is_goal, setup.limit)[0]


def run(bench: Bench) -> Results:
    """Compare kernel values with tables, and then kernels of several widths."""
    comparison, sweep = (
        setup._replace(limit=QUICK_LIMIT) if bench.quick else setup for setup in (COMPARISON, SWEEP)
    )
    cases = [(comparison, agent, GAMMA) for agent in AGENTS]
    cases += [(sweep, "cmax", gamma) for gamma in GAMMAS]
    trials = bench.sweep(reach, cases, bench.seeds(full=15, quick=2))
    steps = {agent: trials[comparison, agent, GAMMA] for agent in AGENTS}
    rows = [beside("stuck shoulder", a, steps[a], PUBLISHED.get(a, UNPUBLISHED)) for a in AGENTS]
    swept = [summarise(f"γ = {g:g}", "cmax", trials[sweep, "cmax", g], x=g) for g in GAMMAS]
    panels = [Panel("Steps to the goal", rows), Panel("Kernel width", swept, "γ", log_x=True)]
    table = {agent: capped(each, comparison.limit) for agent, each in steps.items()}
    verdicts = [
        lower(f"cmax with kernel values beats {rival}", table["cmax"], table[rival])
        for rival in AGENTS[1:]
    ]
    widths = {gamma: capped(trials[sweep, "cmax", gamma], sweep.limit) for gamma in GAMMAS}
    verdicts += [
        lower(f"γ = {GAMMA:g} beats γ = {gamma:g}", widths[GAMMA], widths[gamma], published=False)
        for gamma in (GAMMAS[0], GAMMAS[-1])
    ]
    return judged(Results(rows + swept, panels), verdicts)
