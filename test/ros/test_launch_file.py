"""`ros2 launch`, from an interpreter that has only what rosdep installs."""

import ast
import importlib.metadata
import os
import signal
import subprocess
import sys
import sysconfig
import venv
from contextlib import contextmanager
from pathlib import Path

import pytest
from distribution import need_launch
from ros_cell import LONG

from cmax_ros.paths import shipped
from cmax_ros.ros.client import Client
from cmax_ros.ros.nodes import Arguments
from cmax_ros.ros.port import open_port

LAUNCH_FILE = shipped("launch/pick_place.launch.py")
REQUIREMENTS = Path(__file__).parents[2] / "requirements-jazzy.txt"
ENTRY_POINTS = {
    "cmax": "cmax_ros.cli import main",
    **{
        f"cmax_{name}": f"cmax_ros.ros.main import {name} as main"
        for name in ("planner", "executor", "simulator")
    },
}
PUSHED = f"""
from launch import LaunchDescription
from launch.actions import GroupAction, IncludeLaunchDescription
from launch_ros.actions import PushRosNamespace

def generate_launch_description():
    included = IncludeLaunchDescription({str(LAUNCH_FILE)!r})
    return LaunchDescription([GroupAction([PushRosNamespace("left"), included])])
"""


def system_python(folder):
    """Return an interpreter with all that this one has, but for what pip was asked to add."""
    lines = REQUIREMENTS.read_text().splitlines()
    pinned = {line.partition("==")[0] for line in lines if "==" in line} - {"numpy", "scipy"}
    owners = importlib.metadata.packages_distributions()
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    folders = [
        Path(path) for path in sys.path if path.endswith("-packages") and "cmeel" not in path
    ]
    for entry in (entry for each in folders for entry in each.glob("*")):  # cmeel has Pinocchio
        added = pinned.intersection(owners.get(entry.name.partition(".")[0], []))
        if not added and entry.suffix != ".pth" and not (site / entry.name).exists():
            (site / entry.name).symlink_to(entry)
    return folder / "bin/python"


@contextmanager
def launched(folder, python, file, *arguments):
    """Install the programs as colcon does, to start in this interpreter, and launch `file`."""
    programs = folder / "install/lib/cmax_ros"
    index = folder / "install/share/ament_index/resource_index/packages"
    for each in (programs, index):
        each.mkdir(parents=True)
    (index / "cmax_ros").touch()
    for name, entry in ENTRY_POINTS.items():
        (programs / name).write_text(f"#!{sys.executable}\nfrom {entry}\nraise SystemExit(main())")
        (programs / name).chmod(0o755)
    environment = {
        **os.environ,
        "AMENT_PREFIX_PATH": f"{folder}/install:{os.environ['AMENT_PREFIX_PATH']}",
        "ROS_HOME": str(folder),
    }
    ros2 = [python, "-c", "from ros2cli.cli import main; raise SystemExit(main())"]
    with subprocess.Popen([*ros2, "launch", "-n", file, *arguments], env=environment) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def test_d12_the_launch_file_imports_only_launch_and_the_standard_library():
    statements = list(ast.walk(ast.parse(LAUNCH_FILE.read_text())))
    modules = [each.module for each in statements if isinstance(each, ast.ImportFrom)]
    modules += [a.name for each in statements if isinstance(each, ast.Import) for a in each.names]
    packages = {module.partition(".")[0] for module in modules}
    assert packages - sys.stdlib_module_names == {"launch", "launch_ros"}


def test_d12_ros2_launch_runs_on_the_system_python_and_the_nodes_in_the_venv(tmp_path):
    need_launch()
    python = system_python(tmp_path / "system")
    for library in ("pydantic", "pinocchio", "numba"):
        assert subprocess.run([python, "-c", f"import {library}"], capture_output=True).returncode
    with (
        launched(tmp_path, python, LAUNCH_FILE, "cycles:=0", "scenario:=accurate_1") as process,
        open_port("outsider", "/cmax") as port,
    ):
        assert Client(port).wait_until_ready(LONG, lambda: process.poll() is not None)
    assert process.returncode == 0


@pytest.mark.parametrize(("given", "namespace"), [("", "/left/cmax"), ("/own", "/own")])
def test_d17_a_pushed_namespace_holds_the_nodes_unless_theirs_is_absolute(
    tmp_path, given, namespace
):
    need_launch()
    (tmp_path / "outer.launch.py").write_text(PUSHED)
    arguments = ["cycles:=0", *[f"namespace:={given}"] * bool(given)]
    with (
        launched(tmp_path, sys.executable, tmp_path / "outer.launch.py", *arguments) as process,
        open_port("outsider", "/") as port,
    ):

        def namespaces():
            graph = port.node.get_node_names_and_namespaces()
            return [space for name, space in graph if name in ("planner", "executor", "simulator")]

        port.wait(lambda: len(namespaces()) == 3 or process.poll() is not None, LONG)
        assert namespaces() == [namespace] * 3


def test_the_launch_file_declares_every_argument_with_its_default():
    (table,) = (
        ast.literal_eval(statement.value)
        for statement in ast.parse(LAUNCH_FILE.read_text()).body
        if isinstance(statement, ast.Assign)
    )
    shown = {name: description.rpartition("[")[2][:-1] for name, description in table.items()}
    assert shown == {name: str(value).lower().lstrip("/") for name, value in Arguments()}
