"""The whole product on the real controllers, with the simulator as only their hardware."""

from xml.etree import ElementTree

import psutil
import pytest
from arm_samples import robot
from distribution import need_ros2_control
from ros_cell import LONG, cell, changed_scenario, outsider

from cmax_ros.arm.scenario import load_scenario
from cmax_ros.errors import Failure, InputError
from cmax_ros.ros.isolation import select_profile
from cmax_ros.ros.nodes import Arguments, define_nodes
from cmax_ros.ros.processes import start_nodes
from cmax_ros.ros.simulator.stack import Stack
from cmax_ros.ros.simulator.stack_description import PLUGIN, describe
from cmax_ros.sim.hardware import Hardware
from cmax_ros.sim.world import World

QUICK = {"time_scale": 100.0}
VENDOR = """<ros2_control name="arm" type="system"><hardware>
<plugin>vendor/RealArm</plugin></hardware></ros2_control></robot>"""


def simulator_alone():
    return start_nodes(define_nodes(Arguments(ros2_control=True))[2:], "warn")


@pytest.mark.parametrize("scenario", ["heavy_4", "gen3", "ur5"])
def test_any_robot_finishes_its_task(scenario):
    need_ros2_control()
    try:
        load_scenario(scenario)
    except InputError as error:
        pytest.skip(f"needs the robot's description: {error}")
    with cell(QUICK, scenario=scenario, ros2_control=True) as seen:
        report = seen.client.pick_place().result(LONG)
    assert report.success, report.error
    assert report.cycles[0].failed_motions <= 2


def test_hardware_that_faults_on_contact_hits_the_panel_once_and_one_resume_finishes(tmp_path):
    truth = load_scenario("hidden_1").simulation
    quirks = {"reflex": True, "after_reflex": "error", "fault_signal": False}
    scenario = changed_scenario(tmp_path, "hidden_1", simulation={**truth, "quirks": quirks})
    with cell(QUICK | {"speed": 0.3}, scenario=scenario, ros2_control=True) as seen:
        goal = seen.client.pick_place(cycles=2)
        faults = []
        for feedback in goal.feedback():
            if feedback.fault:
                faults.append(feedback.fault.failure)
                assert faults == [Failure.REFLEX]
                seen.until(lambda: "waiting for resume" in seen.status("planner"))
                assert seen.client.resume()
        report = goal.result()
    assert report.success, report.error
    assert faults and [cycle.failed_motions for cycle in report.cycles] == [1, 0]


@pytest.mark.parametrize("victim", ["simulator", "manager"])
def test_the_manager_and_the_simulator_end_together(victim):
    need_ros2_control()
    with simulator_alone() as (simulator,), outsider() as seen:
        states = seen.joint_states()
        seen.until(lambda: states, LONG)
        parent = psutil.Process(simulator.process.pid)
        (manager,) = (p for p in parent.children() if p.name().startswith("ros2_control"))
        if victim == "manager":
            manager.kill()
            seen.until(simulator.failure)
            assert "manager ended" in str(simulator.failure())
        else:
            parent.kill()
            seen.until(lambda: not manager.is_running() or manager.status() == psutil.STATUS_ZOMBIE)


def test_the_manager_never_sees_a_vendors_hardware_plugin():
    scenario = load_scenario("accurate_1", robot("panda").urdf.replace("</robot>", VENDOR))
    assert "vendor/RealArm" in scenario.cell.robot.urdf
    layout = describe(Hardware(World(scenario)), select_profile("sim", False, ros2_control=True))
    assert {each.text for each in ElementTree.fromstring(layout.urdf()).iter("plugin")} == {PLUGIN}


def test_a_real_driver_is_refused_unless_it_is_rehearsed():
    with pytest.raises(InputError, match="simulate:=true"):
        define_nodes(Arguments(driver="fr3", ros2_control=True))
    profile = define_nodes(Arguments(driver="fr3", ros2_control=True, simulate=True))[0].profile()
    assert not profile.real and profile.joints[0] == "fr3_joint1"


def test_missing_packages_are_named(monkeypatch, tmp_path):
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"controller_manager.*joint_trajectory_controller"):
        Stack(None, None)
