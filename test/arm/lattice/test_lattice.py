"""The compiled lattice against plain Python, and its agents in a cell without physics."""

from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.constraints import Constraints
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arm.lattice.cells import Lattice
from cmax_ros.arm.lattice.graph import LatticeGraph
from cmax_ros.arm.lattice.settings import LatticeSettings
from cmax_ros.arm.lattice.spheres import CORE, Failures, Prices, exposure
from cmax_ros.arm.lattice_router import LatticeRouter
from cmax_ros.arm.loader import RobotFiles, load_robot
from cmax_ros.arm.scenario import load_scenario
from cmax_ros.bench.cells.static_cell import StaticCell, attempt
from cmax_ros.bench.speed.search import free_cell, plain_search
from cmax_ros.errors import Failure, InputError, TaskError
from cmax_ros.planning.balls import Balls
from cmax_ros.planning.search import CAUTIOUS


@cache
def static(name="heavy_4"):
    return StaticCell(load_scenario(name))


def make_router(name="cmax", cell=None, checker=None, **settings):
    cell = cell or static()
    checker_for = cell.checkers.get if checker is None else lambda _: checker
    robot = cell.robot if checker is None else checker.robot
    return LatticeRouter(name, checker_for, robot, LatticeSettings(**settings))


def carry(router, start=None, goals=None):
    cell = static()
    start, goals = (
        cell.picks[0] if start is None else start,
        cell.places if goals is None else goals,
    )
    return router.route(start, goals, cell.part, lambda: False)


def miss(router, start, end, load):
    router.learn(attempt(start, end, load, (start + end) / 2))


@cache
def turret():
    """A continuous joint that swings a boom, and a slide that raises it."""
    boom = '<collision><origin xyz="0.3 0 0"/><geometry><box size="0.4 0.04 0.04"/></geometry>'
    text = f"""<robot name="turret"><link name="base"/><link name="mast"/>
        <link name="boom">{boom}</collision></link>
        <joint name="swing" type="continuous"><parent link="base"/><child link="mast"/>
          <axis xyz="0 0 1"/><limit effort="50" velocity="1"/></joint>
        <joint name="slide" type="prismatic"><parent link="mast"/><child link="boom"/>
          <axis xyz="0 0 1"/><limit lower="0" upper="1" effort="50" velocity="1"/></joint>
        </robot>"""
    return load_robot(RobotFiles(tool="boom"), text=text)


def post(x, height):
    pose = np.eye(4)
    pose[0, 3] = x
    return Shape("post", "box", np.array([0.1, 0.1, 2 * height]), pose)


@pytest.mark.parametrize("pair", range(4))
def test_the_compiled_search_agrees_with_heapq_and_dict(pair):
    cell = static()
    checker, lattice = cell.checkers[None], Lattice(cell.robot, 0.45)
    start, goal = (free_cell(lattice, checker, ends[pair]) for ends in (cell.picks, cell.places))
    spheres = Failures().index(lattice, 1)
    graph = LatticeGraph(lattice, checker, lattice.joints(goal)[None], spheres, Prices(1.0, 1.0))
    plan = graph.plan(start, CAUTIOUS, 100_000)
    assert plan.reaches_goal
    assert plan.value == pytest.approx(np.abs(np.diff(plan.states, axis=0)).sum())
    assert checker.first_blocked(lattice.joints(np.array(plan.states))) is None
    assert plan.value == pytest.approx(plain_search(lattice, checker, start, goal, 100_000)[0])


@pytest.mark.parametrize("robot", [lambda: static().robot, turret])
def test_the_sphere_index_agrees_with_a_scan(robot):
    lattice, rng, failures = Lattice(robot(), 0.5), np.random.default_rng(0), Failures()
    axes, size = lattice.axes, len(lattice.axes)
    centres = rng.uniform(axes["first"], axes["last"], (400, size))
    moves = np.eye(size)[rng.integers(size, size=400)] * rng.choice([-1, 1], (400, 1))
    for centre, move in zip(centres, moves, strict=True):
        start, end = lattice.joints(centre), lattice.joints(centre + move)
        failures.add(attempt(start, end, None, start), start)
    spheres = failures.index(lattice, 6)
    for start, move in zip(centres + rng.normal(0, 0.1, centres.shape), moves, strict=True):
        gaps = np.abs(centres - (start + move / 2))[(moves == move).all(axis=1)]
        distances = np.minimum(gaps, np.abs(axes["period"] - gaps)).sum(axis=1)
        expected = (1 - distances / 6).clip(0).sum(), (distances < CORE).sum()
        assert exposure(spheres, axes, start, move) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", ["rtaa", "cmax", "cmaxpp", "acmaxpp"])
def test_a_route_is_free_and_joins_the_exact_ends(name):
    cell, route = static(), carry(make_router(name))
    assert (route.waypoints[0] == cell.picks[0]).all()
    assert (route.waypoints[-1] == cell.places).all(axis=1).any()
    assert cell.checkers[cell.part].first_blocked(route.waypoints) is None
    assert len(route.waypoints) <= 6 and not route.retries_failure


