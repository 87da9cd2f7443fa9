"""`python -m cmax_ros.ros NODE --ros-args ...` runs one node in any kind of install."""

import sys

from cmax_ros.ros.main import run

run(sys.argv[1])
