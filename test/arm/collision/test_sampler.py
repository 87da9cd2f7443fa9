"""Sampled routes: free, short, of few waypoints, and within every rule."""

from functools import cache

import numpy as np
import pytest
from arm_samples import robot

from cmax_ros.arm import ik
from cmax_ros.arm.collision.checker import Checker, Upright
from cmax_ros.arm.collision.constraints import Constraints, TorqueBound
from cmax_ros.arm.collision.sampler import find_route, shorten
from cmax_ros.arm.exact import make_model
from cmax_ros.arm.geometry.joint_paths import length, resample
from cmax_ros.arm.geometry.poses import from_rpy
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arm.scenario import load_scenario
from cmax_ros.planning.balls import Balls

READY = np.array([0.0, -0.4, 0.0, -2.0, 0.0, 1.6, 0.785])
TURN = np.eye(7)
LEFT, RIGHT = (READY + TURN[0])[None], (READY - TURN[0])[None]


@cache
def carry(name):
    """A cell's checker, and the configurations above its pick and its place."""
    cell, lift = load_scenario(name).cell, from_rpy((0, 0, 0.1), (0, 0, 0))
    ends = (ik.solutions(cell.robot, lift @ pose) for pose in (cell.pick, cell.place))
    return Checker(cell.robot, cell.obstacles, cell.part), *ends


def avoiding(*keep_outs, **constraints):
    return Checker(robot("panda"), (), constraints=Constraints(keep_outs=keep_outs, **constraints))


@pytest.mark.parametrize("seed", range(5))
def test_the_way_round_a_ball_is_nearly_the_shortest(seed):
    checker = avoiding(Balls.around(READY, 0.5))
    path = find_route(checker, LEFT, RIGHT, seed=seed)
    two_tangents_and_an_arc = 2 * np.sqrt(1 - 0.5**2) + 0.5 * np.pi / 3
    assert 1 <= length(path) / two_tangents_and_an_arc < 1.04
    assert len(path) <= 5
    assert np.array_equal(path, find_route(checker, LEFT, RIGHT, seed=seed))


@pytest.mark.parametrize(
    ("name", "mass", "known"), [("heavy_1", 6.0, 2.87), ("heavy_4", 6.8, 3.87)]
)
@pytest.mark.parametrize("seed", range(3))
def test_a_heavy_part_is_carried_within_the_torque_bound(name, mass, known, seed):
    checker, starts, goals = carry(name)
    arm = checker.robot
    bound = Constraints(torque_bounds=(TorqueBound(mass, 0.93 * arm.effort),))
    path = find_route(checker.replace(constraints=bound), starts, goals, seed=seed)
    assert (starts == path[0]).all(axis=1).any()
    assert (goals == path[-1]).all(axis=1).any()
    assert (np.abs(arm.torques(resample(path, 0.005), payload=mass)) < 0.935 * arm.effort).all()
    assert length(path) + 0.6 < known  # which includes lifting and lowering
    assert len(path) <= 7
    with make_model("pybullet", arm, checker.obstacles) as model:
        assert model.collision(path, checker.held) is None


def test_the_part_stays_upright():
    checker, starts, goals = carry("heavy_4")
    path = find_route(checker.replace(upright=Upright(tolerance=0.1)), starts[:1], goals)
    assert (checker.robot.tool_pose(resample(path, 0.005))[:, 2, 2] < -np.cos(0.105)).all()


def test_end_costs_choose_the_ends_and_blocked_ends_are_ignored():
    goals = READY + np.outer([0.1, 1.0, 2.0, 5.0], TURN[0])  # the last is past the limit
    for costs, chosen in ([0, 0, 0, 0], 0), ([5, 0, 0, 0], 1), ([np.inf, 1.1, 0, -9], 2):
        path = find_route(avoiding(), READY[None], goals, goal_costs=np.array(costs))
        assert np.array_equal(path, [READY, goals[chosen]])
    assert length(find_route(avoiding(), READY[None], READY[None])) == 0


def test_a_pinned_joint_never_moves():
    checker = avoiding(Balls.around(READY, 0.5), pinned={2: 0.0, 4: 0.0})
    path = find_route(checker, LEFT, np.vstack([LEFT + 0.1 * TURN[2], RIGHT]))
    assert np.array_equal(path[-1], RIGHT[0])
    assert not path[:, [2, 4]].any()


def test_a_continuous_joint_takes_the_short_way():
    spin = np.eye(6)[1:2]
    path = find_route(Checker(robot("six"), ()), (3 + 4 * np.pi) * spin, -3 * spin)
    assert length(path) == pytest.approx(2 * np.pi - 6)


def test_an_end_inside_the_clearance_is_left_by_one_short_edge():
    arm = robot("panda")
    under = arm.tool_pose(LEFT[0]) @ from_rpy((0, 0, 0.024), (0, 0, 0))
    checker = Checker(arm, [Shape("shelf", "box", np.array([0.3, 0.3, 0.02]), under)])
    assert not checker.free(LEFT[0])
    for path in find_route(checker, LEFT, RIGHT), find_route(checker, RIGHT, LEFT)[::-1]:
        assert np.array_equal(path[[0, -1]], [LEFT[0], RIGHT[0]])
        assert length(path[:2]) < 0.2
        assert checker.replace(clearance=0.0).first_blocked(path) is None
        assert checker.first_blocked(path[1:]) is None


def test_it_gives_up_without_a_route_or_when_cancelled():
    wall = avoiding(Balls.around(READY, 0.05), pinned={j: READY[j] for j in range(1, 7)})
    assert find_route(wall, LEFT, RIGHT) is None
    assert find_route(wall, READY[None], RIGHT) is None
    assert find_route(wall, LEFT, RIGHT[:0]) is None
    answers = iter([False, False, True])
    assert find_route(wall, LEFT, RIGHT, cancelled=answers.__next__) is None
    assert not list(answers)


def test_shortening_keeps_the_ends_and_stays_free():
    checker = avoiding(Balls.around(READY, 0.5))
    corners = np.vstack([LEFT, LEFT + TURN[6], RIGHT + TURN[6], RIGHT])
    path = shorten(checker, resample(corners, 0.1))
    assert np.array_equal(path[[0, -1]], corners[[0, -1]])
    assert checker.first_blocked(path) is None
    assert length(path) < 2.4
    assert len(path) <= 5
