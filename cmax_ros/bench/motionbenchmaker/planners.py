"""The two planners that the benchmark compares. Each is timed once its scene is loaded."""

import time
from dataclasses import dataclass

import numpy as np

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.sampler import find_route, warm_up
from cmax_ros.arrays import JointPath
from cmax_ros.bench.motionbenchmaker.problems import Problem
from cmax_ros.bench.speed.bullet_checker import BulletChecker
from cmax_ros.errors import InputError

CLEARANCES = (0.01, 0.0)  # m: the product's default, then none if that leaves no route
OMPL_SECONDS = 10.0


@dataclass(frozen=True, eq=False)
class Attempt:
    """A planner's answer, or the reason why it has none."""

    path: JointPath | None
    ms: float  # of CPU time
    reason: str = ""


def plan_ours(problem: Problem, seed: int) -> Attempt:
    """Search as the unified agent does, with the same effort. The time includes shortening."""
    try:
        start, goal = (problem.robot.within_limits(q) for q in (problem.start, problem.goal))
    except InputError as error:
        return Attempt(None, 0.0, str(error))
    checker = Checker(problem.robot, problem.obstacles, gripper_position=problem.gripper_position)
    warm_up(checker)
    began = time.thread_time()
    for clearance in CLEARANCES:
        if clearance != checker.clearance:
            checker = checker.replace(clearance=clearance)
        path = find_route(checker, start[None], goal[None], seed=seed, effort=None)
        if path is not None:
            return Attempt(path, 1e3 * (time.thread_time() - began))
    ms = 1e3 * (time.thread_time() - began)
    for name, end in (("start", start), ("goal", goal)):
        if objection := checker.objection(end):
            return Attempt(None, ms, f"at the {name}, {objection}")
    return Attempt(None, ms, "no route was found")


def plan_ompl(problem: Problem, bullet: BulletChecker) -> Attempt:
    """Plan with OMPL's RRTConnect at its defaults. The time leaves out simplifying the path."""
    from ompl import base, geometric, util

    util.setLogLevel(util.LOG_NONE)
    robot = problem.robot
    joints = range(len(problem.start))
    space = base.RealVectorStateSpace(len(joints))
    bounds = base.RealVectorBounds(len(joints))
    start, goal = np.clip([problem.start, problem.goal], robot.lower, robot.upper)
    for j in joints:
        bounds.setLow(j, robot.lower[j])
        bounds.setHigh(j, robot.upper[j])
    space.setBounds(bounds)
    ends = space.allocState(), space.allocState()
    for j in joints:
        ends[0][j] = start[j]
        ends[1][j] = goal[j]
    setup = geometric.SimpleSetup(space)
    setup.setStateValidityChecker(lambda state: bullet.free([[state[j]] for j in joints]))
    setup.setStartAndGoalStates(*ends)
    setup.setPlanner(geometric.RRTConnect(setup.getSpaceInformation()))
    setup.setup()
    began = time.thread_time()
    if all(bullet.free(end[:, None].tolist()) for end in (start, goal)):
        setup.solve(OMPL_SECONDS)
    ms = 1e3 * (time.thread_time() - began)
    if not setup.haveExactSolutionPath():
        return Attempt(None, ms, "no route was found")
    setup.simplifySolution()
    states = setup.getSolutionPath().getStates()
    return Attempt(np.array([[state[j] for j in joints] for state in states]), ms)
