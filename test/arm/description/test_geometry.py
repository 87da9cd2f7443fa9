"""Links, tools and side joints as CAD exports and vendors have them."""

import re

import arm_samples
import numpy as np
import pytest
import trimesh
from box_arm import BARE, FINGER, UPPER_ARM, URDF, caveats, extended, load, write

from cmax_ros.arm.exact import make_model
from cmax_ros.arm.geometry.poses import from_rpy
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arm.loader import load_robot
from cmax_ros.errors import InputError

ZERO = np.zeros(6)


def boxes(path, *bounds):
    trimesh.util.concatenate([trimesh.creation.box(bounds=each) for each in bounds]).export(path)
    return f'<mesh filename="{path}"/>'


def side_joint(name, parent, tag="", geometry=FINGER, child="rod"):
    solid = f"<collision><geometry>{geometry}</geometry></collision>" if geometry else ""
    return f"""<link name="{child}">{solid}</link><joint name="{name}" type="revolute">
        <parent link="{parent}"/><child link="{child}"/><origin xyz="0.2 0 0.04"/>
        <axis xyz="0 1 0"/><limit lower="-2" upper="2"/>{tag}</joint>"""


def test_f6_an_l_shaped_finger_keeps_its_corner_free(tmp_path):
    upright = [[-0.01, -0.005, -0.03], [0.01, 0.005, 0.03]]
    foot = [[0.002, -0.045, -0.03], [0.01, 0.005, -0.022]]
    robot = load(URDF.replace(FINGER, boxes(tmp_path / "jaw.stl", upright, foot), 1))
    part = Shape("part", "box", np.array([0.06, 0.06, 0.05]), robot.tool_pose(ZERO))
    with make_model("pybullet", robot, [part]) as model:
        assert model.collision(ZERO) is None
    assert robot.gripper.max_width == pytest.approx(0.08)


def test_f6_fingers_that_swing_wide_are_gripped_across_the_hand():
    def hinge(name, sign, centre, length):
        mimic = "" if name == "left" else '<mimic joint="left"/>'
        return f"""<link name="{name}"><collision><origin xyz="0 0 {centre}"/><geometry>
            <box size="0.02 0.01 {length}"/></geometry></collision></link>
            <joint name="{name}" type="revolute"><parent link="l6"/><child link="{name}"/>
            <origin xyz="0 {0.005 * sign} 0.05"/><axis xyz="{-sign} 0 0"/>
            <limit lower="0" upper="1.4"/>{mimic}</joint>"""

    hand = hinge("left", 1, 0.03, 0.06) + hinge("right", -1, 0.03, 0.06)
    gears = hinge("gear1", 1, -0.005, 0.004) + hinge("gear2", -1, -0.005, 0.004)
    robot = load(extended(hand + gears, BARE))
    np.testing.assert_allclose(np.abs(robot.tool_pose(ZERO)[:3, :3]), np.eye(3), atol=1e-6)
    assert set(robot.gripper.pads) == {"left", "right"}


def test_f6_a_base_that_is_a_whole_booth_does_not_swallow_the_arm(tmp_path):
    wall = [[-0.5, -1, 0], [-0.45, 1, 2]]
    booth = boxes(tmp_path / "booth.stl", wall, [[-0.5, -1, -0.1], [1, 1, -0.05]])
    with make_model("pybullet", load(URDF.replace('<box size="0.14 0.14 0.1"/>', booth)), ()) as m:
        assert m.collision(ZERO) is None
        assert "base" in m.collision(np.array([0, -1.2, 0, 0, 0, 0])).text


@pytest.mark.parametrize(
    ("rpy", "axis", "centre"),
    [
        ("0 0 0", "0 0 1", "0 0 0.02"),
        ("3.14159265 0 0", "0 0 1", "0 0 -0.02"),
        ("0 -1.57079633 0", "1 0 0", "0.02 0 0"),
        ("-1.57079633 0 0", "0 1 0", "0 -0.02 0"),
    ],
)
def test_f6_the_tool_points_out_of_a_flange_however_its_frame_is_turned(rpy, axis, centre):
    old = '<origin xyz="0 0 0.06" rpy="0 0 0"/><axis xyz="0 0 1"/>'
    urdf = BARE.replace(old, f'<origin xyz="0 0 0.06" rpy="{rpy}"/><axis xyz="{axis}"/>')
    urdf = urdf.replace('xyz="0 0 0.02"', f'xyz="{centre}"').replace("0.12 0.04", "0.04 0.04")
    pose = load(urdf).tool_pose(ZERO)
    np.testing.assert_allclose(pose[:3, 2:].T, [[0, 0, 1], [0, 0, 1.1]], atol=1e-6)
    named = caveats(load(urdf, tool="l6"))
    assert "tool_offset" in named["tool"] if rpy != "0 0 0" else not named


def test_f7_a_side_linkage_is_avoided_wherever_it_may_be():
    rod = '<box size="0.02 0.02 0.3"/>'
    robot = load(extended(side_joint("strut", "l1", '<mimic joint="j2" multiplier="0.3"/>', rod)))
    assert "rod" in caveats(robot)["linkages"]
    with make_model("pybullet", robot, ()) as model:
        for angle in np.linspace(-2, 2, 9):
            q = np.array([angle / 2, angle, 0, 0, 0, 0])
            corner = robot.link_poses(q)["rod"] @ from_rpy((0.01, 0.01, -0.15))
            speck = Shape("cabinet", "box", np.full(3, 0.004), corner)
            assert (
                "rod (its whole sweep)"
                in model.collision(q / [1, 4, 1, 1, 1, 1], extra=[speck]).text
            )
        assert model.collision(ZERO, extra=[speck.moved(from_rpy((0, 0.1, 0)))]) is None


