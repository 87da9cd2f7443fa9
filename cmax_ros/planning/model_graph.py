"""Graphs of a user's model: discovered through its methods, or handed over as arrays."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cmax_ros.errors import InputError, OutOfRangeError
from cmax_ros.planning import search
from cmax_ros.planning.estimators import QValues, Values
from cmax_ros.planning.graph import Graph, with_room
from cmax_ros.planning.incorrect import IncorrectSet
from cmax_ros.planning.model import Action, ArrayModel, Model, State
from cmax_ros.planning.search import DUMMY, FREE

INCORRECT_COST = 1e6  # of a transition in the incorrect set, to the cautious branch


@dataclass(frozen=True)
class Pricing:
    """What an agent has learned besides its model, and how that prices the two branches."""

    incorrect: IncorrectSet
    incorrect_cost: float = INCORRECT_COST
    penalty: Callable[[State, Action], float] | None = None
    values: tuple[Values | None, Values | None] = (None, None)  # V and Ṽ; None: the graph's table
    q: QValues | None = None
    trusts_model: bool = False  # the optimistic branch ignores the incorrect set, as RTAA* does


class ModelGraph(Graph):
    """Asks the model about each state when the search first expands it."""

    def __init__(self, model: Model, pricing: Pricing) -> None:
        super().__init__()
        self.model = model
        self.pricing = pricing
        self._overwritten: dict[tuple[State, Action], State] = {}
        self._learned_in_table = False
        self.drop_values()

    def drop_values(self) -> None:
        """Start again from the heuristic."""
        self._numbers: dict[State, int] = {}
        self._states: list[State] = []
        self._actions: dict[int, list[Action]] = {}
        self._edge_count = 0

    def first_move(self, state: State, branch: int, expansions: int) -> Action | None:
        """Return the action that `plan` would begin with, if there is a quicker way to it."""
        return None

    def successor(self, state: State, action: Action) -> State | None:
        """Return the model's prediction, unless it has been overwritten."""
        overwritten = self._overwritten.get((state, action))
        return self.model.successor(state, action) if overwritten is None else overwritten

    def overwrite(self, state: State, action: Action, successor: State) -> None:
        """Replace one prediction of the model."""
        self._overwritten[state, action] = successor
        self.invalidate(state)

    def value(self, state: State, branch: int) -> float:
        """Return V(state), or Ṽ(state)."""
        estimator = self.pricing.values[branch]
        if estimator is not None:
            return 0.0 if self.model.is_goal(state) else float(estimator.estimate([state])[0])
        node = self._node(state)
        return float(self.nodes["value"][node, branch])

    def invalidate(self, state: State) -> None:
        """Have the edges of `state` filled in afresh."""
        if state in self._numbers:
            self.nodes["revision"][self._numbers[state]] = 0

    def _start(self, state: State) -> int:
        if all(estimator is None for estimator in self.pricing.values):
            if self.pricing.q is not None and self.pricing.incorrect.generalises:
                self.reprice()  # an update of Q may have reached any state
        elif self._learned_in_table:
            self.reprice()
        else:
            self.drop_values()
        return self._node(state)

    def _node(self, state: State) -> int:
        node = self._numbers.get(state)
        if node is None:
            goal = self.model.is_goal(state)
            value = 0.0 if goal else self.model.heuristic(state)
            if np.isnan(value):
                raise InputError(f"the heuristic of {state!r} is NaN")
            node = self._numbers[state] = len(self._states)
            self._states.append(state)
            self.nodes = with_room(self.nodes, node + 1)
            self.nodes[node] = (value, 0, 0, 0, 0, 0, 0, 0, 0, goal)
        return node

    def _state(self, node: int) -> State:
        return self._states[node]

    def _action(self, node: int, rank: int) -> Action:
        return self._actions[node][rank]

    def _resume(self, branch: int) -> int:
        status = search.resume(self.searches, self.nodes, self.edges, self.heap)
        if status == search.NEEDS_EDGES:
            node = int(self.searches["request"][0])
            self._estimate(self._fill(node), branch)
        return status

    def _fill(self, node: int) -> search.Table:
        state = self._state(node)
        actions = self._actions[node] = list(self.model.actions(state))
        rows = [self._edge(node, state, action) for action in actions]
        record = self.nodes[node]
        if len(rows) > record["count"]:
            record["first"] = self._edge_count
            self._edge_count += len(rows)
            self.edges = with_room(self.edges, self._edge_count)
        record["count"] = len(rows)
        record["revision"] = self.searches["revision"][0]
        edges = self.edges[record["first"] : record["first"] + len(rows)]
        edges[:] = np.array(rows, search.EDGE)
        return edges

    def _edge(self, node: int, state: State, action: Action) -> tuple[object, ...]:
        """Price one transition in the optimistic and the cautious branch."""
        pricing = self.pricing
        successor = self.successor(state, action)
        if successor is None:
            return 0.0, DUMMY, node, search.BLOCKED, False
        cost = cautious_cost = self.model.cost(state, action)
        target = predicted = self._node(successor)
        penalty = 0.0 if pricing.penalty is None else pricing.penalty(state, action)
        if not (cost >= 0 and penalty >= 0):
            raise InputError(
                f"the cost ({cost}) and penalty ({penalty}) of {action!r} at {state!r} "
                "must be zero or more"
            )
        incorrect = pricing.incorrect.covers(state, action)
        if incorrect and not pricing.trusts_model:
            cautious_cost = max(cost, pricing.incorrect_cost)
            if pricing.q is not None:
                target = DUMMY
                cost = pricing.q.estimate(state, [action])[0]
            else:
                target = self._node(pricing.incorrect.observed.get((state, action), successor))
        return (cost, cautious_cost + penalty), (target, predicted), node, FREE, incorrect

    def _estimate(self, edges: search.Table, branch: int) -> None:
        estimator = self.pricing.values[branch]
        if estimator is None:
            return
        targets = edges["target"][:, branch]
        targets = targets[(targets != DUMMY) & ~self.nodes["goal"][targets]]
        if len(targets):
            states = [self._state(node) for node in targets.tolist()]
            self.nodes["value"][targets, branch] = estimator.estimate(states)

    def _update_values(self, branch: int) -> None:
        super()._update_values(branch)
        estimator = self.pricing.values[branch]
        if estimator is None:
            self._learned_in_table = True
            return
        closed = search.closed_nodes(self.searches, self.nodes)[::-1]
        states = [self._state(node) for node in closed.tolist()]
        estimator.update(states, self.nodes["value"][closed, branch])


