"""The thesis's baselines as routers, for `cmax run --agent NAME`."""

import functools
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.geometry.joint_paths import key
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.lattice.cells import Lattice
from cmax_ros.arm.lattice_router import LatticeRouter
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.routing import Route, Router
from cmax_ros.arm.scenario import Scenario
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import Array, JointPath, Joints
from cmax_ros.bench.cells.truth import KnownFaults
from cmax_ros.bench.thesis.arm_model import ArmModel, Edge, Point, move, snap
from cmax_ros.bench.thesis.baselines import QLearning
from cmax_ros.bench.thesis.networks import Network
from cmax_ros.bench.thesis.residuals import NeighbourResidual, NetworkResidual, Residual
from cmax_ros.bench.thesis.tables import Indices
from cmax_ros.errors import InputError
from cmax_ros.execution.task_settings import TaskSettings
from cmax_ros.planning.agents import Rtaa
from cmax_ros.planning.estimators import TabularQ

CheckerFor = Callable[[Part | None], Checker]
Factory = Callable[[CheckerFor, Robot, TaskSettings], Router]

EXPANSIONS = 1000
EPSILON = 0.1
RADIUS = 3  # cells, of the neighbour residual
UPDATES = 10  # of the network, for each edge
NO_PROGRESS = 0.5  # an edge predicted to fall short by this share of its length leads nowhere
TORQUE_MARGIN = 0.9  # of the true limits, which leaves the rest for moving
KEPT_GOALS = 8


class LearningRouter(ABC):
    """Keeps an `ArmModel` for each goal and load."""

    def __init__(self, checker_for: CheckerFor, robot: Robot, settings: TaskSettings) -> None:
        self.checker_for = checker_for
        self.seed = settings.seed
        self.lattice = Lattice(robot, settings.step)
        self._refused: dict[Part | None, set[Edge]] = defaultdict(set)
        self._models: dict[tuple[bytes, Part | None], ArmModel] = {}

    def route(
        self, start: Joints, goals: JointPath, load: Part | None, cancelled: Callable[[], bool]
    ) -> Route | None:
        """Plan towards any of `goals`; None if the model itself has no route."""
        checker = self.checker_for(load)
        model = self._models.pop((key(goals), load), None)
        if model is None or model.checker is not checker:
            model = ArmModel(self.lattice, checker, goals, self._refused[load])
        self._models = dict([*self._models.items(), ((key(goals), load), model)][-KEPT_GOALS:])
        state = snap(self.lattice, start)
        if model.is_goal(state):
            points = [] if (state, state) in model.refused else [state]
        else:
            points = self._choose(model, state, load, cancelled)
        return Route(model.waypoints(start, points)) if points else None

    def refuse(self, start: Joints, end: Joints, load: Part | None) -> None:
        """Drop an edge that the exact model rejects."""
        self._refused[load].add((snap(self.lattice, start), snap(self.lattice, end)))

    def finish_repetition(self) -> None:  # noqa: B027
        """Carry on as before."""

    @abstractmethod
    def _choose(
        self, model: ArmModel, state: Point, load: Part | None, cancelled: Callable[[], bool]
    ) -> list[Point]:
        """Return the points to go through next; none if there is no way on."""


class QLearningRouter(LearningRouter):
    """ε-greedy Q-learning, one edge at a time, starting from the model's one-step lookahead."""

    def __init__(self, checker_for: CheckerFor, robot: Robot, settings: TaskSettings) -> None:
        super().__init__(checker_for, robot, settings)
        self._learner = functools.lru_cache(KEPT_GOALS)(self._new_learner)
        self._pending: tuple[QLearning, Point, Point] | None = None

    def learn(self, transition: Transition) -> None:
        """Update the edge just chosen. Others are ignored: Q-values belong to one goal."""
        if self._pending:
            learner, state, action = self._pending
            if snap(self.lattice, transition.predicted) == action:
                learner.observe(state, action, state if transition.miss else action)

    def _choose(
        self, model: ArmModel, state: Point, load: Part | None, cancelled: Callable[[], bool]
    ) -> list[Point]:
        if not model.actions(state):
            return []
        self._pending = self._learner(model), state, self._learner(model).act(state)
        return [self._pending[2]]

    def _new_learner(self, model: ArmModel) -> QLearning:
        q = TabularQ(lambda state, action: model.cost(state, action) + model.heuristic(action))
        return QLearning(model, q, EPSILON, self.seed)


