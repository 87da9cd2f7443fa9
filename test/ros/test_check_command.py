"""`cmax check` as a user runs it, on a scenario and on a driver over ROS 2."""

import subprocess
import sys

import numpy as np
from arm_samples import robot
from mock_arm import PROFILE, mock_arm
from ros_cell import LONG, changed_scenario, write_yaml

HOME = np.array([0.0, -0.4, 0.0, -2.0, 0.0, 1.6, 0.785])


def cmax_check(*arguments):
    command = [sys.executable, "-c", "from cmax_ros.cli import main; main()", "check", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=LONG)


def test_an_unreachable_pose_is_bad_input(tmp_path):
    done = cmax_check(changed_scenario(tmp_path, "accurate_1", place={"position": [2, 0, 0.1]}))
    assert done.returncode == 2 and "unreachable" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_live_driver_is_only_listened_to_unless_asked(tmp_path):
    driver = write_yaml(tmp_path / "driver.yaml", PROFILE)
    with mock_arm(robot("panda"), HOME) as arm:
        done = cmax_check("accurate_1", "--driver", driver)
        assert "ok       connection" in done.stdout and "feedback rate" in done.stdout
        assert not arm.goals and not arm.grips and not arm.cancels


def test_a_missing_action_is_named(tmp_path):
    done = cmax_check("accurate_1", "--driver", write_yaml(tmp_path / "driver.yaml", PROFILE))
    assert done.returncode == 1 and PROFILE["trajectory_action"] in done.stderr
