"""A cell without physics, for wide sweeps: an edge fails where the arm could not hold still.

The truth is a second checker that knows the hidden obstacles, the part's mass and the joints'
strength. Only the routes between the raised pick and place poses are attempted.
"""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from cmax_ros.arm import ik
from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.geometry.joint_paths import key, length, resample
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.routing import Router
from cmax_ros.arm.scenario import Scenario
from cmax_ros.arm.transition import Miss, Samples, Transition
from cmax_ros.arrays import JointPath, Joints, Pose
from cmax_ros.bench.cells.truth import KnownFaults
from cmax_ros.execution.task_settings import TaskSettings

RAISE = 0.1  # m
GOALS = 30
MAX_ROUTES = 60  # for one trip of a cycle


@dataclass
class Tally:
    """What a run came to."""

    failures: list[int] = field(default_factory=list)  # in each cycle begun
    travel: float = 0.0  # rad
    finished: bool = False

    def count(self, travel: float, failed: bool = False) -> None:
        """Add one attempted edge, of `travel` rad, to the cycle in progress."""
        self.travel += travel
        self.failures[-1] += failed


def attempt(start: Joints, end: Joints, load: Part | None, onset: Joints | None) -> Transition:
    """Describe an edge that worked or, given the `onset`, one that was missed and backed off."""
    nothing = np.zeros((0, len(start)))
    still = np.zeros(len(start))
    samples = Samples(nothing, nothing, nothing, None)
    if onset is None:
        return Transition(start, end, end, load, samples)
    miss = Miss("error", start, onset, still, still, onset, onset, None, None)
    return Transition(start, end, start, load, samples, miss)


class StaticCell:
    """The model's checkers, the truth's, and the ends of each trip. `seed` varies the ends."""

    def __init__(self, scenario: Scenario, seed: int = 0) -> None:
        cell = scenario.cell
        faults = KnownFaults(scenario)
        self.robot = cell.robot
        self.part = cell.part
        self.checkers = {}
        self._truths = {}
        for load in (None, cell.part):
            checker = Checker(self.robot, cell.obstacles, load, TaskSettings().clearance)
            self.checkers[load] = checker
            self._truths[load] = checker.replace(
                clearance=0.0, constraints=faults.constraints(load, 1.0)
            )
        picks = self._above(cell.pick, scenario.start, seed)
        self.picks = picks[self._truths[cell.part].free_each(picks)]  # where the lift would work
        self.places = self._above(cell.place, scenario.start, seed)

    def run(self, router: Router, cycles: int) -> Tally:
        """Carry the part and come back, `cycles` times or until a trip takes too many routes."""
        tally = Tally()
        here = self.picks[0]
        for _ in range(cycles):
            tally.failures.append(0)
            for goals, load in ((self.places, self.part), (self.picks, None)):
                reached = self._leg(router, here, goals, load, tally)
                if reached is None:
                    return tally
                here = reached
            router.finish_repetition()
        return replace(tally, finished=True)

    def _above(self, pose: Pose, near: Joints, seed: int) -> JointPath:
        raised = pose.copy()
        raised[2, 3] += RAISE
        found = ik.solutions(self.robot, raised, near, seed=seed)
        return found[self.checkers[self.part].free_each(found)][:GOALS]

    def _leg(
        self, router: Router, here: Joints, goals: JointPath, load: Part | None, tally: Tally
    ) -> Joints | None:
        ends = {key(goal) for goal in goals}
        for _ in range(MAX_ROUTES):
            route = router.route(here, goals, load, lambda: False)
            if route is None:
                return None
            for start, end in pairwise(route.waypoints):
                points = resample(np.array([start, end]), 0.03)
                holds = self._truths[load].free_each(points)
                onset = None if holds.all() else points[holds.argmin()]
                router.learn(attempt(start, end, load, onset))
                if onset is not None:
                    tally.count(2 * length(np.array([start, onset])), failed=True)
                    break
                here = end
                tally.count(length(points))
            if key(here) in ends:
                return here
        return None