class ArrayGraph(ModelGraph):
    """Holds every edge of an `ArrayModel` from the outset. A state is its own node number."""

    model: ArrayModel

    def drop_values(self) -> None:
        model = self.model
        self._size, width = model.successors.shape
        self._actions = {}
        self._edge_count = self._size * width
        self.nodes = np.zeros(self._size, search.NODE)
        self.nodes["value"] = np.where(model.goals, 0.0, model.heuristics)[:, None]
        self.nodes["first"] = np.arange(self._size) * width
        self.nodes["count"] = width
        self.nodes["goal"] = model.goals
        self.edges = np.zeros(self._edge_count, search.EDGE)
        self.edges["cost"] = model.costs.reshape(-1, 1)
        self.edges["target"] = model.successors.reshape(-1, 1)
        self.edges["source"] = np.arange(self._size).repeat(width)
        self.edges["verdict"] = np.where(model.successors.ravel() < 0, search.BLOCKED, FREE)
        pricing = self.pricing
        if not (pricing.incorrect or pricing.penalty or self._overwritten):
            self.nodes["revision"] = self.searches["revision"]

    def first_move(self, state: int, branch: int, expansions: int) -> int | None:
        rank = search.first_move(
            self.searches, self.nodes, self.edges, self.heap, self._node(state), branch, expansions
        )
        return rank if rank >= 0 else None

    def invalidate(self, state: int) -> None:
        self._fill(self._node(state))

    def _node(self, state: int) -> int:
        if not 0 <= state < self._size:
            raise OutOfRangeError("a state", state, 0, self._size - 1)
        return state

    def _state(self, node: int) -> int:
        return node

    def _action(self, node: int, rank: int) -> int:
        return rank


def make_graph(model: Model, pricing: Pricing) -> ModelGraph:
    """Choose the compiled form where nothing but an executed transition can change an edge."""
    tabular = all(v is None for v in pricing.values) and not pricing.incorrect.generalises
    if isinstance(model, ArrayModel) and tabular:
        return ArrayGraph(model, pricing)
    return ModelGraph(model, pricing)
