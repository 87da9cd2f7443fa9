"""The thesis's baselines as routers on an arm."""

from itertools import pairwise

import numpy as np
import pytest

pytest.importorskip("sklearn")

from cmax_ros.arm.scenario import load_scenario
from cmax_ros.bench.cells.static_cell import StaticCell, attempt
from cmax_ros.bench.thesis.arm_baselines import ROUTERS, true_model
from cmax_ros.execution.task_settings import TaskSettings


@pytest.fixture(scope="module")
def cell():
    return StaticCell(load_scenario("accurate_1"))


def make(factory, cell):
    return factory(cell.checkers.__getitem__, cell.robot, TaskSettings())


def first_edge(router, cell, start):
    return router.route(start, cell.places, cell.part, lambda: False).waypoints[:2]


@pytest.mark.parametrize("name", ROUTERS)
def test_a_baseline_reaches_a_goal_by_free_edges(name, cell):
    router, here = make(ROUTERS[name], cell), cell.picks[0]
    exact = cell.checkers[cell.part].replace(clearance=0.0)
    for _ in range(2000):
        path = router.route(here, cell.places, cell.part, lambda: False).waypoints
        assert (path[0] == here).all()
        assert exact.first_blocked(path) is None
        for start, end in pairwise(path):
            router.learn(attempt(start, end, cell.part, None))
        here = path[-1]
        if np.abs(cell.places - here).max(axis=1).min() < 1e-9:
            return
    pytest.fail("no goal was reached")


@pytest.mark.parametrize("name", ROUTERS)
def test_a_baseline_gives_up_on_an_edge_that_keeps_failing(name, cell):
    router = make(ROUTERS[name], cell)
    start = first_edge(router, cell, cell.picks[0])[1]
    edge = first_edge(router, cell, start)
    for _ in range(30):
        router.learn(attempt(*edge, cell.part, onset=start))
        if not np.allclose(first_edge(router, cell, start), edge):
            return
    pytest.fail("the same edge is still tried")


@pytest.mark.parametrize("name", ROUTERS)
def test_a_baseline_never_offers_a_refused_edge_again(name, cell):
    router = make(ROUTERS[name], cell)
    edge = first_edge(router, cell, cell.picks[0])
    router.refuse(*edge, cell.part)
    assert not np.allclose(first_edge(router, cell, cell.picks[0]), edge)


def test_the_true_model_never_fails_where_the_declared_one_does():
    scenario = load_scenario("hidden_1")
    cell = StaticCell(scenario)
    informed = cell.run(make(true_model(scenario), cell), cycles=1)
    assert informed.finished
    assert informed.failures == [0]
    assert sum(cell.run(make(ROUTERS["adaptive-rtaa"], cell), cycles=1).failures) > 0
