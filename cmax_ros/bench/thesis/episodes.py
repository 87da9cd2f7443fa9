"""The loop that every experiment runs its agents in."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from cmax_ros.arrays import Array
from cmax_ros.planning.agents import Agent, NoRouteError
from cmax_ros.planning.model import Action, State

Execute = Callable[[State, Action], State]
Steps = int | None  # None if the goal was not reached


class OnlineAgent(Protocol):
    """A planning agent or a baseline."""

    def act(self, state: State, /) -> Action: ...

    def observe(self, state: State, action: Action, observed: State, /) -> object: ...

    def finish_repetition(self) -> None: ...


class SearchingAgain:
    """A tabular agent as the thesis runs it: V learns from a second search, after the outcome."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent

    def act(self, state: State) -> Action:
        decision = self.agent.decide(state, update=False)
        if decision is None:
            raise NoRouteError(f"no goal can be reached from {state!r}")
        return decision.action

    def observe(self, state: State, action: Action, observed: State) -> None:
        self.agent.observe(state, action, observed)
        self.agent.act(state)

    def finish_repetition(self) -> None:
        self.agent.finish_repetition()


def attempt(
    learner: OnlineAgent,
    state: State,
    execute: Execute,
    is_goal: Callable[[State], bool],
    limit: int,
) -> tuple[Steps, State]:
    """Act until the goal or the step limit. Return the steps taken, and where they ended."""
    steps = 0
    try:
        while not is_goal(state) and steps < limit:
            action = learner.act(state)
            observed = execute(state, action)
            learner.observe(state, action, observed)
            state = observed
            steps += 1
    except NoRouteError:
        return None, state
    learner.finish_repetition()
    return steps if is_goal(state) else None, state


def until_failure(repetition: Callable[[], Steps], count: int) -> list[Steps]:
    """Return the steps of `count` repetitions. After one has failed, the rest count as failed."""
    steps: list[Steps] = []
    while len(steps) < count and None not in steps:
        steps.append(repetition())
    return steps + [None] * (count - len(steps))


def capped(steps: Sequence[Steps] | Sequence[Sequence[Steps]], limit: int) -> Array:
    """Return `steps` as an array, with `limit` for each failure."""
    return np.nan_to_num(np.array(steps, dtype=float), nan=limit)
