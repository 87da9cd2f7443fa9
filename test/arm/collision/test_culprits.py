import arm_samples
import numpy as np
import pytest
from arm_samples import READY

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.exact import make_model
from cmax_ros.arm.geometry.poses import from_rpy
from cmax_ros.arm.geometry.shapes import Part, Shape
from cmax_ros.arm.loader import equip
from cmax_ros.arm.scene.planning_scene import Scene


def cube(name, pose, side=0.02):
    return Shape(name, "box", np.full(3, side), pose)


def test_f8_an_objection_names_the_link_and_the_obstacle():
    robot = arm_samples.robot("panda")
    far = [cube(f"far {i}", from_rpy((2, i / 10, 0))) for i in range(70)]
    elbow = cube("lamp", robot.link_poses(READY)["panda_link4"] @ from_rpy((-0.08, 0.08, 0)))
    said = Checker(robot, [*far[:40], elbow, *far[40:]]).objection(READY)
    assert said == "panda_link4 is too close to the obstacle 'lamp'"
    beneath = cube("stand", robot.tool_pose(READY) @ from_rpy((0, 0, 0.11)))
    said = Checker(robot, [beneath], Part((0.04, 0.04, 0.2), 0.1)).objection(READY)
    assert said == "the held part is too close to the obstacle 'stand'"


def test_f8_the_links_that_an_objection_names_are_close_in_pybullet_too():
    robot = arm_samples.robot("panda")
    checker = Checker(robot, [])
    postures = arm_samples.random_joints(robot, 200)
    blocked = postures[~checker.free_each(postures)]
    assert len(blocked) > 5
    with make_model("pybullet", robot, []) as model:
        for q in blocked:
            model.pose(q)
            assert model.gap(*checker.objection(q).split(" is too close to "), 0.1) < 0.015


@pytest.mark.parametrize(
    "scene", [Scene(padding={"panda_hand": 0.05}), Scene(scale={"panda_hand": 1.5})]
)
def test_m4_padding_keeps_a_link_from_obstacles_but_not_from_the_arm_or_its_part(scene):
    plain = arm_samples.robot("panda")
    padded = equip(plain, scene)
    beside = plain.link_poses(READY)["panda_hand"] @ from_rpy((0.07, 0, 0.03))
    post = cube("post", beside)
    assert Checker(plain, [post]).free(READY)
    assert "panda_hand is too close" in Checker(padded, [post]).objection(READY)
    assert Checker(padded, [post.moved(from_rpy((0.05, 0, 0)))]).free(READY)
    postures = arm_samples.random_joints(plain, 500)
    verdicts = [Checker(robot, []).free_each(postures) for robot in (plain, padded)]
    np.testing.assert_array_equal(*verdicts)
    with make_model("pybullet", padded, [post]) as model:
        assert model.collision(READY).text == "panda_hand collides with post"
        model.set_obstacles([])
        assert model.collision(READY, extra=[post]) is None
