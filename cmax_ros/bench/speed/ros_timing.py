"""What ROS 2 costs: the arm's waits for the planner, the time to stop, and fast joint states."""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from std_msgs.msg import Bool

from cmax_ros.arm.geometry.poses import quaternion
from cmax_ros.arm.loader import load_robot
from cmax_ros.arm.scenario import load_scenario
from cmax_ros.arm.trajectory.primitives import straight
from cmax_ros.arrays import Pose
from cmax_ros.bench.cells.jobs import done, drawn_poses
from cmax_ros.bench.harness.results import Results, Row, summarise
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.bench.speed.fast_publisher import CREEP
from cmax_ros.errors import CmaxError
from cmax_ros.execution.executor import Executor
from cmax_ros.execution.executor.feedback import FeedbackReader
from cmax_ros.execution.executor.monitor import TrackingMonitor
from cmax_ros.execution.executor.senses import Senses
from cmax_ros.execution.motion import Motion
from cmax_ros.execution.profile import Profile, load_profile
from cmax_ros.files import read_yaml
from cmax_ros.ros.client import Client, Target
from cmax_ros.ros.executor.driver import RosDriver
from cmax_ros.ros.isolation import PACE
from cmax_ros.ros.nodes import Arguments, define_nodes, local_discovery
from cmax_ros.ros.port import open_port
from cmax_ros.ros.processes import first_failure, start_nodes
from cmax_ros.ros.settings import ExecutorParameters

NAMESPACE = f"/cmax_bench_{os.getpid()}"
JAM = 0.3  # rad, beyond which the first joint cannot turn
RATE = 120.0  # joint states a second, while it is jammed
START_UP = 300.0  # s


def run(bench: Bench) -> Results:
    """Run the nodes in real time. The figures mean little on a busy computer."""
    os.environ.update(local_discovery())
    rows = [waiting("accurate_1", 2, 1) if bench.quick else waiting("heavy_4", 14, 5)]
    rows.append(stopping(trials=2 if bench.quick else 20))
    if not bench.quick:
        rows.insert(1, waiting("hidden_1", 24, 12, new_poses=True))
        rows += fast_feedback(seconds=5.0)
    return Results(rows)


def waiting(scenario: str, cycles: int, steady: int, new_poses: bool = False) -> Row:
    """Return the share of each of the last `steady` cycles in which the executor had no work.

    With `new_poses` each cycle is a goal of its own, sent when the last one's result has come.
    """
    cell = load_scenario(scenario).cell
    random = np.random.default_rng(0)
    goals: list[tuple[Any, ...]] = [(cycles,)]
    if new_poses:
        goals = [(1, *map(_target, drawn_poses(cell, random))) for _ in range(cycles)]
    arguments = Arguments(scenario=scenario, cycles=0, namespace=NAMESPACE)
    specs = define_nodes(arguments, {"time_scale": 1.0, "wait_for_resume": False})
    marks: list[tuple[float, bool]] = []  # when the executor asked for a reading, or went idle

    def mark(wanted: Bool, info: dict[str, Any]) -> None:
        marks.append((1e-9 * info["source_timestamp"], wanted.data))

    with start_nodes(specs, "warn") as nodes, open_port("bench", NAMESPACE) as port:
        port.node.create_subscription(Bool, PACE, mark, 1000)
        client = Client(port, simulation_only=True)
        if not client.wait_until_ready(math.inf, lambda: first_failure(nodes)):
            raise CmaxError(first_failure(nodes))
        ends = []
        for each in goals:
            goal = client.pick_place(*each)
            ends += [time.time() for feedback in goal.feedback() if feedback.ended]
            done(goal.result())
    idle = np.array([(began, ended) for (began, busy), (ended, _) in pairwise(marks) if not busy])
    shares = [
        100 * np.diff(idle.clip(first, last)).sum() / (last - first)
        for first, last in pairwise(ends[-steady - 1 :])
    ]
    setting = f"waiting for the planner, {scenario}{', new poses' * new_poses}"
    return summarise(setting, "unified", shares, unit="% of a cycle")


