"""How the agents differ, their large-space forms, and what they refuse."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest

from cmax_ros.errors import Failure, InputError, TaskError
from cmax_ros.planning import (
    AdaptiveCmaxPP,
    ArrayModel,
    Cmax,
    CmaxPP,
    KernelQ,
    KernelValues,
    NoRouteError,
    Rtaa,
    Spheres,
    TabularQ,
    schedules,
)


class Plane:
    """An endless grid."""

    def __init__(self, goal=(12, 0)):
        self.goal = goal

    def actions(self, cell):
        return [(1, 0), (0, 1), (0, -1), (-1, 0)]

    def successor(self, cell, move):
        return cell[0] + move[0], cell[1] + move[1]

    def cost(self, cell, move):
        return 1.0

    def is_goal(self, cell):
        return cell == self.goal

    def heuristic(self, cell):
        return abs(cell[0] - self.goal[0]) + abs(cell[1] - self.goal[1])


def walled(cell, move):
    x, y = Plane().successor(cell, move)
    return cell if x == 6 and abs(y) <= 6 else (x, y)


def fork():
    """From 0 to 3 through 1 at cost 2, or through 2 at cost 6."""
    successors = [[1, 2], [3, -1], [3, -1], [-1, -1]]
    return ArrayModel(successors, [[1, 3], [1, 1], [3, 3], [1, 1]], [0, 0, 0, 1], 0)


def test_rtaa_repeats_a_failure_until_its_model_is_overwritten():
    agent = Rtaa(Plane(), 50)
    assert not agent.run((0, 0), walled, 100).reached_goal

    def adapt(cell, move):
        agent.overwrite(cell, move, walled(cell, move))
        return walled(cell, move)

    assert agent.run((0, 0), adapt, 500).reached_goal


def test_spheres_save_failures():
    exact = Cmax(Plane(), 500).run((0, 0), walled)
    spheres = Cmax(Plane(), 500, incorrect=Spheres(delta=3)).run((0, 0), walled)
    assert exact.reached_goal and spheres.reached_goal
    assert spheres.mismatches <= exact.mismatches / 3


def test_spheres_belong_to_one_action_and_ignore_errors_within_xi():
    spheres = Spheres(delta=2, xi=1)
    agent = Cmax(Plane(), incorrect=spheres)
    assert not agent.observe((0, 0), (1, 0), (1, 1))
    assert agent.observe((0, 0), (1, 0), (0, 1))
    assert spheres.covers((1, 1), (1, 0))
    assert not spheres.covers((2, 1), (1, 0)) and not spheres.covers((0, 0), (0, 1))


@pytest.mark.parametrize("kind", [Cmax, CmaxPP, AdaptiveCmaxPP])
def test_the_large_space_forms_get_round_a_wall(kind):
    model = Plane()

    def values():
        return KernelValues(model.heuristic, gamma=1.0, ridge=1e-3)

    q = KernelQ(lambda s, a: 1 + model.heuristic(model.successor(s, a)), gamma=1.0, ridge=1e-3)
    agent = kind(model, 20, incorrect=Spheres(1), values=values(), cautious_values=values(), q=q)
    assert agent.run((4, 3), walled, 600).reached_goal


def test_kernel_values_spread_what_they_learn_and_keep_the_newest():
    values = KernelValues(lambda _: 1.0, gamma=0.5, ridge=1.0, capacity=1)
    values.update([(50,), (0,)], np.array([9.0, 5.0]))
    assert values.estimate([(0,), (1,), (50,)]) == pytest.approx([3, 1 + 2 * math.exp(-0.5), 1])


def test_a_dummy_ends_the_search_at_its_q_value():
    agent = CmaxPP(fork(), q=TabularQ())
    agent.observe(1, 0, 2)
    decision = agent.decide(0)
    assert (decision.states, decision.actions, decision.value) == ([0, 1], [0, 0], 2)
    assert decision.crosses_incorrect and not decision.reaches_goal


def test_an_observed_successor_is_searched_through():
    agent = CmaxPP(fork())
    agent.observe(1, 0, 2)
    decision = agent.decide(0)
    assert (decision.states, decision.value) == ([0, 1, 2, 3], 5)


def test_cornered_cmax_still_moves():
    agent = Cmax(fork(), incorrect_cost=100)
    agent.observe(1, 0, 1)
    decision = agent.decide(1)
    assert decision.crosses_incorrect and decision.value == 100


def wary(**options):
    return AdaptiveCmaxPP(fork(), penalty=lambda state, _: 50.0 * (state == 1), **options)


def test_alpha_moves_from_the_cautious_to_the_optimistic_branch():
    agent = wary(alpha=schedules.exponential(2, 0.5))
    decision = agent.decide(0)
    assert decision.cautious and (decision.optimistic_value, decision.cautious_value) == (2, 6)
    agent.finish_repetition()
    assert agent.decide(0).states == [0, 1, 3]
    assert wary(alpha=schedules.constant(0), alpha_floor=3).decide(0).cautious


def test_probing_stops_when_its_budget_is_spent():
    agent = wary(alpha=schedules.constant(0), probes=1)
    assert not agent.decide(0).cautious
    agent.observe(1, 0, 3)
    assert agent.probes == 1
    agent.observe(1, 0, 2)
    assert agent.probes == 0 and agent.decide(0).cautious


def test_schedules():
    assert [schedules.stepwise()(i) for i in (0, 4, 5, 500)] == [101, 101, 98.5, 1]
    assert [schedules.exponential()(i) for i in range(3)] == [5, 3, 2]
    assert (schedules.linear(10, 1)(3), schedules.inverse_time(10)(4)) == (8, 3)


def test_values_drop_when_a_cost_falls():
    costs = np.array([[9, 3], [9, 9], [3, 3], [1, 1]], float)
    agent = Rtaa(ArrayModel(fork().successors, costs, [0, 0, 0, 1], 0))
    assert (agent.decide(1).value, agent.decide(0).value) == (9, 6)
    costs[:2, 0] = 1
    agent.invalidate(costs_fell=True)
    assert agent.decide(0).value == 2
    costs[0, 0] = 20
    agent.invalidate(0)
    assert agent.decide(0).value == 6


def test_a_search_is_bounded_and_can_be_cancelled():
    model = Plane(goal=(0.5, 0.5))  # no cell is the goal
    assert Cmax(model, 300).decide((0, 0)).expansions == 300
    asked = iter(range(100))
    with pytest.raises(TaskError) as raised:
        Cmax(model, 10**8).decide((0, 0), cancelled=lambda: next(asked) == 50)
    assert raised.value.failure == Failure.CANCELLED


def test_a_compiled_search_pauses_to_be_cancelled():
    states = np.arange(100_000)
    agent = Cmax(ArrayModel(states[:, None] - 1, 1, states == 0, 0), len(states))
    asked = iter(range(100))
    with pytest.raises(TaskError):
        agent.decide(99_999, cancelled=lambda: next(asked) == 3)
    assert agent.decide(99_999).value == 99_999


def test_an_exception_in_the_model_reaches_the_caller():
    model = Plane()
    model.cost = lambda *_: 1 / 0
    agent = Cmax(model)
    with pytest.raises(ZeroDivisionError):
        agent.act((0, 0))
    del model.cost
    assert agent.act((0, 0)) == (1, 0)


def test_no_route_is_an_error_of_its_own():
    with pytest.raises(NoRouteError, match="no goal"):
        Cmax(ArrayModel([[0], [1]], 1, [0, 1], 0)).act(0)
    with pytest.raises(NoRouteError, match="already"):
        Cmax(fork()).act(3)


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: Cmax(fork(), 0),
        lambda: Cmax(fork(), incorrect_cost=math.inf),
        lambda: Cmax(fork()).act(4),
        lambda: Cmax(fork(), penalty=lambda *_: math.nan).act(0),
        lambda: AdaptiveCmaxPP(fork(), alpha_floor=0.5),
        lambda: ArrayModel([[2], [0]], 1, [0, 1], 0),
        lambda: ArrayModel([[1], [0]], -1, [0, 1], 0),
        lambda: ArrayModel([[1], [0]], 1, [0, 1, 0], 0),
        lambda: Spheres(-1),
    ],
)
def test_bad_input_is_refused(attempt):
    with pytest.raises(InputError):
        attempt()


def test_the_example_shows_each_agents_character(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/own_model.py"), run_name="__main__")
    last = [line.split()[-1] for line in capsys.readouterr().out.splitlines() if line[0] == " "]
    assert last == ["stuck", "13", "13", "13", "4", "13", "4", "4"]
