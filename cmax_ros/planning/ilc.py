"""The update of iterative learning control: the model's gradients, about a real rollout.

Given a rollout (x, u) of the real system, find the change that would lower the cost most if the
model were right about its effect:

    minimise    Σ ½ Δxᵀ Q Δx + qᵀ Δx + ½ Δuᵀ R Δu + rᵀ Δu
    subject to  Δx[t+1] = Â[t] Δx[t] + B̂[t] Δu[t]

The model is never changed, and its error never adds up along the rollout, which is measured.
"""

from dataclasses import dataclass

import numpy as np

from cmax_ros.arrays import Array


@dataclass(frozen=True, eq=False)
class Update:
    """The change Δu[t] = step · feedforward[t] + gains[t] Δx[t], for a step of up to 1."""

    feedforward: Array  # (H, m)
    gains: Array  # (H, m, n)

    def change(self, time: int, deviation: Array, step: float = 1.0) -> Array:
        """Return Δu at `time`, where the state differs from the rollout's by `deviation`."""
        return step * self.feedforward[time] + self.gains[time] @ deviation


def solve_update(
    model_a: Array,  # (H, n, n) Â
    model_b: Array,  # (H, n, m) B̂
    state_hessians: Array,  # (H + 1, n, n) Q; the last is the terminal cost's
    state_gradients: Array,  # (H + 1, n) q
    control_hessian: Array,  # (m, m) R
    control_gradients: Array,  # (H, m) r
) -> Update:
    """Solve the problem above by one backward Riccati pass.

    The gradients may have a further axis, for several problems that share their matrices.
    """
    horizon, states, controls = model_b.shape
    update = Update(np.empty_like(control_gradients), np.empty((horizon, controls, states)))
    curvature = state_hessians[-1]  # of the cost to go
    slope = state_gradients[-1]
    for time in reversed(range(horizon)):
        a = model_a[time]
        b = model_b[time]
        effect = b.T @ curvature
        coupling = effect @ a
        descent = -np.linalg.inv(control_hessian + effect @ b)
        update.feedforward[time] = descent @ (control_gradients[time] + b.T @ slope)
        update.gains[time] = descent @ coupling
        slope = state_gradients[time] + a.T @ slope + coupling.T @ update.feedforward[time]
        curvature = state_hessians[time] + a.T @ curvature @ a + coupling.T @ update.gains[time]
        curvature = (curvature + curvature.T) / 2  # rounding would grow otherwise
    return update
