from dataclasses import replace

import numpy as np
import pytest
import toppra
from arm_samples import READY, robot
from hypothesis import given, settings
from hypothesis import strategies as st

from cmax_ros.arm.collision.constraints import TorqueBound
from cmax_ros.arm.geometry.joint_paths import length, resample
from cmax_ros.arm.trajectory.blending import NARROWEST_BLEND, blend
from cmax_ros.arm.trajectory.reachability import quickest
from cmax_ros.arm.trajectory.timing import time_curve


def wander(seed, corners):
    steps = np.random.default_rng(seed).uniform(-0.5, 0.5, (corners + 1, 7))
    return READY + np.vstack([np.zeros(7), np.cumsum(steps, axis=0)])


def timed(path, speed=1.0, payload=0.0, allowed=lambda *_: True):
    panda = robot("panda")
    return time_curve(panda, blend(path, allowed), speed, TorqueBound(payload, panda.effort))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(0, 4), st.floats(0.1, 1.0), st.floats(0.0, 2.0))
def test_a_trajectory_keeps_every_limit(seed, corners, speed, payload):
    panda, path = robot("panda"), wander(seed, corners)
    trajectory, passed = timed(path, speed, payload)
    periods = np.diff(trajectory.times)[:, None]
    velocities = np.diff(trajectory.positions, axis=0) / periods
    assert np.allclose(trajectory.positions[[0, -1]], path[[0, -1]], atol=1e-6)
    assert (np.abs(velocities) <= 1.01 * speed * panda.velocity).all()
    assert (
        np.abs(np.diff(velocities, axis=0)) / periods[1:] <= 1.05 * speed**2 * panda.acceleration
    ).all()
    assert (np.abs(np.diff(trajectory.accelerations, axis=0)) < 0.5 * panda.acceleration).all()
    state = trajectory.positions, trajectory.velocities, trajectory.accelerations
    assert (np.abs(panda.torques(*state, payload)) <= panda.effort).all()
    assert passed[0] == 0 and passed[-1] == pytest.approx(trajectory.duration)


def test_one_joint_takes_the_time_of_a_trapezoid():
    panda, path = robot("panda"), np.array([READY, READY + 2 * np.eye(7)[6]])
    speed, acceleration = panda.velocity[6], panda.acceleration[6]
    assert timed(path)[0].duration == pytest.approx(2 / speed + speed / acceleration, abs=0.05)


def test_a_heavy_load_slows_the_motion():
    path = np.array([READY, READY + 0.4 * np.eye(7)[1] + 0.4 * np.eye(7)[3]])
    assert timed(path, payload=7.0)[0].duration > 1.1 * timed(path)[0].duration


def test_blends_save_travel_and_time_and_shrink_where_they_are_refused():
    path = wander(1, 3)
    wide, tight = timed(path)[0], timed(path, allowed=lambda *_: False)[0]
    assert length(wide.positions) < 0.98 * length(path)
    assert wide.duration < 0.9 * tight.duration
    apart = np.linalg.norm(tight.positions[:, None] - resample(path, 0.001), axis=2)
    assert apart.min(axis=1).max() < NARROWEST_BLEND


def test_a_path_may_turn_straight_back():
    trajectory, _ = timed(np.array([READY, READY + 0.3, READY]))
    assert np.isfinite(trajectory.positions).all() and 0.3 < trajectory.duration < 3


@pytest.mark.parametrize("limit", [5.0, 50.0, 7500.0])
def test_a_jerk_limit_slows_the_same_path_only_as_far_as_it_must(limit):
    panda = replace(robot("panda"), jerk=np.full(7, limit))
    path = wander(1, 2)
    free, free_passed = timed(path)
    curve = blend(path, lambda *_: True)
    slowed, passed = time_curve(panda, curve, 1.0, TorqueBound(0.0, panda.effort))
    assert np.array_equal(slowed.positions, free.positions)
    assert np.allclose(passed / slowed.duration, free_passed / free.duration)
    accelerations = np.gradient(slowed.velocities, slowed.times, axis=0)
    peak = np.abs(np.diff(accelerations, axis=0)).max() / slowed.times[1]
    assert slowed.duration == free.duration if limit > 1000 else peak == pytest.approx(limit)


@pytest.mark.parametrize("seed", range(5))
def test_the_quickest_rates_are_those_of_the_toppra_library(seed):
    panda, grid = robot("panda"), np.linspace(0, 1, 80)
    path = toppra.SplineInterpolator(np.linspace(0, 1, 5), wander(seed, 3))
    constraints = (
        toppra.constraint.JointVelocityConstraint(panda.velocity),
        toppra.constraint.JointAccelerationConstraint(panda.acceleration),
    )
    solver = toppra.algorithm.TOPPRA(list(constraints), path, gridpoints=grid)
    _, expected, _ = solver.compute_parameterization(0, 0)
    tangent, bend = path(grid, 1), path(grid, 2)
    limits = np.stack([tangent, bend, 0 * bend], axis=2) / panda.acceleration[:, None]
    squares = (panda.velocity / np.abs(tangent)).min(axis=1) ** 2
    seconds = quickest(grid, limits, squares, np.empty((len(grid), 14, 3)))
    assert np.sqrt(squares) == pytest.approx(expected, abs=1e-3)
    assert seconds == pytest.approx(
        (2 * np.diff(grid) / (expected[1:] + expected[:-1])).sum(), 1e-3
    )
