"""Find short routes with few waypoints: sample several, shorten each, and polish the best."""

from collections.abc import Callable
from itertools import chain

import numpy as np

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.kernels.layout import Table
from cmax_ros.arm.collision.sampler.ends import free_ends, nearest_turns
from cmax_ros.arm.collision.sampler.search import FINE_CHECKS, QUICK_ITERATIONS, search
from cmax_ros.arm.collision.sampler.shortening import shorten_in_place
from cmax_ros.arrays import Array, JointPath

LONG_ITERATIONS = (2_000, 4_000, 8_000, 16_000)  # of the searches after the quick ones
EFFORT_PER_PAIR = 0.006  # of a free start and a free goal, where no effort is given


def find_route(
    checker: Checker,
    starts: JointPath,
    goals: JointPath,
    start_costs: Array | None = None,
    goal_costs: Array | None = None,
    seed: int = 0,
    effort: float | None = 1.0,
    cancelled: Callable[[], bool] | None = None,
    patient: bool = True,
) -> JointPath | None:
    """Return a free path from one of `starts` to one of `goals`, or None if none was found.

    It has nearly the least Euclidean joint length plus end costs; more `effort` comes nearer.
    With None the effort goes with the number of free ends to choose among, up to 1.
    An end that is free but for the clearance is left by one short edge without it; other blocked
    ends are ignored. A continuous joint may finish whole turns from its goal value.
    Unless `patient`, it gives up after its quick searches.
    """
    origins = free_ends(checker, starts, start_costs, seed)
    if not len(origins.points):
        return None
    goals, goal_costs = nearest_turns(checker.robot, origins.points, goals, goal_costs)
    targets = free_ends(checker, goals, goal_costs, seed)
    if not len(targets.points):
        return None
    ends = origins.points, targets.points
    costs = origins.costs, targets.costs
    if effort is None:
        effort = min(EFFORT_PER_PAIR * len(ends[0]) * len(ends[1]), 1.0)
    bounds = sampling_bounds(checker, *ends)
    random = generator(seed)
    longer = (round(each * max(effort, 1.0)) for each in LONG_ITERATIONS if patient)
    for iterations in chain([QUICK_ITERATIONS], longer):
        if cancelled and cancelled():
            break
        path = search(checker.compiled, ends, costs, bounds, random, float(effort), iterations)
        if len(path):
            return np.concatenate([origins.behind(path[0]), path, targets.behind(path[-1])])
    return None


def shorten(checker: Checker, path: JointPath, seed: int = 0, effort: float = 1.0) -> JointPath:
    """Return a path between the same ends that costs no more. Every edge it changes is free."""
    path = checker.rows(path, 2)
    ends = path[:1], path[-1:]
    bounds = sampling_bounds(checker, *ends)
    result, draft = np.empty((2, len(path) + 10, path.shape[1]))
    result[: len(path)] = path
    costs = np.zeros(1), np.zeros(1)
    work = bounds, generator(seed), int(FINE_CHECKS * effort)
    count, _ = shorten_in_place(checker.compiled, result, len(path), draft, ends, costs, *work)
    return result[:count]


def warm_up(checker: Checker) -> None:
    """Compile or load every kernel of the checker and sampler, so that no later call waits."""
    point = np.zeros((1, len(checker.robot.joint_names)))
    checker.free(point[0])
    free = np.zeros(1), np.zeros(1)
    search(checker.compiled, (point, point), free, point[[0, 0]], generator(0), 0.0, 0)
    shorten(checker, point[[0, 0]], effort=0.0)


def sampling_bounds(checker: Checker, starts: JointPath, goals: JointPath) -> Array:
    """Return the least and the greatest value to sample for each joint."""
    robot = checker.robot
    bounds = np.array((robot.lower, robot.upper))
    for joint in robot.continuous.nonzero()[0].tolist():
        values = np.r_[starts[:, joint], goals[:, joint]]
        bounds[:, joint] = values.min() - np.pi, values.max() + np.pi
    for joint in checker.constraints.pinned:
        bounds[:, joint] = starts[0, joint]
    return bounds


def generator(seed: int) -> Table:
    """Return a state for `trees.draw`. The factor spreads neighbouring seeds apart."""
    return np.array([(int(seed) + 1) * 0x9E3779B97F4A7C15 % 2**64], np.uint64)
