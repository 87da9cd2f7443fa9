"""Every way in which a goal can end."""

from dataclasses import replace

import numpy as np
import pytest
from arms import load
from cells import Recorder, failures, run_in, task_in

from cmax_ros.arm.geometry.poses import tool_down
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.errors import Failure, InputError, TaskError
from cmax_ros.execution.memory import Memory
from cmax_ros.sim.truth import hidden_shapes, read_truth

BURIED = {  # too high above the place to pass for a part that occupies it
    "hidden_obstacles": [{"name": "lid", "size": [0.3, 0.3, 0.02], "position": [0.36, 0.4, 0.3]}]
}


def test_the_same_seed_gives_the_same_run():
    first, second = (run_in("hidden_1", settings={"seed": 5}).cycles[0] for _ in range(2))
    assert first.failed_motions > 0 and np.array_equal(first.carry_path, second.carry_path)


@pytest.mark.parametrize(
    ("truth", "cause", "code"),
    [
        ({"object_mass": 40}, "overload", Failure.BUDGET_SPENT),
        (BURIED, "obstacle", Failure.NO_ROUTE),
    ],
)
def test_an_impossible_job_ends_with_its_cause(truth, cause, code):
    report = run_in("accurate_2", truth=truth, settings={"max_failures": 5})
    assert not report.success and report.error_code == code
    assert (failures(report) == [5]) == (code == Failure.BUDGET_SPENT)
    assert report.diagnosis[0].cause == cause and report.diagnosis[0].text in report.error


def test_a_real_arm_retests_a_known_failure_only_after_resume():
    recorder, settings = Recorder(), {"real": True, "wait_for_resume": True}
    with task_in("accurate_2", {"object_mass": 40}, settings, observers=[recorder]) as (task, _):
        seen = []

        def answer():
            seen.append(len(task.incorrect))
            (task.resume if len(seen) == 1 else task.cancel)()

        recorder.hooks["paused"] = answer
        report = task.pick_place()
    assert [fault.failure for fault in recorder.pauses] == [Failure.NO_ROUTE] * 2
    assert report.error_code == Failure.CANCELLED and failures(report) == [seen[0] + 1]


def test_a_reflex_waits_for_resume_and_then_takes_another_route():
    recorder, reflex = Recorder(), {"quirks": {"reflex": True}}
    with task_in("hidden_2", reflex, {"wait_for_resume": True}, observers=[recorder]) as (task, _):
        assert not task.resume()
        recorder.hooks["paused"] = task.resume
        report = task.pick_place()
    assert report.success and len(recorder.pauses) == failures(report)[0] > 0
    assert recorder.pauses[0].failure == Failure.REFLEX


def test_a_real_arm_stops_under_a_load_above_its_rating():
    report = run_in("heavy_4", settings={"real": True, "rated_payload": 3.0})
    assert report.error_code == Failure.OVER_PAYLOAD and failures(report) == [0]
    assert run_in("weak_2", settings={"real": True, "rated_payload": 3.0}).success


@pytest.mark.parametrize("phase", ["reach", "grasp", "carry", "place", "withdraw"])
def test_a_cancelled_cycle_keeps_its_part_and_can_be_taken_up_again(phase):
    recorder = Recorder()
    with task_in("accurate_1", observers=[recorder]) as (task, world):
        recorder.hooks[phase] = task.cancel
        assert task.pick_place().error_code == Failure.CANCELLED
        assert task.pick_place().success
        placed = np.array(world.placements)
    assert len(placed) == 1 + (phase == "withdraw")
    assert np.abs(placed[:, :3, 3] - load("accurate_1").cell.place[:3, 3]).max() < 0.005


def test_a_second_goal_is_refused_while_one_runs():
    recorder = Recorder()
    with task_in("accurate_1", observers=[recorder]) as (task, _):

        def intrude():
            with pytest.raises(TaskError, match="a goal is running"):
                task.move_to(load("accurate_1").start)

        recorder.hooks["carry"] = intrude
        assert task.pick_place().success and not recorder.hooks


def test_pick_move_and_place_as_separate_goals():
    scenario, elsewhere = load("accurate_1"), tool_down([0.4, 0.0, 0.7], 0.3)
    with task_in("accurate_1") as (task, world):
        assert task.pick_place(place_only=True).error_code == Failure.INVALID_GOAL
        assert task.pick_place(pick_only=True).success
        assert task.move_to(elsewhere).success
        assert world.part_pose()[:3, 3] == pytest.approx(elsewhere[:3, 3], abs=0.005)
        assert task.pick_place(place_only=True).success
        assert world.placements[0][:3, 3] == pytest.approx(scenario.cell.place[:3, 3], abs=0.005)


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({"cycles": 0}, "cycles must be"),
        ({"place": tool_down([2.0, 0.0, 0.2], 0.0)}, "place pose .* is unreachable"),
        ({"pick": tool_down([0.54, 0.0, 0.4], 0.0)}, "pick pose .* is blocked: .*divider"),
        ({"part": Part((0.2, 0.2, 0.06), 0.1)}, "fingers open only"),
    ],
)
def test_a_bad_goal_is_refused_before_anything_moves(goal, message):
    with task_in("accurate_2") as (task, world):
        with pytest.raises(InputError, match=message):
            task.pick_place(**goal)
        assert world.time < 0.5 and task.move_to(load("accurate_2").start + 0.1).success


