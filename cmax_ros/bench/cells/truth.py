"""A scenario's faults as a hypothesis, for the oracle and for proving a drawn cell solvable."""

import numpy as np

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.constraints import Constraints, TorqueBound
from cmax_ros.arm.diagnosis import Diagnosis
from cmax_ros.arm.explanations import Hypothesis
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.scenario import Scenario
from cmax_ros.arrays import JointPath
from cmax_ros.sim.truth import hidden_shapes, read_truth

TORQUE_SHARE = 0.96  # of the true limits that a route may need to hold still
CLEARANCE = 0.005  # m from a hidden obstacle, below which a motion counts as failing


class KnownFaults(Hypothesis):
    """The true mass, strengths, stuck joints and obstacles."""

    diagnosis = Diagnosis("unknown", "the truth was given")

    def __init__(self, scenario: Scenario) -> None:
        robot = scenario.cell.robot
        truth = read_truth(scenario)
        names = robot.joint_names
        self._robot = robot
        self._hidden = hidden_shapes(scenario, truth)
        self._mass = truth.object_mass or scenario.cell.part.mass
        rated = zip(names, robot.effort, strict=True)
        self._limits = np.array([truth.effort_limits.get(name, effort) for name, effort in rated])
        stuck = map(names.index, truth.stuck_joints)
        self.pinned = {joint: float(scenario.start[joint]) for joint in stuck}
        overloaded = bool(truth.effort_limits) or self._mass > scenario.cell.part.mass
        present = {"overload": overloaded, "stuck_joint": self.pinned, "obstacle": self._hidden}
        self.causes = [cause for cause, found in present.items() if found]

    def constraints(self, load: Part | None, torque_share: float = TORQUE_SHARE) -> Constraints:
        """Return the true faults under `load`, with `torque_share` of each true limit."""
        bound = self.torque_bound(load)
        limits = torque_share * bound.limits
        limits[list(self.pinned)] = 1e6  # a stuck joint is held by its brake
        return Constraints(self._hidden, (TorqueBound(bound.payload, limits),), pinned=self.pinned)

    def risk(self, path: JointPath, load: Part | None) -> float:
        checker = Checker(self._robot, (), load, CLEARANCE, self.constraints(load, 0.99))
        return float(not checker.free_each(path).all())

    def torque_bound(self, load: Part | None) -> TorqueBound:
        return TorqueBound(self._mass if load else 0.0, self._limits)
