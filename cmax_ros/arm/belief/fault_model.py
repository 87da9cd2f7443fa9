"""What an arm's experience says about motions that have not been tried."""

import functools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from cmax_ros.arm.belief.experience import Experience
from cmax_ros.arm.collision.constraints import Constraints, TorqueBound
from cmax_ros.arm.diagnosis import Diagnosis
from cmax_ros.arm.explanations import (
    ArmExplanation,
    Hypothesis,
    Overload,
    StuckJoint,
    UnseenObstacle,
)
from cmax_ros.arm.explanations.overload import weighed_overload
from cmax_ros.arm.explanations.overloaded import Overloaded
from cmax_ros.arm.explanations.payload import MassEstimate, PayloadEstimator, is_heavy
from cmax_ros.arm.explanations.unknown import Unexplained
from cmax_ros.arm.geometry.joint_paths import resample
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import JointPath
from cmax_ros.planning.explanation import explain

SPACING = 0.04  # rad between the points of a path at which hypotheses are asked
PRACTICE_CYCLES = 7  # after a failure, routes are improved for this many cycles and then kept
SETTLING_CYCLES = 2  # a failure in practice does not begin it afresh
NEWEST_FAILURES = 32  # that are explained
SAFE = 0.01  # a risk that calls for no more caution
LIKELY = 0.5  # a motion that works despite this risk casts doubt on the hypotheses
DOOMED = 0.9  # a motion with this risk counts as a known failure
FAILURE_PRICE = 8.0  # rad of travel that one failed motion is worth


def built_in_explanations(robot: Robot) -> list[ArmExplanation]:
    return [StuckJoint(robot), Overload(robot), UnseenObstacle(robot)]


class Insight:
    """Experience, and the hypotheses that explain its failures.

    `assumed` hypotheses hold whatever happens. Without `steer`, experience is only recorded and
    diagnosed, as the thesis's agents need.
    """

    def __init__(
        self,
        robot: Robot,
        explanations: Sequence[ArmExplanation],
        assumed: Sequence[Hypothesis] = (),
        steer: bool = True,
    ) -> None:
        self._robot, self._explanations, self._assumed = robot, explanations, list(assumed)
        self.steers = steer
        self.experience = Experience()
        self.version = 0  # rises whenever a plan may have become outdated
        self.practice = 0  # cycles left in which to improve routes
        self._fitted: list[Hypothesis] | None = None
        self._weights: dict[Part, MassEstimate | None] = {}

    def learn(self, transitions: Iterable[Transition], remembered: bool = False) -> bool:
        """Take in `transitions`, and return whether the known failures changed."""
        changed = surprised = False
        for each in transitions:
            edge = np.array([each.start, each.predicted])
            if not (remembered or each.miss or self.experience.is_proven(edge, each.load)):
                surprised = surprised or self.risk(edge, each.load) > LIKELY
            changed |= self.experience.add(each)
        if changed and not remembered:
            self.practice = (
                max(self.practice, SETTLING_CYCLES) if self.practice else PRACTICE_CYCLES
            )
        if changed or surprised:
            self._refit()
        return changed

    def finish_cycle(self) -> bool:
        """Take in the cycle's successes where they can teach more, and return whether they did."""
        heavy = any(is_heavy(part, weight) for part, weight in self._weights.items())
        if heavy and not any(isinstance(each, Overloaded) for each in self._fit()):
            self.practice = max(self.practice, SETTLING_CYCLES)
        if not self.practice:
            return False
        self.practice -= 1
        self._refit()
        return True

    def forget(self) -> None:
        self.experience, self.practice = Experience(), 0
        self._refit()

    @property
    def improving(self) -> bool:
        """Whether to take small risks for a shorter route: in practice, once one has worked."""
        return SETTLING_CYCLES < self.practice < PRACTICE_CYCLES - 1

    @property
    def hypotheses(self) -> list[Hypothesis]:
        """Those that steer the arm, likeliest first."""
        return self._assumed + (self._fit() if self.steers else [])

    @property
    def pinned(self) -> Mapping[int, float]:
        return {joint: at for each in self.hypotheses for joint, at in each.pinned.items()}

    def risk(self, path: JointPath, load: Part | None) -> float:
        """Return the chance, by the hypotheses alone, that `path` fails."""
        if not (hypotheses := self.hypotheses):
            return 0.0
        points = resample(path, SPACING)
        return 1 - float(np.prod([1 - each.risk(points, load) for each in hypotheses]))

    def cautions(
        self, load: Part | None, starts: JointPath, goals: JointPath
    ) -> Iterator[list[Constraints]]:
        """Yield ladders of caution, each boldest first: of all hypotheses, then of ever fewer."""
        ladders = [
            rungs for each in self.hypotheses if (rungs := each.cautions(load, starts, goals))
        ]
        choices = [
            ladders,
            *(ladders[:i] + ladders[i + 1 :] for i in reversed(range(len(ladders)))),
        ]
        for chosen in filter(None, choices):
            yield [
                functools.reduce(operator.or_, (each[min(i, len(each) - 1)] for each in chosen))
                for i in range(max(map(len, chosen)))
            ]
        yield [Constraints()]

    def torque_bound(self, load: Part | None) -> TorqueBound:
        """Return the payload and torque limits to time a motion by."""
        for hypothesis in self.hypotheses:
            if bound := hypothesis.torque_bound(load):
                return bound
        if load is None:
            return TorqueBound(0.0, self._robot.effort)
        weight = self.weight(load)
        mass = weight.mass if weight and is_heavy(load, weight) else load.mass
        return TorqueBound(mass, self._robot.effort)

    def weight(self, part: Part) -> MassEstimate | None:
        """Return what `part` has weighed when carried, if the driver's efforts tell it."""
        if self._weights.get(part) is None:
            self._weights[part] = self.weigh(self._carries(part))
        return self._weights[part]

    def weigh(self, loaded: Sequence[Transition]) -> MassEstimate | None:
        """Return the mass carried in `loaded`, if the driver's efforts tell it."""
        return PayloadEstimator(self._robot, self.experience.successes()).weigh(loaded)

    def least_mass(self, load: Part) -> float:
        """Return the mass, in kg, that `load` surely has by the hypotheses."""
        overloads = (each for each in self._fit() if isinstance(each, Overloaded))
        return max((float(each.carried(load)[0]) for each in overloads), default=0.0)

    def diagnosis(self) -> list[Diagnosis]:
        """Return the causes of the known failures, likeliest first."""
        return [each.diagnosis for each in self._fit()]

    def _carries(self, part: Part) -> list[Transition]:
        return [each for each in self.experience.successes() if each.load == part]

    def _refit(self) -> None:
        self._fitted = None
        self._weights = dict.fromkeys(self._weights)
        self.version += 1

    def _fit(self) -> list[Hypothesis]:
        if self._fitted is None:
            records = list(self.experience.failed.values())[-NEWEST_FAILURES:]
            successes = self.experience.successes()
            failures = [record.transition for record in records]
            fitted, left = explain(self._explanations, failures, successes)
            # Once unexplained failures recur, the world may have changed since the older successes.
            if sum(r.belief.failures for r in records if r.transition in left) > 1.5:
                since = min(r.belief.updated for r in records if r.transition in left)
                lately, left = explain(self._explanations, left, self.experience.successes(since))
                fitted += lately
            if left:
                fitted.append(Unexplained(self._robot, left, successes))
            if not any(isinstance(each, Overloaded) for each in fitted):
                fitted += filter(None, [weighed_overload(self._robot, successes)])
            self._fitted = fitted
        return self._fitted