class ResidualRouter(LearningRouter):
    """RTAA* on the model less the edges that a learned residual says lead nowhere.

    After a miss the arm backs off, so the residual of a failed edge is its own length, backwards.
    """

    def __init__(
        self,
        residual: Callable[[int, int], Residual],
        checker_for: CheckerFor,
        robot: Robot,
        settings: TaskSettings,
    ) -> None:
        super().__init__(checker_for, robot, settings)
        self._residuals = functools.cache(lambda load: residual(len(robot.lower), self.seed))
        self._agent = functools.lru_cache(KEPT_GOALS)(self._new_agent)
        self._residuals(None)  # a missing library shows now, before anything moves

    def learn(self, transition: Transition) -> None:
        """Fit the residual of the transition's load."""
        start = snap(self.lattice, transition.start)
        end = snap(self.lattice, transition.predicted)
        [action], [direction] = _headings(move(self.lattice, start, np.array([end])))
        error = -direction * (transition.miss is not None)
        self._residuals(transition.load).add(np.array(start), action, error)
        if transition.miss:
            self._agent.cache_clear()  # the refit may also have reopened edges

    def _choose(
        self, model: ArmModel, state: Point, load: Part | None, cancelled: Callable[[], bool]
    ) -> list[Point]:
        agent = self._agent(model, load)
        agent.invalidate()
        plan = agent.decide(state, cancelled) or Rtaa(model, EXPANSIONS).decide(state, cancelled)
        return plan.actions if plan else []

    def _new_agent(self, model: ArmModel, load: Part | None) -> Rtaa:
        return Rtaa(_Pruned(model, functools.partial(self._leads_on, load)), EXPANSIONS)

    def _leads_on(self, load: Part | None, state: Point, ends: list[Point]) -> list[Point]:
        if not ends:
            return []
        errors = self._residuals(load).predict(np.array(state))
        actions, directions = _headings(move(self.lattice, state, np.array(ends)))
        shortfalls = -(errors[actions] * directions).sum(axis=1)
        return [end for end, short in zip(ends, shortfalls, strict=True) if short < NO_PROGRESS]


class _Pruned:
    """`model` with only the actions that `keep` returns."""

    def __init__(self, model: ArmModel, keep: Callable[[Point, list[Point]], list[Point]]) -> None:
        self.successor = model.successor
        self.cost = model.cost
        self.is_goal = model.is_goal
        self.heuristic = model.heuristic
        self.actions = lambda state: keep(state, model.actions(state))


def _headings(moves: Array) -> tuple[Indices, Array]:
    """Return the lattice action that each move is most like, and its direction."""
    actions = np.stack([moves, -moves], axis=2).reshape(len(moves), -1).argmax(axis=1)
    return actions, moves / np.maximum(np.linalg.norm(moves, axis=1, keepdims=True), 1e-9)


def _neighbours(joints: int, seed: int) -> Residual:
    return NeighbourResidual(2 * joints, RADIUS, "cityblock")


def _network(joints: int, seed: int) -> Residual:
    try:
        network = Network(3 * joints, joints, seed, hidden=(64, 64), rate=4e-3)
    except ModuleNotFoundError as error:
        raise InputError("the agent nn needs scikit-learn, from the bench extra") from error
    return NetworkResidual(2 * joints, lambda points: points / 2, network, 1.0, UPDATES)


def _adaptive_rtaa(checker_for: CheckerFor, robot: Robot, settings: TaskSettings) -> Router:
    """A missed edge leads nowhere, so writing it into the model is CMAX++ without spheres."""
    return LatticeRouter("cmaxpp", checker_for, robot, settings.model_copy(update={"delta": 0}))


def true_model(scenario: Scenario) -> Factory:
    """Return the baseline that is told the simulation's mass, limits and hidden obstacles."""
    faults = KnownFaults(scenario)

    @functools.lru_cache(KEPT_GOALS)
    def informed(checker: Checker, load: Part | None) -> Checker:
        return checker.replace(constraints=faults.constraints(load, TORQUE_MARGIN))

    return lambda checker_for, robot, settings: _adaptive_rtaa(
        lambda load: informed(checker_for(load), load), robot, settings
    )


ROUTERS: dict[str, Factory] = {
    "adaptive-rtaa": _adaptive_rtaa,
    "qlearning": QLearningRouter,
    "knn": functools.partial(ResidualRouter, _neighbours),
    "nn": functools.partial(ResidualRouter, _network),
}
