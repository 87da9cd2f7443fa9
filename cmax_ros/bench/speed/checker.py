"""How fast the checker, the sampler and the search are, each beside a baseline in the same run."""

import time
from collections.abc import Callable
from contextlib import closing

import numpy as np

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.tables.spheres import cut_and_cover
from cmax_ros.arm.geometry.meshes import hulls, mesh_file
from cmax_ros.arm.geometry.poses import from_rpy
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arm.loader import load_robot
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.scenario import load_scenario
from cmax_ros.arrays import JointPath
from cmax_ros.bench.harness.results import Results, Row, summarise
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.bench.speed import search
from cmax_ros.bench.speed.bullet_checker import BulletChecker
from cmax_ros.errors import InputError

EDGE_LENGTH = 0.25  # rad
SAMPLES = 8  # configurations of an edge that PyBullet tests
OTHER_ARMS = ("xarm7", "gen3", "ur5")  # shipped scenarios, whose robots come from other packages
TABLE = Shape("table", "box", np.array([2.0, 2.0, 0.05]), from_rpy((0, 0, -0.035), (0, 0, 0)))


def run(bench: Bench) -> Results:
    """Time edge checks on several arms and scenes, then set-up, then the search."""
    random = np.random.default_rng(bench.seed)
    panda = load_robot("panda")
    usual = (TABLE, *boxes(8, random))
    cases = [
        ("Panda, 8 boxes", panda, usual, False),
        ("Panda, one joint moves", panda, usual, True),
    ]
    notes = []
    if not bench.quick:
        cases += [
            ("Panda, 10 small boxes", panda, (TABLE, *boxes(10, random, 0.1)), False),
            ("Panda, 1,000 small boxes", panda, (TABLE, *boxes(1000, random, 0.1)), False),
            ("Panda, 200,000 triangles", panda, (TABLE, _large_mesh()), False),
        ]
        for name in OTHER_ARMS:
            try:
                cases.append((f"{name}, 8 boxes", load_scenario(name).cell.robot, usual, False))
            except InputError as error:
                notes.append(f"Left out {name}: {error}")
    size = (300, 4) if bench.quick else (1000, 9)
    trials = bench.trials(_edge_checks, [(*case, *size, bench.seed) for case in cases], timed=True)
    rows = [row for rows in trials for row in rows]
    return Results([*rows, *_set_up(panda, random), *search.rows(bench.quick)], notes=notes)


def boxes(count: int, random: np.random.Generator, scale: float = 1.0) -> list[Shape]:
    """Return turned boxes, 5 to 25 cm a side times `scale`, 0.4 to 1 m from the base's axis."""
    shapes = []
    for number in range(count):
        radius, angle, height = random.uniform((0.4, -np.pi, 0.05), (1.0, np.pi, 0.9))
        position = radius * np.cos(angle), radius * np.sin(angle), height
        pose = from_rpy(position, random.uniform(-np.pi, np.pi, 3))
        shapes.append(Shape(f"box{number}", "box", scale * random.uniform(0.05, 0.25, 3), pose))
    return shapes


def _large_mesh() -> Shape:
    """Return a ring, 0.7 m across, that the arm can reach through."""
    import trimesh

    ring = trimesh.creation.torus(0.3, 0.05, major_sections=500, minor_sections=200)
    path = mesh_file((np.array(ring.vertices), np.array(ring.faces)))
    return Shape("ring", "mesh", np.ones(3), from_rpy((0.55, 0, 0.45), (0, np.pi / 2, 0)), path)


def _edges(checker: Checker, count: int, one_joint: bool, seed: int) -> tuple[JointPath, JointPath]:
    """Return random edges from free configurations, as a planner's are."""
    random = np.random.default_rng(seed)
    robot = checker.robot
    lower = np.maximum(robot.lower, -np.pi)
    upper = np.minimum(robot.upper, np.pi)
    starts = random.uniform(lower, upper, (8 * count, len(lower)))
    steps = random.normal(size=starts.shape)
    if one_joint:
        steps *= np.eye(len(lower))[random.integers(len(lower), size=len(steps))]
    ends = starts + steps * EDGE_LENGTH / np.linalg.norm(steps, axis=1, keepdims=True)
    usable = checker.free_each(starts) & ((lower < ends) & (ends < upper)).all(axis=1)
    return starts[usable][:count], ends[usable][:count]


def _edge_checks(
    setting: str,
    robot: Robot,
    obstacles: tuple[Shape, ...],
    one_joint: bool,
    count: int,
    rounds: int,
    seed: int,
) -> list[Row]:
    """Time both checkers in turns. Each round has new edges, so no branch is learned by heart."""
    checker = Checker(robot, obstacles)
    times = []
    with closing(BulletChecker(robot, obstacles)) as bullet:
        for turn in range(rounds):
            starts, ends = _edges(checker, 10 * count, one_joint, seed * rounds + turn)
            few = count // (1 + len(obstacles) // 100)
            samples = np.linspace(starts[:few], ends[:few], SAMPLES, axis=1)[..., None].tolist()
            theirs = _seconds(lambda s=samples: [all(map(bullet.free, edge)) for edge in s])
            ours = _seconds(lambda a=starts, b=ends: checker.free_each(a, b))
            times.append((1e6 * theirs / len(samples), 1e6 * ours / len(starts)))
    slow, fast = np.array(times)[1:].T
    return [
        summarise(setting, "PyBullet", slow, unit="µs per edge"),
        summarise(setting, "compiled", fast, unit="µs per edge"),
        summarise(setting, "speed-up over PyBullet", slow / fast, unit="times"),
    ]


def _set_up(robot: Robot, random: np.random.Generator) -> list[Row]:
    pieces = [hulls(shape)[0][0] for link in robot.links() for shape in link.shapes]
    fitting = [1e3 * _seconds(lambda: list(map(cut_and_cover, pieces))) for _ in range(3)]
    rows = [summarise("fit the Panda's spheres", "compiled", fitting, unit="ms")]
    for count in (10, 1000):
        shapes = boxes(count, random)
        scenes = [shapes[turn:] + shapes[:turn] for turn in range(5)]  # each is new to the cache
        times = [1e3 * _seconds(lambda s=scene: Checker(robot, s)) for scene in scenes]
        rows.append(summarise(f"load {count:,} boxes", "compiled", times, unit="ms"))
    return rows


def _seconds(work: Callable[..., object]) -> float:
    began = time.thread_time()
    work()
    return time.thread_time() - began
