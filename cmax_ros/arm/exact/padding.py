"""Link padding, for a back end that cannot apply it itself."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from cmax_ros.arm.geometry.convex import hull
from cmax_ros.arm.geometry.meshes import grown, hulls, mesh_file
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arm.model.robot import Robot


def padded_links(robot: Robot) -> Robot | None:
    """Return `robot` with only its padded links' solids, grown; None if no moving link has any.

    Padding counts only against the scene, so no two links are checked against each other.
    """
    tree = robot.tree
    names = [k.name for k in robot.links() if k.joint >= 0 and tree.bodies[k.name].padding]
    if not names:
        return None
    bodies = {name: replace(body, shapes=(), padding=0.0) for name, body in tree.bodies.items()}
    for name in names:
        body = tree.bodies[name]
        pieces = [grown(points, body.padding) for each in body.shapes for points, _ in hulls(each)]
        files = [mesh_file(hull(points), ".hull.obj") for points in pieces]
        shapes = tuple(Shape(name, "mesh", np.ones(3), mesh=file) for file in files)
        bodies[name] = replace(bodies[name], shapes=shapes)
    disabled = frozenset(map(frozenset, combinations(names, 2)))
    return replace(robot, tree=replace(tree, bodies=bodies), disabled=disabled)
