"""The unified agent: A-CMAX++, whose cautious branch avoids what the explanations predict.

Each hypothesis, at each level of constraints, leads to a sampled route. Those routes and the proven
edges form a roadmap. As in TOMS, a route is first replayed against recorded experience, and one
that repeats a failure joins the incorrect set. The others carry a finite penalty for their risk.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from cmax_ros.arm.agent import Query, RouterAgent
from cmax_ros.arm.belief.experience import EdgeKey
from cmax_ros.arm.belief.fault_model import DOOMED, FAILURE_PRICE, FaultModel
from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.geometry.joint_paths import key
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.routing import CheckerFor, Ends, Refusals, Route, Router
from cmax_ros.arm.transition import Transition
from cmax_ros.arm.unified.proposals import TIGHT, Proposer
from cmax_ros.arm.unified.replay import FailureReplay
from cmax_ros.arm.unified.roadmap import Roadmap, join
from cmax_ros.arrays import JointPath, Joints
from cmax_ros.planning.choice import Arbiter

NOVELTY = 0.1  # risk of any untried route, once something has failed
NOVELTY_EXPLORING = 0.005  # the same, while exploring
EXPLORING_PRICE = 3.0  # rad that a failure is worth while routes are being improved for good
MARGINAL = 0.2  # risk of an edge that worked against the odds
ALPHA_FLOOR = 2.0
PROBES = 1  # misses that the optimistic branch may cause
ROADMAP_EDGES = 400  # the newest proven edges
KEPT_ROUTES = 256
RETRACED = 20  # edges before a miss that a route may go back along
NEARBY = 0.05  # rad


class Unified:
    """The default `ArmAgent`. When stuck, it turns to the router that `lattice` builds."""

    looks_ahead = True

    def __init__(self, lattice: Callable[[CheckerFor], Router], seed: int = 0) -> None:
        self._build_lattice = lattice
        self._random = np.random.default_rng(seed)
        self._scene: Checker | None = None  # that the refusals and routes hold in
        self._faults: FaultModel | None = None  # that the routes were planned under
        self._refused = Refusals()
        self._routes: dict[EdgeKey, Route | None] = {}
        self._arbiter = Arbiter(ALPHA_FLOOR, PROBES)
        self._lattice: RouterAgent | None = None
        self._passed: list[Joints] = []  # the waypoints since the last route was given
        self._way_back: list[Joints] = []  # from where a miss left the arm

    def route(self, query: Query) -> Route | None:
        route = self._recall(query)
        if route is None or route.retries_failure:
            route = self._on_lattice(query) or route
        self._passed.clear()
        return route

    def choose_ends(self, query: Query) -> Route | None:
        route = self._recall(query)
        if route is not None:
            self._routes[key(route.waypoints[0]), key(route.waypoints[-1]), query.load] = route
        return route

    def learn(self, transition: Transition) -> None:
        self._passed = [*self._passed[-RETRACED:], transition.start]
        if transition.miss is not None:
            self._arbiter.note_mismatch()
            self._way_back = [transition.observed, *self._passed[::-1]]
        if self._lattice is not None:
            self._lattice.learn(transition)

    def refuse(self, start: Joints, end: Joints, load: Part | None) -> None:
        self._refused.add(start, end, load)
        self._routes.clear()
        if self._lattice is not None:
            self._lattice.refuse(start, end, load)

    def finish_repetition(self) -> None:
        self._way_back = []

    def forget(self) -> None:
        self._arbiter = Arbiter(ALPHA_FLOOR, PROBES)
        self._lattice = None
        self._passed = []
        self._way_back = []

    def _recall(self, query: Query) -> Route | None:
        """Plan once for each pair of ends, while the scene and the fault model stand."""
        if query.scene is not self._scene:
            self._scene = query.scene
            self._refused = Refusals()
            self._routes.clear()
        if query.belief.faults is not self._faults or len(self._routes) > KEPT_ROUTES:
            self._faults = query.belief.faults
            self._routes.clear()
        ends = key(query.starts.joints), key(query.goals.joints), query.load
        if ends in self._routes:
            return self._routes[ends]
        route = self._plan(query)
        if not query.cancelled():
            self._routes[ends] = route
        return route

    def _plan(self, query: Query) -> Route | None:
        """Search both branches of the roadmap, and choose between them as A-CMAX++ does."""
        roadmap = Roadmap(query.starts, query.goals, query.checker.robot.continuous)
        starts = self._add_ways_back(roadmap, query)
        self._add_proven(roadmap, query)
        self._add_sampled(roadmap, replace(query, starts=starts))
        improving = query.belief.schedule.improving
        price = EXPLORING_PRICE if improving else FAILURE_PRICE
        optimistic, cautious = roadmap.search(price, query.cancelled)
        decision = self._arbiter.choose(optimistic, cautious, 1.0 if improving else math.inf)
        if decision is None or not decision.reaches_goal:
            return None
        return Route(join(decision.actions), decision.crosses_incorrect)

    def _add_ways_back(self, roadmap: Roadmap, query: Query) -> Ends:
        """Let a route first retrace the motion that missed; return where sampling may start."""
        start = query.starts.joints[0]
        way = self._way_back
        if not way or len(query.starts.joints) > 1 or np.abs(way[0] - start).max() > NEARBY:
            return query.starts
        pinned = list(query.belief.faults.pinned)
        path = [start]
        costs = [0.0]
        for waypoint in way[1:]:
            edge = np.array([path[-1], waypoint])
            edge[1, pinned] = start[pinned]
            moves = np.abs(edge[1] - edge[0]).max() > NEARBY
            if moves and self._refused.allows(edge, query.load):
                costs.append(costs[-1] + roadmap.add(edge).cost)
                path.append(edge[1])
        return Ends(np.array(path), np.array(costs))

    def _add_proven(self, roadmap: Roadmap, query: Query) -> None:
        """Add edges that worked under the load and, for the empty arm, carries retraced."""
        experience = query.belief.experience
        faults = query.belief.faults
        load = query.load
        checker = query.checker.replace(clearance=TIGHT * query.checker.clearance)
        for record in list(experience.proven.values())[-ROADMAP_EDGES:]:
            done = record.transition
            if done.load == load:
                edge = np.array([done.start, done.predicted])
                risk = record.rate.risk()
            elif load is None and not experience.was_attempted(done.predicted, done.start, None):
                edge = np.array([done.predicted, done.start])
                risk = NOVELTY_EXPLORING / 2
            else:
                continue
            moves_pinned = np.ptp(edge[:, list(faults.pinned)], axis=0).any()
            if not moves_pinned and checker.edge_free(*edge) and self._refused.allows(edge, load):
                roadmap.add(edge, partial(_proven_risk, faults, edge, load, risk))

    def _add_sampled(self, roadmap: Roadmap, query: Query) -> None:
        """Add the routes that the hypotheses lead to, each with the evidence against it."""
        belief = query.belief
        replay = FailureReplay(belief.experience, query.load)
        novelty = NOVELTY if belief.experience.failed else 0.0
        if belief.schedule.exploring:
            novelty = NOVELTY_EXPLORING
        keep_outs = replay.keep_outs(query.starts.joints, query.goals.joints)
        for path, risk in Proposer(query, self._refused, self._random).propose(keep_outs):
            evidence = replay.evidence(path) + (risk > DOOMED) * risk
            roadmap.add(path, partial(float, risk + novelty + evidence), incorrect=evidence > 0)

    def _on_lattice(self, query: Query) -> Route | None:
        """Return plain A-CMAX++'s route, if it has one that is not expected to fail."""
        if self._lattice is None:
            failures = query.belief.experience.failures()
            self._lattice = RouterAgent(self._build_lattice, query.checker_for, failures)
        route = self._lattice.route(query)
        if route is None or route.retries_failure:
            return None
        return None if query.belief.faults.risk(route.waypoints, query.load) > DOOMED else route


def _proven_risk(faults: FaultModel, edge: JointPath, load: Part | None, rate: float) -> float:
    """An edge that worked, though it is expected to fail, only just worked."""
    return rate + MARGINAL * (faults.risk(edge, load) > DOOMED)
