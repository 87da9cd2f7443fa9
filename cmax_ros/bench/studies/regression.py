"""Linear regression as a bandit: the learner predicts, and is told only its squared error."""

import functools

import numpy as np

from cmax_ros.arrays import Array
from cmax_ros.bench.studies.policy_search import descend, random_search

POOL = 4096  # samples are drawn from this many inputs
LABEL_NOISE = 0.001
ARS_DIRECTIONS = {10: 10, 100: 10, 1000: 200}  # by dimension
ARS_BATCH = 8  # inputs on which both signs of one direction are tried
REINFORCE_BATCH = 512


@functools.lru_cache(maxsize=1)
def problem(dimension: int, seed: int) -> tuple[Array, Array, Array, Array]:
    """Return inputs (with a bias), their labels, and the same again for testing."""
    rng = np.random.default_rng([seed, dimension])
    factor = rng.standard_normal((dimension, dimension))
    variances, axes = np.linalg.eigh(factor @ factor.T / dimension)
    variances *= rng.permutation(np.resize([2.0, 0.5], dimension))
    inputs = (
        rng.standard_normal((POOL + POOL // 4, dimension)) @ (axes * np.abs(variances) ** 0.5).T
    )
    inputs = np.column_stack([inputs, np.ones(len(inputs))])
    labels = inputs @ rng.normal(0, (dimension + 1) ** -0.5, dimension + 1)
    labels += rng.normal(0, LABEL_NOISE, len(labels))
    return inputs[:POOL], labels[:POOL], inputs[POOL:], labels[POOL:]


def regression_loss(
    agent: str, dimension: int, samples: int, step: float, spread: float, seed: int
) -> float:
    """Return the test loss after `samples` predictions."""
    inputs, labels, test_inputs, test_labels = problem(dimension, seed)
    rng = np.random.default_rng(seed)
    directions = ARS_DIRECTIONS[dimension]

    def draw(count: int) -> tuple[Array, Array]:
        first = rng.integers(POOL - count)
        return inputs[first : first + count], labels[first : first + count]

    def paired_costs(weights: Array, changes: Array) -> tuple[Array, Array]:
        x, y = draw(directions * ARS_BATCH)
        errors = (x @ weights - y).reshape(directions, ARS_BATCH)
        shifts = (x.reshape(directions, ARS_BATCH, -1) @ changes[:, :, None])[..., 0]
        return np.mean((errors + shifts) ** 2, axis=1), np.mean((errors - shifts) ** 2, axis=1)

    def reinforce(weights: Array) -> Array:
        x, y = draw(REINFORCE_BATCH)
        noise = rng.standard_normal(REINFORCE_BATCH)
        costs = (x @ weights + spread * noise - y) ** 2
        return ((costs - costs.mean()) * noise / spread) @ x / REINFORCE_BATCH

    if agent == "ars":
        gradient = random_search(paired_costs, directions, spread, rng)
        updates = samples // (2 * directions * ARS_BATCH)
    else:
        gradient, updates = reinforce, samples // REINFORCE_BATCH
    weights = descend(gradient, dimension + 1, updates, step, adam=agent != "ars")
    return float(np.mean((test_inputs @ weights - test_labels) ** 2))
