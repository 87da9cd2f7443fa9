"""Agents for the icy grid: those that learn its chances, and ours, which keeps its model.

All start from the same knowledge, that a move is meant to reach the cell it aims at.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

from cmax_ros.arrays import Array
from cmax_ros.bench.studies import icy_grid as grid
from cmax_ros.planning import AdaptiveCmaxPP, ArrayModel
from cmax_ros.planning.failure_rate import FailureRate

MAX_STEPS = 1000  # in one episode
PRIOR = 0.1 + 0.9 * grid.NOMINAL  # Dirichlet pseudo-counts
EPSILON = 0.05
RESAMPLE_EVERY = 25  # steps; Thompson sampling also draws a model for each episode
SLIP_COST = 2.0  # the step itself, and on average one more to make up for it
DOUBT = 1.0  # successes that the optimistic branch credits to every move


class Learner:
    """Counts outcomes, and acts by value iteration on the mean of their Dirichlet posterior."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.counts = np.zeros_like(grid.NOMINAL)
        self.values = grid.DISTANCES.copy()

    def chances(self) -> Array:
        return _normalised(self.counts + PRIOR)

    def act(self, cell: int) -> int:
        return int(grid.value_iteration(self.chances(), self.values)[cell])

    def observe(self, cell: int, action: int, reached: int) -> None:
        ways = grid.NEIGHBOURS[cell] == reached  # in a corner, two directions lead nowhere
        self.counts[cell, action] += ways / ways.sum()

    def finish_repetition(self) -> None:
        """Note the end of an episode."""


class MaximumLikelihood(Learner):
    """Believes the frequencies seen, and acts at random a share `epsilon` of the time."""

    def __init__(self, rng: np.random.Generator, epsilon: float = 0.0) -> None:
        super().__init__(rng)
        self.epsilon = epsilon

    def chances(self) -> Array:
        return _normalised(self.counts + ~self.counts.any(axis=2, keepdims=True) * grid.NOMINAL)

    def act(self, cell: int) -> int:
        return int(self.rng.integers(4)) if self.rng.random() < self.epsilon else super().act(cell)


class TreeSearch(Learner):
    """Searches ahead from where it is, in place of solving the whole model."""

    def act(self, cell: int) -> int:
        draws = self.rng.random((grid.SIMULATIONS, grid.DEPTH))
        return grid.tree_search(self.chances(), self.values, cell, draws)


class Thompson(Learner):
    """Acts for a while as if one model drawn from the posterior were true."""

    steps = 0

    def act(self, cell: int) -> int:
        if self.steps % RESAMPLE_EVERY == 0:
            drawn = _normalised(self.rng.gamma(self.counts + PRIOR))
            self.actions = grid.value_iteration(drawn, self.values)
        self.steps += 1
        return int(self.actions[cell])

    def finish_repetition(self) -> None:
        self.steps = 0


class Oracle(Learner):
    """Is given the true chances."""

    def __init__(self, rng: np.random.Generator, chances: Array) -> None:
        super().__init__(rng)
        self.actions = grid.value_iteration(chances, self.values)

    def act(self, cell: int) -> int:
        return int(self.actions[cell])


class NoiseTolerant(AdaptiveCmaxPP):
    """A-CMAX++ for which a slip is evidence, in a Beta belief, and not a verdict.

    A move costs the slips expected before it works. The cautious branch takes the belief as it is;
    the optimistic one doubts it, and so goes back to moves that may only have been unlucky.
    """

    def __init__(self) -> None:
        self.beliefs: dict[tuple[int, int], FailureRate] = defaultdict(FailureRate)
        self.costs = np.ones((grid.CELLS, 4))
        super().__init__(nominal_model(self.costs), penalty=self._caution)

    def observe(self, state: int, action: int, observed: int) -> bool:
        slipped = observed != self.model.successor(state, action)
        belief = self.beliefs[state, action] = self.beliefs[state, action].after(slipped)
        if belief.failures:
            self.costs[state, action] = 1 + SLIP_COST * belief.failures / (belief.successes + DOUBT)
            self.invalidate(state)
            self.invalidate(costs_fell=not slipped)
        return slipped

    def _caution(self, state: int, action: int) -> float:
        risk = self.beliefs[state, action].risk()
        return max(1 + SLIP_COST * risk / (1 - risk) - self.costs[state, action], 0.0)


def nominal_model(costs: Array | float = 1.0) -> ArrayModel:
    return ArrayModel(grid.NEIGHBOURS, costs, np.arange(grid.CELLS) == grid.GOAL, grid.DISTANCES)


def _normalised(weights: Array) -> Array:
    return weights / weights.sum(axis=2, keepdims=True)


AGENTS: dict[str, Callable[[np.random.Generator], Learner | AdaptiveCmaxPP]] = {
    "ml + value iteration": MaximumLikelihood,
    "ml + ε-greedy": partial(MaximumLikelihood, epsilon=EPSILON),
    "dirichlet + value iteration": Learner,
    "dirichlet + mcts": TreeSearch,
    "dirichlet + thompson": Thompson,
    "acmaxpp": lambda _: AdaptiveCmaxPP(nominal_model()),
    "acmaxpp + belief": lambda _: NoiseTolerant(),
}


def grid_steps(name: str, episodes: int, seed: int) -> list[int]:
    """Return the steps of each episode on the seed's grid. Any other name is given the truth."""
    world, own = np.random.default_rng(seed).spawn(2)
    chances = grid.true_chances(world)
    thresholds = chances.cumsum(axis=2)[..., :3]
    agent = AGENTS[name](own) if name in AGENTS else Oracle(own, chances)
    lengths = []
    for _ in range(episodes):
        cell, steps = grid.START, 0
        while cell != grid.GOAL and steps < MAX_STEPS:
            action = agent.act(cell)
            way = thresholds[cell, action].searchsorted(world.random())
            reached = int(grid.NEIGHBOURS[cell, way])
            agent.observe(cell, action, reached)
            cell, steps = reached, steps + 1
        agent.finish_repetition()
        lengths.append(steps)
    return lengths
