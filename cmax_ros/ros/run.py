"""Run a simulated task over the three nodes, as `cmax run --ros` does."""

import math
import os
import threading
from collections.abc import Sequence
from pathlib import Path

from cmax_ros.arm.scenario import Scenario
from cmax_ros.errors import CmaxError, Failure, InputError
from cmax_ros.execution.observer import Observer
from cmax_ros.execution.report import Report
from cmax_ros.execution.task_settings import TaskSettings
from cmax_ros.ros.client import Client, Goal
from cmax_ros.ros.nodes import Arguments, define_nodes, local_discovery
from cmax_ros.ros.planner.relay import listen
from cmax_ros.ros.port import open_port
from cmax_ros.ros.processes import NodeProcess, first_failure, interruption, start_nodes
from cmax_ros.ros.settings import NAMESPACE, PATIENCE

POLL = 0.05  # s
LOST = {
    "planner": Failure.PLANNER_LOST,
    "executor": Failure.EXECUTOR_LOST,
    "simulator": Failure.DRIVER_FAULT,
}


def run_over_ros(
    scenario: Scenario,
    settings: TaskSettings,
    cycles: int,
    memory: Path | None = None,
    observers: Sequence[Observer] = (),
    viewer: Observer | None = None,
) -> Report:
    """Start the nodes, send them one goal, and end them. Ctrl-C cancels the goal."""
    arguments = Arguments(scenario=str(scenario.path), cycles=0, memory=str(memory or "none"))
    chosen = settings.model_dump(exclude={"real"}, exclude_none=True)
    specs = define_nodes(arguments, chosen)
    os.environ.update(local_discovery())
    so_far = Report(agent=settings.agent, error="cancelled", error_code=Failure.CANCELLED)
    with (
        interruption() as interrupted,
        start_nodes(specs, log_level="warn") as nodes,
        open_port("run", NAMESPACE) as port,
    ):
        client = Client(port, simulation_only=True)
        report = so_far
        if viewer:  # hears of every motion, where `observers` hear only the goal's feedback
            listen(port.node, viewer)

        def over() -> bool:
            return interrupted.is_set() or first_failure(nodes) is not None

        port.wait(lambda: nodes[0].ready or over())  # another planner may be on this domain
        try:
            if client.wait_until_ready(math.inf, over) and not over():
                goal = client.pick_place(cycles)
                report = _follow(goal, so_far, nodes, interrupted, observers)
        except CmaxError:
            if not port.wait(over, PATIENCE):
                raise
        if not report.success and not interrupted.is_set():
            _blame_dead_node(report, nodes)
    if report.error_code == Failure.INVALID_GOAL:
        raise InputError(report.error)
    return report.of_scenario(scenario.path)


def _follow(
    goal: Goal,
    so_far: Report,
    nodes: Sequence[NodeProcess],
    interrupted: threading.Event,
    observers: Sequence[Observer],
) -> Report:
    """Relay feedback to the end. `so_far` collects the cycles, in case the planner dies."""
    planner = nodes[0]
    phase = None
    cancelled = False
    while planner.failure() is None:
        if not cancelled and (interrupted.is_set() or first_failure(nodes)):
            cancelled = True
            goal.cancel()
        feedback = goal.poll(POLL)
        if feedback is None and goal.done:
            break
        if feedback is None:
            continue
        if feedback.ended is not None:
            so_far.cycles.append(feedback.ended)
        for observer in observers:
            if feedback.ended is not None:
                observer.cycle_ended(feedback.cycle, feedback.ended)
            elif feedback.fault is not None:
                observer.paused(feedback.fault)
            elif (feedback.cycle, feedback.phase) != phase:
                observer.phase(feedback.cycle, feedback.phase)
        phase = feedback.cycle, feedback.phase
    return goal.result(timeout=PATIENCE / 10)


def _blame_dead_node(report: Report, nodes: Sequence[NodeProcess]) -> None:
    """A node's death is the cause, whatever its peers made of it."""
    for node in nodes:
        failure = node.failure()
        if isinstance(failure, InputError):
            raise failure
        if failure is not None:
            report.error = f"{failure}; the arm has stopped"
            report.error_code = LOST[node.name]
            return
