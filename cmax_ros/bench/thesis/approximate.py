"""Agents and baselines for spaces too large for tables, trained as they act."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from cmax_ros.arrays import Array
from cmax_ros.bench.thesis.baselines import QLearning
from cmax_ros.bench.thesis.episodes import Learner
from cmax_ros.bench.thesis.networks import Network, NetworkQ, NetworkValues, Replay
from cmax_ros.bench.thesis.residuals import (
    CorrectedModel,
    NeighbourResidual,
    NetworkResidual,
    Residual,
)
from cmax_ros.planning.agents import AdaptiveCmaxPP, Agent, Cmax, CmaxPP, Rtaa
from cmax_ros.planning.incorrect import Spheres
from cmax_ros.planning.model import Action, Model, State


class Task(Model, Protocol):
    """A model whose states are tuples of whole numbers, and whose actions count from 0."""

    start: State

    def features(self, states: Array, /) -> Array:
        """Describe rows of states to a network."""

    def is_valid(self, state: State, /) -> bool:
        """Tell whether a learned prediction is a state at all."""


@dataclass(frozen=True)
class Recipe:
    """An experiment's parameters. Distances are in the units of its states."""

    expansions: int
    delta: float
    xi: float
    norm: int
    penalty: float
    ceiling: float  # of the learned residuals of V and Q
    rate: float  # Adam's
    updates: int  # of each network, at each step
    rollout: int  # searches along the model's own prediction, at each step
    replays: int  # searches from states visited earlier, at each step
    epsilon: float  # Q-learning's
    averaging: float  # the share of its weights that Q-learning's target network keeps
    neighbours: float  # the radius of the nearest-neighbour residual
    residual_layers: tuple[int, ...]
    move: float  # the length of an action


class Rehearsing:
    """An agent that, after a surprise, searches ahead and from earlier states, and then trains."""

    def __init__(
        self, agent: Agent, networks: Sequence[NetworkValues | NetworkQ], recipe: Recipe
    ) -> None:
        self.agent, self.networks, self.recipe = agent, networks, recipe
        self.act, self.finish_repetition = agent.act, agent.finish_repetition
        self._visited: Replay[State] = Replay(seed=0)

    def observe(self, state: State, action: Action, observed: State) -> None:
        incorrect = self.agent.observe(state, action, observed)
        self._visited.items.append(state)
        if not (incorrect or any(network.surprised for network in self.networks)):
            return
        for earlier in dict.fromkeys([state, *self._visited.sample(self.recipe.replays)]):
            self.agent.decide(earlier)
        for _ in range(self.recipe.rollout):
            decision = self.agent.decide(observed)
            if decision is None or decision.reaches_goal:
                break
            observed = decision.states[-1]
        for network in self.networks:
            for _ in range(self.recipe.updates * network.surprised):
                network.train()
            network.surprised = False


class ModelLearning(Rtaa):
    """RTAA* on a model that it corrects after every step."""

    model: CorrectedModel

    def observe(self, state: State, action: Action, observed: State) -> bool:
        incorrect = bool(self.model.successor(state, action) != observed)
        self.model.learn(state, action, observed)
        return incorrect


class DeepQLearning(QLearning):
    """Double Q-learning with replay, starting from the model's one-step lookahead."""

    q: NetworkQ

    def __init__(self, task: Task, q: NetworkQ, recipe: Recipe, seed: int) -> None:
        super().__init__(task, q, recipe.epsilon, seed)
        self.recipe = recipe
        self._observed: dict[tuple[State, int], State] = {}
        self._initial = functools.cache(lambda s: [q.initial(s, a) for a in task.actions(s)])

    def observe(self, state: State, action: Action, observed: State) -> None:
        super().observe(state, action, observed)
        self._observed[state, action] = observed
        for _ in range(self.recipe.updates):
            self.q.train(self._targets)
        self.q.network.average(self.recipe.averaging)

    def _targets(self, pairs: list[tuple[State, int]]) -> Array:
        after = [self._observed[pair] for pair in pairs]
        initial = np.array([self._initial(state) for state in after])
        best = (initial + self.q.residuals(after)).argmin(axis=1)
        values = (initial + self.q.residuals(after, lagged=True))[np.arange(len(after)), best]
        values[[self.task.is_goal(state) for state in after]] = 0.0
        return values + [self.task.cost(*pair) for pair in pairs]


class Workshop:
    """Builds one trial's learner from a recipe, with networks drawn from `seed`."""

    def __init__(self, task: Task, recipe: Recipe, seed: int) -> None:
        self.task, self.recipe, self.seed = task, recipe, seed
        self._inputs = task.features(np.array([task.start])).shape[1]
        self._actions = len(list(task.actions(task.start)))
        self._networks: list[NetworkValues | NetworkQ] = []

    def learner(self, name: str) -> Learner:
        """Return cmax, cmaxpp, acmaxpp, qlearning, knn, nn, or rtaa, which learns only values."""
        if name == "qlearning":
            return DeepQLearning(self.task, self._q(), self.recipe, self.seed)
        if name in ("knn", "nn"):
            model = CorrectedModel(self.task, self._residual(name), self.task.is_valid)
            return self.rehearsing(ModelLearning, model)
        if name == "acmaxpp":
            return self.rehearsing(AdaptiveCmaxPP, self.task)
        return self.rehearsing({"cmax": Cmax, "cmaxpp": CmaxPP, "rtaa": Rtaa}[name], self.task)

    def rehearsing(self, kind: type[Agent], model: Model, **options: Any) -> Rehearsing:
        """Return an agent of `kind` with the networks that it needs."""
        recipe = self.recipe
        if issubclass(kind, AdaptiveCmaxPP):
            options["cautious_values"] = self._values()
        if issubclass(kind, CmaxPP | AdaptiveCmaxPP):
            options["q"] = self._q()
        if not kind.trusts_model:
            options["incorrect"] = Spheres(recipe.delta, recipe.xi, norm=recipe.norm)
        values = self._values()
        agent = kind(
            model, recipe.expansions, incorrect_cost=recipe.penalty, values=values, **options
        )
        return Rehearsing(agent, self._networks, recipe)

    def _values(self) -> NetworkValues:
        task, recipe = self.task, self.recipe
        network = Network(self._inputs, 1, self.seed, rate=recipe.rate)
        values = NetworkValues(task.heuristic, task.features, network, recipe.ceiling, self.seed)
        self._networks.append(values)
        return values

    def _q(self) -> NetworkQ:
        task, recipe = self.task, self.recipe

        @functools.cache
        def lookahead(state: State, action: int) -> float:
            successor = task.successor(state, action)
            if successor is None:
                return recipe.penalty
            rest = 0.0 if task.is_goal(successor) else task.heuristic(successor)
            return task.cost(state, action) + rest

        network = Network(self._inputs, self._actions, self.seed, rate=recipe.rate)
        q = NetworkQ(lookahead, task.features, network, recipe.ceiling, self.seed)
        self._networks.append(q)
        return q

    def _residual(self, name: str) -> Residual:
        recipe = self.recipe
        if name == "knn":
            metric = "cityblock" if recipe.norm == 1 else "euclidean"
            return NeighbourResidual(self._actions, recipe.neighbours, metric)
        inputs, outputs = self._inputs + self._actions, len(self.task.start)
        network = Network(inputs, outputs, self.seed, recipe.residual_layers, recipe.rate)
        return NetworkResidual(
            self._actions, self.task.features, network, recipe.move, recipe.updates
        )
