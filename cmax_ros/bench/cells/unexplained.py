"""Draw cells with a fault that no built-in explanation describes, set across the model's route."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml

from cmax_ros.arm.geometry.joint_paths import resample
from cmax_ros.arm.scenario import Scenario, load_scenario
from cmax_ros.arrays import JointPath
from cmax_ros.bench.cells.generator import Document, draw, routes

TUCKED = [0.0, -1.0, 0.0, -2.6, 0.0, 1.7, 0.785]
CABLE_STIFFNESS = 5000.0  # N/m
SLACK = 0.02  # m of cable to spare above the stations
STRETCH = 0.04  # m of cable lacking on the route
JAM_DEPTH = 0.2  # rad that the model's route goes into the jam, at least


def write_unexplained(folder: Path, fault: str, seed: int) -> Path:
    """Write the cell that `seed` gives for `fault`, which is "cable" or "jam"."""
    path = folder / f"{fault}_{seed}.yaml"
    random = np.random.default_rng([len(fault), seed])
    while True:
        cell = {**draw([], random), "start": TUCKED}
        path.write_text(yaml.safe_dump(cell))
        scenario = load_scenario(path)
        if (naive := routes(scenario)) is not None:
            place = _cable if fault == "cable" else _jam
            if truth := place(scenario, resample(naive[1], 0.05), random):
                path.write_text(yaml.safe_dump({**cell, "simulation": truth}, sort_keys=False))
                break
    return path


def _cable(scenario: Scenario, carry: JointPath, random: np.random.Generator) -> Document | None:
    """Anchor a cable that is slack at the start and at both stations, and taut between them."""
    anchor = random.uniform([-0.6, -0.1, 0.0], [0.0, 0.1, 0.3]).round(2)
    wrists = scenario.cell.robot.frames(np.vstack([scenario.start, carry]))[:, -1, :3, 3]
    lowered = wrists[[1, -1]] - [0.0, 0.0, 0.1]
    ends = np.linalg.norm(np.vstack([wrists[[0, 1, -1]], lowered]) - anchor, axis=1)
    length = round(float(ends.max()) + SLACK, 3)
    if np.linalg.norm(wrists - anchor, axis=1).max() < length + STRETCH:
        return None
    return {"cable": {"anchor": anchor.tolist(), "stiffness": CABLE_STIFFNESS, "length": length}}


def _jam(scenario: Scenario, carry: JointPath, random: np.random.Generator) -> Document | None:
    """Close the far part of one joint's range, if the job can be done without it."""
    robot = scenario.cell.robot
    joint = int(random.integers(len(scenario.start)))
    start = scenario.start[joint]
    values = carry[:, joint]
    farthest = values[np.abs(values - start).argmax()]
    edge = round(float(start + random.uniform(0.3, 0.8) * (farthest - start)), 2)
    lower = robot.lower.copy()
    upper = robot.upper.copy()
    (upper if farthest > start else lower)[joint] = edge - 0.05 * np.sign(farthest - start)
    narrowed = replace(scenario.cell, robot=replace(robot, lower=lower, upper=upper))
    if abs(farthest - edge) < JAM_DEPTH or routes(replace(scenario, cell=narrowed)) is None:
        return None
    closed = sorted([edge, float((robot.upper if farthest > start else robot.lower)[joint])])
    return {"jams": [{"joint": robot.joint_names[joint], "range": closed}]}
