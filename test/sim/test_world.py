"""The simulator's physics, against the robot model's own equations."""

import numpy as np
import pytest
from arms import above, rig

from cmax_ros.errors import InputError
from cmax_ros.sim.controller import Tolerances


def wait(r, seconds):
    return [r.driver.read() for _ in range(round(seconds / r.driver.controller.period))][-1]


def test_a_heavy_part_is_held_rigidly_and_weighs_what_it_should():
    with rig("heavy_4", over_part=True, object_mass=6.8) as r:
        r.pick(mass=6.8)
        r.go(r.turned(j1=0.8), load=r.cell.part, mass=6.8)
        reading = wait(r, 0.3)
        tool = r.robot.tool_pose(reading.positions)
        np.testing.assert_allclose(r.world.part_pose(), tool, atol=2e-3)
    expected = r.robot.torques(reading.positions, payload=6.8)
    np.testing.assert_allclose(reading.efforts, expected, atol=0.1)


def test_a_weak_joint_gives_no_more_than_its_limit():
    with rig(effort_limits={"panda_joint6": 0.5}) as r:
        reading = r.driver.read()
    assert abs(reading.efforts[5]) == pytest.approx(0.5, abs=1e-3)
    assert reading.positions[5] < r.start[5] - 0.05


def test_a_motor_pushes_against_its_brake_up_to_its_limit():
    with rig(stuck_joints=["panda_joint6"]) as r:
        r.driver.send(r.motion(r.turned(j6=0.5, j1=0.5)).trajectory)
        reading = wait(r, 1)
    np.testing.assert_allclose(reading.positions - r.start, 0.5 * np.eye(7)[0], atol=1e-4)
    assert reading.efforts[5] == 12


def test_a_cable_pulls_like_a_spring():
    anchor = np.array([0.0, 0.5, 1.2])
    with rig(cable={"anchor": anchor.tolist(), "stiffness": 40, "length": 0.3}) as r:
        efforts = r.driver.read().efforts
    wrist = r.robot.frames(r.start)[-1, :3, 3]
    way = anchor - wrist
    force = 40 * (np.linalg.norm(way) - 0.3) * way / np.linalg.norm(way)
    about_base = np.cross(wrist, force)[2]
    assert efforts[0] == pytest.approx(-about_base, rel=0.01)


def test_a_compliant_arm_sags_by_the_undeclared_torque_over_the_gain():
    with rig(over_part=True, compliant=True, object_mass=3.1) as r:
        r.line(r.cell.pick, speed=0.3)
        assert np.abs(wait(r, 0.5).positions - r.driver.controller.desired).max() < 1e-3
        r.arm.grasp(r.cell.part)
        r.line(r.cell.pick, 0.1, load=r.cell.part, touches=True, speed=0.3)
        q = wait(r, 1).positions
        sag = r.driver.controller.desired - q
    undeclared = r.robot.torques(q, payload=3.0) - r.robot.torques(q)
    np.testing.assert_allclose(sag, undeclared / [600, 600, 600, 600, 250, 150, 50], atol=1e-3)


def test_a_part_released_in_the_air_falls_and_another_is_fed():
    with rig(over_part=True) as r:
        r.pick()
        r.go(r.turned(j1=0.8), load=r.cell.part)
        r.arm.release()
        wait(r, 1.5)
        [fallen] = r.world.placements
        assert fallen[2, 3] < 0.05
        np.testing.assert_allclose(r.world.part_pose(), r.cell.pick, atol=1e-3)


def test_a_part_set_back_down_stays():
    with rig(over_part=True) as r:
        r.pick()
        r.line(r.cell.pick, load=r.cell.part, touches=True, speed=0.5)
        r.arm.release()
        r.line(r.cell.pick, 0.1)
        wait(r, 0.2)
        assert not r.world.placements
        assert not r.pick().missed


def test_fingers_that_close_above_the_part_do_not_take_it():
    with rig(over_part=True) as r:
        r.line(above(r.cell.pick, 0.05))
        r.arm.grasp(r.cell.part)
        assert not r.world.feeder.held


def test_a_run_repeats_from_its_seed():
    def trace(seed):
        quirks = {"noise": 0.005, "tracking_error": 0.01}
        with rig("heavy_4", over_part=True, object_mass=6.8, quirks=quirks, seed=seed) as r:
            r.pick()
            return r.go(r.turned(j6=0.9), load=r.cell.part).trace[-30:]

    np.testing.assert_array_equal(trace(1), trace(1))
    assert not np.array_equal(trace(1), trace(2))


@pytest.mark.parametrize(
    ("tolerances", "goal", "code"),
    [
        (None, "SUCCEEDED", 0),
        (Tolerances(path=0.1), "OUT_OF_TOLERANCE", -4),
        (Tolerances(goal=0.01), "ACTIVE", 0),
        (Tolerances(goal=0.01, goal_time=0.2), "OUT_OF_TOLERANCE", -5),
    ],
)
def test_a_blocked_goal_ends_as_under_ros2_control(tolerances, goal, code):
    with rig(stuck_joints=["panda_joint1"]) as r:
        controller = r.driver.controller
        assert controller.follow(np.array([0.5]), r.turned(j1=0.5)[None], None, tolerances) is None
        wait(r, 1)
    assert (controller.goal.name, controller.error_code) == (goal, code)


@pytest.mark.parametrize(
    ("truth", "cause"),
    [
        ({"object_weight": 3}, "unknown key 'object_weight'.*object_mass"),
        ({"object_mass": True}, "object_mass"),
        ({"object_mass": float("nan")}, "object_mass"),
        ({"effort_limits": {"wrist": 3}}, "effort_limits.*'wrist'.*panda_joint7"),
        ({"stuck_joints": ["joint6"]}, "stuck_joints.*'joint6'"),
        ({"jams": [{"joint": "panda_joint1", "range": [1]}]}, "range"),
        ({"hidden_obstacles": [{"size": [1, 1, 1]}]}, r"hidden_obstacles\[0\].*position"),
        ({"quirks": "ur5"}, "quirks.*'ur5'.*fr3"),
        ({"quirks": {"noise": True}}, "noise"),
        ({"arm": "wobbly"}, "arm.*geared"),
        ({"arm": {"frictoin": 1}}, "unknown key 'arm.frictoin'.*friction"),
        ({"arm": {"gains": [100, 200]}}, "arm.gains.*7 joints, not 2"),
        ({"arm": {"rotor": -1}}, "arm.rotor"),
    ],
)
def test_a_bad_simulation_section_is_refused_by_key(truth, cause):
    with pytest.raises(InputError, match=cause), rig(**truth):
        pass
