"""The unified agent: A-CMAX++, whose cautious branch avoids what the explanations predict.

Each hypothesis, at each level of caution, leads to a sampled route. Those routes and the proven
edges form a roadmap. As in TOMS, a route is first replayed against recorded experience, and one
that repeats a failure joins the incorrect set. The others carry a finite penalty for their risk.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from cmax_ros.arm.belief.experience import EdgeKey
from cmax_ros.arm.belief.fault_model import DOOMED, FAILURE_PRICE, Insight
from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.geometry.joint_paths import key
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.routing import Ends, Route, Router
from cmax_ros.arm.transition import Transition
from cmax_ros.arm.unified.proposals import TIGHT, Proposer, Query
from cmax_ros.arm.unified.replay import Replay
from cmax_ros.arm.unified.roadmap import SOURCE, Roadmap, join
from cmax_ros.arrays import JointPath, Joints
from cmax_ros.planning import AdaptiveCmaxPP
from cmax_ros.planning.choice import Arbiter

NOVELTY, NOVELTY_IN_PRACTICE = 0.1, 0.005  # risk of any untried route, once something has failed
PRACTICE_PRICE = 3.0  # rad that a failure is worth while routes are being improved for good
MARGINAL = 0.2  # risk of an edge that worked against the odds
ALPHA_FLOOR, PROBES = 2.0, 1
ROADMAP_EDGES = 400  # the newest proven edges
KEPT_ROUTES = 256


class Unified:
    """A `Router` that shares `insight` with its task, and turns to `lattice` when stuck."""

    def __init__(
        self,
        checker_for: Callable[[Part | None], Checker],
        insight: Insight,
        lattice: Callable[[], Router],
        seed: int = 0,
    ) -> None:
        self._checker_for, self._insight, self._make_lattice = checker_for, insight, lattice
        self._lattice: Router | None = None
        self._proposer = Proposer(checker_for, insight, seed)
        self._arbiter = Arbiter(self._alpha, ALPHA_FLOOR, PROBES)
        self._routes: dict[EdgeKey, Route | None] = {}
        self._version = insight.version
        self._run: list[Joints] = []  # the waypoints passed since the last route was given
        self._way_back: list[Joints] = []  # from where a miss left the arm

    def route(
        self, start: Joints, goals: JointPath, load: Part | None, cancelled: Callable[[], bool]
    ) -> Route | None:
        query = Query(Ends.free(start[None]), Ends.free(goals), load, cancelled)
        route = self._recall(query)
        if route is None or route.retries_failure:
            route = self._on_lattice(query) or route
        self._run = []
        return route

    def choose_ends(
        self, starts: Ends, goals: Ends, load: Part | None, cancelled: Callable[[], bool]
    ) -> Route | None:
        route = self._recall(Query(starts, goals, load, cancelled))
        if route is not None:
            self._routes[key(route.waypoints[0]), key(route.waypoints[-1]), load] = route
        return route

    def learn(self, transition: Transition) -> None:
        self._run = [*self._run[-20:], transition.start]
        if transition.miss is not None:
            self._arbiter.note_mismatch()
            self._way_back = [transition.observed, *self._run[::-1]]
        if self._lattice is not None:
            self._lattice.learn(transition)

    def refuse(self, start: Joints, end: Joints, load: Part | None) -> None:
        self._proposer.refused.add((key(start), key(end), load))
        self._routes.clear()
        if self._lattice is not None:
            self._lattice.refuse(start, end, load)

    def finish_repetition(self) -> None:
        self._way_back = []

    def _alpha(self, _: int) -> float:
        """Probe only in practice, once the cautious route has had two cycles to prove itself."""
        return 1.0 if self._insight.improving else math.inf

    def _recall(self, query: Query) -> Route | None:
        if self._version != self._insight.version or len(self._routes) > KEPT_ROUTES:
            self._routes, self._version = {}, self._insight.version
        if query.key in self._routes:
            return self._routes[query.key]
        route = self._plan(query)
        if not query.cancelled():
            self._routes[query.key] = route
        return route

    def _plan(self, query: Query) -> Route | None:
        insight, load = self._insight, query.load
        replay = Replay(insight.experience, load)
        roadmap = Roadmap(query.starts, query.goals, self._checker_for(load).robot.continuous)
        starts = self._add_ways_back(roadmap, query)
        self._add_proven(roadmap, load)
        novelty = NOVELTY_IN_PRACTICE if insight.practice else NOVELTY * bool(replay)
        failing = []
        spheres = replay.spheres(starts.joints, query.goals.joints)
        for path, risk in self._proposer.propose(replace(query, starts=starts), spheres):
            evidence = replay.evidence(path) + (risk > DOOMED) * risk
            link = roadmap.add(path, partial(float, risk + novelty + evidence))
            if evidence:
                failing.append(link)

        price = PRACTICE_PRICE if insight.improving else FAILURE_PRICE
        agent = AdaptiveCmaxPP(
            roadmap, 10 * ROADMAP_EDGES, penalty=lambda _, link: price * link.risk()
        )
        for state, action in failing:
            agent.observe(state, action, state)  # after backing off, it leads nowhere
        agent.arbiter = self._arbiter
        decision = agent.decide(SOURCE, query.cancelled)
        if decision is None or not decision.reaches_goal:
            return None
        return Route(join(list(decision.actions)), decision.crosses_incorrect)

    def _add_ways_back(self, roadmap: Roadmap, query: Query) -> Ends:
        """Let a route first retrace the motion that missed; return where sampling may start."""
        start, way = query.starts.joints[0], self._way_back
        if not way or len(query.starts.joints) > 1 or np.abs(way[0] - start).max() > 0.05:
            return query.starts
        path, costs = [start], [0.0]
        for waypoint in way[1:]:
            edge = np.array([path[-1], waypoint])
            pinned = self._insight.pinned
            edge[1, list(pinned)] = start[list(pinned)]
            if np.abs(edge[1] - edge[0]).max() > 0.05 and self._proposer.allows(edge, query.load):
                costs.append(costs[-1] + roadmap.add(edge)[1].cost)
                path.append(edge[1])
        return Ends(np.array(path), np.array(costs))

    def _add_proven(self, roadmap: Roadmap, load: Part | None) -> None:
        """Add edges that worked under `load`, and for the empty arm those retraced that carried."""
        experience, checker = self._insight.experience, self._checker_for(load)
        checker = checker.replace(clearance=TIGHT * checker.clearance)
        for record in list(experience.proven.values())[-ROADMAP_EDGES:]:
            done = record.transition
            edge = np.array([done.start, done.predicted])
            if done.load == load:
                risk = record.belief.risk()
            elif load is None and experience.belief(done.predicted, done.start, None) is None:
                edge, risk = edge[::-1], NOVELTY_IN_PRACTICE / 2
            else:
                continue
            moves_pinned = np.ptp(edge[:, list(self._insight.pinned)], axis=0).any()
            if not moves_pinned and checker.edge_free(*edge) and self._proposer.allows(edge, load):
                roadmap.add(edge, partial(self._proven_risk, edge, load, risk))

    def _proven_risk(self, edge: JointPath, load: Part | None, believed: float) -> float:
        """An edge that worked, though it is expected to fail, only just worked."""
        return believed + MARGINAL * (self._insight.risk(edge, load) > DOOMED)

    def _on_lattice(self, query: Query) -> Route | None:
        """Return plain A-CMAX++'s route, if it has one that is not expected to fail."""
        experience = self._insight.experience
        if self._lattice is None:
            self._lattice = self._make_lattice()
            for transition in experience.failures():
                self._lattice.learn(transition)
        start, load = query.starts.joints[0], query.load
        route = self._lattice.route(start, query.goals.joints, load, query.cancelled)
        if (
            route is None
            or route.retries_failure
            or self._insight.risk(route.waypoints, load) > DOOMED
        ):
            return None
        return route
