"""A penalty for A-CMAX++'s cautious branch on the pose lattice: the product's overload risk."""

import numpy as np

from cmax_ros.arm.explanations.hypothesis import Hypothesis
from cmax_ros.arm.explanations.overload import Overload
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.transition import Miss, Samples, Transition
from cmax_ros.arrays import JointPath, Joints
from cmax_ros.bench.thesis.panda import TICK, commands, panda
from cmax_ros.bench.thesis.pose_lattice import Carry, Cell, joints, measured
from cmax_ros.planning.explanation import explain

DECLARED = Part(size=(0.05, 0.05, 0.15), mass=0.1)
ONSET = 0.01  # rad of error at which a miss begins
XI = 0.05  # and at which it is one
LIKELY = 0.2  # the least risk that is worth a penalty


class OverloadPenalty:
    """Prices each move by its risk under the product's explanation of the failures so far.

    It sees commanded and measured joint positions: no efforts, and not the true mass.
    """

    def __init__(self, task: Carry, price: float) -> None:
        self.task = task
        self.price = price
        self.hypotheses: list[Hypothesis] = []
        self._attempts: dict[tuple[Cell, Cell], Transition] = {}
        self._risks: dict[Cell, float] = {}

    def __call__(self, cell: Cell, action: int) -> float:
        target = self.task.successor(cell, action)
        risk = 0.0 if target is None else self._risk(target)
        return self.price * risk if risk > LIKELY else 0.0

    def record(self, cell: Cell, target: Cell) -> bool:
        """Take in the joints that were measured on a move. Return whether any price changed."""
        if (cell, target) in self._attempts:
            return False
        start, end = np.array([joints(cell), joints(target)])
        ticks = self.task.ticks(cell, target)
        commanded = commands(start, end, ticks)
        transition = as_transition(start, commanded, measured(cell, target, ticks))
        self._attempts[cell, target] = transition
        if not transition.miss and self._risk(target) <= LIKELY:
            return False  # as expected
        failures = [each for each in self._attempts.values() if each.miss]
        successes = [each for each in self._attempts.values() if not each.miss]
        self.hypotheses, _ = explain([Overload(panda())], failures, successes)
        self._risks.clear()
        return True

    def _risk(self, cell: Cell) -> float:
        if cell not in self._risks:
            risks = (each.risk(np.array([joints(cell)]), DECLARED) for each in self.hypotheses)
            self._risks[cell] = max(risks, default=0.0)
        return self._risks[cell]


def as_transition(start: Joints, commanded: JointPath, measured: JointPath) -> Transition:
    """Describe a move as the executor would, which stops watching at the first error past ξ."""
    velocities = np.gradient(commanded, TICK, axis=0)
    accelerations = np.gradient(velocities, TICK, axis=0)
    errors = np.abs(measured - commanded).max(axis=1)
    onset = len(errors)
    miss = None
    if errors.max() > XI:
        stop = int((errors > XI).argmax())
        onset = int(np.flatnonzero(errors[:stop] <= ONSET).max(initial=0))
        miss = Miss(
            trigger="error",
            origin=start,
            onset=measured[onset],
            velocity=velocities[onset],
            acceleration=accelerations[onset],
            commanded=commanded[stop],
            measured=measured[stop],
            efforts=None,
            effort_jump=None,
        )
    samples = Samples(measured[:onset], velocities[:onset], accelerations[:onset], None)
    return Transition(start, commanded[-1], measured[-1], DECLARED, samples, miss)
