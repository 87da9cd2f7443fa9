"""The compiled checker, against slow and independent calculations."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from arm_samples import random_joints, robot
from scipy.optimize import nnls

from cmax_ros.arm.collision.checker import Checker, Upright
from cmax_ros.arm.collision.constraints import Constraints, TorqueBound
from cmax_ros.arm.collision.kernels.edges import move_is_free
from cmax_ros.arm.collision.kernels.layout import SKIN
from cmax_ros.arm.collision.tables import self_pairs
from cmax_ros.arm.exact import make_model
from cmax_ros.arm.geometry.convex import hull
from cmax_ros.arm.geometry.meshes import hulls, mesh_file
from cmax_ros.arm.geometry.poses import carry, from_rpy
from cmax_ros.arm.geometry.shapes import Part, Shape
from cmax_ros.arm.loader import RobotFiles, load_robot
from cmax_ros.errors import InputError
from cmax_ros.planning.balls import Balls

ARMS = ["panda", "six", "xarm7", "gen3"]
READY = np.array([0.0, -0.4, 0.0, -2.0, 0.0, 1.6, 0.785])
PART = Part((0.2, 0.05, 0.05), 0.1)


def solid(kind, random, scale=1.0):
    pose = from_rpy(random.uniform((-0.8, -0.8, 0.3), (0.8, 0.8, 1.0)), random.uniform(-3, 3, 3))
    x, y, z = scale * random.uniform(0.01, 0.3, 3)
    if kind == "mesh":
        path = mesh_file(hull(random.random((30, 3)) * (x, y, z)))
        return Shape(kind, kind, np.ones(3), pose, path)
    size = {"box": (x, y, z), "cylinder": (x, x, z), "sphere": (x, x, x)}[kind]
    return Shape(kind, kind, np.array(size), pose)


def clutter(seed=0):
    random = np.random.default_rng(seed)
    return [solid(kind, random) for kind in ("box", "cylinder", "sphere", "mesh") * 2]


def short_edges(arm, count, length, seed=0):
    starts = random_joints(arm, count, seed)
    towards = random_joints(arm, count, seed + 1) - starts
    share = np.minimum(length / np.linalg.norm(towards, axis=1, keepdims=True), 1.0)
    return starts, starts + share * towards


def hull_distance(a, b):
    """By least squares over the convex weights of both sets of corners."""
    sums = 1e3 * np.array([[1] * len(a) + [0] * len(b), [0] * len(a) + [1] * len(b)])
    return nnls(np.vstack([np.vstack([a, -b]).T, sums]), [0, 0, 0, 1e3, 1e3], maxiter=10_000)[1]


@pytest.mark.parametrize("kind", ["box", "cylinder", "sphere", "mesh"])
def test_clearance_is_the_true_distance(kind):
    arm, random, measured = robot("panda"), np.random.default_rng(2), 0
    pieces = [(k.joint, hulls(s)[0][0]) for k in arm.links() for s in k.shapes if k.joint >= 0]
    configurations = random_joints(arm, 60)
    for q in configurations[Checker(arm, ()).free_each(configurations)]:
        obstacle, frames = solid(kind, random), arm.frames(q)
        corners, margin = hulls(obstacle)[0][0], SKIN * (1 + (kind == "mesh"))
        if kind == "sphere":
            corners, margin = obstacle.pose[None, :3, 3], SKIN + obstacle.size[0] / 2
        distance = min(hull_distance(carry(frames[j], v), corners) for j, v in pieces) - margin
        if distance < -1e-4:
            assert not Checker(arm, [obstacle], clearance=0.0).free(q)
        elif 0.001 < distance < 0.9:
            tolerance = 4e-4 if kind == "cylinder" else 3e-5  # its reference is a prism
            assert Checker(arm, [obstacle], clearance=distance - tolerance).free(q)
            assert not Checker(arm, [obstacle], clearance=distance + tolerance).free(q)
            measured += 1
    assert measured > 30


@pytest.mark.parametrize("name", ARMS)
def test_it_agrees_with_the_exact_model_on_any_arm(name):
    arm, obstacles = robot(name), clutter()
    starts, ends = short_edges(arm, 150, 0.4)
    free = Checker(arm, obstacles, PART, clearance=0.0).free_each(starts, ends)
    with make_model("pybullet", arm, obstacles) as model:
        edges = np.stack([starts, ends], axis=1)
        exact = np.array([model.collision(edge, PART) is None for edge in edges])
    assert 0.2 < exact.mean() < 0.9
    assert exact[free].all()
    assert (exact & ~free).mean() < 0.05


@pytest.mark.parametrize("name", ARMS)
@pytest.mark.parametrize("length", [0.3, 3.0])
def test_an_edge_is_judged_along_its_whole_length(name, length):
    checker = Checker(robot(name), clutter(1), PART)
    starts, ends = short_edges(checker.robot, 600, length)
    free = checker.free_each(starts, ends)
    assert np.array_equal(free, checker.free_each(ends, starts))
    assert checker.free_each(starts[free]).all()
    assert checker.free_each(ends[free]).all()

    def all_along(clearance, rows):
        points = np.linspace(starts[rows], ends[rows], int(300 * length), axis=1)
        each = checker.replace(clearance=clearance).free_each(np.concatenate(points))
        return each.reshape(len(points), -1).all(axis=1)

    assert all_along(0.0049, free).all()
    assert all_along(0.01, ~free).mean() < 0.01


def test_a_wire_between_any_samples_is_caught():
    arm, swing = robot("panda"), np.eye(7)[0] * 2.8
    checker = Checker(arm, (), clearance=0.0)
    for share in np.random.default_rng(0).uniform(-0.8, 0.8, 50):
        fingertip = arm.tool_pose(READY + share * swing) @ from_rpy((0, 0.045, 0.005), (0, 0, 0))
        wired = checker.replace(obstacles=[Shape("wire", "box", np.full(3, 1e-4), fingertip)])
        assert wired.free_each([READY - swing, READY + swing]).all()
        assert not wired.edge_free(READY - swing, READY + swing)


@pytest.mark.parametrize("name", ["panda", "xarm7", "six"])
def test_the_maps_of_close_links_hide_no_contact(name, monkeypatch):
    arm = robot(name)
    starts, ends = short_edges(arm, 30_000, 0.3)
    mapped = Checker(arm, (), PART, clearance=0.004)
    monkeypatch.setattr(self_pairs, "MAPPED_JOINTS", 0)
    plain = mapped.replace(robot=replace(arm))
    assert len(plain.compiled) != len(mapped.compiled)
    assert np.array_equal(mapped.free_each(starts), plain.free_each(starts))
    assert (mapped.free_each(starts, ends) != plain.free_each(starts, ends)).mean() < 0.002


def test_many_obstacles_block_what_each_would():
    arm, random = robot("panda"), np.random.default_rng(3)
    obstacles = [solid(kind, random, 0.05) for kind in ["box", "cylinder", "sphere"] * 70]
    obstacles += clutter()
    obstacles = [o for o in obstacles if np.linalg.norm(o.pose[:2, 3]) > 0.45]
    points, checker = random_joints(arm, 300), Checker(arm, ())
    singly = np.all([checker.replace(obstacles=[o]).free_each(points) for o in obstacles], axis=0)
    assert 0.05 < singly.mean() < 0.95
    for known in (0, 5, len(obstacles) - 3, len(obstacles)):
        suspected = Constraints(obstacles=tuple(obstacles[known:]))
        together = checker.replace(obstacles=obstacles[:known], constraints=suspected)
        assert np.array_equal(together.free_each(points), singly)


def test_skipping_still_links_changes_no_verdict():
    checker = Checker(robot("panda"), clutter(), PART)
    starts = random_joints(checker.robot, 3000)
    starts = starts[checker.free_each(starts)]
    ends = starts + 0.4 * np.eye(7)[np.arange(len(starts)) % 7]
    skipping = [move_is_free(checker.compiled, a, b) for a, b in zip(starts, ends, strict=True)]
    assert np.array_equal(skipping, checker.free_each(starts, ends))


def remounted(arm):
    """Return `arm` with other masses, centres and payload centre, and gravity aslant."""
    random = np.random.default_rng(0)
    old = arm.dynamics
    changed = replace(
        old,
        masses=old.masses * random.uniform(0.5, 2.0, old.masses.shape),
        centres=old.centres + random.uniform(-0.05, 0.05, old.centres.shape),
        payload_centre=old.payload_centre + np.array([0.04, -0.02, 0.03]),
        gravity=np.array([8.0, -5.0, 2.0]),
    )
    return replace(arm, dynamics=changed)


@pytest.mark.parametrize("change", [lambda arm: arm, remounted], ids=["described", "remounted"])
@pytest.mark.parametrize("name", ["panda", "six"])
def test_torque_and_tilt_match_the_robots_own_dynamics(name, change):
    arm = change(robot(name))
    plain, points = Checker(arm, ()), random_joints(arm, 3000)
    points = points[plain.free_each(points)]
    needs = [np.abs(arm.torques(points, payload=mass)) for mass in (1.0, 6.0)]
    limits = [np.quantile(need, 0.83, axis=0) + 1e-3 for need in needs]
    bounds = tuple(map(TorqueBound, (1.0, 6.0), limits))
    excess = np.max([need - limit for need, limit in zip(needs, limits, strict=True)], axis=(0, 2))
    held = plain.replace(constraints=Constraints(torque_bounds=bounds)).free_each(points)
    assert held[excess < -5e-4].all()
    assert not held[excess > 5e-4].any()
    assert 0.1 < held.mean() < 0.9

    tilt = np.arccos(arm.tool_pose(points)[:, :3, 2] @ [0.6, 0.0, -0.8])
    upright = plain.replace(upright=Upright((0.6, 0.0, -0.8), 1.0)).free_each(points)
    assert np.array_equal(upright, tilt < 1.0)


def test_each_rule_is_kept_between_the_ends_and_named():
    arm, turn = robot("panda"), np.eye(7)
    plain = Checker(arm, ())
    a, b = READY - turn[0], READY + turn[0]
    assert plain.objection(a, b) is None
    speck = Balls.around(READY + 0.123 * turn[0], 1e-3)
    assert "failed" in plain.replace(constraints=Constraints(keep_outs=(speck,))).objection(a, b)
    beside = replace(speck, centres=speck.centres + 2e-3 * turn[3])
    assert plain.replace(constraints=Constraints(keep_outs=(beside,))).edge_free(a, b)
    assert "limits" in plain.replace(constraints=Constraints(pinned={0: -1.0})).objection(a, b)
    assert plain.replace(constraints=Constraints(pinned={1: READY[1]})).edge_free(a, b)
    assert "limits" in plain.objection(a, READY + 3 * turn[0])

    a, b = READY + 0.3 * turn[5], READY + 2.1 * turn[5]  # the hand passes through level
    wrist = np.abs(arm.torques(np.linspace(a, b), payload=5.0))[:, 5]
    limits = np.where(turn[5], 0.98 * wrist.max(), 1e3)
    loaded = plain.replace(constraints=Constraints(torque_bounds=(TorqueBound(5.0, limits),)))
    assert loaded.free_each([a, b]).all()
    assert "torque" in loaded.objection(a, b)
    assert loaded.first_blocked(np.array([a - turn[0], a, b])) == 1


def test_the_base_may_stand_in_its_table_and_fingers_open_as_told():
    arm = robot("panda")
    assert Checker(arm, [Shape("table", "box", np.array([2.0, 2.0, 0.1]))]).free(READY)
    beside = arm.tool_pose(READY) @ from_rpy((0, 0.07, 0), (0, 0, 0))
    checker = Checker(arm, [Shape("pin", "sphere", np.full(3, 0.01), beside)], clearance=0.0)
    assert checker.free(READY)
    assert "obstacle" in checker.replace(gripper_position=0.065).objection(READY)


def test_a_shoulder_may_skim_its_table_but_not_hit_a_post():
    arm = robot("panda")
    lowest = carry(arm.frames(READY)[0], hulls(arm.links()[1].shapes[0])[0][0])[:, 2].min()
    under = from_rpy((0, 0, lowest - 0.054), (0, 0, 0))
    assert Checker(arm, [Shape("table", "box", np.array([0.3, 0.3, 0.1]), under)]).free(READY)
    post = Shape("post", "sphere", np.full(3, 0.01), from_rpy((0, -0.12, 0.333), (0, 0, 0)))
    assert not Checker(arm, [post]).free(READY)


def chain_of_discs(count, gap):
    """Every second link has a disc, `gap` from the next disc whatever the joints do."""
    disc = '<collision><geometry><cylinder radius="0.1" length="0.1"/></geometry></collision>'
    text = f'<robot name="discs"><link name="l0">{disc}</link>'
    for i in range(1, count + 1):
        text += f"""<link name="l{i}">{"" if i % 2 else disc}</link>
        <joint name="j{i}" type="revolute"><parent link="l{i - 1}"/><child link="l{i}"/>
          <origin xyz="0 0 {(0.1 + gap) / 2}"/><axis xyz="0 0 1"/>
          <limit lower="-3" upper="3" effort="10" velocity="1"/></joint>"""
    return replace(load_robot(RobotFiles(), text=text + "</robot>"), disabled=frozenset())


def test_links_that_are_close_by_design_block_nothing_on_a_long_chain():
    arm = chain_of_discs(12, gap=0.004)
    starts, ends = short_edges(arm, 50, 1.0)
    assert Checker(arm, (), clearance=0.05).free_each(starts, ends).all()
    top = Shape("lid", "box", np.full(3, 0.01), from_rpy((0, 0, 6 * 0.104 + 0.06), (0, 0, 0)))
    assert not Checker(arm, [top]).free_each(starts, ends).any()


def test_bad_input_is_refused_and_never_free():
    checker = Checker(robot("panda"), ())
    for value in (np.nan, np.inf, 1e30):
        assert not checker.free(np.full(7, value))
        assert not Checker(robot("six"), ()).edge_free(np.zeros(6), [0, value, 0, 0, 0, 0])
    with pytest.raises(InputError, match="7 joint values"):
        checker.free(np.zeros(6))
    with pytest.raises(InputError, match="2 starts"):
        checker.free_each([READY, READY], [READY])
    with pytest.raises(InputError, match="clearance"):
        checker.replace(clearance=np.nan)


def test_a_checker_serves_threads_and_can_be_pickled():
    checker = Checker(robot("six"), clutter())
    edges = short_edges(checker.robot, 5000, 1.0)
    expected = pickle.loads(pickle.dumps(checker)).free_each(*edges)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: checker.free_each(*edges), range(8)):
            assert np.array_equal(found, expected)
