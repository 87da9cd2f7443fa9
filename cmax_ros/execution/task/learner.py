"""Pass each executed transition to the memory, the insight and the agent."""

import logging
from collections.abc import Callable, Sequence

import numpy as np

from cmax_ros.arm.belief.fault_model import Insight
from cmax_ros.arm.routing import Router
from cmax_ros.arm.transition import Transition
from cmax_ros.execution.memory import Memory
from cmax_ros.execution.observer import Observer
from cmax_ros.execution.task.workspace import Workspace

logger = logging.getLogger(__name__)


class Learner:
    """Owns everything that is derived from experience."""

    def __init__(
        self,
        workspace: Workspace,
        insight: Insight,
        make_router: Callable[[], Router],
        memory: Memory | None,
        observers: Sequence[Observer],
    ) -> None:
        self.insight = insight
        self._workspace, self._make_router = workspace, make_router
        self._memory, self._observers = memory, observers
        self._told: list[str] = []
        self.restart(memory.load() if memory else [])

    def restart(self, facts: Sequence[Transition]) -> None:
        """Start afresh from `facts`, less the misses that the scene itself now accounts for."""
        facts = [fact for fact in facts if fact.miss is None or not self._is_modelled(fact)]
        self.insight.forget()
        self.insight.learn(facts, remembered=True)
        self.router = self._make_router()
        for fact in facts:
            self.router.learn(fact)
        self.announce()

    def learn(self, transitions: Sequence[Transition]) -> None:
        """Take in a motion's transitions. They are on the disk before anything else moves."""
        if self._memory and transitions:
            self._memory.record(transitions)
        for transition in transitions:
            self.router.learn(transition)
        if self.insight.learn(transitions):
            self.announce()

    def finish_cycle(self) -> None:
        self.router.finish_repetition()
        if self.insight.finish_cycle():
            self.announce()

    def forget(self) -> int:
        """Drop all experience, and return how many transitions that was."""
        count = self._memory.forget() if self._memory else self.insight.experience.attempts
        self.restart([])
        return count

    def announce(self) -> None:
        """Tell the observers and the log what is known to fail, and why."""
        diagnosis = self.insight.diagnosis() if self.insight.steers else []
        texts = [each.text for each in diagnosis]
        if texts and texts != self._told:
            logger.info("diagnosis: %s", "; ".join(texts))
        self._told = texts
        for observer in self._observers:
            observer.learned(self.insight.experience.failures(), diagnosis)

    def _is_modelled(self, failure: Transition) -> bool:
        miss = failure.known_miss
        beyond = np.array([miss.onset, miss.commanded])
        return self._workspace.collision(beyond, failure.load, at_stand=True) is not None
