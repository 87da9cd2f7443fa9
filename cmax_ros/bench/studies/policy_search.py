"""Model-free search for a linear policy: explore its parameters (ARS), or its actions."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from cmax_ros.arrays import Array
from cmax_ros.compiled import kernel

Gradient = Callable[[Array], Array]  # a noisy estimate at the given weights

NOISE_TABLE = 1_000_000  # as in ARS itself, directions are stretches of one table of draws


def random_search(
    paired_costs: Callable[[Array, Array], tuple[Array, Array]],
    directions: int,
    spread: float,
    rng: np.random.Generator,
    kept: int | None = None,
) -> Gradient:
    """ARS: try the weights plus and minus each of some random directions.

    `paired_costs(weights, changes)` gives the costs of both signs of each row of `changes`.
    If `kept` is given, only that many directions count: those that gave the lowest costs.
    """

    table = rng.standard_normal(NOISE_TABLE)

    def gradient(weights: Array) -> Array:
        size = directions * len(weights)
        tried = table[rng.integers(NOISE_TABLE - size) :][:size].reshape(directions, -1)
        above, below = paired_costs(weights, spread * tried)
        best = slice(None) if kept is None else np.minimum(above, below).argsort()[:kept]
        return finite_differences(above[best], below[best], tried[best])

    return gradient


@kernel
def finite_differences(above: Array, below: Array, directions: Array) -> Array:
    """Weigh each direction by its difference in cost, in units of the costs' deviation."""
    deviation = np.concatenate((above, below)).std()
    return (above - below) @ directions / (len(directions) * deviation + 1e-12)


def descend(gradient: Gradient, weights: Array, step: float, adam: bool) -> Iterator[Array]:
    """Yield the weights after each step from `weights`, plain or by Adam, without end."""
    mean, square = np.zeros((2, len(weights)))
    for count in itertools.count(1):
        change = gradient(weights)
        if adam:
            mean += 0.1 * (change - mean)
            square += 0.001 * (change**2 - square)
            change = mean / (1 - 0.9**count) / (np.sqrt(square / (1 - 0.999**count)) + 1e-8)
        weights = weights - step * change
        yield weights