def _target(pose: Pose) -> Target:
    return Target(pose[:3, 3].tolist(), orientation=quaternion(pose).tolist())


def stopping(trials: int) -> Row:
    """Return the feedback periods from a jammed joint's passing ξ to the controller's stop.

    The stop is dated by the first reading after the controller confirmed it: an upper bound.
    """
    quirks = {"efforts": "none", "feedback_rate": RATE, "latency": 0.0}
    truth = {"jams": [{"joint": "panda_joint1", "range": [JAM, 2]}], "quirks": quirks}
    delays = []
    with _free_running(truth) as (driver, executor):
        stop = driver.stop
        stops = []

        def dated_stop() -> None:
            stop()
            stops.append(driver.read().progress)

        driver.stop = dated_stop  # type: ignore[method-assign]
        for duration in np.linspace(1.0, 2.0, trials):
            start = executor.state().positions
            ends = np.array([start, [1.0, *start[1:]]])
            path = straight(ends[0], ends[1], duration)
            stops.clear()
            outcome = executor.move(Motion(ends, path.times[[0, -1]], path, None))
            if not outcome.missed:
                raise CmaxError(f"the jam went unnoticed: {outcome.fault}")
            blocked = outcome.trace[:, 0].max()
            passed = np.interp(blocked + executor.settings.xi, path.positions[:, 0], path.times)
            delays.append((stops[0] - passed) * RATE)
    worst = f"stopping a blocked arm (worst {max(delays):.1f})"
    return summarise(worst, "executor", delays, unit="feedback periods")


def fast_feedback(seconds: float) -> list[Row]:
    """Return the cost of watching a motion, touch included, on 1,000 joint states a second."""
    robot = load_robot()
    settings = ExecutorParameters(feedback_timeout=5.0)
    profile = Profile(trajectory_action="unserved", joint_states="joint_states")
    command = [
        sys.executable,
        "-m",
        "cmax_ros.bench.speed.fast_publisher",
        NAMESPACE,
        str(START_UP),
    ]
    with (
        subprocess.Popen([*command, *robot.joint_names]) as publisher,
        open_port("bench", NAMESPACE) as port,
    ):
        try:
            driver = RosDriver(port, profile, robot, settings)
            driver.connect(START_UP)
            senses = Senses(robot, settings)
            feedback = FeedbackReader(driver, senses)
            ends = np.tile(feedback.measure(), (2, 1))
            path = straight(ends[0], ends[1], seconds)
            motion = Motion(ends, path.times[[0, -1]], path, None)
            monitor = TrackingMonitor(motion, path, ends[0], settings, senses, 0.0, 0.0)
            senses.begin(motion)
            began = time.monotonic()
            used = time.process_time()
            while time.monotonic() - began < seconds:
                monitor.trips(feedback.read())
            used = time.process_time() - used
        finally:
            publisher.terminate()
    counts = monitor.log().positions[:, 0] / CREEP
    figures = {
        "joint states a second": float(counts[-1] - counts[0]) / seconds,
        "readings a second": len(counts) / seconds,
        "% of a core": 100 * used / seconds,
    }
    return [Row("1 kHz feedback", "executor", value, unit=unit) for unit, value in figures.items()]


@contextmanager
def _free_running(truth: dict[str, Any]) -> Iterator[tuple[RosDriver, Executor]]:
    """Yield a driver and an executor on a simulator node whose clock waits for no one."""
    scenario = load_scenario("accurate_1")
    settings = ExecutorParameters()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cell.yaml")
        path.write_text(yaml.safe_dump(read_yaml(scenario.path) | {"simulation": truth}))
        arguments = Arguments(scenario=str(path), namespace=NAMESPACE)
        *_, simulator = define_nodes(arguments, {"lockstep": False, "time_scale": 1.0})
        with start_nodes([simulator], "warn"), open_port("bench", NAMESPACE) as port:
            driver = RosDriver(port, load_profile("sim"), scenario.cell.robot, settings)
            driver.connect(START_UP)
            yield driver, Executor(driver, scenario.cell.robot, settings)
