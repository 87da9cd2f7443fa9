"""Skip what needs a ROS 2 distribution, or fail where the workflow has promised one."""

import importlib.util
import os

import pytest


def need(missing):
    if missing:
        end = pytest.fail if os.environ.get("CMAX_EXPECT_DISTRIBUTION") else pytest.skip
        end(f"needs a ROS 2 distribution with {', '.join(missing)}")


def need_launch():
    need([name for name in ("launch_ros", "ros2launch") if not importlib.util.find_spec(name)])


def need_ros2_control():
    from cmax_ros.ros.simulator.stack import missing_packages

    need(missing_packages())
