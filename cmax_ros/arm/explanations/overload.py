"""A joint that cannot give the torque asked of it: the part is heavy, or the joint is weak.

The unknowns are the part's mass m and each lagging joint's strength s, a share of its rated
torque L. A failure needed at least s·L, and a success at most that; both bounds are soft, because
a saturated joint creeps for a while before it is noticed.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from cmax_ros.arm.caution import Caution, TorqueBound
from cmax_ros.arm.diagnosis import Diagnosis
from cmax_ros.arm.explanations.hypothesis import Hypothesis
from cmax_ros.arm.explanations.weighing import Demand, Scales, demands
from cmax_ros.arm.robot import Robot
from cmax_ros.arm.shapes import Part
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import Array, JointPath

MASSES = np.geomspace(0.02, 500.0, 500)  # kg
STRENGTHS = np.linspace(0.1, 1.0, 91)
SOFTNESS = 0.015  # of the limit
CREEP = 1.05  # a success may have needed this share of the limit
AS_DECLARED, AS_RATED = 0.3, 0.75  # prior chances that the mass and a joint are as the model says
MARGINS = (0.99, 0.95, 0.91, 0.86)  # shares of the estimated limits that routes may use
PARTICLES = 64
NEWEST = 200  # successes that bound the unknowns
TYPICAL_EVIDENCE = 0.01  # prior weight of the (m, s) that fit a plain overload


class Overload:
    """Fits a failure in which a joint fell behind, the way that its load pulls it."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot

    def plausibility(self, failure: Transition, successes: Sequence[Transition]) -> float:
        if failure.known_miss.trigger == "contact" and len(failure.samples.positions) > 1:
            return 0.0  # an overload comes on gradually, except at lift-off
        return min(1.0, _Posterior(self._robot, [failure], successes).evidence / TYPICAL_EVIDENCE)

    def explain(
        self, failures: Sequence[Transition], successes: Sequence[Transition]
    ) -> Hypothesis | None:
        posterior = _Posterior(self._robot, failures, successes)
        if posterior.evidence < 1e-4 * TYPICAL_EVIDENCE:
            return None
        joint = failures[-1].known_miss.joint
        return Overloaded(self._robot, posterior.part, joint, *posterior.draw())


class _Posterior:
    """P(m, s) on a grid. Given m, the joints' strengths are independent."""

    def __init__(
        self, robot: Robot, failures: Sequence[Transition], successes: Sequence[Transition]
    ) -> None:
        self._robot = robot
        attempts = [*successes[-NEWEST:], *failures]
        self.part = next((each.load for each in reversed(attempts) if each.load), None)
        declared = self.part.mass if self.part else 0.0
        self._masses = np.append(MASSES, declared)
        self._scales = Scales(robot, attempts)
        self._weights = np.append(
            np.full(len(MASSES), (1 - AS_DECLARED) / len(MASSES)), AS_DECLARED
        )
        carried = [each for each in attempts if each.load and each.load == self.part]
        if weight := self._scales.weigh(carried):
            self._weights *= np.exp(-0.5 * ((self._masses - weight.mass) / weight.deviation) ** 2)
            self._weights /= self._weights.sum()

        held = np.max([self._most_held(each) for each in attempts], axis=0)  # (masses, n)
        prior = np.full(len(STRENGTHS), (1 - AS_RATED) / (len(STRENGTHS) - 1))
        prior[-1] = AS_RATED
        self._strengths: dict[int, Array] = {}  # joint: (masses, strengths)
        for failure in failures:
            joint = failure.known_miss.joint
            self._strengths[joint] = self._strengths.get(joint, prior) * self._gave_way(failure)
        for joint in range(len(robot.joint_names)):
            if joint in self._strengths:
                self._strengths[joint] *= _below(held[:, joint, None] / STRENGTHS, CREEP)
                self._weights *= self._strengths[joint].sum(axis=1)
            else:
                self._weights *= _below(held[:, joint], CREEP)
        self.evidence = float(self._weights.sum())

    def draw(self) -> tuple[Array, Array]:
        """Return equally likely masses (p,), rising, and the torque limits that go with them."""
        quantiles = (np.arange(PARTICLES) + 0.5) / PARTICLES
        order = np.argsort(self._masses)
        chosen = order[np.searchsorted(np.cumsum(self._weights[order]) / self.evidence, quantiles)]
        limits = np.tile(self._robot.effort, (PARTICLES, 1))
        for joint, weights in self._strengths.items():
            cumulative = np.cumsum(weights[chosen], axis=1)
            shares = np.random.default_rng(joint).permutation(quantiles) * cumulative[:, -1]
            limits[:, joint] *= STRENGTHS[(cumulative < shares[:, None]).sum(axis=1)]
        return self._masses[chosen], limits

    def _carried(self, transition: Transition) -> Array:
        """Return the mass held during `transition`, for each m."""
        if transition.load is not None and transition.load == self.part:
            return self._masses
        return np.full(len(self._masses), transition.load.mass if transition.load else 0.0)

    def _most_held(self, transition: Transition) -> Array:
        """Return the largest share of its rating that each joint is seen to give, for each m."""
        if not len(transition.samples.positions):
            return np.zeros((len(self._masses), len(self._robot.effort)))
        masses = self._carried(transition)
        still, moving = (np.abs(each.at(masses)) for each in demands(self._robot, transition))
        return np.minimum(still, moving).max(axis=1) / self._robot.effort

    def _gave_way(self, failure: Transition) -> Array:
        """Return the likelihood of `failure`, (masses, strengths)."""
        robot, miss = self._robot, failure.known_miss
        joint, rated = miss.joint, robot.effort[miss.joint]
        demand = Demand.of(
            robot,
            np.array([miss.onset, miss.onset, miss.commanded]),
            np.outer([0, 1, 1], miss.velocity),
            np.outer([0, 1, 1], miss.acceleration),
        )
        needed = -np.sign(miss.error[joint]) * demand.at(self._carried(failure))[:, :, joint]
        likelihood = 1 - _below(needed.max(axis=1)[:, None] / (rated * STRENGTHS), 0.97)
        if miss.efforts is not None and self._scales.trusted[joint] and miss.trigger == "error":
            given = abs(self._scales.torque(miss.measured, miss.efforts)[joint]) / rated
            likelihood *= 0.01 + 5 * np.exp(-0.5 * ((STRENGTHS - given) / SOFTNESS) ** 2)
        return likelihood


