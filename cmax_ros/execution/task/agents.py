"""Build the agent that the settings name."""

import threading
from collections.abc import Callable
from functools import partial

import numpy as np

from cmax_ros.arm import ik
from cmax_ros.arm.agent import ArmAgent, Query, RouterAgent
from cmax_ros.arm.belief import Belief
from cmax_ros.arm.collision import sampler
from cmax_ros.arm.lattice_router import LatticeRouter
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.routing import CheckerFor, Ends, Router
from cmax_ros.arm.trajectory.blending import blend
from cmax_ros.arm.trajectory.reshaping import reshape
from cmax_ros.arm.trajectory.timing import time_curve
from cmax_ros.arm.unified import feeling
from cmax_ros.arm.unified.agent import Unified
from cmax_ros.errors import UnknownNameError
from cmax_ros.execution.task.workspace import Workspace
from cmax_ros.execution.task_settings import AGENTS, TaskSettings

RouterFactory = Callable[[CheckerFor, Robot, TaskSettings], Router]
_FEELING_IS_WARM = threading.Event()


def make_agent(
    workspace: Workspace, settings: TaskSettings, factory: RouterFactory | None
) -> ArmAgent:
    """Return the agent of `factory`'s routers or, without one, the built-in `settings.agent`."""
    robot = workspace.cell.robot
    if factory is not None:
        return RouterAgent(lambda scene: factory(scene, robot, settings), workspace.checker)
    if settings.agent not in AGENTS:
        raise UnknownNameError("agent", settings.agent, AGENTS)
    if settings.agent == "unified":
        return Unified(settings.seed)
    lattice = partial(LatticeRouter, settings.agent, robot=robot, settings=settings)
    return RouterAgent(lattice, workspace.checker)


def warm_up(workspace: Workspace, settings: TaskSettings, factory: RouterFactory | None) -> None:
    """Have a spare agent plan a short route, so that its kernels are compiled before any motion."""
    robot = workspace.cell.robot
    drawn = np.random.default_rng(0).uniform(-1.0, 1.0, (64, len(robot.joint_names)))
    drawn = np.clip(drawn, robot.lower, robot.upper)
    for start in drawn[workspace.checker(None).free_each(drawn)][:1]:
        goal = start + 0.01 * np.sign(np.clip(0.0, robot.lower + 0.02, robot.upper - 0.02) - start)
        ends = Ends.free(start[None]), Ends.free(goal[None])
        prior = Belief.prior(robot)
        sampler.warm_up(workspace.checker(None))
        bound = prior.torque_bound(None)
        path, _ = reshape(workspace.checker(None), np.array([start, goal]), bound)
        time_curve(robot, blend(path, lambda *_: False), 1.0, bound)
        ik.straight_line(robot, start, robot.tool_pose(goal))
        workspace.collision(start, None, at_station=True)
        for load in (None, workspace.cell.part):
            prior.swept.including(start[None], load).depths(np.zeros((1, 3)))
        query = Query(*ends, None, workspace.checker, prior)
        make_agent(workspace, settings, factory).route(query)
        if not _FEELING_IS_WARM.is_set():  # the thesis's agents need it too, for their diagnosis
            feeling.warm_up(query)
            _FEELING_IS_WARM.set()
