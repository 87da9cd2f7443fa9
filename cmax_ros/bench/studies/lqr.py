"""A noisy linear system of 100 states and one action, whose policy is learned from costs alone."""

import functools
import itertools

import numpy as np
from numpy.typing import NDArray

from cmax_ros.arrays import Array
from cmax_ros.bench.studies.policy_search import descend, finite_differences, random_search
from cmax_ros.compiled import kernel

STATES = 100
DECAY = 0.9  # the diagonal of A; B is all ones
COUPLING = 0.01  # the diagonals beside it
STATE_COST = 0.001  # Q; R is 1
NOISE = 0.1  # deviation added to each state at each step
DIRECTIONS = 10
NORMALS = 200_000  # starts and noise are stretches of this many draws

A = DECAY * np.eye(STATES) + COUPLING * (np.eye(STATES, k=1) + np.eye(STATES, k=-1))


def expected_cost(weights: Array | None, horizon: int) -> float:
    """Return the exact cost of the policy u = weights · x, or of the optimal one for None."""
    to_go = np.zeros((STATES, STATES))
    noise_cost = 0.0
    for _ in range(horizon):
        after = to_go + STATE_COST * np.eye(STATES)
        gain = -after.sum(axis=0) @ A / (1 + after.sum()) if weights is None else weights
        closed = A + gain
        noise_cost += NOISE**2 * np.trace(after)
        to_go = np.outer(gain, gain) + closed.T @ after @ closed
    return float(np.trace(to_go) + noise_cost)


@functools.cache
def _best_and_idle_costs(horizon: int) -> tuple[float, float]:
    return expected_cost(None, horizon), expected_cost(np.zeros(STATES), horizon)


def lqr_gap(
    agent: str, horizon: int, episodes: int, settings: tuple[float, float], seed: int
) -> float:
    """Return the cost above the optimum after `episodes`, as a share of that of doing nothing.

    `settings` are the step size and the deviation of the exploration noise.
    """
    step, spread = settings
    rng = np.random.default_rng(seed)
    normals = rng.standard_normal(NORMALS)

    def pairs(weights: Array, changes: Array, kicks: Array) -> tuple[Array, Array, Array]:
        """Run both signs of each change and kick: from one start, but each with its own noise."""
        draws = rng.integers(NORMALS - horizon * STATES, size=(3, DIRECTIONS))
        above, states = run_episodes(weights + changes, kicks, normals, draws[0], draws[1])
        below, mirrored = run_episodes(weights - changes, -kicks, normals, draws[0], draws[2])
        return above, below, (states + mirrored) / 2

    def paired_costs(weights: Array, changes: Array) -> tuple[Array, Array]:
        return pairs(weights, changes, np.zeros((DIRECTIONS, horizon)))[:2]

    def exact(weights: Array) -> Array:
        """ExAct: perturb one step's action, and use the policy's Jacobian there: the state."""
        kicks = np.zeros((DIRECTIONS, horizon))
        signs = rng.choice([-1.0, 1.0], DIRECTIONS)
        kicks[np.arange(DIRECTIONS), rng.integers(horizon, size=DIRECTIONS)] = spread * signs
        above, below, states = pairs(weights, np.zeros((DIRECTIONS, STATES)), kicks)
        return finite_differences(above, below, signs[:, None] * states)

    gradient = random_search(paired_costs, DIRECTIONS, spread, rng) if agent == "ars" else exact
    with np.errstate(over="ignore", invalid="ignore"):  # a step too long makes the loop unstable
        descent = descend(gradient, np.zeros(STATES), step, adam=False)
        weights = next(itertools.islice(descent, episodes // (2 * DIRECTIONS) - 1, None))
        best, idle = _best_and_idle_costs(horizon)
        return (expected_cost(weights, horizon) - best) / (idle - best)


@kernel
def run_episodes(
    weights: Array,
    kicks: Array,
    normals: Array,
    starts: NDArray[np.int64],
    noises: NDArray[np.int64],
) -> tuple[Array, Array]:
    """Run one episode per row, with `kicks` added to its actions.

    Return each cost, and the state at which the kick came. `starts` and `noises` index `normals`.
    """
    costs = np.zeros(len(weights))
    kicked = np.zeros(weights.shape)
    x = np.zeros(STATES + 2)  # with a zero at each end
    next_x = np.zeros(STATES + 2)
    for episode in range(len(weights)):
        for i in range(STATES):
            x[i + 1] = normals[starts[episode] + i]
        for time in range(kicks.shape[1]):
            u = kicks[episode, time]
            for i in range(STATES):
                u += weights[episode, i] * x[i + 1]
                if kicks[episode, time] != 0:
                    kicked[episode, i] = x[i + 1]
            noise = normals[noises[episode] + time * STATES :]
            size = 0.0
            for i in range(STATES):
                next_x[i + 1] = (
                    DECAY * x[i + 1] + COUPLING * (x[i] + x[i + 2]) + u + NOISE * noise[i]
                )
                size += next_x[i + 1] ** 2
            costs[episode] += u * u + STATE_COST * size
            x, next_x = next_x, x
    return costs, kicked
