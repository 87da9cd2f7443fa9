"""Baselines that need no learning library: Adaptive RTAA* and Q-learning."""

import math
import random

from cmax_ros.bench.thesis.episodes import Execute, Steps
from cmax_ros.planning.agents import Rtaa
from cmax_ros.planning.estimators import QValues
from cmax_ros.planning.model import Action, Model, State


class AdaptiveRtaa(Rtaa):
    """RTAA* that writes each surprising transition into its model."""

    def observe(self, state: State, action: Action, observed: State) -> bool:
        incorrect = super().observe(state, action, observed)
        if incorrect:
            self.overwrite(state, action, observed)
        return incorrect


def plan_on_truth(model: Model, start: State, execute: Execute) -> Steps:
    """Return the steps of the best true route: correct `model` until its best plan really works.

    Only candidate plans are simulated, so a slip that happens to help may go unnoticed.
    """
    planner = AdaptiveRtaa(model, expansions=100_000)
    while (plan := planner.decide(start)) and plan.reaches_goal:
        moves = zip(plan.states, plan.actions, strict=False)
        if not any(planner.observe(state, a, execute(state, a)) for state, a in moves):
            return len(plan.actions)
    return None


class QLearning:
    """ε-greedy Q-learning. It takes actions, costs and the goal from `task`, and no predictions."""

    def __init__(self, task: Model, q: QValues, epsilon: float, seed: int) -> None:
        self.task = task
        self.q = q
        self.epsilon = epsilon
        self.random = random.Random(seed)

    def act(self, state: State) -> Action:
        actions = list(self.task.actions(state))
        if self.random.random() < self.epsilon:
            return self.random.choice(actions)
        return actions[self.q.estimate(state, actions).argmin()]

    def observe(self, state: State, action: Action, observed: State) -> None:
        self.q.update(state, action, self.task.cost(state, action) + self.value(observed))

    def value(self, state: State) -> float:
        """Return the least Q of `state`."""
        if self.task.is_goal(state):
            return 0.0
        return float(self.q.estimate(state, list(self.task.actions(state))).min(initial=math.inf))

    def finish_repetition(self) -> None:
        """Carry on as before."""
