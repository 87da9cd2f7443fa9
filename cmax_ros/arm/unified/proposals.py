"""Sample the routes that the hypotheses lead to, for the unified agent to choose among."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cmax_ros.arm.belief.experience import EdgeKey
from cmax_ros.arm.belief.fault_model import SAFE, Insight
from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.constraints import Constraints, KeepOut
from cmax_ros.arm.collision.sampler import find_route
from cmax_ros.arm.geometry.joint_paths import key, matching, resample
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.routing import Ends
from cmax_ros.arm.trajectory.reshaping import END_PRICE, reshape
from cmax_ros.arrays import JointPath

TIGHT = 0.25  # share of the clearance that is kept where no route keeps all of it
DRAWS = 4  # routes compared by time while nothing needs explaining; else the first will do
APART = 0.4  # rad; the starts of those routes differ by this much, where there is a choice
TRIALS, TRIAL_SPACING = 12, 0.2  # routes sampled against `risk` alone; rad between its vetoes


@dataclass(frozen=True)
class Query:
    """A route is wanted from any of `starts` to any of `goals`."""

    starts: Ends
    goals: Ends
    load: Part | None
    cancelled: Callable[[], bool]

    @property
    def key(self) -> EdgeKey:
        return key(self.starts.joints), key(self.goals.joints), self.load


class Proposer:
    """Draws routes on the compiled checker, under each level of constraints."""

    def __init__(
        self, checker_for: Callable[[Part | None], Checker], insight: Insight, seed: int
    ) -> None:
        self._checker_for, self._insight = checker_for, insight
        self._random = np.random.default_rng(seed)
        self.refused: set[EdgeKey] = set()  # by the exact model

    def allows(self, path: JointPath, load: Part | None) -> bool:
        return not any((*edge, load) in self.refused for edge in pairwise(map(key, path)))

    def propose(self, query: Query, spheres: Constraints) -> Iterator[tuple[JointPath, float]]:
        """Yield routes outside `spheres`, with their risks. What leaves no route gives way."""
        insight, load, viable = self._insight, query.load, False
        for ladder in insight.cautions(load, query.starts.joints, query.goals.joints):
            for constraints in ladder:
                if (path := self._sample(query, constraints | spheres, squeeze=not viable)) is None:
                    break
                yield path, (risk := insight.risk(path, load))
                viable = True
                if risk < SAFE:
                    return
            if viable:
                yield from self._by_trial(query, ladder[0] | spheres)
                return
        if (path := self._sample(query, Constraints(), squeeze=True)) is not None:
            yield path, insight.risk(path, load)

    def _by_trial(
        self, query: Query, constraints: Constraints
    ) -> Iterator[tuple[JointPath, float]]:
        """Serve hypotheses that offer no cautions, by keeping away from each point they veto."""
        ends = query.load, query.starts.joints, query.goals.joints
        blind = [each for each in self._insight.hypotheses if not each.cautions(*ends)]
        for _ in range(TRIALS if blind else 0):
            if (path := self._sample(query, constraints)) is None:
                return
            yield path, self._insight.risk(path, query.load)
            points = resample(path, TRIAL_SPACING)
            vetoed = [q for q in points if any(h.risk(q[None], query.load) > 0.5 for h in blind)]
            if not vetoed:
                return
            room = [np.linalg.norm(path[[0, -1]] - q, axis=1).min() for q in vetoed]
            radii = (np.full(path.shape[1], 0.6 * max(each, 0.01)) for each in room)
            constraints |= Constraints(keep_outs=tuple(map(KeepOut, vetoed, radii)))

    def _sample(
        self, query: Query, constraints: Constraints, squeeze: bool = False
    ) -> JointPath | None:
        """Return a route under `constraints`; with `squeeze`, a tighter one if need be."""
        checker = self._checker_for(query.load).replace(constraints=constraints)
        path = self._quickest(query, checker)
        if path is None and squeeze:
            return self._quickest(query, checker.replace(clearance=TIGHT * checker.clearance))
        return path

    def _quickest(self, query: Query, checker: Checker) -> JointPath | None:
        (starts, start_costs), (goals, goal_costs) = query.starts, query.goals
        bound, continuous = self._insight.torque_bound(query.load), checker.robot.continuous
        found, shunned = [], np.zeros(len(starts))
        for _ in range(DRAWS):
            seed = int(self._random.integers(2**31))
            costs = start_costs + shunned
            path = find_route(
                checker, starts, goals, costs, goal_costs, seed=seed, cancelled=query.cancelled
            )
            if path is None:
                break
            path, price = reshape(checker, path, bound)
            if self.allows(path, query.load):
                start, goal = (
                    matching(path[0], starts, continuous),
                    matching(path[-1], goals, continuous),
                )
                found.append((price + END_PRICE * (start_costs[start] + goal_costs[goal]), path))
                if self._insight.hypotheses or len(path) == 2:
                    break
            shunned += np.linalg.norm(starts - path[0], axis=1) < APART
        return min(found, key=lambda each: each[0])[1] if found else None
