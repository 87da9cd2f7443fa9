"""`cmax bench goals`: the CPU time from a new goal to its first trajectory.

That is all of IK, the route, its reshaping, the exact check, pacing and timing. The simulator's
own time is left out. Each goal is carried out, so swept space and the proven edges grow.
"""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import numpy as np

from cmax_ros.arm.geometry.poses import from_rpy
from cmax_ros.arm.scenario import Cell, load_scenario
from cmax_ros.bench.cells.jobs import done, drawn_poses
from cmax_ros.bench.harness.results import Results, Row
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.bench.speed.features import cluttered
from cmax_ros.errors import InputError
from cmax_ros.execution.executor import Executor
from cmax_ros.execution.motion import Motion, Outcome
from cmax_ros.execution.report import Report
from cmax_ros.execution.task import Task
from cmax_ros.execution.task_settings import TaskSettings
from cmax_ros.sim import simulate

REGION = (0.3, -0.5, 0.15), (0.65, 0.5, 0.6)  # m; the corners of the box that tools are sent to
YAW = 1.5  # rad either way
PERCENTILES = {"ms, median": 50, "ms, 99th percentile": 99}

Goal = Callable[[Task, Cell, np.random.Generator], Report]


def to_a_pose(task: Task, _: Cell, random: np.random.Generator) -> Report:
    """Send the tool to a drawn pose, pointing down."""
    return task.move_to(from_rpy(random.uniform(*REGION), (np.pi, 0, random.uniform(-YAW, YAW))))


def to_new_stations(task: Task, cell: Cell, random: np.random.Generator) -> Report:
    """Pick and place once, at poses a little off the cell's."""
    return task.pick_place(1, *drawn_poses(cell, random))


def run(bench: Bench) -> Results:
    """Return the median and the 99th percentile for each kind of goal."""
    cases: dict[str, tuple[Goal, int, int]]
    cases = {"a tool pose": (to_a_pose, 0, 3 if bench.quick else 300)}
    if not bench.quick:
        cases["a tool pose, 1,000 more obstacles"] = to_a_pose, 1000, 100
        cases["pick and place at new poses"] = to_new_stations, 0, 100
    trials = bench.trials(waits, [(*each, bench.seed) for each in cases.values()], timed=True)
    return Results(
        [
            Row(setting, "unified", float(np.percentile(times, rank)), unit=unit)
            for unit, rank in PERCENTILES.items()
            for setting, times in zip(cases, trials, strict=True)
        ]
    )


def waits(goal: Goal, boxes: int, count: int, seed: int) -> list[float]:
    """Return the ms before the first motion of each of `count` goals that are not refused."""
    scenario = load_scenario("accurate_1")
    cell = cluttered(scenario, boxes).cell
    random = np.random.default_rng(seed)
    times: list[float] = []
    with simulate(scenario, seed) as driver:
        arm = _Stopwatch(driver, cell.robot)
        with closing(Task(cell, arm, TaskSettings(seed=seed))) as task:
            while len(times) < count:
                arm.began, arm.waited = time.thread_time(), None
                with suppress(InputError):  # a pose may be in an obstacle
                    done(goal(task, cell, random))
                times += [] if arm.waited is None else [1000 * arm.waited]
    return times


class _Stopwatch(Executor):
    """Notes the CPU seconds from `began` to the first motion, less those of reading the arm."""

    began = 0.0
    waited: float | None = None

    def state(self) -> Any:
        before = time.thread_time()
        state = super().state()
        self.began += time.thread_time() - before
        return state

    def move(self, motion: Motion, *others: Any, **options: Any) -> Outcome:
        if self.waited is None:
            self.waited = time.thread_time() - self.began
        return super().move(motion, *others, **options)
