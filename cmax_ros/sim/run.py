"""Run a scenario in one process, as fast as physics allows."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from cmax_ros.arm.scenario import Scenario
from cmax_ros.execution.executor import Executor
from cmax_ros.execution.memory import Memory
from cmax_ros.execution.observer import Observer
from cmax_ros.execution.report import Report
from cmax_ros.execution.task import Task
from cmax_ros.execution.task_settings import TaskSettings
from cmax_ros.sim import simulate
from cmax_ros.sim.world import World


@contextmanager
def simulated_task(
    scenario: Scenario, settings: TaskSettings | None = None, **options: Any
) -> Iterator[tuple[Task, World]]:
    """Yield a task on the scenario's simulated arm, and its world.

    `options` go to `Task`. Raises InputError for a bad `simulation` section.
    """
    settings = settings or TaskSettings()
    with simulate(scenario, settings.seed) as driver:
        executor = Executor(driver, scenario.cell.robot)
        with closing(Task(scenario.cell, executor, settings, **options)) as task:
            yield task, driver.world


def run_scenario(
    scenario: Scenario,
    settings: TaskSettings | None = None,
    cycles: int = 1,
    memory: Memory | None = None,
    observers: Sequence[Observer] = (),
    **options: Any,
) -> Report:
    """Pick and place `cycles` times, and return the report. The same seed gives the same motions.

    `memory`, `observers` and `options` go to `Task`. Raises InputError before anything moves.
    """
    with simulated_task(scenario, settings, memory=memory, observers=observers, **options) as run:
        report = run[0].pick_place(cycles)
    return report.of_scenario(scenario.path)
