"""Plan one motion: ask the agent for a route, have the exact model pass it, and time it."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from cmax_ros.arm import ik
from cmax_ros.arm.agent import ArmAgent, Query
from cmax_ros.arm.belief import Belief
from cmax_ros.arm.exact import Collision
from cmax_ros.arm.geometry.joint_paths import distinct
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.job.station import Station
from cmax_ros.arm.routing import Ends, Route
from cmax_ros.arm.transition import Transition
from cmax_ros.arm.unified.proposals import TIGHT
from cmax_ros.arrays import JointPath, Joints
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.motion import Motion, Outcome
from cmax_ros.execution.task.cancel_token import CancelToken
from cmax_ros.execution.task.generator import TrajectoryGenerator
from cmax_ros.execution.task.habits import Habits
from cmax_ros.execution.task.pacing import Pacing
from cmax_ros.execution.task.plans import (
    SAME_PLACE,
    Given,
    Glide,
    JointProbe,
    MotionPlan,
    Nudge,
    Reach,
    Segment,
    Situation,
    Slide,
    Target,
)
from cmax_ros.execution.task.reporter import Reporter
from cmax_ros.execution.task.stations import Stations
from cmax_ros.execution.task.unloading import way_to_ease
from cmax_ros.execution.task.walls import Walls
from cmax_ros.execution.task.workspace import Workspace

MAX_REFUSALS = 50  # of routes in a row, by the exact model
PROBE = 0.1  # rad


class MotionPlanner:
    """Plans with one `agent` for as long as the task lives. It never touches the arm."""

    def __init__(
        self,
        workspace: Workspace,
        agent: ArmAgent,
        pacing: Pacing,
        token: CancelToken,
        reporter: Reporter,
    ) -> None:
        self.workspace = workspace
        self.stations = Stations(workspace)
        self.habits = Habits(workspace)
        self.walls = Walls()
        self._generator = TrajectoryGenerator(workspace, pacing)
        self._agent = agent
        self._pacing = pacing
        self._token = token
        self._reporter = reporter

    def plan(self, target: Target, situation: Situation, belief: Belief) -> MotionPlan | None:
        """Return the next motion towards `target`; None if the model has no way there.

        Raises TaskError on a cancel, if a station's line is blocked, or if the goal is walled off.
        """
        start = _start(situation, belief)
        self._pacing.wary = situation.unit_guessed
        match target:
            case Reach():
                return self._reach(target, start, situation, belief)
            case Slide():
                return self._slide(target, start, situation.load, belief)
            case Glide():
                return self._glide(target, start, situation.load, belief)
            case JointProbe():
                return self._probe(target, start, situation.load, belief)
            case Given():
                return MotionPlan(target, target.motion.waypoints[-1], target.motion)
            case Nudge():
                return MotionPlan(target, situation.at, target.motion)

    def observe(self, plan: MotionPlan, outcome: Outcome) -> None:
        """Take in what became of `plan`."""
        self.learn(outcome.transitions)
        if outcome.missed:
            self.walls.observe(outcome.transitions[-1])
        if plan.motion:
            self._generator.observe(plan.motion, outcome)

    def learn(self, transitions: Iterable[Transition]) -> None:
        """Tell the agent of transitions, just executed or remembered."""
        for transition in transitions:
            self._agent.learn(transition)

    def relearn(self, transitions: Iterable[Transition]) -> None:
        """Have the agent know of `transitions` alone."""
        self._agent.forget()
        self.learn(transitions)

    def finish_cycle(self) -> None:
        """Tell the agent that a repetition has ended."""
        self._agent.finish_repetition()

    def forget(self) -> None:
        """Have the agent drop all that it has learned."""
        self._agent.forget()
        self._pacing.forget()

    def use(self, part: Part, stations: Mapping[str, Station]) -> None:
        """Plan with these, in the newest scene."""
        if self.workspace.change(part, stations):
            self.stations = Stations(self.workspace, self.stations.postures)
            self.habits.moved()
            self._generator = TrajectoryGenerator(self.workspace, self._pacing)

    def choose_ends(
        self, starts: Ends, goals: Ends, load: Part, belief: Belief
    ) -> tuple[Joints, Joints] | None:
        """Return the best start and goal for a carry, if the agent can tell."""
        if not self._agent.looks_ahead:
            return None
        began = time.perf_counter()
        route = self._agent.choose_ends(self._query(starts, goals, load, belief))
        self._reporter.decided(time.perf_counter() - began)
        return None if route is None else (route.waypoints[0], route.waypoints[-1])

    def prepare(self, segment: Segment, belief: Belief) -> None:
        """Make a later motion now, so that it is ready when it is asked for."""
        self._generator.make(segment, belief)

    def prepare_route(self, start: Joints, goals: JointPath, load: Part, belief: Belief) -> None:
        """Plan and make a later motion now, where the agent will then keep to that plan."""
        route = self._route(start, goals, load, belief) if self._agent.looks_ahead else None
        if route and (segment := _segment(route.waypoints, load)):
            self.prepare(segment, belief)

    def sparing_line(
        self, end: Joints, joint: int, situation: Situation, belief: Belief
    ) -> JointPath | None:
        """Return a straight line of the tool to its pose at `end`, on which `joint` rests."""
        robot = self.workspace.cell.robot
        start = _start(situation, belief)
        pinned = {**belief.faults.pinned, joint: float(start[joint])}
        line = ik.straight_line(robot, start, robot.tool_pose(end), pinned)
        segment = None if line is None else _segment(line, situation.load, at_station=True)
        if segment is None or isinstance(self._generator.make(segment, belief), Collision):
            return None
        return segment.waypoints

    def is_clear(self, start: Joints, end: Joints, load: Part | None) -> bool:
        """Say whether the model lets the arm go straight from `start` to `end`."""
        checker = self.workspace.checker(load)
        roomy = checker.replace(clearance=TIGHT * checker.clearance).edge_free(start, end)
        return roomy and not self.workspace.collision(np.array([start, end]), load, False)

    def crawl(self, waypoints: JointPath, load: Part | None, belief: Belief) -> Motion:
        """Return the slowest motion through `waypoints`, which must be clear."""
        return self._generator.crawl(Segment(waypoints, load), belief)

    def _reach(
        self, target: Reach, start: Joints, situation: Situation, belief: Belief
    ) -> MotionPlan | None:
        load = situation.load
        if situation.missed and (way := self._generator.way_clear(start, load, belief)):
            return MotionPlan(
                target, way.waypoints[-1], way, "moving an arm that could not back off"
            )
        ways = target.onward or list(target.goals[:, None])
        touched = self.walls.judge(ways, self.workspace.checker(load), belief)
        if situation.missed and belief.faults.steers:
            eased = way_to_ease(self.workspace.checker(load), start, load, belief)
            segment = _segment(eased, load)
            if segment and not isinstance(
                motion := self._generator.make(segment, belief), Collision
            ):
                return MotionPlan(target, motion.waypoints[-1], motion)
        if touched and (knock := self._knock(target, start, load, belief)):
            return MotionPlan(target, knock.waypoints[-1], knock)
        for _ in range(MAX_REFUSALS):
            began = time.perf_counter()
            route = self._route(start, target.goals, load, belief)
            self._token.check()
            if route is None:
                return None
            segment = _segment(route.waypoints, load)
            if segment is None:
                return MotionPlan(target, route.waypoints[-1])
            motion = self._generator.make(segment, belief)
            self._reporter.decided(time.perf_counter() - began)
            if not isinstance(motion, Collision):
                misgiving = "the best one" if route.retries_failure else None
                return MotionPlan(target, motion.waypoints[-1], motion, misgiving)
            refused = segment.waypoints[motion.edge : motion.edge + 2]
            self._agent.refuse(refused[0], refused[1], load)
        return None

    def _knock(
        self, target: Reach, start: Joints, load: Part | None, belief: Belief
    ) -> Motion | None:
        """Return a motion that tells whether a wall is in the way, if one is suspected."""
        line = self.walls.knock(target.goals, self.workspace.checker(load), belief)
        route = None if line is None else self._route(start, line[:1], load, belief)
        if line is None or route is None or route.retries_failure:
            return None
        line = line + (route.waypoints[-1] - line[0])  # whole turns
        segment = Segment(distinct(np.vstack([route.waypoints, line])), load)
        motion = self._generator.make(segment, belief)
        return None if isinstance(motion, Collision) else motion

    def _slide(self, target: Slide, start: Joints, load: Part | None, belief: Belief) -> MotionPlan:
        segment = _segment(_rest_of(target.line, start), load, at_station=True)
        if segment is None:
            return MotionPlan(target, start)
        motion = self._at_station(segment, belief)
        return MotionPlan(target, motion.waypoints[-1], motion)

    def _glide(self, target: Glide, start: Joints, load: Part | None, belief: Belief) -> MotionPlan:
        rail = target.rail
        end = rail.joints(target.to) + (0.0 if target.shift is None else target.shift)
        if np.abs(end - start).max() < 1e-5:
            return MotionPlan(target, end)
        leg = rail.leg if target.to < rail.height(start) else rail.leg[::-1]
        whole = self._at_station(Segment(leg, load, at_station=True), belief)
        motion = rail.motion(whole, start, target.to, target.creep_from, target.shift, target.pace)
        return MotionPlan(target, end, replace(motion, guard=target.guard))

    def _at_station(self, segment: Segment, belief: Belief) -> Motion:
        motion = self._generator.make(segment, belief)
        if isinstance(motion, Collision):
            raise TaskError(Failure.NO_ROUTE, f"the way at the station is blocked: {motion.text}")
        return motion

    def _probe(
        self, target: JointProbe, start: Joints, load: Part | None, belief: Belief
    ) -> MotionPlan | None:
        robot = self.workspace.cell.robot
        joint = np.abs(target.shortfall).argmax()
        end = start.copy()
        end[joint] += np.copysign(PROBE, target.shortfall[joint])
        if not robot.lower[joint] <= end[joint] <= robot.upper[joint]:
            return None
        motion = self._generator.make(Segment(np.array([start, end]), load), belief)
        return None if isinstance(motion, Collision) else MotionPlan(target, end, motion)

    def _route(
        self, start: Joints, goals: JointPath, load: Part | None, belief: Belief
    ) -> Route | None:
        return self._agent.route(
            self._query(Ends.free(start[None]), Ends.free(goals), load, belief)
        )

    def _query(self, starts: Ends, goals: Ends, load: Part | None, belief: Belief) -> Query:
        workspace = self.workspace
        cancelled = self._token.cancelled
        return Query(starts, goals, load, workspace.checker, belief, cancelled, workspace.scene)


def _start(situation: Situation, belief: Belief) -> Joints:
    """Return where the arm is, with each stuck joint exactly at its pinned value."""
    start = situation.at.copy()
    for joint, value in belief.faults.pinned.items():
        if abs(situation.measured[joint] - value) < SAME_PLACE:
            start[joint] = value
    return start


def _segment(waypoints: JointPath, load: Part | None, at_station: bool = False) -> Segment | None:
    """Return `waypoints` without repeats; None if they go nowhere."""
    waypoints = distinct(waypoints)
    return Segment(waypoints, load, at_station) if len(waypoints) > 1 else None


def _rest_of(line: JointPath, start: Joints) -> JointPath:
    """Return the way from `start`, on or beside `line`, to its end."""
    edges = np.diff(line, axis=0)
    shares = (((start - line[:-1]) * edges).sum(axis=1) / (edges**2).sum(axis=1)).clip(0, 1)
    nearest = np.linalg.norm(line[:-1] + shares[:, None] * edges - start, axis=1).argmin()
    return np.vstack([start, line[nearest + 1 :]])
