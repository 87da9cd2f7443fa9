"""MotionBenchMaker's problems for the Panda (Chamzas et al., 2022), beside OMPL on PyBullet."""

from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from cmax_ros.arm.geometry.joint_paths import length, resample
from cmax_ros.arrays import JointPath
from cmax_ros.bench.harness.results import Results, Row, summarise
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.bench.motionbenchmaker.planners import Attempt, plan_ompl, plan_ours
from cmax_ros.bench.motionbenchmaker.problems import find_requests, load_problem
from cmax_ros.bench.speed.bullet_checker import BulletChecker

CHECK_STEP = 0.005  # rad between the configurations of a path that PyBullet checks
QUICK_PROBLEMS = 14
AGENTS = {"cmax_ros": "", "OMPL RRTConnect": "ompl_"}  # and the prefix of their keys in the report

Entry = dict[str, Any]


def run(bench: Bench) -> Results:
    """Plan every problem with both planners, and check each path on the meshes."""
    assert bench.folder is not None
    requests = find_requests(bench.folder)
    if bench.quick:
        requests = requests[:: max(len(requests) // QUICK_PROBLEMS, 1)]
    entries = bench.trials(_plan, [(path, bench.seed) for path in requests], timed=True)
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(entry["name"].split("/")[0], []).append(entry)
    rows = [row for group in (*groups.items(), ("all", entries)) for row in _rows(*group)]
    return Results(rows, notes=_notes(entries), extra={"problems": entries})


def _plan(path: Path, seed: int) -> Entry:
    problem = load_problem(path)
    bullet = BulletChecker(problem.robot, problem.obstacles, problem.gripper_position)
    with closing(bullet):
        ours = plan_ours(problem, seed)
        theirs = plan_ompl(problem, bullet)
        if _collides(bullet, ours.path):
            ours = Attempt(None, ours.ms, "its path collides in PyBullet")
        theirs_collides = _collides(bullet, theirs.path)
    entry: Entry = {"name": problem.name}
    for prefix, attempt in zip(AGENTS.values(), (ours, theirs), strict=True):
        entry[f"{prefix}solved"] = attempt.path is not None
        entry[f"{prefix}ms"] = attempt.ms
        entry[f"{prefix}length"] = None if attempt.path is None else length(attempt.path)
    entry["ompl_collides"] = theirs_collides
    entry["path"] = [] if ours.path is None else ours.path.tolist()
    return entry | ({"reason": ours.reason} if ours.reason else {})


def _collides(bullet: BulletChecker, path: JointPath | None) -> bool:
    if path is None:
        return False
    return not all(
        map(bullet.free, np.vstack([path, resample(path, CHECK_STEP)])[..., None].tolist())
    )


def _rows(setting: str, entries: list[Entry]) -> list[Row]:
    """Compare lengths only on the problems that both planners solved."""
    shared = [entry for entry in entries if entry["solved"] and entry["ompl_solved"]]
    times = []
    lengths = []
    for agent, prefix in AGENTS.items():
        success = float(np.mean([entry[f"{prefix}solved"] for entry in entries]))
        median = float(np.median([entry[f"{prefix}ms"] for entry in entries]))
        times.append(Row(setting, agent, median, success=success, unit="ms, median"))
        travel = [entry[f"{prefix}length"] for entry in shared]
        lengths.append(summarise(setting, agent, travel, success=success, unit="rad"))
    return times + lengths


def _notes(entries: list[Entry]) -> list[str]:
    ours, theirs = (np.median([each[key] for each in entries]) for key in ("ms", "ompl_ms"))
    shared = [entry for entry in entries if entry["solved"] and entry["ompl_solved"]]
    no_longer = sum(entry["length"] <= entry["ompl_length"] + 1e-6 for entry in shared)
    return [
        f"Solved {sum(each['solved'] for each in entries)} of {len(entries)}."
        f" The median time, with shortening, is {ours / theirs:.3f} of OMPL's without it.",
        f"The path is no longer than OMPL's simplified one in {no_longer} of {len(shared)}.",
        f"Checked in PyBullet every {CHECK_STEP} rad, a path of ours that collides is not counted"
        f" as solved; {sum(each['ompl_collides'] for each in entries)} of OMPL's collide, and are.",
        *(f"{entry['name']}: {entry['reason']}." for entry in entries if not entry["solved"]),
    ]
