"""`cmax run`: pick and place in simulation."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cmax_ros.cli.outputs import check_writable, writing
from cmax_ros.errors import CmaxError, Failure, InputError

if TYPE_CHECKING:
    from cmax_ros.arm.scenario import Scenario
    from cmax_ros.execution.checks.driver import Check
    from cmax_ros.execution.observer import Observer
    from cmax_ros.execution.report import Report
    from cmax_ros.execution.task_settings import TaskSettings
    from cmax_ros.view.browser import BrowserView


def run(
    context: typer.Context,
    scenario: Annotated[
        str | None,
        typer.Argument(help="A scenario file, or a shipped one's name.", show_default="demo"),
    ] = None,
    agent: Annotated[
        str, typer.Option(help="unified, acmaxpp, cmaxpp, cmax, rtaa, or a baseline.")
    ] = "unified",
    cycles: Annotated[
        int | None,
        typer.Option(help="Parts to move, or runs of a scenario's steps.", show_default="3, or 1"),
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same run.")] = 0,
    model: Annotated[str, typer.Option(help="The exact model: pybullet or moveit.")] = "pybullet",
    memory: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep experience here, and start from it.")
    ] = None,
    max_failures: Annotated[int, typer.Option(help="Budget of failed motions per cycle.")] = 25,
    ros: Annotated[bool, typer.Option("--ros", help="Run as three ROS 2 nodes.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the report here as JSON.")
    ] = None,
    view: Annotated[bool, typer.Option("--view", help="Replay the run in a browser.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Of --view, on loopback.")] = 8080,
) -> None:
    """Pick and place in simulation, with a model that may be wrong."""
    from cmax_ros.arm.job.steps import Release
    from cmax_ros.arm.scenario import load_scenario, usual_cycles
    from cmax_ros.execution.task_settings import TaskSettings, check_cycles
    from cmax_ros.files import parse

    chosen = {"agent": agent, "seed": seed, "model": model, "max_failures": max_failures}
    settings = parse(TaskSettings, chosen, "options")
    cycles = usual_cycles(scenario) if cycles is None else cycles
    check_cycles(cycles)
    loaded = load_scenario(scenario)
    if report:
        from cmax_ros.sim.truth import true_files

        check_writable(report, memory, *true_files(loaded))

    from cmax_ros.cli.progress import Progress  # only now: bad input is refused without it

    progress = Progress(cycles * max(loaded.cell.steps.count(Release()), 1))
    with progress.shown():
        for warning in _checked(loaded, settings):
            progress.say(f"Warning ({warning.name}): {warning.text}")
    viewer = context.with_resource(_browser(loaded, port, progress.say)) if view else None
    with progress.shown():
        if ros:
            result = _over_ros(loaded, settings, cycles, memory, [progress], viewer)
        else:
            observers: list[Observer] = [progress, viewer] if viewer else [progress]
            result = _in_process(loaded, settings, cycles, memory, observers)
    progress.summarise(result)
    if report:
        with writing(report) as stream:
            stream.write(result.model_dump_json().encode())
    if viewer and result.error_code != Failure.CANCELLED:
        viewer.finished(result)
        progress.say(f"Ctrl-C ends the replay, as does a minute with no browser at {viewer.url}")
        viewer.linger()
    if not result.success:
        raise CmaxError(result.error)


def _checked(scenario: "Scenario", settings: "TaskSettings") -> list["Check"]:
    """Refuse what `cmax check` would, in the same order, and return its warnings."""
    from cmax_ros.execution.checks.cell import require_cell
    from cmax_ros.sim.truth import hidden_shapes, read_truth

    hidden_shapes(scenario, read_truth(scenario))
    return require_cell(scenario.cell, scenario.start, settings)


@contextmanager
def _browser(
    scenario: "Scenario", port: int, say: Callable[[str], None]
) -> Iterator["BrowserView"]:
    from cmax_ros.view.extra import require

    require("viser")
    from cmax_ros.view.browser import BrowserView

    with BrowserView(scenario.cell, scenario.start, port) as viewer:
        say(f"Watch at {viewer.url}")
        yield viewer


def _over_ros(
    scenario: "Scenario",
    settings: "TaskSettings",
    cycles: int,
    memory: Path | None,
    observers: Sequence["Observer"],
    viewer: "Observer | None",
) -> "Report":
    try:
        from cmax_ros.ros.run import run_over_ros
    except ImportError as error:
        raise InputError(
            f"--ros needs ROS 2 and cmax_msgs ({error}): run `make setup`, or see docs/install.md"
        ) from error
    return run_over_ros(scenario, settings, cycles, memory, observers, viewer)


def _in_process(
    scenario: "Scenario",
    settings: "TaskSettings",
    cycles: int,
    memory: Path | None,
    observers: Sequence["Observer"],
) -> "Report":
    from cmax_ros.execution.memory import Memory
    from cmax_ros.execution.task_settings import AGENTS
    from cmax_ros.sim.run import simulated_task

    options = {}
    if settings.agent not in AGENTS:
        from cmax_ros.bench.cells.baselines import baseline

        options = baseline(settings.agent, scenario)
    with ExitStack() as stack:
        store = stack.enter_context(Memory(memory, scenario.cell.robot)) if memory else None
        task, _ = stack.enter_context(
            simulated_task(scenario, settings, memory=store, observers=observers, **options)
        )
        for interrupt in (signal.SIGINT, signal.SIGTERM):
            previous = signal.signal(interrupt, lambda *_: task.cancel())
            stack.callback(signal.signal, interrupt, previous)
        return task.pick_place(cycles).of_scenario(scenario.path)
