"""Iterative LQR. With gradients from a model and rollouts on the real system, it is ILC."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cmax_ros.arrays import Array
from cmax_ros.bench.studies.systems import System
from cmax_ros.planning.ilc import Update, solve_update

STEP_SIZES = 5
NUDGE = 1e-6  # for central differences


@dataclass(frozen=True, eq=False)
class Rollout:
    """One run of a system."""

    states: Array  # (H, n) before each control
    controls: Array  # (H, m)
    cost: float


def held(system: System, offset: float = 0.0) -> Rollout:
    """Run `system` under a constant control: `offset` from the one that costs nothing."""
    control = system.rest_control + offset
    states = [system.start]
    for _ in range(system.horizon - 1):
        states.append(system.step(states[-1], control))
    return _priced(system, np.array(states), np.tile(control, (system.horizon, 1)))


def improve(
    model: System, world: System, best: Rollout, iterations: int, first_step: float = 1.0
) -> tuple[Rollout, list[float]]:
    """Improve a rollout of `world`. Return the best, and the cost of every rollout on the way."""
    costs = []
    for _ in range(iterations):
        update = _update(model, best)
        for halvings in range(STEP_SIZES):
            attempt = _follow(world, best, update, first_step / 2**halvings)
            costs.append(attempt.cost)
            if attempt.cost < best.cost:
                best = attempt
                break
        else:
            break
    return best, costs


def optimise(
    model: System, world: System, iterations: int, first_step: float, offsets: Sequence[float]
) -> Rollout:
    """Return the best that `improve` reaches on `world`, from each of the constant `offsets`."""
    found = (improve(model, world, held(world, each), iterations, first_step) for each in offsets)
    return min((best for best, _ in found), key=lambda rollout: rollout.cost)


def naive(
    model: System, world: System, iterations: int, first_step: float, offsets: Sequence[float]
) -> Rollout:
    """Optimise in `model`, then run the result on `world` with its feedback gains."""
    planned = optimise(model, model, iterations, first_step, offsets)
    return _follow(world, planned, _update(model, planned), step=0.0)


def rollout_costs(model: System, world: System, first: Rollout, rollouts: int) -> Array:
    """Return the cost of each real rollout of ILC, of which `first` is the first.

    Rejected steps count. Once no step improves, the best rollout is repeated.
    """
    best, costs = improve(model, world, first, rollouts)
    return np.array([first.cost, *costs, *[best.cost] * rollouts])[:rollouts]


def _update(model: System, about: Rollout) -> Update:
    horizon, n = about.states.shape
    point = np.hstack([about.states, about.controls]).T[:, :, None]  # (n + m, H, 1)
    nudges = NUDGE * np.eye(len(point))[:, None, :]
    above, below = (model.step(*np.split(point + each, [n])) for each in (nudges, -nudges))
    jacobians = (above - below).transpose(1, 0, 2) / (2 * NUDGE)
    weights = np.vstack([np.tile(model.state_weights, (horizon, 1)), np.zeros(n)])  # no final cost
    errors = np.vstack([model.error(about.states.T).T, np.zeros(n)])
    return solve_update(
        jacobians[..., :n],
        jacobians[..., n:],
        weights[:, None] * np.eye(n),
        weights * errors,
        np.diag(model.control_weights),
        model.control_weights * (about.controls - model.rest_control),
    )


def _follow(world: System, last: Rollout, update: Update, step: float) -> Rollout:
    states = np.empty_like(last.states)
    controls = last.controls.copy()
    state = world.start
    with np.errstate(over="ignore", invalid="ignore"):  # a step too long may diverge
        for time in range(world.horizon):
            states[time] = state
            controls[time] += update.change(time, state - last.states[time], step)
            state = world.step(state, controls[time])
        return _priced(world, states, controls)


def _priced(system: System, states: Array, controls: Array) -> Rollout:
    return Rollout(states, controls, float(system.cost(states.T, controls.T).sum()))
