import re

import numpy as np
import pytest
from box_arm import MASSLESS, URDF, caveats, inside, load, write

from cmax_ros.errors import InputError

J1 = "j1: {has_velocity_limits: true, max_velocity: 0.5}"


@pytest.fixture
def limited(tmp_path):
    return lambda text, urdf=URDF, **keys: load(
        urdf, joint_limits=write(tmp_path / "limits.yaml", text), **keys
    )


def soft(lower, upper):
    return f'<safety_controller soft_lower_limit="{lower}" soft_upper_limit="{upper}"/>'


def test_f2_soft_limits_narrow_the_arm_and_the_fingers_and_never_widen():
    urdf = inside("j1", soft(-0.4, 9), inside("f1", soft(0, 0.03), inside("j2", soft(0, 0))))
    robot = load(urdf)
    assert (robot.lower[:2].tolist(), robot.upper[:2].tolist()) == ([-0.4, -2], [3.1, 2])
    assert robot.gripper.max_width == pytest.approx(0.06)
    with pytest.raises(InputError, match=r"joint j1: its <safety_controller> limits, 4 to 5"):
        load(inside("j1", soft(4, 5)))


def test_f2_all_that_narrows_moveit_in_a_limits_file_narrows_us(limited):
    text = """
    default_velocity_scaling_factor: 0.5
    default_acceleration_scaling_factor: 0.25
    joint_limits:
      j1: {has_position_limits: false, min_position: -1, max_position: !degrees 90}
      j2: {has_soft_limits: true, soft_lower_limit: -1.5, k_position: 10}
      j3: {max_velocity: 9}
      j4: {has_deceleration_limits: true, max_deceleration: -1, has_jerk_limits: true, max_jerk: 9}
      f1: {max_position: 0.03, has_velocity_limits: true, max_velocity: 0.01}
    """
    robot = limited(text)
    np.testing.assert_allclose([*robot.lower[:2], robot.upper[0]], [-1, -1.5, np.pi / 2])
    assert (robot.velocity[2], robot.acceleration[2], robot.acceleration[3]) == (1, 1, 0.25)
    assert (robot.gripper.max_width, robot.gripper.velocity) == pytest.approx((0.06, 0.01))
    assert robot.jerk[2:4].tolist() == [np.inf, 9]
    assert "keeps to 0.5 of its speed limits" in caveats(robot)["scaling"]
    assert limited(text, velocity_scaling=1).velocity[2] == 2


@pytest.mark.parametrize(("speed", "shares"), [(0.1, (0.1, 0.01)), (0.5, (0.2, 0.1))])
def test_scaling_factors_are_a_ceiling_on_speed(limited, speed, shares):
    factors = "default_velocity_scaling_factor: 0.2, default_acceleration_scaling_factor: 0.1"
    nodes = (
        f"a: {{ros__parameters: {{{factors}}}}}\nb: {{ros__parameters: {{joint_limits: {{{J1}}}}}}}"
    )
    velocity, acceleration = limited(nodes).limits_at(speed)
    assert (velocity[1] / 2, acceleration[1] / 4) == pytest.approx(shares)


def test_padding_beside_the_limits_is_refused_by_name(limited):
    text = "/**:\n  ros__parameters:\n    robot_description_planning:\n"
    text += f"      joint_limits: {{{J1}}}\n      default_robot_padding: "
    assert limited(text + "0.0").velocity[0] == 0.5
    with pytest.raises(InputError, match="default_robot_padding is not applied"):
        limited(text + "0.02")


@pytest.mark.parametrize("endless", ["inf", "1.7976931348623157e+308", "3.4028235e+38"])
def test_f3_an_exporters_infinity_is_a_placeholder(limited, endless):
    urdf = re.sub('(effort|velocity)="[^"]*"', rf'\1="{endless}"', URDF)
    urdf = urdf.replace('lower="-3.1" upper="3.1"', f'lower="-{endless}" upper="{endless}"')
    robot = limited("joint_limits: {j1: {max_velocity: .inf, max_effort: .nan}}", urdf)
    assert not robot.rated.any() and (robot.velocity == 1).all()
    assert robot.upper[5] == 2 * np.pi and robot.gripper


