"""Build the agent that the settings name."""

from collections.abc import Callable

import numpy as np

from cmax_ros.arm.belief.fault_model import Insight
from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.lattice_router import LatticeRouter
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.routing import Router
from cmax_ros.arm.unified.agent import Unified
from cmax_ros.execution.task.workspace import Workspace
from cmax_ros.execution.task_settings import AGENTS, TaskSettings
from cmax_ros.files import unknown

RouterFactory = Callable[[Callable[[Part | None], Checker], Robot, TaskSettings], Router]


def make_router(
    workspace: Workspace, insight: Insight, settings: TaskSettings, factory: RouterFactory | None
) -> Router:
    """Return `factory`'s router or, without one, the built-in `settings.agent`."""
    checker_for, robot = workspace.checker, workspace.cell.robot
    if factory is not None:
        return factory(checker_for, robot, settings)
    if settings.agent not in AGENTS:
        raise unknown("agent", settings.agent, AGENTS)
    if settings.agent != "unified":
        return LatticeRouter(settings.agent, checker_for, robot, settings)
    return Unified(
        checker_for,
        insight,
        lambda: LatticeRouter("acmaxpp", checker_for, robot, settings),
        settings.seed,
    )


def warm_up(workspace: Workspace, settings: TaskSettings, factory: RouterFactory | None) -> None:
    """Have a spare agent plan a short route, so that its kernels are compiled before any motion."""
    robot = workspace.cell.robot
    drawn = np.random.default_rng(0).uniform(-1.0, 1.0, (64, len(robot.joint_names)))
    drawn = np.clip(drawn, robot.lower, robot.upper)
    for start in drawn[workspace.checker(None).free_each(drawn)][:1]:
        goal = start + 0.01 * np.sign(np.clip(0.0, robot.lower + 0.02, robot.upper - 0.02) - start)
        router = make_router(workspace, Insight(robot, []), settings, factory)
        router.route(start, goal[None], None, lambda: False)
