"""What a task makes of a real driver's speed scaling, reflexes and limits."""

import threading
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
import pytest
from arms import load
from cells import Recorder, failures, task_in

from cmax_ros.arm.geometry.poses import tool_down
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.unified.agent import Unified
from cmax_ros.errors import Failure
from cmax_ros.execution.driver import GoalState
from cmax_ros.execution.executor import Executor
from cmax_ros.execution.executor_settings import ExecutorSettings
from cmax_ros.execution.task import Task
from cmax_ros.execution.task_settings import TaskSettings
from cmax_ros.sim import simulate


@contextmanager
def on_driver(truth, xi=0.05, observers=(), **settings):
    scenario = replace(load("accurate_1"), simulation=truth)
    with simulate(scenario, 0) as driver:
        arm = Executor(driver, scenario.cell.robot, ExecutorSettings(xi=xi))
        task = Task(scenario.cell, arm, TaskSettings(**settings), observers=observers)
        with closing(task):
            yield task, driver


def test_d3_an_arm_that_was_parked_elsewhere_during_a_descent_comes_back_by_a_route():
    recorder, scenario = Recorder(), load("accurate_1")
    with on_driver({}, observers=[recorder], wait_for_resume=True) as (task, driver):
        read, commands = driver.read, []

        def take_over():
            reading = read()
            if not commands and "grasp" not in recorder.hooks and reading.progress > 0.3:
                commands.append(driver.controller.steer(np.array([3.0]), scenario.start[None]))
            return replace(reading, foreign_commands=len(commands))

        def resume_once_parked():
            while np.abs(read().positions - scenario.start).max() > 1e-3:
                pass
            task.resume()

        driver.read = take_over
        recorder.hooks |= {"grasp": read, "paused": resume_once_parked}
        report = task.pick_place()
    assert report.success and failures(report) == [0] and len(recorder.pauses) == 1
    taken = next(index for index, (_, outcome) in enumerate(recorder.motions) if outcome.fault)
    back = scenario.cell.robot.tool_pose(recorder.motions[taken + 1][0].waypoints[-1])
    assert back[2, 3] == pytest.approx(scenario.cell.pick[2, 3] + 0.1, abs=0.002)


def test_d4_a_repeated_move_under_speed_scaling_ends_on_target():
    start = load("accurate_1").start
    with on_driver({"quirks": {"speed_scaling": 0.5}}) as (task, driver):
        for goal in [start + 0.5, start] * 3:
            assert task.move_to(goal).success
            assert np.abs(driver.world.motors.sense()[0] - goal).max() < 1e-3


def test_d14_a_part_declared_above_the_rating_is_refused_before_anything_moves():
    settings = {"real": True, "rated_payload": 3.0}
    with on_driver({"quirks": {"efforts": "none"}}, **settings) as (task, driver):
        driver.send = driver.grip = lambda _: pytest.fail("the arm was commanded")
        report = task.pick_place(part=Part(load("accurate_1").cell.part.size, 5.0))
    assert report.error_code == Failure.OVER_PAYLOAD and "declared as 5.0 kg" in report.error


def test_d15_a_miss_during_a_correction_never_passes_for_arrival():
    goal, robot = tool_down([0.45, 0.1, 0.55], 0.2), load("accurate_1").cell.robot
    with on_driver({"quirks": {"tracking_error": 0.02}}) as (task, driver):
        send, knocks = driver.send, []

        def knock_first_nudge(path):
            """Have the arm go 0.08 rad astray in its first correction, and stay 0.04 rad off."""
            if not knocks and np.ptp(path.positions, axis=0).max() < 0.046:
                knocks.append(driver.controller.hardware.steady_error)
                knocks[0][0] *= 2
                drift = np.outer(path.times / path.duration, 2 * knocks[0] * np.eye(7)[0])
                path = replace(path, positions=path.positions + drift)
            send(path)

        driver.send = knock_first_nudge
        report = task.move_to(goal)
        tool = robot.tool_pose(driver.world.motors.sense()[0])
    assert report.success and np.linalg.norm(tool[:3, 3] - goal[:3, 3]) < 0.005
    assert failures(report) == [1] == [len(task.incorrect)]


def test_d16_the_arm_is_watched_while_the_next_motion_is_planned(monkeypatch):
    with on_driver({}) as (task, driver):
        assert task.pick_place().success
        read, route, watched = driver.read, Unified.route, threading.Event()
        moving, unwatched = [], []

        def note():
            reading = read()
            moving[:] = [True] * (reading.goal is GoalState.ACTIVE)
            watched.set()
            return reading

        def plan_slowly(agent, query):
            if threading.current_thread() is not threading.main_thread() or moving:
                unwatched.append(not watched.wait(20))
            return route(agent, query)

        send = driver.send
        driver.read = note
        driver.send = lambda path: (watched.clear(), moving.append(True), send(path))
        monkeypatch.setattr(Unified, "route", plan_slowly)
        assert task.pick_place().success
    assert unwatched == [False]


def test_d17_learned_offsets_stay_within_half_of_xi():
    start, sent = load("accurate_1").start, []
    with on_driver({"quirks": {"tracking_error": 0.015}}, xi=0.02) as (task, driver):
        send = driver.send
        driver.send = lambda path: (sent.append(path.positions[-1]), send(path))
        goals = [start + 0.3, start] * 4
        assert all(task.move_to(goal, speed=0.5).success for goal in goals)  # ξ has little to spare
    assert 0.005 < np.abs(np.array(sent) - goals).max() <= 0.01 + 1e-9


def test_d19_a_part_that_was_placed_counts_though_the_withdrawal_is_cancelled():
    recorder = Recorder()
    with task_in("accurate_1", observers=[recorder]) as (task, world):
        recorder.hooks["withdraw"] = task.cancel
        report = task.pick_place(3)
        assert task.move_to(load("accurate_1").start).success
    assert report.error_code == Failure.CANCELLED and not report.success
    assert [cycle.success for cycle in report.cycles] == [True] * len(world.placements) == [True]
