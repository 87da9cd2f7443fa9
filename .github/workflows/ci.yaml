name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  wheels:
    name: Lint, tests and installs, on rclpy from PyPI
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run

  jazzy:
    name: colcon, ros2 launch and MoveIt, on ROS 2 Jazzy
    runs-on: ubuntu-24.04
    container: ros:jazzy
    timeout-minutes: 60
    strategy:
      matrix:
        colcon_options: ["", "--symlink-install"]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/cmax_ros
      - name: Install, as docs/install.md says
        run: |
          source /opt/ros/jazzy/setup.bash
          ln -s cmax_ros/interfaces/cmax_msgs src/cmax_msgs
          apt-get update
          apt-get install -y python3-venv python3-dev ros-jazzy-moveit-py
          rosdep update --rosdistro jazzy
          rosdep install --from-paths src --ignore-src -y
          python3 -m venv --system-site-packages .venv
          .venv/bin/pip install -r src/cmax_ros/requirements-jazzy.txt hypothesis pytest-timeout
          .venv/bin/python -m colcon build ${{ matrix.colcon_options }}
      - name: Both exact models pass one suite
        run: |
          source install/setup.bash
          .venv/bin/python -c "import moveit.core"  # or a skip would pass for success
          cd src/cmax_ros
          PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 ../../.venv/bin/python -m pytest -rs -p pytest_timeout \
            test/arm/exact test/ros/planner/test_planning_scene.py test/ros/executor
      - name: ros2 launch finishes the task
        run: |
          source install/setup.bash
          export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST
          for model in pybullet moveit; do
            timeout 900 ros2 launch cmax_ros pick_place.launch.py model:=$model | tee launch.log
            grep "Task done" launch.log
          done
