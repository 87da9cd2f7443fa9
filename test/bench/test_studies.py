import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

pytest.importorskip("sklearn")

from cmax_ros.bench.studies import (
    icy_grid,
    ilqr,
    linear_system,
    lqr,
    mountain_car,
    toms,
)
from cmax_ros.bench.studies.arm_carry import carry_errors
from cmax_ros.bench.studies.dynamics_models import MEMBERS, gaussian_process, probabilistic_ensemble
from cmax_ros.bench.studies.grid_learners import grid_steps
from cmax_ros.bench.studies.ilc import quadrotor_gaps
from cmax_ros.bench.studies.pendulum_mpc import pendulum_costs
from cmax_ros.bench.studies.regression import regression_loss
from cmax_ros.bench.studies.systems import Pendulum
from cmax_ros.planning.ilc import solve_update

TRUTH = (linear_system.A, linear_system.B)


def linear_states(controls):
    states = [linear_system.START]
    for u in controls:
        states.append(linear_system.A @ states[-1] + linear_system.B @ u)
    return np.array(states)


def open_loop_cost(controls):
    return (linear_states(controls) ** 2).sum() + (controls**2).sum()


@pytest.mark.parametrize(
    ("error", "gaps"), [(0.01, (2.77e-4, 6.72e-7)), (0.1, (0.0248, 6.07e-5)), (1, (5720, 0.00276))]
)
def test_linear_gaps_match_the_authors_code_to_three_digits(error, gaps):
    assert tuple(float(f"{gap:.3g}") for gap in linear_system.linear_gaps(error)) == gaps


def test_the_optimal_controller_matches_least_squares_over_the_controls():
    free = linear_states(np.zeros((10, 1))).ravel()
    effects = np.array([linear_states(unit[:, None]).ravel() - free for unit in np.eye(10)]).T
    best = np.linalg.lstsq(np.vstack([effects, np.eye(10)]), -np.r_[free, np.zeros(10)], None)[0]
    gains = linear_system.gains(TRUTH, TRUTH)
    states = linear_states(best[:, None])
    assert [-(k @ x)[0] for k, x in zip(gains, states, strict=False)] == pytest.approx(
        best, abs=1e-9
    )
    assert linear_system.true_cost(gains) == pytest.approx(0.232257, abs=5e-7)


def test_repeating_the_shared_update_reaches_the_closed_form():
    a, b = (np.tile(matrix, (10, 1, 1)) for matrix in linear_system.model(0.1))
    controls = np.zeros((10, 1))
    for _ in range(150):
        states = linear_states(controls)
        update = solve_update(a, b, np.tile(np.eye(2), (11, 1, 1)), states, np.eye(1), controls)
        x = linear_system.START
        for time in range(10):
            controls[time] += update.change(time, x - states[time], 0.5)
            x = linear_system.A @ x + linear_system.B @ controls[time]
    closed_form = linear_system.true_cost(linear_system.gains(linear_system.model(0.1), TRUTH))
    assert open_loop_cost(controls) == pytest.approx(closed_form, abs=1e-8)


def test_quadrotor_gaps_match_the_authors_code():
    assert quadrotor_gaps(1.0) == pytest.approx((21.6, 0.345), rel=0.01)


def test_ilqr_comes_near_a_general_optimiser_on_the_pendulum():
    pendulum = Pendulum()

    def cost(torques):
        state, total = pendulum.start, 0.0
        for torque in torques[:, None]:
            total += pendulum.cost(state, torque)
            state = pendulum.step(state, torque)
        return total

    found, _ = ilqr.improve(pendulum, pendulum, ilqr.at_rest(pendulum), 200, 0.1)
    assert found.cost == pytest.approx(cost(found.controls[:, 0]))
    general = minimize(cost, np.full(20, -6.0), bounds=[(-8, 8)] * 20, options={"maxiter": 30})
    assert found.cost == pytest.approx(general.fun, rel=0.02)


@pytest.mark.parametrize("rock", [0.0, 0.03])
def test_the_car_policy_follows_shortest_paths_on_its_grid(rock):
    grid, hill = 101, mountain_car.TRUE_HILL
    policy = mountain_car.Policy(hill, grid, rock)
    cars = [(x, v) for x in np.linspace(-1.2, 0.5, grid) for v in np.linspace(-0.07, 0.07, grid)]
    after = np.array(
        [
            [policy.grid_point(mountain_car.drive(hill, rock, car, a)) for a in (0, 1)]
            for car in cars
        ]
    )
    points = np.arange(len(cars), dtype=np.int32)
    backwards = csr_array((np.ones(after.size), (after.ravel().astype(np.int32), points.repeat(2))))
    steps = dijkstra(backwards, indices=points[-grid:], unweighted=True, min_only=True)[after]
    assert [policy(car) for car in cars[:-grid]] == list(steps.argmin(axis=1)[:-grid])


