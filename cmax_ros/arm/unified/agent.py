"""The unified agent: CMAX on a roadmap, with costs from the explanations of what has failed.

Each hypothesis, at each level of constraints, leads to a sampled route. Those routes and the proven
edges form a roadmap. A route that repeats a failure is incorrect, and is taken only if no other is
left. The others carry a finite penalty for their risk. For a few cycles after a failure, routes are
planned again with all that has been swept, which shortens them.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from cmax_ros.arm.agent import Query
from cmax_ros.arm.belief.experience import EdgeKey
from cmax_ros.arm.belief.fault_model import DOOMED, FAILURE_PRICE, SPACING, FaultModel
from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.geometry.joint_paths import key, length, matching, resample
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.routing import Ends, Refusals, Route
from cmax_ros.arm.transition import Transition
from cmax_ros.arm.unified.incorrect import IncorrectBalls
from cmax_ros.arm.unified.precedents import Precedents
from cmax_ros.arm.unified.proposals import TIGHT, Proposer
from cmax_ros.arm.unified.proven import EDGES, ProvenEdge, ProvenEdges
from cmax_ros.arm.unified.roadmap import Paths, Roadmap
from cmax_ros.arrays import JointPath, Joints

NOVELTY = 0.1  # risk of any untried route, once something has failed and exploration is over
SLOW_PRICE = 0.25  # share of its length that a stretch costs more outside swept space
SLOW_PRICE_EXPLORING = 0.02
SLOW_PRICE_PRODUCING = 1.0  # a job's cycles are to take the same time
NEW_END = 1.0  # rad that a carry costs more if it ends anew, since the way back is then unswept
SAME_END = 0.15  # rad
MARGINAL = 0.2  # risk of an edge that worked against the odds
DOUBTFUL = 0.15  # risk beyond which a bent edge is no better than a sampled route
KEPT_ROUTES = 256
RETRACED = 20  # edges before a miss that a route may go back along
NEARBY = 0.05  # rad


@dataclass(frozen=True)
class Prices:
    """The rad of travel that one failed motion is worth. Only the ablation lowers them."""

    arriving: float = FAILURE_PRICE  # until the goal has been reached, and after exploring
    improving: float = FAILURE_PRICE  # while routes are being improved for good


class Unified:
    """The default `ArmAgent`."""

    looks_ahead = True

    def __init__(self, seed: int = 0, prices: Prices | None = None) -> None:
        self._prices = prices or Prices()
        self._random = np.random.default_rng(seed)
        self._scene: Checker | None = None  # that the refusals and routes hold in
        self._faults: FaultModel | None = None  # that the routes were planned under
        self._refused = Refusals()
        self._routes: dict[EdgeKey, Route | None] = {}
        self._layout: object = None
        self._precedents = Precedents()
        self._given: JointPath | None = None  # the last route
        self._passed: list[Joints] = []  # the waypoints since then
        self._way_back: list[Joints] = []  # from where a miss left the arm

    def route(self, query: Query) -> Route | None:
        route = self._recall(query)
        self._given = None if route is None else route.waypoints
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
            self._way_back = [transition.observed, *self._passed[::-1]]

    def refuse(self, start: Joints, end: Joints, load: Part | None) -> None:
        self._refused.add(start, end, load)
        self._routes.clear()

    def finish_repetition(self) -> None:
        self._way_back = []

    def forget(self) -> None:
        self._given = None
        self._passed = []
        self._way_back = []
        self._precedents = Precedents()

    def _recall(self, query: Query) -> Route | None:
        """Plan once for each pair of ends, while the scene and the fault model stand."""
        if query.scene is not self._scene:
            self._scene = query.scene
            self._refused = Refusals()
            self._routes.clear()
        if query.belief.faults is not self._faults or len(self._routes) > KEPT_ROUTES:
            self._faults = query.belief.faults
            self._routes.clear()
        if query.layout is not self._layout:
            self._layout = query.layout
            self._precedents = Precedents()
        ends = key(query.starts.joints), key(query.goals.joints), query.load
        if ends in self._routes:
            return self._routes[ends]
        settled = not (query.belief.schedule.exploring or self._way_back)
        bent = self._precedents.bent(query) if settled else None
        if bent is not None and self._refused.allows(bent, query.load):
            self._routes[ends] = Route(bent)
            return self._routes[ends]
        route = self._plan(query)
        if not query.cancelled():
            self._routes[ends] = route
            if route and not route.retries_failure:
                self._precedents.add(query, route.waypoints)
        return route

    def _plan(self, query: Query) -> Route | None:
        """Sample routes, and take the cheapest way by those and the proven edges."""
        query = _keeping_ends(query)
        belief = query.belief
        improving = belief.schedule.improving
        price = self._prices.improving if improving else self._prices.arriving
        incorrect = IncorrectBalls(query)
        proven = self._proven(query, incorrect, price)
        roadmap = Roadmap(query.starts, query.goals, query.checker.robot.continuous, proven)
        starts = self._add_ways_back(roadmap, query)
        # Drafts serve only among suspected obstacles.
        known = roadmap.search(query.cancelled) if belief.faults.obstacles else None
        drafts = [*([] if known is None else [known.waypoints]), *self._resumed(query)]

        novelty = NOVELTY if belief.experience.failed and not belief.schedule.exploring else 0.0
        proposer = Proposer(
            replace(query, starts=starts), self._refused, self._random, price, incorrect, drafts
        )
        for path, risk in proposer.propose():
            doom = (risk > DOOMED) * risk
            penalty = price * (risk + novelty + doom + incorrect.repeats(path))
            penalty += _slowness(query, resample(path, SPACING))
            roadmap.add(path, partial(float, penalty), doom + incorrect.evidence(path) > 0)
        return roadmap.search(query.cancelled)

    def _resumed(self, query: Query) -> list[JointPath]:
        """Return the last route from the query's start on, if it was given up on the way there."""
        given = self._given
        continuous = query.checker.robot.continuous
        if given is None or matching(given[-1], query.goals.joints, continuous) is None:
            return []
        at = matching(query.starts.joints[0], given, np.zeros_like(continuous))
        return [] if at is None else [np.vstack([query.starts.joints[0], given[at + 1 :]])]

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

    def _proven(self, query: Query, incorrect: IncorrectBalls, price: float) -> Paths:
        """Return what gives, for a state, the proven edges from it that still hold."""
        checker = query.checker.replace(clearance=TIGHT * query.checker.clearance)
        pinned = list(query.belief.faults.pinned)
        edges = ProvenEdges(query)

        def holds(edge: ProvenEdge) -> bool:
            if np.ptp(edge.ends[:, pinned], axis=0).any() or not checker.edge_free(*edge.ends):
                return False
            if edge.bent and (incorrect.evidence(edge.ends) or _risk(query, edge) > DOUBTFUL):
                return False
            return self._refused.allows(edge.ends, query.load)

        return lambda state: [
            (edge.ends, partial(_proven_penalty, query, edge, price))
            for edge in filter(holds, edges.leaving(state))
        ]


