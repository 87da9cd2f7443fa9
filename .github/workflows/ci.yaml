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

  distribution:
    name: colcon, ros2 launch, ros2_control and MoveIt, on ROS 2 ${{ matrix.distro }}
    runs-on: ubuntu-24.04
    container: ros:${{ matrix.distro }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {distro: jazzy, colcon_options: ""}
          - {distro: jazzy, colcon_options: --symlink-install}
          - {distro: kilted, colcon_options: ""}
    env:
      ROS_AUTOMATIC_DISCOVERY_RANGE: LOCALHOST
      PYTEST_DISABLE_PLUGIN_AUTOLOAD: 1
      CMAX_EXPECT_DISTRIBUTION: 1  # a test that would skip for want of a ROS package fails
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/cmax_ros
      - name: Install, as docs/install.md says
        run: |
          source /opt/ros/$ROS_DISTRO/setup.bash
          ln -s cmax_ros/interfaces/cmax_msgs src/cmax_msgs
          apt-get update
          apt-get install -y python3-venv python3-dev ros-$ROS_DISTRO-moveit-py
          rosdep update --rosdistro $ROS_DISTRO
          rosdep install --from-paths src --ignore-src -y
          python3 -m venv --system-site-packages .venv
          .venv/bin/pip install -r src/cmax_ros/requirements-jazzy.txt \
            hypothesis psutil pytest-timeout
          .venv/bin/python -m colcon build ${{ matrix.colcon_options }}
      - name: Both exact models pass one suite
        run: |
          source install/setup.bash
          .venv/bin/python -c "import moveit.core"  # or a skip would pass for success
          cd src/cmax_ros
          ../../.venv/bin/python -m pytest -rs -p pytest_timeout \
            test/arm/exact test/ros/planner/test_planning_scene.py test/ros/executor
      - name: The real controllers, the imitation and the launch file pass their suites
        run: |
          source install/setup.bash
          cd src/cmax_ros
          ../../.venv/bin/python -m pytest -rs -p pytest_timeout \
            test/ros/simulator test/ros/test_launch_file.py test/ros/test_node_options.py
      - name: ros2 launch finishes the task
        run: |
          source install/setup.bash
          for arguments in model:=pybullet model:=moveit \
            "ros2_control:=true scenario:="{heavy_4,hidden_1,stuck_1}; do
            timeout 900 ros2 launch cmax_ros pick_place.launch.py $arguments | tee launch.log
            grep "Task done" launch.log
          done
