"""Linear regression as a bandit: the learner predicts, and is told only its squared error."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from cmax_ros.arrays import Array
from cmax_ros.bench.studies.policy_search import descend, random_search

POOL = 4096  # samples are drawn from this many inputs
LABEL_NOISE = 0.001
START = 5.0  # the first weights are this many times as large as the true ones
REINFORCE_BATCH = 512
CHECKPOINTS = 8


class Tuning(NamedTuple):
    """An agent's settings."""

    step: float
    spread: float  # the deviation of the exploration noise
    directions: int = 10  # that ARS tries, each on one input
    kept: int | None = None  # the best of those that it uses; None is all
    baseline: bool = False  # REINFORCE subtracts the mean cost


@functools.lru_cache(maxsize=3)
def problem(dimension: int, seed: int) -> tuple[Array, Array]:
    """Return inputs (with a bias) and their labels. Those after the first POOL are for testing."""
    rng = np.random.default_rng([seed, dimension])
    factor = rng.standard_normal((dimension, dimension))
    variances, axes = np.linalg.eigh(factor @ factor.T / dimension)
    variances *= np.where(np.arange(dimension) < dimension // 2, 0.5, 2.0)
    inputs = rng.standard_normal((POOL + POOL // 4, dimension))
    inputs = inputs @ (axes * np.abs(variances) ** 0.5).T
    inputs = np.column_stack([inputs, np.ones(len(inputs))])
    labels = inputs @ rng.normal(0, (dimension + 1) ** -0.5, dimension + 1)
    return inputs, labels + rng.normal(0, LABEL_NOISE, len(labels))


def regression_losses(
    agent: str, dimension: int, samples: int, settings: Tuning, seed: int
) -> list[float]:
    """Return half the mean squared test error at CHECKPOINTS even steps up to `samples`."""
    inputs, labels = problem(dimension, seed)
    rng = np.random.default_rng(seed)
    start = START * rng.normal(0, (dimension + 1) ** -0.5, dimension + 1)

    def draw(count: int) -> tuple[Array, Array]:
        first = rng.integers(POOL - count)
        return inputs[first : first + count], labels[first : first + count]

    def paired_costs(weights: Array, changes: Array) -> tuple[Array, Array]:
        x, y = draw(len(changes))
        errors = x @ weights - y
        shifts = np.einsum("ij,ij->i", x, changes)
        return (errors + shifts) ** 2, (errors - shifts) ** 2

    def reinforce(weights: Array) -> Array:
        x, y = draw(REINFORCE_BATCH)
        noise = rng.standard_normal(REINFORCE_BATCH)
        costs = (x @ weights + settings.spread * noise - y) ** 2
        return ((costs - settings.baseline * costs.mean()) * noise) @ x / REINFORCE_BATCH

    if agent == "ars":
        inputs = inputs / np.r_[inputs[:POOL, :-1].std(axis=0), 1.0]  # ARS scales its inputs
        gradient = random_search(
            paired_costs, settings.directions, settings.spread, rng, settings.kept
        )
        batch = 2 * settings.directions
    else:
        gradient = reinforce
        batch = REINFORCE_BATCH
    updates = samples // batch // CHECKPOINTS  # between checkpoints
    descent = descend(gradient, start, settings.step, adam=agent != "ars")
    return [
        float(np.mean((inputs[POOL:] @ weights - labels[POOL:]) ** 2) / 2)
        for weights in itertools.islice(descent, updates - 1, updates * CHECKPOINTS, updates)
    ]
