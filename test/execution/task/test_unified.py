"""The unified agent, in physics."""

from dataclasses import replace

import numpy as np
import pytest
from arms import load
from cells import Recorder, failures, run_in, task_in

from cmax_ros.arm.diagnosis import Diagnosis
from cmax_ros.arm.explanations import Hypothesis
from cmax_ros.arm.geometry.joint_paths import length
from cmax_ros.bench.cells.adverse import FEEDBACK
from cmax_ros.bench.cells.summary import KNOWN_TRAVEL
from cmax_ros.execution.memory import Memory
from cmax_ros.sim.run import run_scenario


@pytest.mark.parametrize(
    ("name", "cause", "joint"),
    [
        ("heavy_4", "overload", "panda_joint6"),
        ("weak_2", "overload", "panda_joint6"),
        ("stuck_2", "stuck_joint", "panda_joint1"),
        ("hidden_2", "obstacle", None),
    ],
)
def test_each_fault_is_named_and_not_met_again_even_after_a_restart(name, cause, joint, tmp_path):
    cell = load(name).cell
    with Memory(tmp_path / "memory.sqlite", cell.robot) as memory:
        with task_in(name, memory=memory) as (task, world):
            report = task.pick_place(3)
            placed = np.array(world.placements)
        again = run_in(name, 2, memory=memory)
    assert report.success and failures(report) == [int("heavy" not in name), 0, 0]
    assert (report.diagnosis[0].cause, report.diagnosis[0].joint) == (cause, joint)
    assert len(placed) == 3 and np.abs(placed[:, :3, 3] - cell.place[:3, 3]).max() < 0.005
    assert length(report.cycles[-1].carry_path) < 1.2 * KNOWN_TRAVEL[name]
    assert again.success and failures(again) == [0, 0]


def test_an_overload_on_the_direct_route_is_bounded_without_efforts_and_spares_the_empty_arm():
    """An undeclared mass saturates a joint, and a tucked route works."""
    with task_in("heavy_4", {"quirks": {"efforts": "none"}}) as (task, _):
        report = task.pick_place(2)
        [failure] = task.incorrect
        assert task.move_to(failure.start).success
        unloaded = task.move_to(failure.miss.commanded)
    low, high = (float(word) for word in report.diagnosis[0].text.split()[6:9:2])
    assert low <= 6.8 <= high < 2 * low
    assert unloaded.success and failures(unloaded) == [0] and unloaded.cycles[0].steps == 1


def test_an_accurate_cell_repeats_its_proven_motions_at_full_speed():
    recorder = Recorder()
    report = run_in("accurate_2", 4, observers=[recorder])
    routes = [each for each, _ in recorder.motions if not (each.guard or each.touches)]
    assert failures(report) == [0] * 4 and report.diagnosis == []
    assert all(a is b for a, b in zip(routes[-2:], routes[-4:-2], strict=True))
    assert report.cycles[-1].robot_seconds < 0.8 * report.cycles[0].robot_seconds


@pytest.mark.parametrize("feedback", [name for name in FEEDBACK if "spurious" not in name])
@pytest.mark.parametrize("name", ["heavy_4", "hidden_1", "stuck_1"])
def test_poor_feedback_still_finishes(name, feedback):
    seeds = range(3 if name == "hidden_1" and "noise" in feedback else 1)  # where it lands varies
    reports = [run_in(name, 2, {"quirks": FEEDBACK[feedback]}, {"seed": seed}) for seed in seeds]
    vague = name == "hidden_1" and feedback in ("efforts withheld", "reflex stops")
    touches = 2 if vague else 1  # neither tells well where the panel was touched
    assert all(each.success for each in reports)
    assert np.median([sum(failures(each)) for each in reports]) <= touches


def test_spurious_misses_never_close_the_last_route():
    report = run_in("stuck_3", 2, {"quirks": {"spurious_misses": 0.2}})
    assert report.success and sum(failures(report)) > 2


@pytest.mark.parametrize("fault", ["cable", "jam"])
def test_a_fault_that_no_explanation_describes_still_finishes(fault):
    report = run_in(fault, 2)
    assert report.success and failures(report)[0] > 0


class Beyond(Hypothesis):
    """Joint 1 cannot pass below `limit`."""

    def __init__(self, limit):
        self.limit, self.diagnosis = limit, Diagnosis("jam", "joint 1 jams", "panda_joint1")

    def risk(self, path, load):
        return float(path[:, 0].min() < self.limit + 0.05)


class Jam:
    def plausibility(self, failure, successes):
        return float(failure.miss.joint == 0)

    def explain(self, failures, successes):
        return Beyond(max(failure.miss.measured[0] for failure in failures))


def test_a_users_own_explanation_steers_the_arm():
    report = run_in("jam", 2, explanations=[Jam()])
    assert report.success and failures(report) == [1, 0]
    assert report.diagnosis[0].cause == "jam"


def test_a_wrong_hypothesis_that_forbids_everything_gives_way():
    report = run_in("accurate_1", assumed=[Beyond(10.0)])
    assert report.success and failures(report) == [0]


def test_a_joint_stuck_within_xi_of_its_command_is_found_by_a_probe():
    recorder = Recorder()
    run_in("accurate_1", observers=[recorder])
    above = recorder.motions[0][0].waypoints[-1]
    nearly = above - 0.04 * np.eye(7)[0]
    stuck = replace(load("accurate_1"), start=nearly, simulation={"stuck_joints": ["panda_joint1"]})
    [cycle] = (report := run_scenario(stuck)).cycles
    assert report.diagnosis[0].joint == "panda_joint1"
    assert np.abs(np.subtract(cycle.misses[0].predicted, cycle.misses[0].start)).max() < 0.11


def test_t5_a_wrist_that_sagged_onto_the_scene_is_freed():
    recorder = Recorder()
    # A slow wrist, or one with friction, does not fall; this seed's route is low over the divider.
    brisk = {"speed": 0.35, "unswept_speed": 100.0, "creep_speed": 0.06, "seed": 0}
    report = run_in(
        "heavy_2", 1, {"arm": "perfect", "quirks": {"efforts": "none"}}, brisk, observers=[recorder]
    )
    miss = [outcome.missed for _, outcome in recorder.motions].index(True)
    (_, carry), (freeing, _) = recorder.motions[miss : miss + 2]
    assert report.success and carry.missed and length(freeing.waypoints) == pytest.approx(0.15)
