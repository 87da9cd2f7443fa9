"""Pass each executed transition to the memory, the belief and the agent."""

import logging
from collections.abc import Sequence

import numpy as np

from cmax_ros.arm.agent import ArmAgent
from cmax_ros.arm.belief import Belief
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
        prior: Belief,
        agent: ArmAgent,
        memory: Memory | None,
        observers: Sequence[Observer],
    ) -> None:
        self.belief = prior
        self.agent = agent
        self._workspace = workspace
        self._memory, self._observers = memory, observers
        self._told: list[str] = []
        for fact in self.recall(memory.load() if memory else []):
            agent.learn(fact)

    def recall(self, facts: Sequence[Transition]) -> list[Transition]:
        """Believe and return `facts`, less the misses that the scene itself now accounts for."""
        facts = [fact for fact in facts if fact.miss is None or not self._is_modelled(fact)]
        self._believe(self.belief.recalled(facts))
        return facts

    def learn(self, transitions: Sequence[Transition]) -> None:
        """Take in a motion's transitions. They are on the disk before anything else moves."""
        if self._memory and transitions:
            self._memory.record(transitions)
        for transition in transitions:
            self.agent.learn(transition)
        self._believe(self.belief.updated(transitions))

    def finish_cycle(self) -> None:
        self.agent.finish_repetition()
        self._believe(self.belief.after_cycle())

    def forget(self) -> int:
        """Drop all experience, and return how many transitions that was."""
        count = self._memory.forget() if self._memory else self.belief.experience.attempts
        self.agent.forget()
        self.recall([])
        return count

    def _believe(self, belief: Belief) -> None:
        refitted = belief.faults is not self.belief.faults
        self.belief = belief
        if refitted:
            self.announce()

    def announce(self) -> None:
        """Tell the observers and the log what is known to fail, and why."""
        diagnosis = self.belief.faults.diagnosis() if self.belief.faults.steers else []
        texts = [each.text for each in diagnosis]
        if texts and texts != self._told:
            logger.info("diagnosis: %s", "; ".join(texts))
        self._told = texts
        for observer in self._observers:
            observer.learned(self.belief.experience.failures(), diagnosis)

    def _is_modelled(self, failure: Transition) -> bool:
        miss = failure.known_miss
        beyond = np.array([miss.onset, miss.commanded])
        return self._workspace.collision(beyond, failure.load, at_stand=True) is not None
