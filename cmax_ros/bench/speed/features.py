"""`cmax bench features`: what users wait for, at the usual size and at ten times it or more."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from cmax_ros.arm import ik
from cmax_ros.arm.geometry.poses import from_rpy
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arm.scenario import Scenario, load_scenario
from cmax_ros.bench.harness.results import Results, summarise
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.execution.memory import Memory
from cmax_ros.sim.run import run_scenario

Jobs = dict[tuple[str, str], Callable[[], object]]

CMAX = "from cmax_ros.cli import main; main()"
LIBRARIES = """
import numba, pinocchio, pybullet, pydantic, scipy.interpolate, scipy.spatial, typer, xacro
numba.njit(lambda: 0)()  # numba imports the rest on first use
"""
FIRST_MOTION = f"""
from cmax_ros.execution.executor import Executor
Executor.move = lambda *_: __import__("os")._exit(0)
{CMAX}
"""


def run(bench: Bench) -> Results:
    """Return the CPU seconds of each job."""
    with tempfile.TemporaryDirectory() as name:
        jobs = _jobs(Path(name), bench.quick)
        cases = [(job,) for _ in bench.seeds(2, 1) for job in jobs.values()]
        seconds = np.reshape(bench.trials(_cpu_seconds, cases, timed=True), (-1, len(jobs)))
    columns = zip(jobs, seconds.T, strict=True)
    return Results([summarise(*label, each, unit="s of CPU") for label, each in columns])


def _jobs(folder: Path, quick: bool) -> Jobs:
    """Return what to time, by what it is and the interface that it goes through."""
    scenario = load_scenario("hidden_3")
    run_scenario(scenario)  # compile
    robot = scenario.cell.robot
    pick = scenario.cell.pick
    few, many = (partial(run_scenario, cluttered(scenario, count)) for count in (10, 1000))
    jobs: Jobs = {
        ("--help", "CLI"): partial(_python, CMAX, "--help"),
        ("48 IK solutions", "Python"): partial(ik.solutions, robot, pick, count=48),
        ("a cycle with a miss, 10 obstacles", "Python"): few,
    }
    if quick:
        return jobs
    start = partial(_python, FIRST_MOTION, "run", "hidden_3")
    jobs["a cycle with a miss, 1,000 obstacles", "Python"] = many
    jobs["importing the libraries", "Python"] = partial(_python, LIBRARIES)
    jobs["to the first motion", "CLI"] = start
    jobs["the same, cold", "CLI"] = lambda: start(XDG_CACHE_HOME=tempfile.mkdtemp(dir=folder))
    for size in (10_000, 100_000):
        memory = _trained(scenario, folder / f"{size}.sqlite", size)
        jobs[f"the same, {size:,} remembered", "CLI"] = partial(start, f"--memory={memory}")
    for cycles in (3, 30):
        report = folder / f"{cycles}.json"
        options = f"--cycles={cycles}", f"--report={report}"
        jobs[f"run, {cycles} cycles", "CLI"] = partial(_python, CMAX, "run", *options)
        jobs[f"plot, {cycles} cycles", "CLI"] = partial(_python, CMAX, "plot", str(report))
    return jobs


def _cpu_seconds(job: Callable[[], object]) -> float:
    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    began = used()
    job()
    return used() - began


def _python(program: str, *arguments: str, **environment: str) -> None:
    command = [sys.executable, "-c", program, *arguments]
    subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)


def cluttered(scenario: Scenario, count: int) -> Scenario:
    """Add small boxes on the table, behind and beside the arm."""
    places = np.random.default_rng(0).uniform([-0.5, -1.0, 0.02], [-0.25, 1.0, 0.3], (count, 3))
    boxes = [Shape(f"box {i}", "box", np.full(3, 0.03), from_rpy(p)) for i, p in enumerate(places)]
    return replace(
        scenario, cell=replace(scenario.cell, obstacles=(*scenario.cell.obstacles, *boxes))
    )


def _trained(scenario: Scenario, path: Path, size: int) -> Path:
    """Fill a memory with a real run's transitions, then with its successes, each a little apart."""
    with Memory(path, scenario.cell.robot) as memory:
        run_scenario(scenario, cycles=2, memory=memory)
        successes = [each for each in memory.load() if each.miss is None]
        copies = (successes[i % len(successes)] for i in range(size))
        memory.record(
            replace(t, start=t.start + 1e-5 * (i % 997 + 1)) for i, t in enumerate(copies)
        )
    return path
