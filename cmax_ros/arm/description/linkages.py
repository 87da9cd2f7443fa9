"""Links that follow an arm joint from beside the chain, such as a balancer or a parallel rod.

The checkers move only the chain. Each such link's collision shapes are therefore replaced by all
that it can sweep, fixed to the link of the chain that carries it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cmax_ros.arm.description.tree import Body, Joint, Tree
from cmax_ros.arm.geometry.convex import hull
from cmax_ros.arm.geometry.meshes import hulls, mesh_file
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.errors import InputError

STEP = 0.05  # rad between two poses; a point 1 m out strays 0.3 mm from their hull
MOST_PIECES = 8
MOST_TURN = 20.0  # rad


@dataclass(frozen=True)
class Linkage:
    """`link` moves relative to link `anchor` as the arm's joint `driver` does."""

    link: str
    anchor: str
    driver: str

    @property
    def sweep(self) -> str:
        """The name of the link that stands in for it."""
        return f"{self.link} (its whole sweep)"


def side_linkages(tree: Tree, arm: Sequence[Joint]) -> list[Linkage]:
    """Return the linkages that have collision shapes.

    Raises:
        InputError: One cannot be covered by its sweep.
    """
    names = {joint.name for joint in arm}
    carried = tree.below(arm[0].child)
    found = []
    for link in (name for name, body in tree.bodies.items() if body.shapes):
        path = tree.path(link)
        followers = [j for j in path if j.mimic and tree.driver(j).name in names]
        if not followers:
            continue
        first = followers[0]
        driver = tree.driver(first)
        if first.parent not in carried:
            why = "it stands on the base, which is not checked against obstacles"
        elif any(tree.driver(joint) is not driver for joint in followers):
            why = "it follows another joint as well"
        elif not _turn(tree, driver, followers) <= MOST_TURN:
            why = "it turns without limit"
        else:
            found.append(Linkage(link, first.parent, driver.name))
            continue
        raise InputError(
            f"link {link} is a side linkage (joint {first.name} mimics the arm's {driver.name}) "
            f"whose collisions cannot be checked: {why}. Remove its <collision>, and keep "
            "obstacles clear of it yourself"
        )
    return found


def swept(tree: Tree, linkages: Sequence[Linkage]) -> Tree:
    """Return `tree` with the shapes of each linkage replaced by a link that covers its sweep."""
    for each in linkages:
        driver = tree.joints[each.driver]
        body = tree.bodies[each.link]
        followers = [j for j in tree.path(each.link) if j.mimic and tree.driver(j) is driver]
        steps = int(_turn(tree, driver, followers) / STEP) + 1
        corners = np.vstack([points for shape in body.shapes for points, _ in hulls(shape)])
        clouds = []
        for value in np.linspace(driver.lower, driver.upper, steps + 1):
            poses = tree.poses({each.driver: value})
            pose = np.linalg.inv(poses[each.anchor]) @ poses[each.link]
            clouds.append(corners @ pose[:3, :3].T + pose[:3, 3])
        runs = np.array_split(np.arange(steps), min(steps // 8 + 1, MOST_PIECES))
        pieces = [hull(np.vstack(clouds[run[0] : run[-1] + 2])) for run in runs]
        files = [mesh_file(piece, ".hull.obj") for piece in pieces]
        shapes = tuple(Shape(each.sweep, "mesh", np.ones(3), mesh=file) for file in files)
        tree = replace(tree, bodies={**tree.bodies, each.link: replace(body, shapes=())})
        tree = tree.with_link(each.sweep, each.anchor, np.eye(4), Body.massless(shapes))
    if not linkages:
        return tree
    links = ", ".join(each.link for each in linkages)
    return tree.noting("linkages", f"all that {links} can sweep is kept clear, wherever they are")


def sweep_pairs(
    tree: Tree, linkages: Sequence[Linkage], disabled: frozenset[frozenset[str]]
) -> frozenset[frozenset[str]]:
    """Return `disabled` for the sweeps too, which may also overlap the link that drives them."""
    renamed = {each.link: each.sweep for each in linkages}
    pairs = {frozenset(renamed.get(link, link) for link in pair) for pair in disabled}
    driven = {frozenset((each.sweep, tree.joints[each.driver].child)) for each in linkages}
    return frozenset(pairs | driven)


def _turn(tree: Tree, driver: Joint, followers: Sequence[Joint]) -> float:
    """Return the rad (or m) that `followers` move in all, over the range of `driver`."""
    if np.isinf(driver.lower):
        return np.inf
    low, high = (tree.complete({driver.name: end}) for end in (driver.lower, driver.upper))
    return sum(abs(high[joint.name] - low[joint.name]) for joint in followers)
