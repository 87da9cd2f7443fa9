import numpy as np
import pytest
from scipy.linalg import block_diag

from cmax_ros.planning.ilc import solve_update


@pytest.mark.parametrize("seed", range(3))
def test_the_update_solves_the_whole_quadratic_program(seed):
    rng = np.random.default_rng(seed)
    horizon, n, m = 6, 3, 2
    a, b = rng.normal(size=(horizon, n, n)), rng.normal(size=(horizon, n, m))
    hessians = rng.random((horizon + 1, n, 1)) * np.eye(n)
    q, r = rng.normal(size=(horizon + 1, n)), rng.normal(size=(horizon, m))
    effect = np.zeros((horizon + 1, n, horizon * m))  # of all controls on each state
    for t in range(horizon):
        effect[t + 1] = a[t] @ effect[t]
        effect[t + 1, :, t * m : (t + 1) * m] = b[t]
    effect = effect.reshape(-1, horizon * m)
    curvature = effect.T @ block_diag(*hessians) @ effect + np.eye(horizon * m)
    expected = np.linalg.solve(curvature, -effect.T @ q.ravel() - r.ravel()).reshape(horizon, m)

    update = solve_update(a, b, hessians, q, np.eye(m), r)
    deviation = np.zeros(n)
    for t in range(horizon):
        change = update.change(t, deviation)
        assert change == pytest.approx(expected[t])
        deviation = a[t] @ deviation + b[t] @ change