def _below(share: Array, bound: float) -> Array:
    return np.asarray(expit((bound - share) / SOFTNESS))


class Overloaded(Hypothesis):
    """Equally likely `masses` of `part` (p,), rising, with their torque `limits` (p, n)."""

    def __init__(
        self, robot: Robot, part: Part | None, joint: int, masses: Array, limits: Array
    ) -> None:
        self._robot, self._part, self.masses, self._limits = robot, part, masses, limits
        name = robot.joint_names[joint]
        self.diagnosis = Diagnosis("overload", f"{name} is overloaded: {self._why(joint)}", name)

    def risk(self, path: JointPath, load: Part | None) -> float:
        torques = np.abs(Demand.of(self._robot, path).at(self._carried(load))).max(axis=1)
        return float(1 - _below((torques / self._limits).max(axis=1), 0.99).mean())

    def cautions(self, load: Part | None, starts: JointPath, goals: JointPath) -> list[Caution]:
        bounds = self._bounds(load)
        return [
            Caution(torque_bounds=tuple(TorqueBound(b.payload, margin * b.limits) for b in bounds))
            for margin in MARGINS
        ]

    def torque_bound(self, load: Part | None) -> TorqueBound:
        bounds = self._bounds(load)
        return bounds[-1] if load else bounds[0]

    def _carried(self, load: Part | None) -> Array:
        if load is not None and load == self._part:
            return self.masses
        return np.full(len(self.masses), load.mass if load else 0.0)

    def _bounds(self, load: Part | None) -> list[TorqueBound]:
        """Return a light and a heavy case, each with the weakest joints that go with it."""
        masses, fifth = self._carried(load), max(1, len(self.masses) // 5)
        return [
            TorqueBound(
                float(np.median(masses[case])), np.quantile(self._limits[case], 0.3, axis=0)
            )
            for case in (slice(None, fifth), slice(-fifth, None))
        ]

    def _why(self, joint: int) -> str:
        reasons, rated = [], self._robot.effort[joint]
        weak = self._limits[:, joint] < 0.9 * rated
        if self._part is not None:
            heavy = self.masses > 1.1 * self._part.mass + 0.1
            if heavy.mean() > 0.1:
                masses = self.masses[heavy & ~weak] if (heavy & ~weak).any() else self.masses[heavy]
                reasons.append(f"the part weighs {_span(masses)} kg, not {self._part.mass:g}")
        if weak.mean() > 0.1 or not reasons:
            limits = self._limits[weak if weak.any() else slice(None), joint]
            reasons.append(f"the joint gives {_span(limits)} Nm of its rated {rated:g}")
        both = len(reasons) == 2 and (heavy & weak).mean() > 0.8
        return (", and " if both else ", or ").join(reasons)


def _span(values: Array) -> str:
    low, high = np.quantile(values, [0.03, 0.97])
    return f"{np.floor(10 * low) / 10:.1f} to {np.floor(10 * high + 1) / 10:.1f}"