@pytest.mark.parametrize("name", ["cmax", "cmaxpp", "acmaxpp"])
def test_a_failure_is_avoided_under_its_own_load_until_it_works(name):
    router, load = make_router(name), static().part
    first = carry(router).waypoints
    miss(router, *first[:2], None)
    assert np.array_equal(carry(router).waypoints, first)
    miss(router, *first[:2], load)
    other = carry(router)
    assert not np.array_equal(other.waypoints[1], first[1]) and not other.retries_failure
    router.learn(attempt(*first[:2], load, None))
    assert np.array_equal(carry(router).waypoints, first)


def test_refused_edges_never_return():
    router, refused = make_router(), set()
    for _ in range(25):
        path = carry(router).waypoints
        edges = [(a.tobytes(), b.tobytes()) for a, b in pairwise(path)]
        assert not refused.intersection(edges)
        refused.add(edges[-1])
        router.refuse(*path[-2:], static().part)


def test_a_small_k_stops_short_and_still_arrives():
    router, here = make_router("rtaa", expansions=5, step=0.3), static().picks[0]
    for count in range(1, 30):  # noqa: B007
        here = carry(router, here).waypoints[-1]
        if (here == static().places).all(axis=1).any():
            break
    assert 1 < count < 29


def test_a_pinned_joint_stays_between_cells():
    cell = static()
    start, goal = cell.picks[0], cell.picks[0] + [0.5, -0.3, 0, 0.2, 0, 0.3, -0.7]
    constraints = Constraints(
        keep_outs=(Balls.around((start + goal) / 2, 0.2),), pinned={2: start[2]}
    )
    checker = cell.checkers[None].replace(constraints=constraints)
    path = carry(make_router(checker=checker), start, goal[None]).waypoints
    assert len(path) > 2 and (path[:, 2] == start[2]).all() and checker.first_blocked(path) is None


def test_a_start_inside_the_clearance_is_left():
    checker = Checker(turret(), [post(0.4, 2)], clearance=0.1)
    start = np.array([0.3, 0.5])
    assert not checker.free(start)
    path = carry(make_router(checker=checker), start, np.array([[2.0, 0.5]])).waypoints
    assert path[-1, 0] == 2 and checker.replace(clearance=0.0).first_blocked(path) is None


@pytest.mark.parametrize(("obstacles", "end"), [([], 14 * np.pi + 3.8), ([post(-0.4, 2)], 41.5)])
def test_a_continuous_joint_goes_the_short_way_if_it_can(obstacles, end):
    checker = Checker(turret(), obstacles)
    start = np.array([14 * np.pi + 2.5, 0.3])
    path = carry(make_router(checker=checker), start, np.array([[3.8, 0.3]])).waypoints
    assert path[-1, 0] == pytest.approx(end, abs=0.01) and checker.first_blocked(path) is None


@pytest.mark.parametrize("expansions", [3, 1000])
def test_a_goal_that_is_walled_off_has_no_route(expansions):
    router = make_router(
        checker=Checker(turret(), [post(0.4, 2), post(-0.4, 2)]), expansions=expansions
    )
    assert carry(router, np.array([1.5, 0.3]), np.array([[-1.5, 0.3]])) is None


@pytest.mark.parametrize("name", ["cmax", "cmaxpp", "acmaxpp"])
def test_the_only_route_is_retried_and_flagged(name):
    checker = Checker(turret(), [post(-0.4, 2)], constraints=Constraints(pinned={1: 0.3}))
    router, start, goal = make_router(name, checker=checker), [-1.5, 0.3], [1.5, 0.3]
    miss(router, np.array(start), np.array(goal), static().part)
    assert carry(router, np.array(start), np.array([goal])).retries_failure


def test_a_new_scene_drops_the_values():
    checkers = [Checker(turret(), [post(0.4, 0.3), post(-0.4, 2)])]
    router = LatticeRouter("cmax", lambda _: checkers[-1], turret())
    ends = np.array([-0.8, 0.1]), np.array([[0.8, 0.1]])
    assert len(carry(router, *ends).waypoints) > 2
    checkers.append(Checker(turret(), []))
    assert len(carry(router, *ends).waypoints) == 2


def test_cancelling_and_bad_names():
    with pytest.raises(TaskError) as raised:
        make_router().route(static().picks[0], static().places, None, lambda: True)
    assert raised.value.failure == Failure.CANCELLED
    with pytest.raises(InputError, match="acmaxpp"):
        make_router("astar")


@pytest.mark.parametrize("name", ["cmax", "acmaxpp"])
@pytest.mark.parametrize("cell", ["heavy_1", "heavy_4", "weak_1"])
def test_failures_die_out(name, cell):
    tally = static(cell).run(make_router(name, static(cell)), 20)
    assert tally.finished and 2 * sum(tally.failures[-5:]) < sum(tally.failures[:5])


def test_rtaa_never_gets_past_a_failure():
    assert not static().run(make_router("rtaa"), 1).finished


def test_nothing_grows_once_the_routes_have_settled():
    router, sizes = make_router("acmaxpp"), []
    finish = router.finish_repetition

    def measure():
        finish()
        sizes.append([(len(each.graph), len(each._plans)) for each in router._searches.values()])

    router.finish_repetition = measure
    tally = static().run(router, 300)
    assert tally.finished and not any(tally.failures[50:]) and sizes[50] == sizes[-1]
