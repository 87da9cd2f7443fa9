"""Parameter files and remappings, which must work as for any ROS 2 node."""

import subprocess
import sys
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from arm_samples import robot
from mock_arm import PROFILE, mock_arm
from rcl_interfaces.srv import GetParameters
from rclpy.node import Node
from ros_cell import LONG, write_yaml

from cmax_ros.arm.scenario import load_scenario
from cmax_ros.errors import InputError
from cmax_ros.ros.client import Client
from cmax_ros.ros.isolation import select_profile
from cmax_ros.ros.nodes import Arguments, define_nodes
from cmax_ros.ros.port import open_port

SHARED = {"use_sim_time": True, "agent": "cmaxpp", "xi": 0.08, "update_rate": 100}
ELSEWHERE = {  # where no driver is
    "trajectory_action": "/absent/follow_joint_trajectory",
    "joint_states": "/absent/joint_states",
    "gripper": {"type": "GripperCommand", "action": "/absent/gripper_cmd"},
}


def section(**parameters):
    return {"ros__parameters": parameters}


@contextmanager
def run_directly(names, *arguments):
    """Start nodes as `ros2 run` does."""
    with ExitStack() as stack:
        processes = []
        for name in names:
            command = [
                sys.executable,
                "-m",
                "cmax_ros.ros",
                name,
                "--ros-args",
                "-r",
                "__ns:=/cmax",
            ]
            processes.append(stack.enter_context(subprocess.Popen([*command, *arguments])))
            stack.callback(processes[-1].terminate)
        yield lambda: any(process.poll() is not None for process in processes)


def test_d17_a_wildcard_section_gives_each_node_its_own_part(tmp_path):
    sections = {
        "/**": section(**SHARED),
        "controller_manager": section(update_rate=500),
        "cmax": {"planner": section(seed=3)},
        "/other/planner": section(seed=4),
        "/*/executor": section(use_sim_time=False),
    }
    specs = define_nodes(Arguments(params=write_yaml(tmp_path / "own.yaml", sections)))
    chosen = [{k: v for k, v in s.parameters.items() if k in (*SHARED, "seed")} for s in specs]
    assert chosen == [
        {"use_sim_time": True, "agent": "cmaxpp", "seed": 3},
        {"use_sim_time": False, "xi": 0.08},
        {"use_sim_time": True, "seed": 0},
    ]


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"/**": section(simulat=True)}, "unknown key 'simulat'.*simulate"),
        ({"/**": section(use_sim_time="soon")}, "use_sim_time"),
        ({"/**": {"xi": 0.1}}, "ros__parameters"),
    ],
)
def test_a_mistake_under_a_wildcard_is_still_refused(tmp_path, sections, words):
    with pytest.raises(InputError, match=words):
        define_nodes(Arguments(params=write_yaml(tmp_path / "own.yaml", sections)))


def test_d17_a_node_starts_on_a_parameter_file_that_it_shares_with_others(tmp_path):
    driver = write_yaml(tmp_path / "profile.yaml", PROFILE)
    file = write_yaml(tmp_path / "all.yaml", {"/**": section(driver=driver, **SHARED)})
    with (
        run_directly(["executor"], "--params-file", file) as ended,
        open_port("o", "/cmax") as port,
    ):
        client = port.node.create_client(GetParameters, "executor/get_parameters")
        assert port.wait(lambda: client.service_is_ready() or ended(), LONG)
        request = GetParameters.Request(names=["xi", "use_sim_time"])
        answer = port.answer(client.call_async(request), LONG, ended)
        assert not ended()
    assert (answer.values[0].double_value, answer.values[1].bool_value) == (0.08, True)


def test_d17_the_drivers_topics_and_actions_can_be_remapped(tmp_path):
    home = load_scenario("accurate_1").start
    parameters = {
        "scenario": "accurate_1",
        "driver": write_yaml(tmp_path / "profile.yaml", PROFILE | ELSEWHERE),
        "peer_timeout": 30.0,
    }
    sections = {
        "/**/planner": section(**parameters, memory="none", wait_for_resume=False),
        "/**/executor": section(**parameters, feedback_timeout=30.0),
    }
    rules = [
        "/absent/joint_states:=/mock/joint_states",
        "/absent/follow_joint_trajectory:=/mock/arm/follow_joint_trajectory",
        "executor:/absent/gripper_cmd/_action/send_goal:=/mock/hand/gripper_cmd/_action/send_goal",
    ]
    options = ["--params-file", write_yaml(tmp_path / "own.yaml", sections)]
    options += [word for rule in rules for word in ("-r", rule)]
    goal = home + 0.1 * np.eye(7)[6]
    with (
        mock_arm(robot("panda"), home) as arm,
        run_directly(["planner", "executor"], *options) as ended,
        open_port("outsider", "/cmax") as port,
    ):
        client = Client(port)
        assert client.wait_until_ready(LONG, ended)
        report = client.move_to(goal.tolist()).result(LONG)
        assert report.success, report.error
        np.testing.assert_allclose(arm.positions, goal, atol=1e-3)


def under_rule(rule, profile, fixed=False):
    from cmax_ros.ros.remapping import remapped

    with open_port("context", "/cmax") as port:
        options = {"context": port.node.context, "cli_args": ["--ros-args", "-r", rule]}
        node = Node("executor", namespace="/cmax", **options)
        try:
            return remapped(profile, node, fixed)
        finally:
            node.destroy_node()


@pytest.mark.parametrize("suffix", ["", "/_action/send_goal"])
@pytest.mark.parametrize("target", ["/mock/action", "mock/action", "/other/sim/action"])
def test_no_remapping_takes_a_simulation_to_a_real_controller(target, suffix):
    profile = select_profile("sim", False)
    assert under_rule(f"{profile.trajectory_action}{suffix}:={target}{suffix}", profile) == profile


def test_a_simulation_can_be_remapped_within_its_own_names_unless_it_runs_ros2_control():
    profile = select_profile("sim", False)
    rule = "sim/joint_states:=/cmax/sim/arm_states"
    assert under_rule(rule, profile).joint_states == "sim/arm_states"
    assert under_rule(rule, profile, fixed=True) == profile


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("/joint_states:=sim/joint_states", "which is the simulator's"),
        ("link/execute:=sim/link/execute", "cannot be remapped"),
    ],
)
def test_no_remapping_takes_a_real_arm_into_a_simulation(rule, words):
    with pytest.raises(InputError, match=words):
        under_rule(rule, select_profile("generic", False))
