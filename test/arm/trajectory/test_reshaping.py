"""The compiled reshaping, against the blending and timing that a motion really gets."""

import numpy as np
import pytest

from cmax_ros.arm import ik
from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.constraints import Constraints, TorqueBound
from cmax_ros.arm.collision.sampler import find_route
from cmax_ros.arm.geometry.joint_paths import length
from cmax_ros.arm.geometry.poses import from_rpy
from cmax_ros.arm.scenario import load_scenario
from cmax_ros.arm.trajectory.blending import BLEND_CLEARANCE, blend
from cmax_ros.arm.trajectory.quickening import CORNER_PRICE, TRAVEL_PRICE
from cmax_ros.arm.trajectory.reshaping import reshape
from cmax_ros.arm.trajectory.timing import SAMPLE_PERIOD, SMOOTHING, time_curve


def carry(seed, **constraints):
    cell = load_scenario("heavy_4").cell
    checker = Checker(cell.robot, cell.obstacles, cell.part, constraints=Constraints(**constraints))
    pinned = checker.constraints.pinned
    above = (from_rpy((0, 0, 0.1)) @ pose for pose in (cell.pick, cell.place))
    ends = (ik.solutions(cell.robot, pose, pinned=pinned) for pose in above)
    return checker, find_route(checker, *ends, seed=seed), TorqueBound(0.0, 9 * cell.robot.effort)


def price_as_run(checker, path, bound):
    blending = checker.replace(clearance=BLEND_CLEARANCE * checker.clearance)
    curve = blend(path, lambda rounded, _: blending.first_blocked(rounded) is None)
    trajectory, _ = time_curve(checker.robot, curve, 1.0, bound)
    seconds = trajectory.duration - (SMOOTHING - 1) * SAMPLE_PERIOD
    return seconds + TRAVEL_PRICE * length(trajectory.positions) + CORNER_PRICE * (len(path) - 2)


@pytest.mark.parametrize("seed", range(4))
def test_a_reshaped_route_is_free_and_quicker_and_priced_as_it_would_run(seed):
    checker, path, bound = carry(seed)
    quick, price = reshape(checker, path, bound)
    assert np.array_equal(quick[[0, -1]], path[[0, -1]])
    assert checker.first_blocked(quick) is None
    assert price_as_run(checker, quick, bound) < price_as_run(checker, path, bound)
    assert price == pytest.approx(price_as_run(checker, quick, bound), rel=0.05)


def test_a_pinned_joint_stays_where_it_is():
    checker, path, bound = carry(0, pinned={2: 0.2})
    quick, _ = reshape(checker, path, bound)
    assert not np.array_equal(quick, path)
    assert (quick[:, 2] == 0.2).all()
