"""Make each link's collision shapes convex, as every checker needs them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cmax_ros.arm.description.tree import Joint, Tree
from cmax_ros.arm.geometry.meshes import convex_shapes, hulls
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arrays import Array
from cmax_ros.files import TooLargeError, about

# The m that a piece may reach beyond its mesh, and the most pieces of one link. Each piece costs
# time in every check, so only what comes close to things on purpose is cut finely.
HAND = (0.002, 8)
ARM = (0.03, 4)
STILL = (0.02, 32)  # the base, which may include a whole cell
MAX_LINK = 10.0  # m across a link that moves


def convex_links(tree: Tree, arm: Sequence[Joint]) -> Tree:
    """Return `tree` with each mesh replaced by its hull or, if it is concave, by pieces.

    Raises:
        InputError: A mesh is damaged, or a link is too large to be in metres.
    """
    moving = tree.below(arm[0].child)
    hand = tree.below(arm[-1].child)
    bodies = {}
    for name, body in tree.bodies.items():
        tolerance, most = HAND if name in hand else ARM if name in moving else STILL
        most = max(1, most // max(len(body.shapes), 1))
        with about(f"link {name}"):
            shapes = [s for each in body.shapes for s in convex_shapes(each, tolerance, most)]
            if name in moving and shapes and (span := extents(shapes).max()) > MAX_LINK:
                message = f"it spans {span:.0f} m; if it is in millimetres, scale it by 0.001"
                raise TooLargeError(message, span, MAX_LINK)
        bodies[name] = replace(body, shapes=tuple(shapes))
    tree = replace(tree, bodies=bodies)
    if unseen := [name for name in moving if bodies[name].visuals and not bodies[name].shapes]:
        text = f"there is no <collision> in {', '.join(unseen)}: as in MoveIt, nothing avoids them"
        tree = tree.noting("geometry", text)
    return tree


def extents(shapes: Sequence[Shape]) -> Array:
    """Return the lengths in m of the box around `shapes`, along their frame's axes."""
    return np.ptp(np.vstack([points for shape in shapes for points, _ in hulls(shape)]), axis=0)