@pytest.mark.parametrize(
    "text",
    [
        "/**: {ros__parameters: {robot_description_planning: {joint_limits: {J1}}}}",
        "/cell: {move_group: {ros__parameters: {use_sim_time: true, joint_limits: {J1}}}}",
        "robot_description_planning: {joint_limits: {J1}}",
        "move_group: {ros__parameters: {robot_description_planning.joint_limits.J1}}",
        "joint_limits:\n  $(var tf_prefix)J1",
        "joint_limits: {j1: {has_velocity_limits: 'True', max_velocity: '0.5'}}",
        "joint_limits: {J1, j2: {}, j3: {}, j4: {}, j5: {}, j6: {}, another_hand: {}}",
    ],
)
def test_f5_limits_load_in_every_layout(limited, text):
    assert limited(text.replace("J1", J1)).velocity[:2].tolist() == [0.5, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("joint_limits: {joint1: {}}", "unknown joint .* 'joint1'; choose from: j1"),
        ("joint_limits: {}\ncartesian_limits: {}", "unknown key 'cartesian_limits'"),
        ("/**: {ros__parameters: {use_sim_time: true}}", "joint_limits is missing"),
        ("joint_limits: {j1: {min_position: 4}}", "j1 has unusable limits, 4 to 3.1"),
    ],
)
def test_a_limit_that_cannot_be_honoured_is_refused_by_name(limited, text, message):
    with pytest.raises(InputError, match=message):
        limited(text)


def test_a_limits_file_gives_the_range_that_an_exporter_left_at_zero(limited):
    urdf = URDF.replace('lower="-2" upper="2"', 'lower="0" upper="0"')
    assert limited("joint_limits: {j2: {min_position: -1, max_position: 1}}", urdf).upper[1] == 1


@pytest.mark.parametrize("value", ["0", "-1", "5", "1e4", "1e16"])
def test_f3_a_placeholder_effort_is_unknown(value):
    robot = load(re.sub('effort="[28]0"', f'effort="{value}"', URDF))
    assert all(robot.tree.joints[name].effort == 0 for name in robot.joint_names)
    assert (robot.effort >= 1000).all() and np.isfinite(robot.effort).all()
    assert "j1, j2, j3, j4, j5, j6" in caveats(robot)["efforts"]


def test_f3_measured_figures_stay_beside_a_placeholder(limited):
    assert not load().tree.caveats
    robot = load(URDF.replace('effort="20"', 'effort="0"', 1))
    assert robot.effort.tolist() == [80, 80, 80, 1000, 20, 20]
    assert limited("joint_limits: {j2: {max_effort: 5}}").effort[1] == 5


@pytest.mark.parametrize("value", ["0", "-1", "1000"])
def test_f3_placeholder_speeds_and_finger_efforts_give_way_to_gentle_ones(value):
    urdf = re.sub('velocity="[^"]*"', f'velocity="{value}"', URDF)
    robot = load(urdf.replace('effort="50"', f'effort="{value}"'))
    assert robot.velocity.tolist() == [1] * 6 and "j1" in caveats(robot)["speeds"]
    assert (robot.gripper.velocity, robot.gripper.effort) == (0.04, 50)


@pytest.mark.parametrize("value", ["0", "-1", "1e-9", "2000", "1e9"])
def test_f3_a_placeholder_mass_is_unknown(value):
    robot = load(URDF.replace('<mass value="2"/>', f'<mass value="{value}"/>'))
    assert robot.tree.bodies["l2"].mass < 1e-6 and "l1, l2" in caveats(robot)["masses"]
    assert "masses" in caveats(load(MASSLESS))


@pytest.mark.parametrize("value", ["1000", "-1"])
def test_f3_an_impossible_inertia_becomes_that_of_the_links_box(value):
    inertia = load(URDF.replace('ixx="0.008"', f'ixx="{value}"')).tree.bodies["l1"].inertia
    np.testing.assert_allclose(inertia, np.eye(3) * 2 * 0.1**2 / 6)
