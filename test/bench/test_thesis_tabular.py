"""The gridworld, the track and pick-3d, and the way their claims are judged."""

import numpy as np
import pytest

pytest.importorskip("joblib")

from cmax_ros.bench.harness.verdicts import agrees
from cmax_ros.bench.thesis import car, gridworld, icy_track, pick_3d, track
from cmax_ros.bench.thesis.baselines import AdaptiveRtaa, QLearning, plan_on_truth
from cmax_ros.bench.thesis.decision_speed import PlainCmax
from cmax_ros.bench.thesis.episodes import attempt, capped, until_failure
from cmax_ros.bench.thesis.grid import make_grid
from cmax_ros.bench.thesis.repetitions import over_repetitions, tabulate
from cmax_ros.bench.thesis.tables import costs_to_goal
from cmax_ros.planning.agents import Cmax, Rtaa
from cmax_ros.planning.estimators import TabularQ
from cmax_ros.planning.model import ArrayModel


def true_distance(grid):
    return costs_to_goal(grid.truth, np.ones(grid.truth.shape), grid.model.goals)[grid.start]


def test_dijkstra_agrees_with_value_iteration_on_parallel_edges():
    rng = np.random.default_rng(0)
    successors, costs = rng.integers(-1, 12, (12, 6)), rng.uniform(1, 9, (12, 6))
    goals = np.arange(12) == 3
    values = np.where(goals, 0, np.inf)
    for _ in range(12):
        backups = np.where(successors < 0, np.inf, costs + values[successors])
        values = np.where(goals, 0, backups.min(axis=1))
    assert costs_to_goal(successors, costs, goals) == pytest.approx(values)


@pytest.mark.parametrize("kind", ["ice", "obstacles"])
def test_a_staircase_is_always_clear(kind):
    for seed in range(5):
        grid = make_grid(kind, 1.0, seed)
        assert true_distance(grid) == grid.model.heuristic(grid.start) >= 10


@pytest.mark.parametrize("kind", ["ice", "obstacles"])
def test_the_timed_yardstick_decides_exactly_as_the_product(kind):
    grid = make_grid(kind, 0.4, seed=1)
    ours, plain = Cmax(grid.model, 5, incorrect_cost=1e4), PlainCmax(grid.model, 5, 1e4)
    state = grid.start
    while not grid.model.is_goal(state):
        action = ours.act(state)
        assert plain.act(state) == action
        observed = grid.execute(state, action)
        ours.observe(state, action, observed)
        plain.observe(state, action, observed)
        state = observed
    assert len(ours.incorrect) > 0


@pytest.mark.parametrize("world", [("ice", 0.0), ("ice", 0.4), ("obstacles", 0.8)])
def test_cmax_reproduces_the_published_gridworld(world):
    steps = [gridworld.cross_grid(*world, "cmax", 0.0, seed) for seed in range(50)]
    verdict = agrees("", steps, *gridworld.PUBLISHED[world][0])
    assert verdict.holds, verdict


def test_adaptive_rtaa_gets_past_what_stops_rtaa():
    grid = make_grid("obstacles", 0.8, seed=0)
    task = grid.start, grid.execute, grid.model.is_goal, 2000
    assert attempt(Rtaa(grid.model, 5), *task)[0] is None
    assert attempt(AdaptiveRtaa(grid.model, 5), *task)[0] >= true_distance(grid)


def test_planning_lazily_on_the_truth_finds_its_optimum():
    grid = make_grid("obstacles", 0.4, seed=2)
    assert plan_on_truth(grid.model, grid.start, grid.execute) == true_distance(grid)


def test_q_learning_converges_without_the_models_successors():
    truth = np.array([[1, 2], [0, 1], [3, 0], [3, 3]])
    task = ArrayModel(np.zeros((4, 2), int), 1.0, [False, False, False, True], 0.0)
    learner = QLearning(task, TabularQ(), epsilon=0.3, seed=0)
    for _ in range(30):
        attempt(learner, 0, lambda s, a: int(truth[s, a]), task.is_goal, 100)
    assert [learner.value(state) for state in range(4)] == [2, 3, 1, 0]


def test_repetitions_after_a_failure_count_as_failed():
    assert until_failure(iter([5, None, 7]).__next__, 4) == [5, None, None, None]
    [row] = tabulate("lap", {"cmax": [[5, None], [6, 8], [4]]}, (2, 9), {"cmax": {2: (7, 1, 0.2)}})
    assert (row.setting, row.mean, row.success, row.published) == ("lap 2", 8, 0.5, 7)


def test_orderings_follow_the_results_either_way():
    def holds(cmax, cmaxpp, acmaxpp):
        runs = {"cmax": cmax, "cmaxpp": cmaxpp, "acmaxpp": acmaxpp}
        tables = {agent: capped([each, each], 500) for agent, each in runs.items()}
        return [verdict.holds for verdict in over_repetitions(tables)]

    assert holds([20, None], [90, 10], [20, 10]) == [True] * 5
    assert holds([20, 10], [15, 30], [40, 40]) == [False] * 5


def test_the_car_slips_on_ice_and_stays_within_walls():
    dry = np.ones((car.CELLS, car.CELLS))
    walled = dry * (np.arange(car.CELLS) <= 52)
    ahead = np.full(15, 4)
    ends = [car.drive(50, 50, 0, ahead, f)[-1, 1] - 50 for f in (dry, track.ICE * dry, walled)]
    assert ends[0] == pytest.approx(2 * 15 * car.TICK / car.CELL[1], rel=0.05)
    assert 5 < ends[1] < ends[0] - 1
    assert 1.5 < ends[2] <= 2.5


def test_the_track_model_is_right_on_dry_open_ground_and_wrong_on_the_track():
    predicted = track.predictions()[0]
    x, y, _ = np.unravel_index(np.arange(len(predicted)), track.SHAPE)
    inner = (abs(x - 50) < 38) & (abs(y - 50) < 38)

    def right(world, states):
        pairs = [(s, a) for s in states for a in np.flatnonzero(predicted[s] >= 0)]
        return np.mean([world.execute(s, a) == predicted[s, a] for s, a in pairs])

    dry, icy = track.Track(seed=0), track.Track(seed=0)
    dry.friction[:] = 1.0
    assert right(dry, np.flatnonzero(inner)[::97].tolist()) == 1
    assert right(icy, np.flatnonzero(icy.friction[x, y] == track.ICE)[::7].tolist()) < 0.5


def test_a_race_repeats_from_its_seed_and_weak_values_make_it_long():
    laps = icy_track.race("acmaxpp", icy_track.PRACTICE, 1, seed=4)
    assert laps == icy_track.race("acmaxpp", icy_track.PRACTICE, 1, seed=4)
    assert laps[0] > 3 * icy_track.race("acmaxpp", None, 1, seed=4)[0]


def test_only_the_heavy_part_needs_cmax():
    light = pick_3d.pick_and_place("light", "rtaa", 0)
    assert light == pick_3d.pick_and_place("light", "cmax", 0) is not None
    assert pick_3d.pick_and_place("heavy", "rtaa", 0) is None
    assert pick_3d.pick_and_place("heavy", "cmax", 0) is not None
