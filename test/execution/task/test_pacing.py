"""Speed follows knowledge, as measured on the arm."""

import numpy as np
import pytest
from arms import load
from cells import Recorder, task_in

from cmax_ros.arm.geometry.meshes import hulls
from cmax_ros.execution.memory import Memory

TURN = np.eye(7)[0]
START = load("accurate_1").start - 0.4 * np.eye(7)[1]  # above the divider


def speeds(outcome):
    """The measured m/s of the arm's fastest corner, over each 0.1 s."""
    robot = load("accurate_1").cell.robot
    times = np.arange(0, outcome.times[-1], 0.1)
    joints = np.column_stack([np.interp(times, outcome.times, each) for each in outcome.trace.T])
    frames = robot.frames(joints)
    fastest = np.zeros(len(times) - 1)
    for link in (link for link in robot.links() if link.joint >= 0):
        for vertices, _ in (piece for shape in link.shapes for piece in hulls(shape)):
            steps = np.diff(frames[:, link.joint, :3], axis=0) @ np.insert(vertices, 3, 1, axis=1).T
            fastest = np.maximum(fastest, np.linalg.norm(steps, axis=1).max(axis=1) / 0.1)
    return joints[1:], fastest


@pytest.mark.parametrize(("arm", "cap"), [("stiff", 0.25), ("stiff", 0.1), ("soft", 0.25)])
def test_no_point_outruns_the_unswept_speed(arm, cap):
    recorder = Recorder()
    settings = {"speed": 0.3 if arm == "soft" else 1.0, "unswept_speed": cap}
    with task_in("accurate_1", {"arm": arm}, settings, observers=[recorder]) as (task, _):
        assert task.move_to(START + np.array([0.5, 0, 0.2, -0.3, 1.0, 0.2, -1.0])).success
    [(_, outcome)] = recorder.motions
    assert 0.7 * cap < speeds(outcome)[1].max() <= cap


def test_after_a_touch_in_a_plain_turn_the_arm_is_slower_even_far_from_it():
    recorder = Recorder()
    at = load("accurate_1").cell.robot.tool_pose(START + 0.6 * TURN)[:3, 3]
    truth = {"hidden_obstacles": [{"size": [0.02, 0.02, 0.02], "position": at.tolist()}]}
    with task_in("accurate_1", truth, observers=[recorder]) as (task, _):
        assert task.move_to(START).success
        report = task.move_to(START + 2.5 * TURN)
    # The wrist bears the push, and has not moved, but was never told to.
    assert report.success and {each.cause for each in report.diagnosis} == {"obstacle"}
    joints, fastest = speeds(recorder.motions[-1][1])
    assert 0.13 < fastest[joints[:, 0] > 1.5].max() < 0.165


def test_one_motion_is_fast_as_far_as_it_is_swept_even_after_a_restart(tmp_path):
    recorder = Recorder()
    with Memory(tmp_path / "memory.sqlite", load("accurate_1").cell.robot) as memory:
        with task_in("accurate_1", memory=memory) as (task, _):
            assert task.move_to(START).success and task.move_to(START + 1.5 * TURN).success
        with task_in("accurate_1", memory=memory, observers=[recorder]) as (task, _):
            assert task.move_to(START + 0.002).success and task.move_to(START + 2.5 * TURN).success
    joints, fastest = speeds(recorder.motions[-1][1])
    assert fastest[joints[:, 0] < 1.5].max() > 0.6
    assert fastest[joints[:, 0] > 1.55].max() <= 0.25


def test_how_fast_a_soft_arm_can_follow_is_known_after_a_restart(tmp_path):
    truth = {"arm": "soft", "stiffness": 0.5}
    seconds = []
    with Memory(tmp_path / "memory.sqlite", load("accurate_1").cell.robot) as memory:
        for goals in ([1.5, 0, 1.5], [1.5]):
            recorder = Recorder()
            options = {"memory": memory, "observers": [recorder]}
            with task_in("accurate_1", truth, {"unswept_speed": 0.5}, **options) as (task, _):
                assert task.move_to(START, speed=0.3).success
                assert all(task.move_to(START + turn * TURN).success for turn in goals)
            seconds += [motion.trajectory.duration for motion, _ in recorder.motions]
    fast, slowed, after_restart = seconds[2], seconds[3], seconds[-1]
    assert slowed > 1.1 * fast and after_restart == pytest.approx(slowed, rel=0.05)


def test_a_delay_that_may_be_lag_is_run_slowly_until_it_is_seen_not_to_be():
    recorder = Recorder()
    truth = {"quirks": {"latency": 0.1}}
    with task_in("accurate_1", truth, {"unswept_speed": 0.5}, observers=[recorder]) as (task, _):
        assert all(task.move_to(START + turn * TURN).success for turn in (0, 1.5, 0, 1.5))
    *_, wary, sure = (motion.trajectory.duration for motion, _ in recorder.motions)
    assert wary > 1.5 * sure