def test_a_hill_that_traps_the_car_has_no_converged_plan():
    assert mountain_car.Policy(mountain_car.TRUE_HILL, 150).converged
    assert not mountain_car.Policy((-0.0025, 0.0), 150).converged


def test_least_squares_finds_the_hill_where_there_is_no_rock():
    hill = (-0.002, 3.2)
    cars = [(x, 0.01) for x in np.linspace(-1, 0.2, 20)]
    record = [(car, 1, mountain_car.drive(hill, 0.0, car, 1)) for car in cars]
    assert toms.most_likely(record) == pytest.approx(hill, rel=1e-4)


def test_sampled_lqr_costs_average_to_the_exact_one():
    rng = np.random.default_rng(0)
    weights, count = rng.normal(0, 0.004, 100), 4000
    draws = 600 * np.arange(count)
    costs, _ = lqr.run_episodes(
        np.tile(weights, (count, 1)),
        np.zeros((count, 5)),
        rng.normal(size=600 * count),
        draws,
        draws + 100,
    )
    assert costs.mean() == pytest.approx(lqr.expected_cost(weights, 5), rel=0.01)
    assert lqr.expected_cost(None, 5) < lqr.expected_cost(np.zeros(100), 5)


@pytest.mark.parametrize(("agent", "step", "spread"), [("ars", 1e-4, 0.01), ("exact", 1e-3, 1.0)])
def test_both_kinds_of_exploration_learn_lqr(agent, step, spread):
    assert 0 <= lqr.lqr_gap(agent, 10, 4000, step, spread, 0) < 0.3


@pytest.mark.parametrize(("agent", "spread"), [("ars", 0.03), ("reinforce", 0.5)])
def test_both_kinds_of_exploration_learn_regression(agent, spread):
    assert regression_loss(agent, 10, 200_000, 0.01, spread, 0) < 0.01


def test_value_iteration_solves_the_bellman_equation():
    chances, values = icy_grid.true_chances(np.random.default_rng(0)), icy_grid.DISTANCES.copy()
    actions = icy_grid.value_iteration(chances, values)
    q = 1 + icy_grid.DISCOUNT * np.einsum("caw,cw->ca", chances, values[icy_grid.NEIGHBOURS])
    assert q.min(axis=1)[:-1] == pytest.approx(values[:-1], abs=0.01)
    assert q[np.arange(len(q)), actions][:-1] == pytest.approx(values[:-1], abs=0.01)


def test_tree_search_nearly_always_agrees_with_value_iteration():
    rng = np.random.default_rng(0)
    chances, values = icy_grid.true_chances(rng), icy_grid.DISTANCES.copy()
    icy_grid.value_iteration(chances, values)
    q = np.einsum("caw,cw->ca", chances, values[icy_grid.NEIGHBOURS])
    draws = rng.random((icy_grid.SIMULATIONS, icy_grid.DEPTH))
    chosen = [
        icy_grid.tree_search(chances, values.copy(), cell, draws) for cell in range(icy_grid.GOAL)
    ]
    loss = q[np.arange(icy_grid.GOAL), chosen] - q.min(axis=1)[:-1]
    assert loss.mean() < 0.2 * (q.mean(axis=1) - q.min(axis=1)).mean()


def test_the_belief_keeps_acmaxpp_from_being_misled_by_slips():
    plain, tolerant = (
        np.mean([grid_steps(agent, 40, seed)[20:] for seed in range(2)])
        for agent in ("acmaxpp", "acmaxpp + belief")
    )
    assert tolerant < 0.8 * plain


@pytest.mark.parametrize(
    ("learn", "members"), [(gaussian_process, 1), (probabilistic_ensemble, MEMBERS)]
)
def test_dynamics_models_predict_unseen_points(learn, members):
    rng = np.random.default_rng(0)
    features = rng.uniform(-1, 1, (120, 4))
    changes = np.column_stack([np.sin(features[:, 0]), features[:, 2] * features[:, 3]])
    predicted = learn(features[:100], changes[:100], rng)(np.tile(features[100:], (members, 1, 1)))
    assert np.abs(predicted - changes[100:]).mean() < 0.1


def test_mpc_on_the_true_model_is_near_the_optimum():
    assert pendulum_costs("mpc, true model", 1, 0) == pytest.approx([68.5], rel=0.02)


def test_ilc_cuts_the_error_of_a_heavy_carry_fivefold():
    errors = carry_errors("accurate_2", 6, 0)
    assert errors[0] > 5  # mrad
    assert errors[-1] < errors[0] / 5
