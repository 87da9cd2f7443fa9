"""Programs written to the first release's manual keep working. Nothing here may be adapted."""

import inspect
import runpy
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import cmax_ros

EXAMPLES = Path(__file__).parents[1] / "examples"
NAMES = {
    "arm.exact.model": "ExactModel",
    "arm.explanations.hypothesis": "Hypothesis",
    "arm.lattice_router": "LatticeRouter",
    "arm.routing": "Router",
    "arm.transition": "Transition",
    "compiled": "kernel",
    "execution.driver": "Driver GoalState Reading",
    "execution.observer": "Observer",
    "planning": "AdaptiveCmaxPP Cmax CmaxPP Rtaa",
    "planning.explanation": "Explanation",
    "planning.model": "Model",
    "planning.schedules": "exponential",
    "planning.toms": "evaluate",
}


@pytest.mark.parametrize("module", NAMES)
def test_each_name_is_where_it_was(module):
    assert all(hasattr(import_module(f"cmax_ros.{module}"), name) for name in NAMES[module].split())


def test_the_task_loop_and_the_world():
    from cmax_ros.arm.scenario import load_scenario
    from cmax_ros.execution.task_settings import TaskSettings
    from cmax_ros.sim.run import simulated_task

    scenario = load_scenario("hidden_1")
    with simulated_task(scenario, TaskSettings(speed=0.5)) as (task, world):
        report = task.pick_place(cycles=2)
        assert report.success and task.move_to(scenario.start).success
        assert len(world.placements) == 2 and world.peak_contact_force > 0


def test_a_driver_of_five_methods():
    from cmax_ros.arm.scenario import load_scenario
    from cmax_ros.execution.driver import GoalState, Reading
    from cmax_ros.execution.executor import Executor
    from cmax_ros.execution.task import Task
    from cmax_ros.execution.task_settings import TaskSettings

    scenario = load_scenario("accurate_1")
    cell = scenario.cell

    class Kinematic:
        time, progress, path, positions, width = 0.0, 0.0, None, scenario.start, 0.08

        def read(self):
            self.time, self.progress = self.time + 0.01, self.progress + 0.01
            goal = GoalState.IDLE
            if (path := self.path) is not None:
                assert path.velocities.shape == path.positions.shape
                columns = [np.interp(self.progress, path.times, each) for each in path.positions.T]
                self.positions = np.array(columns)
                goal = GoalState.ACTIVE if self.progress < path.duration else GoalState.SUCCEEDED
            return Reading(self.time, self.positions, None, self.width, goal, self.progress)

        def send(self, trajectory):
            self.path, self.progress = trajectory, 0.0

        def stop(self):
            self.path = None

        def grip(self, width):
            self.width = max(width, cell.part.size[1])

        def recover(self):
            pytest.fail("nothing went wrong")

    driver = Kinematic()
    task = Task(cell, Executor(driver, cell.robot), TaskSettings(speed=0.5, seed=7))
    report = task.pick_place(cycles=2, pick=cell.pick)
    assert report.success and [cycle.failed_motions for cycle in report.cycles] == [0, 0]
    assert task.move_to(scenario.start).success
    assert driver.positions == pytest.approx(scenario.start)


def test_an_explanation_of_ones_own():
    from cmax_ros.arm.diagnosis import Diagnosis
    from cmax_ros.arm.explanations import Hypothesis
    from cmax_ros.arm.scenario import load_scenario
    from cmax_ros.sim.run import run_scenario

    class Below(Hypothesis):
        def __init__(self, limit):
            self.limit = limit
            self.diagnosis = Diagnosis("jam", f"joint 1 jams at {limit:.2f} rad", "panda_joint1")

        def risk(self, path, load):
            return float(path[:, 0].min() < self.limit + 0.05)

    class Jam:
        def plausibility(self, failure, successes):
            return float(failure.miss.joint == 0)

        def explain(self, failures, successes):
            return Below(max(failure.miss.measured[0] for failure in failures))

    report = run_scenario(load_scenario("jam"), cycles=2, explanations=[Jam()])
    assert report.success and "joint 1 jams" in report.diagnosis[0].text


def test_the_browser_view():
    pytest.importorskip("viser")
    from cmax_ros.arm.scenario import load_scenario
    from cmax_ros.sim.run import run_scenario
    from cmax_ros.view.browser import BrowserView

    scenario = load_scenario("accurate_1")
    with BrowserView(scenario.cell, scenario.start) as view:
        assert view.url.startswith("http://")
        assert run_scenario(scenario, cycles=1, observers=[view]).success
        inspect.signature(view.linger).bind()  # it waits for a person


def test_the_checker_and_the_sampler():
    from cmax_ros.arm.collision.checker import Checker
    from cmax_ros.arm.collision.sampler import find_route
    from cmax_ros.arm.ik import solutions
    from cmax_ros.arm.scenario import load_scenario

    scenario = load_scenario("accurate_1")
    cell = scenario.cell
    checker = Checker(cell.robot, cell.obstacles, clearance=0.01)
    path = find_route(checker, scenario.start[None], solutions(cell.robot, cell.pick))
    assert cell.robot.tool_pose(path[-1]) == pytest.approx(cell.pick, abs=1e-3)


def test_an_agent_on_a_model_of_ones_own(capsys):
    from cmax_ros.planning import Cmax

    class Line:
        def actions(self, state):
            return [-1, 1]

        def successor(self, state, action):
            return min(max(state + action, 0), 5)

        def cost(self, state, action):
            return 1.0

        def is_goal(self, state):
            return state == 5

        def heuristic(self, state):
            return 5.0 - state

    model, state, steps = Line(), 0, 0
    agent = Cmax(model, expansions=100)
    while not model.is_goal(state):
        action = agent.act(state)
        observed = model.successor(state, action)
        agent.observe(state, action, observed)
        state, steps = observed, steps + 1
    agent.finish_repetition()
    assert steps == 5
    runpy.run_path(str(EXAMPLES / "own_model.py"), run_name="__main__")
    assert "Cmax" in capsys.readouterr().out


def test_the_client_takes_the_same_calls():
    """test/ros/test_simulated_cell.py runs examples/client.py against the nodes."""
    pytest.importorskip("rclpy")
    from cmax_ros.ros.client import Client, Goal, Target, connect

    inspect.signature(connect).bind("/cmax")
    place = Target((0.41, -0.32, 0.12), yaw=0.3)
    inspect.signature(Client.pick_place).bind(None, cycles=2, place=place)
    assert {"pick", "place", "move_to", "resume", "forget"} <= vars(Client).keys()
    assert {"feedback", "poll", "cancel", "result"} <= vars(Goal).keys()


def test_the_top_level_names_load_only_when_used():
    assert all(getattr(cmax_ros, name).__name__ == name for name in cmax_ros.__all__)
    assert not hasattr(cmax_ros, "Insight")
    code = "import sys, cmax_ros.cli; sys.exit(bool({'numpy', 'numba'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
