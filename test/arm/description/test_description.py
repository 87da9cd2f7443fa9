import pickle

import arm_samples as samples
import numpy as np
import pinocchio
import pytest
import trimesh
from arm_samples import READY, six_joint_urdf

from cmax_ros.arm.exact import make_model
from cmax_ros.arm.exact.bodies import load_body, pybullet
from cmax_ros.arm.geometry.meshes import hulls
from cmax_ros.arm.loader import RobotFiles, load_robot
from cmax_ros.errors import InputError

ARMS = ["panda", "six", "xarm7", "gen3"]


def from_text(text, **keys):
    return load_robot(RobotFiles(**keys), text=text)


def test_our_panda_has_the_figures_of_example_robot_data():
    ours, theirs = samples.robot("panda"), samples.robot("reference_panda")
    assert ours.fingerprint == theirs.fingerprint
    stricter = {frozenset(("panda_link5", other)) for other in ("panda_link7", "panda_hand")}
    assert ours.disabled == theirs.disabled - stricter  # these meet when joint 6 folds
    for limit in ("lower", "upper", "velocity", "effort"):
        np.testing.assert_array_equal(getattr(ours, limit), getattr(theirs, limit))
    for name, body in theirs.tree.bodies.items():
        assert ours.tree.bodies[name].mass == body.mass
        np.testing.assert_allclose(ours.tree.bodies[name].centre, body.centre, atol=1e-12)
        np.testing.assert_allclose(ours.tree.bodies[name].inertia, body.inertia, atol=1e-12)
    np.testing.assert_allclose(ours.tool_pose(READY), theirs.tool_pose(READY), atol=1e-12)


@pytest.mark.parametrize("name", ARMS)
def test_the_chain_agrees_with_pinocchio_on_the_whole_urdf(name):
    robot = samples.robot(name)
    model = pinocchio.buildModelFromXML(robot.urdf)
    data, tool = model.createData(), model.getFrameId(robot.tool)
    column = {joint: model.joints[model.getJointId(joint)].idx_v for joint in model.names[1:]}
    arm = [column[joint] for joint in robot.joint_names]
    for q, v, a in samples.random_joints(robot, 15).reshape(5, 3, -1):
        full = np.zeros((3, model.nv))
        for joint, value in robot.joint_values(q).items():
            full[0, column[joint]] = value
        full[1:, arm] = v, a
        state = pinocchio.integrate(model, pinocchio.neutral(model), full[0])
        pinocchio.framesForwardKinematics(model, data, state)
        np.testing.assert_allclose(robot.tool_pose(q), data.oMf[tool].homogeneous, atol=1e-9)
        for link, pose in robot.link_poses(q).items():
            expected = data.oMf[model.getFrameId(link, pinocchio.BODY)].homogeneous
            np.testing.assert_allclose(pose, expected, atol=1e-9)
        aligned = pinocchio.LOCAL_WORLD_ALIGNED
        jacobian = pinocchio.computeFrameJacobian(model, data, state, tool, aligned)[:, arm]
        np.testing.assert_allclose(robot.jacobian(q), jacobian, atol=1e-9)
        expected = pinocchio.rnea(model, data, state, *full[1:])[arm]
        np.testing.assert_allclose(robot.torques(q, v, a), expected, atol=1e-8)
        extra = robot.torques(q, payload=2.0) - robot.torques(q)
        np.testing.assert_allclose(extra, 2 * 9.81 * jacobian[2], atol=1e-8)


@pytest.mark.parametrize("name", ["six", "xarm7"])
def test_a_link_without_inertia_gains_no_mass_in_pybullet(name):
    robot, client = samples.robot(name), pybullet.connect(pybullet.DIRECT)
    body = load_body(client, robot)
    pybullet.setGravity(0, 0, -9.81, client)
    assert pybullet.getDynamicsInfo(body.id, body.links[robot.tool], client)[0] == 0
    q, a = samples.random_joints(robot, 2)
    rest = [0.0] * len(q)
    torques = pybullet.calculateInverseDynamics(body.id, list(q), rest, list(a), 0, client)
    pybullet.disconnect(client)
    np.testing.assert_allclose(torques, robot.torques(q, a=a), atol=1e-4)


def test_mimic_joints_follow_and_are_not_planned_for():
    robot = samples.robot("gen3")
    assert robot.joint_names == tuple(f"joint_{i}" for i in range(1, 8))
    assert robot.continuous.tolist() == [True, False] * 3 + [True]
    values = robot.gripper.joint_values(0.3)
    assert values["robotiq_85_left_knuckle_joint"] == 0.3
    assert sorted(values.values()) == [-0.3] * 3 + [0.3] * 3
    assert (robot.gripper.open, robot.gripper.closed) == (0.0, 0.8)
    assert robot.gripper.max_width == pytest.approx(0.085, abs=0.001)