def test_a_grasp_on_nothing_ends_the_task_with_open_fingers():
    with task_in("accurate_1") as (task, _):
        report = task.pick_place(pick=tool_down([0.3, 0.2, 0.55], 0.0))
        assert report.error_code == Failure.GRASP_FAILED
        assert task.pick_place().success


def test_the_tool_is_corrected_before_it_grasps_and_releases():
    with task_in("accurate_1", {"quirks": {"tracking_error": 0.03}}) as (task, world):
        report = task.pick_place()
        error = world.placements[0][:3, 3] - load("accurate_1").cell.place[:3, 3]
    assert report.success and np.linalg.norm(error) < 0.006


def test_an_obstacle_added_to_the_scene_accounts_for_its_misses():
    scenario = load("hidden_2")
    with task_in("hidden_2") as (task, _):
        assert sum(failures(task.pick_place())) == len(task.incorrect) > 0
        task.set_obstacles(scenario.cell.obstacles + hidden_shapes(scenario, read_truth(scenario)))
        report = task.pick_place()
        assert report.success and failures(report) == [0]
        assert task.incorrect == [] and report.diagnosis == []


def test_what_was_learned_carries_over_to_a_new_goal_until_it_is_forgotten(tmp_path):
    cell = load("stuck_2").cell
    shifted = replace(cell, place=tool_down(cell.place[:3, 3] + [0.03, -0.03, 0.0], 0.4))
    with (
        Memory(tmp_path / "memory.sqlite", cell.robot) as memory,
        task_in("stuck_2", memory=memory) as (task, _),
    ):
        assert failures(task.pick_place()) == [1]
        assert failures(task.pick_place(place=shifted.place)) == [0]
        assert task.forget() > 0 and memory.load() == task.incorrect == []
        assert failures(task.pick_place()) == [1]


@pytest.mark.parametrize("agent", ["acmaxpp", "cmax"])
def test_the_thesis_agents_finish_a_heavy_carry_and_learn(agent):
    report = run_in("heavy_4", 3, settings={"agent": agent, "max_failures": 200})
    assert report.success and failures(report)[0] > failures(report)[-1]


def test_a_part_that_was_taken_from_the_hand_is_not_placed():
    recorder = Recorder()
    with task_in("accurate_1", observers=[recorder]) as (task, world):
        recorder.hooks["carry"] = task.cancel
        task.pick_place()
        task._arm.release()
        assert task.pick_place(place_only=True).error_code == Failure.INVALID_GOAL
        assert len(world.placements) == 0


def test_a_part_too_heavy_to_lift_is_left_on_its_stand_by_the_next_goal():
    scenario = load("accurate_2")
    with task_in("accurate_2", {"object_mass": 40}, {"max_failures": 1}) as (task, world):
        assert task.pick_place().error_code == Failure.BUDGET_SPENT
        assert failures(task.move_to(scenario.start)) == [0]
        assert world.part_pose()[:3, 3] == pytest.approx(scenario.cell.pick[:3, 3], abs=0.01)


def test_an_overweight_part_can_only_be_put_back():
    with task_in("heavy_4", settings={"real": True, "rated_payload": 3.0}) as (task, _):
        assert [task.pick_place().error_code for _ in range(2)] == [Failure.OVER_PAYLOAD] * 2
        assert task.pick_place(place=load("heavy_4").cell.pick, place_only=True).success


def test_a_scene_that_changes_during_a_cycle_is_heeded_in_it():
    scenario, recorder = load("hidden_2"), Recorder()
    known = scenario.cell.obstacles + hidden_shapes(scenario, read_truth(scenario))
    with task_in("hidden_2", observers=[recorder]) as (task, _):
        recorder.hooks["carry"] = lambda: task.set_obstacles(known)
        report = task.pick_place()
    assert report.success and failures(report) == [0]


def test_a_bounded_joint_makes_a_whole_turn_when_asked():
    pytest.importorskip("example_robot_data")
    start = load("xarm7").start
    with task_in("xarm7") as (task, world):
        for angle in (-3.0, -3.0 + 2 * np.pi):
            assert task.move_to(np.append(start[:6], angle)).success
            assert world.motors.sense()[0][6] == pytest.approx(angle, abs=0.01)
