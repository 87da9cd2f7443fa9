"""Time a gridworld decision against the same agent written plainly with heapq and dicts."""

import heapq
import time
from collections.abc import Callable

from cmax_ros.bench.thesis.grid import make_grid
from cmax_ros.planning.agents import Cmax
from cmax_ros.planning.model import ArrayModel


class PlainCmax:
    """The yardstick. It reads the model from lists, so that it pays for no NumPy scalars."""

    def __init__(self, model: ArrayModel, expansions: int, incorrect_cost: float) -> None:
        self.successors = model.successors.tolist()
        self.costs = model.costs.tolist()
        self.goals = model.goals.tolist()
        self.values = dict(enumerate(model.heuristics.tolist()))
        self.expansions = expansions
        self.incorrect_cost = incorrect_cost

    def act(self, start: int) -> int:
        """Search from `start`, update the values, and return the first action."""
        values = self.values
        g = {start: 0.0}
        pushed = 0
        closed: set[int] = set()
        heap = [(values[start], values[start], pushed, start, -1)]
        while True:
            priority, _, _, state, first = heapq.heappop(heap)
            if state in closed:
                continue
            if self.goals[state] or len(closed) == self.expansions:
                break
            closed.add(state)
            for action, child in enumerate(self.successors[state]):
                cost = g[state] + self.costs[state][action]
                if child not in closed and (child not in g or cost < g[child]):
                    g[child] = cost
                    pushed = pushed + 1
                    value = values[child]
                    entry = cost + value, value, pushed, child, action if first < 0 else first
                    heapq.heappush(heap, entry)
        for state in closed:
            values[state] = priority - g[state]
        return first

    def observe(self, state: int, action: int, observed: int) -> None:
        """Penalise a transition that the model got wrong."""
        if observed != self.successors[state][action]:
            self.costs[state][action] = self.incorrect_cost


def time_decisions(expansions: int, incorrect_cost: float, seed: int) -> tuple[float, float]:
    """Return the µs of CPU per decision, ours and the yardstick's, on the states of one run."""
    grid = make_grid("obstacles", 0.4, seed)
    ours = Cmax(grid.model, expansions, incorrect_cost=incorrect_cost)
    plain = PlainCmax(grid.model, expansions, incorrect_cost)
    states = ours.run(grid.start, grid.execute).states[:-1]
    for (state, action), observed in ours.incorrect.observed.items():
        plain.observe(state, action, observed)
    plain.values = {state: ours.value(state) for state in plain.values}
    states *= 1 + 2000 // len(states)
    return _microseconds(ours.act, states), _microseconds(plain.act, states)


def _microseconds(act: Callable[[int], int], states: list[int]) -> float:
    began = time.thread_time()
    for state in states:
        act(state)
    return 1e6 * (time.thread_time() - began) / len(states)