def _keeping_ends(query: Query) -> Query:
    """Return `query` with a price on each goal that no carry has ended near, if one has at any."""
    done = query.belief.experience.successes()[-EDGES:] if query.load else []
    if not (ended := [each.predicted for each in done if each.load]):
        return query
    new = cdist(query.goals.joints, ended).min(axis=1) > SAME_END
    return replace(query, goals=Ends(query.goals.joints, query.goals.costs + NEW_END * new))


def _risk(query: Query, edge: ProvenEdge) -> float:
    return query.belief.faults.risk(edge.passed, query.load)


def _proven_penalty(query: Query, edge: ProvenEdge, price: float) -> float:
    """An edge that worked, though it is expected to fail, only just worked."""
    risk = _risk(query, edge)
    if edge.as_proven:
        return price * (edge.risk + MARGINAL * (risk > DOOMED))
    return price * (edge.risk + risk) + _slowness(query, edge.passed)


def _slowness(query: Query, points: JointPath) -> float:
    """Return the rad that it costs more to pass through `points`, for those that are unswept."""
    belief = query.belief
    price = SLOW_PRICE_PRODUCING if belief.schedule.producing else SLOW_PRICE
    if belief.schedule.exploring:
        price = SLOW_PRICE_EXPLORING
    return price * length(points) * float(np.mean(~belief.swept.covers(points, query.load)))
