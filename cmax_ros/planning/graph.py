"""The tables that the search works on, and the loop that answers its requests."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cmax_ros.errors import Failure, TaskError
from cmax_ros.planning import search
from cmax_ros.planning.model import Action, State
from cmax_ros.planning.search import Table

Cancelled = Callable[[], bool]


@dataclass(frozen=True)
class Plan:
    """The path to the best node of one search."""

    states: list[State]  # from the start; a dummy at the end has no state
    actions: list[Action]
    value: float  # p(best), which is also V(start) after the update
    reaches_goal: bool
    crosses_incorrect: bool
    expansions: int


def with_room(table: Table, rows: int, spare: int = 2) -> Table:
    """Return `table` or, if it has fewer than `rows` rows, a copy with `spare` times as many."""
    if len(table) >= rows:
        return table
    longer = np.zeros((spare * rows, *table.shape[1:]), table.dtype)
    longer[: len(table)].view(np.uint8)[:] = table.view(np.uint8)  # faster than field by field
    return longer


class Graph(ABC):
    """The part of a state space seen so far, with its values V and Ṽ for one goal."""

    def __init__(self) -> None:
        self.searches = np.zeros(1, search.SEARCH)
        self.nodes = np.zeros(64, search.NODE)
        self.edges = np.zeros(256, search.EDGE)
        self.heap = np.zeros(256, search.ENTRY)
        self.reprice()

    def plan(
        self,
        state: State,
        branch: int,
        expansions: int,
        cancelled: Cancelled | None = None,
        update: bool = True,
    ) -> Plan | None:
        """Search from `state` and update the values. None means that no goal can be reached."""
        start = self._start(state)
        if self.nodes["goal"][start]:
            return Plan([state], [], 0.0, True, False, 0)
        search.begin(self.searches, self.nodes, start, branch, expansions)
        status = search.PAUSED
        while status > search.NO_ROUTE:
            if cancelled is not None and cancelled():
                raise TaskError(Failure.CANCELLED, "the search was cancelled")
            if status == search.NEEDS_ROOM:
                self.heap = with_room(self.heap, len(self.heap) + 1)
            status = self._resume(branch)
        if status == search.NO_ROUTE:
            return None
        if update:
            self._update_values(branch)
        path = search.backtrack(self.searches, self.nodes, self.edges)
        edges = self.edges[path]
        ended = self.searches[0]
        targets = edges["target"][:, branch].tolist()
        ranks = path - self.nodes["first"][edges["source"]]
        return Plan(
            [state, *(self._state(node) for node in targets if node != search.DUMMY)],
            list(map(self._action, edges["source"].tolist(), ranks.tolist())),
            float(ended["priority"]),
            status == search.AT_GOAL,
            bool(edges["incorrect"].any()),
            expansions - int(ended["remaining"]),
        )

    def reprice(self) -> None:
        """Have each node's edges filled in afresh when it is next expanded."""
        self.searches["revision"] += 1

    def _update_values(self, branch: int) -> None:
        search.update_values(self.searches, self.nodes)

    def _action(self, node: int, rank: int) -> Action:
        """Name a node's edge."""
        return rank

    @abstractmethod
    def _start(self, state: State) -> int:
        """Return the node that a search from `state` begins at."""

    @abstractmethod
    def _state(self, node: int) -> State:
        """Name a node."""

    @abstractmethod
    def _resume(self, branch: int) -> int:
        """Resume the search, answer what it asks about the model, and return its status."""
