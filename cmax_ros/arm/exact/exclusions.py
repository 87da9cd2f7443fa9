"""Work out which pairs of an arm's links are not worth checking against each other."""

import json
from itertools import combinations

import numpy as np

from cmax_ros.arm.model.robot import Link, Robot
from cmax_ros.arrays import JointPath
from cmax_ros.stored import digest, stored

SAMPLES = 400  # random configurations
ALWAYS = 0.95  # share of them
NEAR = 0.012  # m


def exclusions(
    robot: Robot, enabled: frozenset[frozenset[str]] = frozenset()
) -> frozenset[frozenset[str]]:
    """Return the SRDF's pairs, and those that it should have had.

    These are links that move as one, neighbours across a joint, links that nearly always
    overlap, and links that are nearly always close yet never touch. A pair that merely never met
    in the samples is still checked, as is one that the SRDF has `enabled`.
    """
    links = robot.links()
    rigid = {frozenset((a.name, b.name)) for a, b in combinations(links, 2) if a.joint == b.joint}
    disabled = rigid | robot.disabled
    for link in links:
        above = [j.parent for j in robot.tree.path(link.name) if robot.tree.bodies[j.parent].shapes]
        disabled |= {frozenset((link.name, parent)) for parent in above[-1:]}
    rest = [(a, b) for a, b in combinations(links, 2) if {a.name, b.name} not in disabled]
    shapes = [(str(s.mesh), s.size.tolist(), s.pose.tolist()) for k in links for s in k.shapes]
    limits = robot.lower.tolist(), robot.upper.tolist()
    name = digest(robot.fingerprint, limits, shapes, [(a.name, b.name) for a, b in rest])
    path = stored("exclusions", name, lambda: json.dumps(_inseparable(robot, rest)).encode())
    disabled |= {frozenset(pair) for pair in json.loads(path.read_bytes())}
    return frozenset(disabled - (enabled - rigid))


def random_postures(robot: Robot) -> JointPath:
    """Return SAMPLES configurations within the limits, the same each time."""
    lower = np.where(robot.continuous, -np.pi, robot.lower)
    upper = np.where(robot.continuous, np.pi, robot.upper)
    return np.random.default_rng(0).uniform(lower, upper, (SAMPLES, len(lower)))


def _inseparable(robot: Robot, pairs: list[tuple[Link, Link]]) -> list[tuple[str, str]]:
    from cmax_ros.arm.exact.bullet import BulletModel

    gaps: dict[tuple[str, str], list[float]] = {(a.name, b.name): [] for a, b in pairs}
    with BulletModel(robot, ()) as model:
        for q in random_postures(robot):
            model.pose(q)
            for pair, seen in list(gaps.items()):
                seen.append(model.gap(*pair, horizon=NEAR))
                if seen.count(NEAR) > (1 - ALWAYS) * SAMPLES:
                    del gaps[pair]
    overlaps = {pair: np.mean(np.array(seen) < 0) for pair, seen in gaps.items()}
    return [pair for pair, share in overlaps.items() if share == 0 or share >= ALWAYS]
