"""Learned corrections to a prior model of the pendulum: a Gaussian process, or an ensemble.

Each takes features (members, batch, 4) to changes of state (members, batch, 2).
"""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.neural_network import MLPRegressor

from cmax_ros.arrays import Array

Predictor = Callable[[Array], Array]

MEMBERS = 5
HIDDEN = 32
LOG_BIAS = (
    1.27  # the log of a squared Gaussian error is this far below the log variance, on average
)


def gaussian_process(
    features: Array, changes: Array, shortest: float, rng: np.random.Generator
) -> Predictor:
    """Predict the posterior mean, with the likeliest length scales of at least `shortest`."""
    shape = ConstantKernel() * RBF(np.full(features.shape[1], max(shortest, 1.0)), (shortest, 100))
    process = GaussianProcessRegressor(shape + WhiteKernel(1e-2, (1e-5, 1)), normalize_y=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        process.fit(features, changes)
    return lambda batch: process.predict(batch[0])[None]


def probabilistic_ensemble(
    features: Array, changes: Array, decay: float, rng: np.random.Generator
) -> Predictor:
    """Sample from each member's Gaussian, as PETS does. A particle stays with one member.

    A member is a network for the mean and one for the variance, fitted to its own bootstrap.
    `decay` is the L2 penalty on the first one's weights.
    """
    scale = changes.std(axis=0) + 1e-9
    means = []
    variances = []
    for _ in range(MEMBERS):
        sample = rng.integers(len(features), size=len(features))
        x = features[sample]
        y = changes[sample] / scale
        means.append(_fit(x, y, HIDDEN, decay, rng))
        variances.append(_fit(x, np.log((y - means[-1].predict(x)) ** 2 + 1e-6), 4, 1.0, rng))
    mean = _stacked(means)
    log_variance = _stacked(variances)

    def predict(batch: Array) -> Array:
        deviation = np.exp(np.minimum(log_variance(batch) + LOG_BIAS, 0.0) / 2)
        return scale * (mean(batch) + deviation * rng.standard_normal(deviation.shape))

    return predict


def _fit(x: Array, y: Array, hidden: int, decay: float, rng: np.random.Generator) -> MLPRegressor:
    seed = int(rng.integers(2**31))
    network = MLPRegressor(
        hidden_layer_sizes=(hidden,), solver="lbfgs", alpha=decay, max_iter=100, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return network.fit(x, y)


def _stacked(networks: list[MLPRegressor]) -> Predictor:
    """Run all the networks in one product: calling `predict` on each would dominate planning."""
    inner, outer = (np.stack([each.coefs_[layer] for each in networks]) for layer in (0, 1))
    inner_bias, outer_bias = (
        np.stack([each.intercepts_[layer] for each in networks])[:, None] for layer in (0, 1)
    )
    return lambda batch: np.maximum(batch @ inner + inner_bias, 0.0) @ outer + outer_bias
