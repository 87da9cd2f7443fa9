"""`cmax bench jobs`: what poses that never repeat cost, and a pallet of 24 parts."""

import math
import os
from collections.abc import Iterable, Sequence

import numpy as np

from cmax_ros.arm.job.steps import Approach, Grasp, Release
from cmax_ros.arm.scenario import Cell, load_scenario
from cmax_ros.arrays import Array, Pose
from cmax_ros.bench.harness.results import Results, Row, summarise
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.errors import CmaxError
from cmax_ros.execution.report import CycleReport, Report
from cmax_ros.execution.task_settings import TaskSettings
from cmax_ros.sim.run import simulated_task

CELLS = ("hidden_1", "heavy_4", "accurate_1")
JITTER = 0.003  # m either way, along each axis, of both poses
SPREAD = 0.04  # m either way, along x and y, of the place pose
FIXED = "fixed poses"
SETTINGS = {  # how far the pick and the place pose are moved, and along how many axes
    FIXED: (0.0, 0.0, 0),
    "3 mm of jitter": (JITTER, JITTER, 3),
    "places over 8 cm": (0.0, SPREAD, 2),
}
LEARNING = 10  # cycles before those that are measured
MEASURED = 10
PARTS = 24


def shifted(pose: Pose, reach: float, random: np.random.Generator, axes: int = 2) -> Pose:
    """Return `pose`, moved by up to `reach` m along each of the first `axes`."""
    moved = pose.copy()
    moved[:axes, 3] += random.uniform(-reach, reach, axes)
    return moved


def drawn_poses(cell: Cell, random: np.random.Generator) -> tuple[Pose, Pose]:
    """Return a pick pose with a camera's jitter, and a place pose anywhere on a small tray."""
    return shifted(cell.pick, JITTER, random, axes=3), shifted(cell.place, SPREAD, random)


def run(bench: Bench) -> Results:
    """Return cycle times against those at fixed poses, and the pallet's failures and errors."""
    cells, counts = (CELLS[-1:], (0, 1)) if bench.quick else (CELLS, (LEARNING, MEASURED))
    seeds = bench.seeds(1, quick=1)
    runs = bench.sweep(
        vary, [(name, each, sum(counts)) for name in cells for each in SETTINGS], seeds
    )
    rows = []
    for (name, setting, total), trials in runs.items():
        seconds, usual = (
            np.array([[cycle.robot_seconds for cycle in trial[counts[0] :]] for trial in each])
            for each in (trials, runs[name, FIXED, total])
        )
        shares = seconds / usual.mean(axis=1, keepdims=True)
        figures: dict[str, Iterable[float]] = {
            "s a cycle": seconds.ravel(),
            "failed motions": map(_failed, trials),
        }
        if setting != FIXED:
            figures["times the cycle at fixed poses"] = shares.ravel()
            figures["times that, at worst"] = [shares.max()]
        rows += [summarise(name, setting, values, unit=unit) for unit, values in figures.items()]

    parts = 1 if bench.quick else PARTS
    rows += _stacked("in one process", bench.trials(stack, [(parts, seed) for seed in seeds]))
    rows += _stacked("over ROS", bench.trials(stack_over_ros, [(parts, seeds[0])], timed=True))
    return Results(sorted(rows, key=lambda row: row.unit))


def vary(name: str, setting: str, cycles: int, seed: int) -> list[CycleReport]:
    """Run a new task for `cycles` goals, each with poses drawn as `setting` says."""
    scenario = load_scenario(name)
    cell = scenario.cell
    pick, place, axes = SETTINGS[setting]
    random = np.random.default_rng(seed)
    poses = [
        (shifted(cell.pick, pick, random, axes), shifted(cell.place, place, random, axes))
        for _ in range(cycles)
    ]
    with simulated_task(scenario, TaskSettings(seed=seed)) as (task, _):
        return [done(task.pick_place(1, *each))[0] for each in poses]


def stack(parts: int, seed: int) -> tuple[list[CycleReport], Array]:
    """Move `parts` of the pallet example. Return the cycles, and where all parts truly lie."""
    steps = Approach("tray"), Grasp(), Approach("pallet"), Release()
    with simulated_task(load_scenario("pallet"), TaskSettings(seed=seed)) as (task, world):
        cycles = done(task.run(steps, parts))
        return cycles, np.array([pose[:3, 3] for pose, _ in world.feeder.resting()])


def stack_over_ros(parts: int, seed: int) -> tuple[list[CycleReport], Array]:
    """Do as `stack` does, on the three nodes."""
    from geometry_msgs.msg import PoseArray

    from cmax_ros.ros.client import Client, Pick, Place
    from cmax_ros.ros.nodes import Arguments, define_nodes, local_discovery
    from cmax_ros.ros.port import open_port
    from cmax_ros.ros.processes import first_failure, start_nodes

    os.environ.update(local_discovery())
    namespace = f"/cmax_bench_{os.getpid()}"
    arguments = Arguments(scenario="pallet", cycles=0, namespace=namespace)
    specs = define_nodes(arguments, {"seed": seed, "wait_for_resume": False})
    with start_nodes(specs, "warn") as nodes, open_port("bench", namespace) as port:
        client = Client(port, simulation_only=True)
        if not client.wait_until_ready(math.inf, lambda: first_failure(nodes)):
            raise CmaxError(first_failure(nodes))
        cycles = done(client.run([Pick("tray"), Place("pallet")], parts).result())
        heard: list[PoseArray] = []
        port.node.create_subscription(PoseArray, "sim/parts", heard.append, 1)
        port.wait(lambda: heard or first_failure(nodes))
        if not heard:
            raise CmaxError(first_failure(nodes))
    return cycles, np.array([(p.position.x, p.position.y, p.position.z) for p in heard[-1].poses])


def done(report: Report) -> list[CycleReport]:
    """Return the cycles of a goal, or raise CmaxError if it failed."""
    if not report.success:
        raise CmaxError(report.error)
    return report.cycles


def _failed(cycles: Sequence[CycleReport]) -> int:
    return sum(cycle.failed_motions for cycle in cycles)


def _stacked(where: str, trials: Sequence[tuple[list[CycleReport], Array]]) -> list[Row]:
    stations = load_scenario("pallet").cell.stations
    errors = [
        np.linalg.norm(lying - stations[f"pallet[{index}]"].pose[:3, 3], axis=1).min()
        for cycles, lying in trials
        for index in range(len(cycles))
    ]
    figures = {
        "failed motions": [_failed(cycles) for cycles, _ in trials],
        "mm from its slot, at worst": [1000 * max(errors)],
        "s a cycle": [cycle.robot_seconds for cycles, _ in trials for cycle in cycles],
    }
    return [summarise("pallet", where, values, unit=unit) for unit, values in figures.items()]