def test_a_mimic_obeys_its_multiplier_and_offset():
    tag = '<mimic joint="panda_finger_joint1"'
    text = samples.robot("panda").urdf.replace(tag, f'{tag} multiplier="0.5" offset="0.01"')
    poses = from_text(text).link_poses(READY, 0.02)
    finger = np.linalg.inv(poses["panda_hand"]) @ poses["panda_rightfinger"]
    assert finger[1, 3] == pytest.approx(-0.02)


@pytest.mark.parametrize("name", ["panda", "reference_panda", "fr3", "gen3"])
def test_the_fingers_close_on_the_tool_frame_along_its_y_axis(name):
    robot = samples.robot(name)
    back = np.linalg.inv(robot.chain.tool)
    pads = [k for k in robot.links(robot.gripper.position(0.05)) if k.name in robot.gripper.pads]
    clouds = [np.vstack([hulls(s.moved(back))[0][0] for s in pad.shapes]) for pad in pads]
    low, high = sorted((cloud[cloud[:, 2] > -0.015, 1] for cloud in clouds), key=np.mean)
    assert (low.max(), high.min()) == pytest.approx((-0.025, 0.025), abs=0.001)
    assert robot.gripper.width(robot.gripper.position(0.05)) == pytest.approx(0.05)


def test_two_sliding_fingers_need_no_mimic_tag():
    text = samples.robot("panda").urdf.replace("<mimic ", "<unused ")
    assert from_text(text).gripper.max_width == pytest.approx(0.08)


@pytest.mark.parametrize("name", ["reference_panda", "xarm7", "gen3"])
def test_without_an_srdf_the_arm_and_its_exclusions_are_worked_out(name):
    guided, bare = samples.robot(name), load_robot(samples.files(name, srdf=None))
    assert bare.joint_names == guided.joint_names
    np.testing.assert_allclose(bare.chain.tool, guided.chain.tool, atol=1e-9)
    with make_model("pybullet", bare, ()) as one, make_model("pybullet", guided, ()) as other:
        rows = samples.random_joints(bare, 200)
        hits = np.array([[bool(model.collision(q)) for model in (one, other)] for q in rows])
    assert not (hits[:, 1] & ~hits[:, 0]).any()
    assert 0 < hits[:, 0].mean() < hits[:, 1].mean() + 0.15


def test_a_group_that_includes_the_hand_stops_at_the_wrist():
    robot = load_robot(samples.files("reference_panda", group="arm_and_hand"))
    assert (len(robot.joint_names), robot.tool) == (7, "panda_hand_tcp")


def test_the_default_tool_frame_of_a_bare_flange_is_on_its_face():
    robot = load_robot(RobotFiles(urdf="package://pybullet_data/kuka_iiwa/model.urdf"))
    assert robot.gripper is None
    np.testing.assert_allclose(robot.chain.tool[:3, 3], [0, 0, 0.045], atol=0.001)


def test_a_tool_offset_moves_the_tool_frame():
    plain = samples.robot("six")
    longer = from_text(six_joint_urdf(), tool_offset={"position": [0, 0, 0.1]})
    shift = np.linalg.inv(plain.chain.tool) @ longer.chain.tool
    np.testing.assert_allclose(shift[:3, 3], [0, 0, 0.1], atol=1e-12)
    assert longer.fingerprint == plain.fingerprint != samples.robot("panda").fingerprint


@pytest.mark.parametrize("variable", ["AMENT_PREFIX_PATH", "ROS_PACKAGE_PATH"])
def test_package_meshes_resolve_and_a_missing_one_is_named(tmp_path, monkeypatch, variable):
    share = tmp_path / "my wörk" / "share"
    mesh = share / "other_package" / "base.stl"
    mesh.parent.mkdir(parents=True)
    trimesh.creation.box([200, 200, 100]).export(mesh)
    monkeypatch.setenv(variable, str(share if variable == "ROS_PACKAGE_PATH" else share.parent))
    tag = '<mesh filename="package://other_package/base.stl" scale="1e-3 1e-3 1e-3"/>'
    [base] = from_text(six_joint_urdf(tag)).links()[0].shapes
    np.testing.assert_allclose(np.ptp(hulls(base)[0][0], axis=0), [0.2, 0.2, 0.1])
    mesh.unlink()
    with pytest.raises(InputError, match=r"cannot find package://other_package/base\.stl"):
        from_text(six_joint_urdf(tag))


