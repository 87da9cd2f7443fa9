"""End a goal that is walled off, after knocking where the arm would have to pass."""

from collections.abc import Iterator, Sequence

import numpy as np

from cmax_ros.arm import ik
from cmax_ros.arm.belief import Belief
from cmax_ros.arm.belief.fault_model import SPACING
from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.explanations.obstacle import Obstructed
from cmax_ros.arm.geometry.joint_paths import resample
from cmax_ros.arm.space.walls import in_the_way, knocks, spot
from cmax_ros.arm.transition import Transition
from cmax_ros.arm.unified.proposals import TIGHT
from cmax_ros.arrays import JointPath
from cmax_ros.errors import Failure, TaskError

TOUCHES = 3  # of anything, before a goal is held to be walled off
PROOF = 1.4  # touches that are in the way beyond doubt, each counted by that chance
NEWEST_PROOF = 0.3  # of which the last touch must give this much
SUPPORT = 0.25  # and each other place on the same plane gives this much, up to three of them
KNOCKS = 3  # in one goal
FINE = 0.004  # rad between the points of a line that are asked
ON_LINE = 0.002  # m
SAME_STOP = 0.006  # m


class Walls:
    """Judges only after a touch, so a later goal touches a wall again: it may have opened."""

    def __init__(self) -> None:
        self._touch: Transition | None = None  # the last motion's miss, until it is judged
        self._knocks = 0

    def begin_goal(self) -> None:
        """Leave the last goal's touches unjudged."""
        self._touch = None
        self._knocks = 0

    def observe(self, failure: Transition) -> None:
        """Take in a miss."""
        self._touch = failure

    def judge(self, ways: Sequence[JointPath], checker: Checker, belief: Belief) -> bool:
        """Raise TaskError if the arm, which has to pass along one of `ways`, is walled off.

        Return whether there was a new touch to judge.
        """
        obstacles = belief.faults.obstacles
        touch = self._touch
        self._touch = None
        if obstacles is None or touch not in obstacles.contacts:
            return False
        if len(obstacles.contacts) >= TOUCHES and is_walled(ways, checker, obstacles):
            raise TaskError(Failure.NO_ROUTE, "the goal is walled off")
        return True

    def knock(self, goals: JointPath, checker: Checker, belief: Belief) -> JointPath | None:
        """Return a short line that tests whether the last touch was of a wall across `goals`."""
        if self._knocks >= KNOCKS:
            return None
        lines = _lines(goals, checker.replace(clearance=TIGHT * checker.clearance), belief)
        line = next((x for x in lines if not belief.experience.evidence(x, checker.held)), None)
        self._knocks += line is not None
        return line


def is_walled(ways: Sequence[JointPath], checker: Checker, obstacles: Obstructed) -> bool:
    """Say whether the newest contact, with the others, proves all `ways` to be blocked."""
    contacts = obstacles.contacts
    robot = checker.robot
    stops = np.array([each.known_miss.commanded for each in contacts])
    tools = robot.tool_pose(stops)[:, :3, 3]
    line = robot.tool_pose(resample(ways[0], FINE))[:, :3, 3]
    is_on_line = np.linalg.norm(tools[:, None] - line, axis=2).min(axis=1) < ON_LINE
    is_same = np.linalg.norm(tools - tools[-1], axis=1) < SAME_STOP
    if len(ways[0]) > 1 and is_on_line[-1] and np.count_nonzero(is_on_line & is_same) >= TOUCHES:
        return True  # in whichever posture, the hand stops at one place of a station's line

    ways = [resample(way, SPACING) for way in ways]
    proofs = (in_the_way(robot, *each, ways, checker.held) for each in reversed(contacts.items()))
    if (newest := next(proofs)) < NEWEST_PROOF:
        return False
    wall = obstacles.wall
    support = SUPPORT * min(wall.places - 1, TOUCHES) if wall else 0.0
    return newest + sum(proofs) + support > PROOF


def _lines(goals: JointPath, checker: Checker, belief: Belief) -> Iterator[JointPath]:
    robot = checker.robot
    load = checker.held
    obstacles = belief.faults.obstacles
    wall = obstacles and obstacles.wall
    if not (obstacles and wall):
        return
    stop = next(reversed(obstacles.contacts)).known_miss.measured
    if (at := spot(wall, belief.swept, stop, goals, load)) is None:
        return
    pinned = belief.faults.pinned
    for joints in (stop, goals[np.linalg.norm(goals - stop, axis=1).argmin()]):
        for before, after in knocks(robot, wall, at, joints, load):
            start = ik.solve(robot, before, joints, pinned)
            line = None if start is None else ik.straight_line(robot, start, after, pinned)
            if line is not None and checker.first_blocked(line) is None:
                yield line
