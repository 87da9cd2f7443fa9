"""Take the arm to a goal: ask the agent, shape the motion, send it, and repeat."""

import time
from collections import deque
from collections.abc import Callable

import numpy as np

from cmax_ros.arm import ik
from cmax_ros.arm.agent import Query
from cmax_ros.arm.exact import Collision
from cmax_ros.arm.geometry.joint_paths import distinct
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.routing import Ends, Route
from cmax_ros.arrays import JointPath, Joints
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.task.generator import Leg, MotionMaker
from cmax_ros.execution.task.learner import Learner
from cmax_ros.execution.task.mover import SAME_PLACE, Mover
from cmax_ros.execution.task.workspace import Workspace

MAX_REFUSALS = 50  # of routes in a row, by the exact model
MAX_STEPS = 20_000  # edges in one cycle; an agent that needs more is lost
PROBE = 0.1  # rad
TIMED_DECISIONS = 10_000  # the newest


class Navigator:
    """Plans and runs the motions of a task."""

    def __init__(
        self, mover: Mover, learner: Learner, maker: MotionMaker, workspace: Workspace
    ) -> None:
        self._workspace = workspace
        self.maker = maker
        self._mover, self._learner, self._supervision = mover, learner, mover.link.supervision
        self.decision_seconds: deque[float] = deque(maxlen=TIMED_DECISIONS)

    def advance(self, goals: JointPath, then: Leg | None = None) -> bool:
        """Make one motion towards `goals`, preparing `then` meanwhile. False: there is no route."""
        mover = self._mover
        if mover.report.steps > MAX_STEPS:
            raise TaskError(Failure.NO_ROUTE, f"the goal was not reached in {MAX_STEPS} steps")
        mover.check_payload()
        missed = mover.last is not None and mover.last.missed
        if missed and (
            way := self.maker.way_clear(self._start(), mover.load, self._learner.belief)
        ):
            mover.link.retest("moving an arm that could not back off")
            mover.follow(way)
            return True
        for _ in range(MAX_REFUSALS):
            began = time.perf_counter()
            route = self._route(self._start(), goals, mover.load)
            self._supervision.check()
            if route is None:
                return False
            leg = _leg(route.waypoints, mover.load)
            if leg is None:
                mover.at = route.waypoints[-1]
                return True
            motion = self.maker.make(leg, self._learner.belief)
            self.decision_seconds.append(time.perf_counter() - began)
            if isinstance(motion, Collision):
                start, end = leg.waypoints[motion.edge : motion.edge + 2]
                self._learner.agent.refuse(start, end, leg.load)
                continue
            if route.retries_failure:
                mover.link.retest("the best one")
            speed = self.maker.speed_of(leg, self._learner.belief)
            if mover.follow(motion, self.preparation(then)) and mover.last is not None:
                self.maker.note_swing(leg, speed, mover.last.error_range)
            return True
        return False

    def slide(self, line: JointPath, meanwhile: Callable[[], object] | None = None) -> bool:
        """Go along a stand's straight `line`, from wherever on it. False: the arm missed."""
        mover = self._mover
        while (leg := _leg(_rest_of(line, self._start()), mover.load, at_stand=True)) is not None:
            motion = self.maker.make(leg, self._learner.belief)
            if isinstance(motion, Collision):
                raise TaskError(Failure.NO_ROUTE, f"the way at the stand is blocked: {motion.text}")
            if mover.follow(motion, meanwhile, hold=True):
                break
            if mover.last is not None and mover.last.missed:
                return False
        return True

    def insist(self, line: JointPath, what: str) -> None:
        """Bring the tool to the end of `line` by any IK solution, until the budget is spent."""
        way = line
        while not self.slide(way):
            sparing = self._sparing_line(line[-1]) if way is line else None
            if sparing is None:
                self._mover.link.retest(what)
            way = line if sparing is None else sparing

    def probe(self, shortfall: Joints) -> bool:
        """Ask more of the joint that is furthest short. False: it missed, and that is now known.

        A joint that is stuck within ξ of its command spoils the tool's pose without a miss.
        """
        start, joint = self._start(), np.abs(shortfall).argmax()
        robot, end = self._mover.robot, start.copy()
        end[joint] += np.copysign(PROBE, shortfall[joint])
        if not robot.lower[joint] <= end[joint] <= robot.upper[joint]:
            return True
        motion = self.maker.make(
            Leg(np.array([start, end]), self._mover.load), self._learner.belief
        )
        return isinstance(motion, Collision) or self._mover.follow(motion)

    def choose_ends(self, starts: Ends, goals: Ends, load: Part) -> tuple[Joints, Joints] | None:
        """Return the best start and goal for a carry, if the agent can tell."""
        agent, began = self._learner.agent, time.perf_counter()
        if not agent.looks_ahead:
            return None
        route = agent.choose_ends(self._query(starts, goals, load))
        self.decision_seconds.append(time.perf_counter() - began)
        return None if route is None else (route.waypoints[0], route.waypoints[-1])

    def prepare(self, start: Joints, goals: JointPath, load: Part | None) -> None:
        """Plan and time a later motion now, where the agent will then keep to that plan."""
        if self._learner.agent.looks_ahead:
            route = self._route(start, goals, load)
            if route and (leg := _leg(route.waypoints, load)):
                self.maker.make(leg, self._learner.belief)

    def preparation(self, leg: Leg | None) -> Callable[[], object] | None:
        """Return the job of making `leg`'s motion, to be done while another runs."""
        return None if leg is None else lambda: self.maker.make(leg, self._learner.belief)

    def _sparing_line(self, end: Joints) -> JointPath | None:
        """Return a straight line to `end`'s tool pose that rests the joint that just missed."""
        robot, start, last = self._mover.robot, self._start(), self._mover.last
        assert last is not None
        joint = last.transitions[-1].known_miss.joint
        pinned = {**self._learner.belief.faults.pinned, joint: float(start[joint])}
        line = ik.straight_line(robot, start, robot.tool_pose(end), pinned)
        leg = None if line is None else _leg(line, self._mover.load, at_stand=True)
        return (
            None
            if leg is None or isinstance(self.maker.make(leg, self._learner.belief), Collision)
            else leg.waypoints
        )

    def _route(self, start: Joints, goals: JointPath, load: Part | None) -> Route | None:
        query = self._query(Ends.free(start[None]), Ends.free(goals), load)
        return self._learner.agent.route(query)

    def _query(self, starts: Ends, goals: Ends, load: Part | None) -> Query:
        known = self._workspace.checker, self._learner.belief
        return Query(starts, goals, load, *known, self._supervision.cancelled)

    def _start(self) -> Joints:
        """Return where the arm is, with each stuck joint exactly at its pinned value."""
        start = self._mover.at.copy()
        for joint, value in self._learner.belief.faults.pinned.items():
            if abs(self._mover.state.positions[joint] - value) < SAME_PLACE:
                start[joint] = value
        return start


def _leg(waypoints: JointPath, load: Part | None, at_stand: bool = False) -> Leg | None:
    """Return `waypoints` without repeats; None if they go nowhere."""
    waypoints = distinct(waypoints)
    return Leg(waypoints, load, at_stand) if len(waypoints) > 1 else None


def _rest_of(line: JointPath, start: Joints) -> JointPath:
    """Return the way from `start`, on or beside `line`, to its end."""
    edges = np.diff(line, axis=0)
    shares = (((start - line[:-1]) * edges).sum(axis=1) / (edges**2).sum(axis=1)).clip(0, 1)
    nearest = np.linalg.norm(line[:-1] + shares[:, None] * edges - start, axis=1).argmin()
    return np.vstack([start, line[nearest + 1 :]])
