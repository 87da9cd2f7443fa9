"""Obstacles that the model lacks, found by touch in physics."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from arms import load
from cells import failures, run_in, task_in
from scipy.optimize import lsq_linear

from cmax_ros.arm.diagnosis import Diagnosis
from cmax_ros.arm.explanations import Hypothesis
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.bench.cells.generator import write_cell
from cmax_ros.errors import Failure, InputError
from cmax_ros.execution.task_settings import TaskSettings
from cmax_ros.sim.run import simulated_task
from cmax_ros.sim.truth import hidden_shapes, read_truth

CELLS = Path(__file__).with_name("unseen")


def gap(one, other):
    """The distance in m between two boxes."""
    halves = np.append(one.size, other.size) / 2
    axes = np.hstack([one.pose[:3, :3], -other.pose[:3, :3]])
    return np.linalg.norm(lsq_linear(axes, (other.pose - one.pose)[:3, 3], (-halves, halves)).fun)


SPEEDS = {"stiff": 1.0, "geared": 0.5, "soft": 0.3}
MACHINE = CELLS / "machine_door_shut.yaml"
slow = partial(pytest.param, marks=pytest.mark.slow)


def machine_with(boxes, arm="stiff", seed=0, **settings):
    hidden = [{"size": size, "position": position} for size, position in boxes]
    truth = {"arm": arm, "hidden_obstacles": hidden}
    return task_in(MACHINE, truth, {"speed": SPEEDS[arm], "seed": seed, **settings})


@pytest.mark.parametrize(
    ("name", "arm"),
    [
        ("hidden_bin", "stiff"),
        ("hidden_camera", "geared"),
        ("hidden_ceiling", "soft"),
        ("rail", "stiff"),
    ],
)
def test_each_obstacle_is_reported_where_it_was_touched(name, arm):
    scenario = load(CELLS / f"{name}.yaml")
    with task_in(scenario.path, {"arm": arm}, {"speed": SPEEDS[arm]}) as (task, world):
        report = task.pick_place()
    assert report.success and 1 <= sum(failures(report)) <= 3 and world.peak_contact_force < 140
    assert {each.cause for each in report.diagnosis} == {"obstacle"}
    for each in report.diagnosis:
        box = Shape("", "box", np.array(each.volume.size), np.array(each.volume.pose))
        assert min(gap(box, true) for true in hidden_shapes(scenario, read_truth(scenario))) < 0.03


def test_a_shut_door_ends_the_goal_and_the_next_goal_knocks_again():
    with task_in(MACHINE) as (task, _):
        report = task.pick_place()
        again = task.pick_place(place_only=True)
    assert report.error_code == Failure.NO_ROUTE and sum(failures(report)) <= 5
    assert "walled off" in report.error and "x 0.58" in report.error
    assert "walled off" in again.error and 1 <= sum(failures(again)) <= 2


@pytest.mark.parametrize(
    ("arm", "seed", "x"),
    [
        ("stiff", 3, 0.735),  # between the start of the station's line and the station
        *(slow(arm, *door) for arm in SPEEDS for door in [(7, 0.59), (1, 0.64), (2, 0.7)]),
    ],
)
def test_a_door_anywhere_ends_the_goal_within_five_touches(arm, seed, x):
    door = ([0.02, 0.5, 0.4], [x, 0, 0.64]) if x < 0.72 else ([0.02, 0.5, 0.24], [x, 0, 0.68])
    with machine_with([door], arm, seed) as (task, world):
        report = task.pick_place()
    assert "walled off" in report.error and sum(failures(report)) <= 5
    assert world.peak_contact_force < 140


@pytest.mark.parametrize("arm", ["stiff", slow("geared"), slow("soft")])
def test_the_way_into_a_station_is_changed_for_a_sash(arm):
    with machine_with([([0.02, 0.5, 0.08], [0.59, 0, 0.8])], arm) as (task, _):
        report = task.pick_place(2)
    assert report.success and 1 <= failures(report)[0] <= 5 and failures(report)[1] == 0


@pytest.mark.slow
def test_the_grip_is_changed_for_a_roof_over_the_part():
    with task_in(CELLS / "roof.yaml") as (task, _):
        report = task.pick_place()
    assert report.success and failures(report)[0] >= 1


def doors_apart(width):
    return [([0.02, 0.2, 0.4], [0.59, side * (0.1 + width / 2), 0.64]) for side in (-1, 1)]


@pytest.mark.slow
@pytest.mark.parametrize("arm", SPEEDS)
def test_half_open_doors_are_no_wall(arm):
    with machine_with(doors_apart(0.24), arm) as (task, _):
        report = task.pick_place()
    assert report.success and failures(report)[0] >= 1


@pytest.mark.slow
def test_an_opening_too_narrow_for_the_hand_is_touched_gently():
    with machine_with(doors_apart(0.08)) as (task, world):
        report = task.pick_place()
    assert not report.success and world.peak_contact_force < 140


def test_a_hidden_obstacle_in_the_arm_at_its_start_is_refused():
    door = [0.02, 0.5, 0.4], [0.47, 0, 0.64]
    with (
        pytest.raises(InputError, match=r"starts with panda_link\d \d+ mm inside"),
        machine_with([door]),
    ):
        pass


def test_a_learned_route_keeps_its_time_from_the_third_cycle_and_under_jitter():
    cell = load("hidden_1").cell
    with task_in("hidden_1") as (task, _):
        report = task.pick_place(4)
        cycles = report.cycles[2:]
        for shift in np.random.default_rng(0).uniform(-0.003, 0.003, (2, 2)):
            pick = cell.pick.copy()
            pick[:2, 3] += shift
            cycles += task.pick_place(pick=pick).cycles
    seconds = [cycle.robot_seconds for cycle in cycles]
    assert failures(report) == [1, 0, 0, 0] and max(seconds) < 1.15 * min(seconds)


class Misleading(Hypothesis):
    """Takes every failure from the true explanations, and warns against rising, which helps."""

    diagnosis = Diagnosis("nonsense", "the ceiling is low")

    def plausibility(self, failure, successes):
        return 100.0

    def explain(self, failures, successes):
        return self

    def risk(self, path, load):
        return 0.3 * float(path[:, 1].min() < -0.5)


@pytest.mark.parametrize("seed", [0, *map(slow, range(1, 10))])
def test_the_arm_gets_past_a_drawn_panel_when_every_explanation_is_wrong(tmp_path, seed):
    report = run_in(write_cell(tmp_path, "hidden", seed), explanations=[Misleading()])
    assert report.success and failures(report)[0] >= 1
    assert [each.cause for each in report.diagnosis] == ["nonsense"]


def test_a_can_between_the_fingers_is_no_wall():
    scenario = load("hidden_1")
    goal = np.array([0.0, 0.2, 0.0, -2.0, 0.0, 2.2, 0.785])
    at = scenario.cell.robot.tool_pose(goal)[:3, 3] - [0, 0, 0.02]
    can = {"type": "cylinder", "radius": 0.03, "height": 0.1, "position": at.tolist()}
    start = goal - 0.25 * np.eye(7)[0]
    scenario = replace(scenario, start=start, simulation={"hidden_obstacles": [can]})
    with simulated_task(scenario, TaskSettings(max_failures=60)) as (task, _):
        report = task.move_to(goal)
    assert report.success and failures(report)[0] >= 1


def test_a_wrist_that_only_bears_a_push_as_the_base_turns_is_not_called_stuck():
    scenario = load("accurate_1")
    goal = scenario.start + 1.2 * np.eye(7)[0]
    tool = scenario.cell.robot.tool_pose((scenario.start + goal) / 2)[:3, 3]
    post = {"name": "post", "size": [0.05, 0.05, 0.05], "position": tool.tolist()}
    with task_in("accurate_1", {"hidden_obstacles": [post]}) as (task, _):
        report = task.move_to(goal)
    assert report.success and [each.cause for each in report.diagnosis] == ["obstacle"]