def test_xacro_named_urdf_with_a_colon_in_a_comment_is_expanded(tmp_path):
    head = """<robot name="six" xmlns:xacro="http://www.ros.org/wiki/xacro">
      <!-- note: this is not YAML -->
      <xacro:arg name="side" default="0.1"/><xacro:include filename="$(find my_arm)/more.xacro"/>"""
    text = six_joint_urdf('<box size="$(arg side) ${2 * half} 0.1"/>')
    folder = tmp_path / "my_arm"
    folder.mkdir()
    text = "\ufeff" + text.replace('<robot name="six">', head)
    (folder / "arm.urdf").write_text(text, encoding="utf-8", newline="\r\n")
    (folder / "more.xacro").write_text(
        '<robot xmlns:xacro="http://www.ros.org/wiki/xacro">'
        '<xacro:property name="half" value="0.2"/></robot>'
    )
    robot = load_robot(RobotFiles(urdf="arm.urdf", xacro_args={"side": 0.3}), folder)
    assert robot.links()[0].shapes[0].size.tolist() == [0.3, 0.4, 0.1]


def test_a_joint_limits_file_with_integers_changes_the_limits(tmp_path):
    path = tmp_path / "joint_limits.yaml"
    path.write_text(
        "joint_limits:\n"
        "  j3: {has_velocity_limits: true, max_velocity: 1, max_acceleration: 3,\n"
        "       min_position: -1, max_position: 9}\n"
        "  j4: {has_velocity_limits: false, max_velocity: 9, max_acceleration: 0}\n"
    )
    robot = from_text(six_joint_urdf(), joint_limits=path)
    assert robot.velocity[2:4].tolist() == [1, 2]
    assert robot.acceleration[2:4].tolist() == [3, 4]
    assert (robot.lower[2], robot.upper[2]) == (-1, 2.5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</robot>", "", "not well-formed XML"),
        ('xyz="0 0 0.3"', 'xyz="0 0 0,3"', "joint j4: xyz='0 0 0,3'"),
        ('xyz="0 0 0.3"', 'xyz="0 0 nan"', "joint j4: xyz"),
        ('xyz="0 0 0.3"', 'xyz="0 0 ${height}"', "xacro cannot expand.*height"),
        ('<parent link="l2"/>', '<parent link="l9"/>', "unknown link .* 'l9'"),
        ('<parent link="l2"/>', '<parent link="l5"/>', "form a loop"),
        ('name="j3"', 'name="j2"', "two joints named 'j2'"),
        ('lower="-2.8" upper="2.8"', "", "j4 has unusable limits"),
        ('<axis xyz="1 0 0"/>', '<mimic joint="j3"/>', "j5 mimics j3"),
        ("collision>", "visual>", "no <collision> shapes"),
        ("<robot ", '<!DOCTYPE r [<!ENTITY a "b">]><robot ', "XML entities"),
    ],
)
def test_a_broken_urdf_is_refused_with_its_cause(old, new, message):
    with pytest.raises(InputError, match=message):
        from_text(six_joint_urdf().replace(old, new))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"group": "leg"}, "unknown group 'leg'; choose from: arm, hand"),
        ({"tool": "tcp"}, "unknown tool link 'tcp'; choose from: .*panda_hand_tcp"),
        ({"tool": "panda_link5"}, "not fixed to the arm's last joint.*panda_link8"),
        ({"group": "arm", "srdf": None}, "needs an srdf"),
    ],
)
def test_a_wrong_name_lists_the_right_ones(keys, message):
    with pytest.raises(InputError, match=message):
        load_robot(samples.files("reference_panda", **keys))


def test_a_start_barely_out_of_bounds_is_clamped_and_one_far_out_is_named():
    robot, q = samples.robot("panda"), READY.copy()
    q[3] = robot.upper[3] + 1e-4
    assert robot.within_limits(q)[3] == robot.upper[3]
    q[3] = 0.23
    with pytest.raises(InputError, match=r"panda_joint4 is 0\.23, .* -3\.0718 to -0\.0698"):
        robot.within_limits(q)


def test_a_robot_survives_its_own_urdf_and_pickling():
    robot = samples.robot("gen3")
    torques = robot.torques(READY)
    for again in (from_text(robot.urdf), pickle.loads(pickle.dumps(robot))):
        assert again.tool == robot.tool
        np.testing.assert_allclose(again.torques(READY), torques)
