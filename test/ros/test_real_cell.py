"""The planner and executor nodes with a driver that they take for real."""

import signal
from contextlib import contextmanager

import numpy as np
import pytest
from arm_samples import robot
from mock_arm import PROFILE, blocked, mock_arm
from ros_cell import LONG, cell, write_yaml
from std_msgs.msg import String

from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.memory import Memory, default_path
from cmax_ros.execution.profile import Profile, load_profile
from cmax_ros.ros.client import Client
from cmax_ros.ros.executor.driver import RosDriver, connect
from cmax_ros.ros.port import LATCHED
from cmax_ros.ros.settings import ExecutorParameters

HOME = np.array([0.0, -0.4, 0.0, -2.0, 0.0, 1.6, 0.785])
FAR = HOME + 2.0 * np.eye(7)[6]
LENIENT = {"feedback_timeout": 2.0, "peer_timeout": 2.0}  # tests share their computer


@contextmanager
def real_cell(folder, speed=0.3, urdf=None, **arguments):
    driver = write_yaml(folder / "driver.yaml", PROFILE | {"speed": speed})
    with mock_arm(robot("panda"), HOME) as arm:
        if urdf:
            arm.node.create_publisher(String, "robot_description", LATCHED).publish(
                String(data=urdf)
            )
        with cell(LENIENT, scenario="accurate_1", driver=driver, **arguments) as seen:
            yield seen, arm


def test_a_real_arm_waits_for_a_goal_and_remembers_by_default(tmp_path):
    with real_cell(tmp_path, cycles=3) as (seen, arm):
        seen.until(lambda: seen.status("planner") == "waiting for a goal")
        refused = Client(seen.port, simulation_only=True)
        assert refused.wait_until_ready(60)
        assert "real arm" in refused.pick_place().result().error
        assert set(seen.nodes) == {"planner", "executor"} and not arm.goals and not arm.grips

        assert seen.client.pick_place().result(LONG).success
        fastest = max(np.abs(p.velocities).max() for g in arm.goals for p in g.trajectory.points)
        assert fastest <= 1.1 * 0.3 * robot("panda").velocity.max()
    with Memory(default_path(robot("panda")), robot("panda"), real=True) as memory:
        assert memory.load()


@pytest.mark.parametrize(
    ("victim", "number"),
    [
        ("planner", signal.SIGKILL),
        ("executor", signal.SIGKILL),
        ("planner", signal.SIGINT),
        ("executor", signal.SIGINT),
    ],
)
def test_the_end_of_either_node_stops_the_arm_and_keeps_the_grip(tmp_path, victim, number):
    with real_cell(tmp_path, speed=0.05) as (seen, arm):
        goal = seen.client.move_to(FAR)
        seen.until(lambda: arm.positions[6] > HOME[6] + 0.02)
        seen.nodes[victim].send_signal(number)
        seen.until(lambda: arm.cancels and not arm.moving)
        assert arm.positions[6] < FAR[6] - 0.5 and not arm.grips
        if number == signal.SIGINT:
            assert goal.result(60).error_code == Failure.CANCELLED
        elif victim == "executor":
            assert goal.result(60).error_code == Failure.EXECUTOR_LOST
            seen.until(lambda: "executor node" in seen.status("planner"))
        else:
            seen.until(lambda: "planner node fell silent" in seen.status("executor"))


def test_a_fault_waits_for_resume_and_the_robot_may_come_from_its_topic(tmp_path):
    limit = 'lower="-2.8973" upper="2.8973"'
    urdf = robot("panda").urdf.replace("<robot ", "<!-- note: not YAML -->\n<robot ", 1)
    urdf = urdf.replace(limit, 'lower="-2.8" upper="2.8"')
    with real_cell(tmp_path, speed=0.1, urdf=urdf, robot_from_topic=True) as (seen, arm):
        assert "2.8" in seen.client.move_to([2.85, *HOME[1:]]).result().error

        goal = seen.client.move_to(FAR)
        seen.until(lambda: arm.positions[6] > HOME[6] + 0.02)
        arm.silent = True
        fault = next(feedback.fault for feedback in goal.feedback() if feedback.fault)
        assert fault.failure is Failure.STALE_FEEDBACK
        arm.silent, sent = False, len(arm.goals)
        seen.until(lambda: "stale feedback" in seen.status("executor"))
        assert len(arm.goals) == sent and not arm.moving

        assert seen.client.resume() and goal.result(LONG).success
        assert not any(each.total_count for each in seen.incorrect_sets)
        np.testing.assert_allclose(arm.positions, FAR, atol=1e-3)


def test_a_blocked_arm_never_reports_its_goal_reached(tmp_path):
    with real_cell(tmp_path) as (seen, arm):
        arm.limit = blocked(1, HOME[1] + 0.05)
        goal = seen.client.move_to(HOME + np.array([1, 0.4, 0, 0, 0, 0, 0]))
        paused = next((each.fault for each in goal.feedback() if each.fault), None)
        if paused:  # with no route left, a real arm waits for `resume`
            goal.cancel()
        report = goal.result(LONG)
        seen.until(lambda: seen.incorrect_sets[-1].total_count and not arm.moving)
        np.testing.assert_allclose(arm.target, arm.positions, atol=5e-3)
    assert not report.success
    assert (paused.failure if paused else report.error_code) in (
        Failure.BUDGET_SPENT,
        Failure.NO_ROUTE,
    )


def test_a_simulation_and_a_real_arm_share_a_domain_and_never_meet():
    with mock_arm(robot("panda"), HOME) as arm, cell(scenario="accurate_1") as seen:
        assert seen.client.move_to(FAR).result(LONG).success and not arm.goals

        crossed = Profile(**PROFILE | {"joint_states": "/cmax/sim/joint_states"})
        with pytest.raises(TaskError, match="simulated"), connect(crossed, robot("panda")):
            pass
        crossed = load_profile("sim").model_copy(update={"joint_states": "/mock/joint_states"})
        with pytest.raises(TaskError, match="not the simulator's"):
            RosDriver(seen.port, crossed, robot("panda"), ExecutorParameters()).connect(2)