def test_f7_a_side_linkage_that_cannot_be_covered_is_refused_by_name():
    bare = side_joint("crank", "l1", '<mimic joint="j2"/>', None, "pivot")
    for parent, leader, why in (("base", "crank", "on the base"), ("pivot", "j3", "another joint")):
        with pytest.raises(InputError, match=f"link rod is a side linkage .*{why}"):
            load(extended(bare + side_joint("strut", parent, f'<mimic joint="{leader}"/>')))
    assert not load(extended(bare)).tree.caveats  # it moves no solid


@pytest.mark.parametrize("kind", ["fixed", "planar", "floating"])
def test_a_base_that_the_srdf_lets_move_is_named(tmp_path, kind):
    joint = f'<virtual_joint name="cart" type="{kind}" parent_frame="odom" child_link="base"/>'
    (tmp_path / "arm.srdf").write_text(f'<robot name="arm">{joint}</robot>')
    said = caveats(load(srdf=tmp_path / "arm.srdf"))
    assert (f"cart is {kind}" in said.get("base", "")) == (kind != "fixed")


def test_a_joint_that_nothing_commands_is_named_and_can_be_placed():
    urdf = extended(side_joint("door", "base"))
    assert "door at 0" in caveats(load(urdf))["other joints"]
    robot = load(urdf, held_joints={"door": 1})
    assert robot.joint_values(ZERO)["door"] == 1 and not robot.tree.caveats


def test_a_single_jaw_is_no_joint_of_the_arm():
    robot = load(extended(side_joint("gripper", "l6"), BARE))
    assert len(robot.joint_names) == 6 and "suction cup" in caveats(robot)["other joints"]


def test_a_spinning_drive_beside_the_fingers_does_not_hide_the_gripper():
    assert load(extended(side_joint("motor", "l6"))).gripper.max_width == pytest.approx(0.08)


def test_the_srdf_is_read_as_moveit_reads_it(tmp_path):
    def with_srdf(tags):
        return load(srdf=write(tmp_path / "arm.srdf", f"<robot>{tags}</robot>"))

    robot = with_srdf(
        """<disable_default_collisions link="l6"/><enable_collisions link1="l6" link2="l1"/>
        <enable_collisions link1="l3" link2="l4"/>"""
    )
    assert {"l6", "base"} in robot.disabled and {"l3", "l4"} in load().disabled
    assert {"l6", "l1"} not in robot.disabled and {"l3", "l4"} not in robot.disabled
    with pytest.raises(InputError, match="calls j3 passive"):
        with_srdf('<passive_joint name="j3"/>')


def test_d13_the_shipped_panda_takes_a_urdf_without_its_tool_link():
    ours = arm_samples.robot("panda")
    robot = load_robot("panda", text=ours.urdf.replace("panda_hand_tcp", "some_other_frame"))
    np.testing.assert_allclose(robot.chain.tool, ours.chain.tool)
    with pytest.raises(InputError, match=r"names link 'panda_link0'.* set robot\.srdf.*fr3_link0"):
        load_robot("panda", text=ours.urdf.replace("panda_", "fr3_"))


def test_newer_and_emptier_shapes_are_read(tmp_path):
    capsule = load(URDF.replace(UPPER_ARM, '<capsule radius="0.03" length="0.2"/>'))
    assert [s.pose[2, 3] for s in capsule.tree.bodies["l2"].shapes] == pytest.approx(
        [0.2, 0.1, 0.3]
    )
    (tmp_path / "frame.STL").write_bytes(b"solid frame".ljust(80))
    empty = load(URDF.replace(UPPER_ARM, f'<mesh filename="{tmp_path}/frame.STL"/>'))
    assert not empty.tree.bodies["l2"].shapes
    turned = load(URDF.replace('0.15" rpy="0 0 0"', '0.15" quat_xyzw="0 0 1 0"', 1))
    assert turned.tree.joints["j2"].origin[0, 0] == pytest.approx(-1)


def test_f9_a_description_in_millimetres_or_degrees_is_refused_by_name(tmp_path):
    for urdf, message in [
        (URDF.replace(UPPER_ARM, boxes(tmp_path / "a.stl", [[0] * 3, [70, 70, 320]])), "l2.*0.001"),
        (URDF.replace(FINGER, boxes(tmp_path / "b.stl", [[0] * 3, [9, 9, 30]])), "left.*0.001"),
        (URDF.replace('"0 0 0.4"', '"0 0 400"'), "joint j3: xyz holds 400.*metres"),
        (URDF.replace('upper="0.04"', 'upper="40"'), "finger joint f1 .* 0 to 40"),
        (re.sub('"(-?)3.1"', r'"\g<1>175"', URDF), "j1 has unusable limits.*degrees"),
        (URDF.replace('j4" type="revolute', 'j4" type="planar'), "j4 is planar"),
    ]:
        with pytest.raises(InputError, match=message):
            load(urdf)
