"""Sample the routes that the hypotheses lead to, for the unified agent to choose among."""

from collections.abc import Iterator, Sequence

import numpy as np

from cmax_ros.arm.agent import Query
from cmax_ros.arm.belief.fault_model import LIKELY, SAFE, SPACING
from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.constraints import Constraints
from cmax_ros.arm.collision.sampler import find_route
from cmax_ros.arm.geometry.joint_paths import matching, resample
from cmax_ros.arm.routing import Refusals
from cmax_ros.arm.trajectory.reshaping import END_PRICE, reshape
from cmax_ros.arm.unified.feeling import EFFORT, feel_a_way
from cmax_ros.arm.unified.incorrect import IncorrectBalls
from cmax_ros.arrays import JointPath
from cmax_ros.planning.balls import Balls

TIGHT = 0.25  # share of the clearance that is kept where no route keeps all of it
DRAWS = 3  # routes compared by time, if there is a choice of starts and nothing needs explaining
APART = 0.4  # rad; the starts of those routes differ by this much, where there is a choice
TRIALS = 12  # routes sampled against `risk` alone
TRIAL_SPACING = 0.2  # rad between the points of those that `risk` may veto


class Proposer:
    """Draws routes for `query` on the compiled checker, under each level of constraints.

    Among suspected obstacles a touch costs `price` rad, and `drafts` are routes to start from.
    """

    def __init__(
        self,
        query: Query,
        refused: Refusals,
        random: np.random.Generator,
        price: float,
        incorrect: IncorrectBalls,
        drafts: Sequence[JointPath],
    ) -> None:
        self._price = price
        self._incorrect = incorrect
        self._drafts = drafts
        self._query = query
        self._faults = query.belief.faults
        self._refused = refused
        self._random = random

    def propose(self) -> Iterator[tuple[JointPath, float]]:
        """Yield routes, with their risks, under the widest keep-outs that leave any."""
        for avoided in self._incorrect.keep_outs:
            if found := list(self._under(avoided)):
                yield from found
                return
        if (path := self._sample(Constraints(), squeeze=True)) is not None:
            yield path, self._faults.risk(path, self._query.load)

    def _under(self, avoided: Constraints) -> Iterator[tuple[JointPath, float]]:
        """Yield routes that keep to `avoided`. A hypothesis that leaves none gives way."""
        query = self._query
        ends = query.starts.joints, query.goals.joints
        viable = False
        for levels in self._faults.constraint_levels(query.load, *ends):
            for level in levels:
                if (path := self._sample(level | avoided, squeeze=not viable)) is None:
                    break
                yield path, (risk := self._faults.risk(path, query.load))
                viable = True
                if risk < SAFE:
                    return
            if viable:
                yield from self._by_trial(levels[0] | avoided)
                return

    def _by_trial(self, constraints: Constraints) -> Iterator[tuple[JointPath, float]]:
        """Serve hypotheses that offer no constraints, by keeping away from each point they veto."""
        load = self._query.load
        ends = self._query.starts.joints, self._query.goals.joints
        others = (each for each in self._faults.hypotheses if each is not self._faults.obstacles)
        silent = [each for each in others if not each.cautions(load, *ends)]
        for _ in range(TRIALS if silent else 0):
            if (path := self._sample(constraints)) is None:
                return
            yield path, self._faults.risk(path, load)
            points = resample(path, TRIAL_SPACING)
            vetoed = [q for q in points if any(h.risk(q[None], load) > LIKELY for h in silent)]
            if not vetoed:
                return
            room = [np.linalg.norm(path[[0, -1]] - q, axis=1).min() for q in vetoed]
            balls = Balls(np.array(vetoed), 0.6 * np.maximum(room, 0.01))
            constraints |= Constraints(keep_outs=(balls,))

    def _sample(self, constraints: Constraints, squeeze: bool = False) -> JointPath | None:
        """Return a route under `constraints`; with `squeeze`, a tighter one if need be."""
        checker = self._query.checker.replace(constraints=constraints)
        tight = checker.replace(clearance=TIGHT * checker.clearance)
        for each in (checker, tight) if squeeze else (checker,):
            path = self._felt(each, tight) if self._faults.obstacles else self._quickest(each)
            if path is not None:
                return path
        return None

    def _felt(self, checker: Checker, tight: Checker) -> JointPath | None:
        """Return the route that is least likely to touch anything, for its length."""
        query = self._query
        obstacles = self._faults.obstacles
        assert obstacles is not None
        starts, start_costs = query.starts
        goals, goal_costs = query.goals
        seed = int(self._random.integers(2**31))
        ends = starts, goals, start_costs, goal_costs
        plain = find_route(checker, *ends, seed, EFFORT, query.cancelled)
        if plain is None:
            return None
        if obstacles.risk(resample(plain, SPACING), query.load) < SAFE:
            return self._quickest(checker)
        drafts = [plain, *self._drafts]
        pricing = self._price, self._incorrect
        path = feel_a_way(query, obstacles, (checker, tight), drafts, *pricing, self._random)
        if query.belief.schedule.improving:  # it may be kept, so make it quick as well
            quick, _ = reshape(checker, path, query.belief.torque_bound(query.load))
            before, after = (self._faults.risk(each, query.load) for each in (path, quick))
            path = quick if after < before + 2 * SAFE else path
        return path if self._refused.allows(path, query.load) else self._quickest(checker)

    def _quickest(self, checker: Checker) -> JointPath | None:
        query = self._query
        starts, start_costs = query.starts
        goals, goal_costs = query.goals
        bound = query.belief.torque_bound(query.load)
        found = []
        drawn_near = np.zeros(len(starts))  # rad added to a start's cost, for variety
        for _ in range(DRAWS):
            seed = int(self._random.integers(2**31))
            costs = start_costs + drawn_near
            path = find_route(
                checker, starts, goals, costs, goal_costs, seed, None, query.cancelled
            )
            if path is None:
                break
            path, price = reshape(checker, path, bound)
            if self._refused.allows(path, query.load):
                start = matching(path[0], starts, checker.robot.continuous)
                goal = matching(path[-1], goals, checker.robot.continuous)
                found.append((price + END_PRICE * (start_costs[start] + goal_costs[goal]), path))
                if self._faults.hypotheses or len(path) == 2 or len(starts) == 1:
                    break
            drawn_near += np.linalg.norm(starts - path[0], axis=1) < APART
        return min(found, key=lambda each: each[0])[1] if found else None
