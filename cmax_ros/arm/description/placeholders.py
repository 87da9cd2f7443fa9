"""Tell measured masses and efforts from the figures that people write when they have none."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from cmax_ros.arm.description.solids import extents
from cmax_ros.arm.description.tree import Body, Joint, Tree
from cmax_ros.arrays import GRAVITY, Array, Joints

LIGHTEST = 1e-3  # kg that a joint of a real arm moves, at the least
HEAVIEST = 1e4  # kg of one link
DENSEST = 1e5  # kg/m³ of a link's bounding box; more means grams
ABSURD_EFFORT = 1e5  # Nm or N
ABSURD_FINGER_EFFORT = 1000.0  # Nm or N
NO_LIMIT = 1000.0  # Nm or N that stand in for an unknown effort, at the least


def measured_masses(tree: Tree, arm: Sequence[Joint]) -> Tree:
    """Return `tree` with each placeholder mass at 0, and each impossible inertia as a box's."""
    bodies = {name: _measured(body) for name, body in tree.bodies.items()}
    beyond = [set(tree.below(joint.child)) for joint in arm]
    unweighed = [name for name in bodies if tree.bodies[name].mass != bodies[name].mass]
    unweighed = [name for name in unweighed if name in beyond[0]]
    for joint, links, further in zip(arm, beyond, [*beyond[1:], set()], strict=True):
        own = [bodies[name] for name in links - further]
        if any(body.shapes for body in own) and sum(body.mass for body in own) < LIGHTEST:
            unweighed.append(joint.child)
    tree = replace(tree, bodies=bodies)
    if not unweighed:
        return tree
    return tree.noting(
        "masses",
        f"no usable mass is given for {', '.join(dict.fromkeys(unweighed))}, so torques, the "
        "part's weight and overloads cannot be judged; add <inertial> elements, in kg",
    )


def measured_efforts(
    tree: Tree, arm: Sequence[Joint], holding: Array, chosen: Collection[str]
) -> tuple[Tree, Joints]:
    """Return `tree` with each placeholder effort at 0, and the arm's limits to plan with.

    `holding` is (m, n): the efforts that hold the empty arm still, in m random configurations.
    A low limit is believed on the `chosen` joints, where the user set it on purpose.
    An unknown limit is planned with as one too large to matter.
    """
    given = np.array([tree.joints[joint.name].effort for joint in arm])
    ample = _ample_efforts(tree, arm)
    # No real arm fails to lift itself in most postures. The same figure elsewhere is no better.
    feeble = np.isin(given, given[given < np.median(np.abs(holding), axis=0)])
    feeble &= [joint.name not in chosen for joint in arm]
    unknown = (given < 1e-3) | feeble | (given >= ABSURD_EFFORT) | (tree.weighed & (given > ample))
    dropped = {joint.name for joint, flag in zip(arm, unknown, strict=True) if flag}
    names = [joint.name for joint in arm if joint.name in dropped]
    joints = {
        name: replace(joint, effort=0.0) if name in dropped else joint
        for name, joint in tree.joints.items()
    }
    tree = replace(tree, joints=joints)
    if names:
        why = (
            f" ({given[feeble][0]:g} could not lift the arm itself)" if given[feeble].any() else ""
        )
        tree = tree.noting(
            "efforts",
            f"no usable effort limit is given for {', '.join(names)}{why}, so their torques are "
            "not checked, no overload is diagnosed there, and contact shows there only as a "
            "tracking error; set max_effort in joint_limits",
        )
    return tree, np.where(unknown, np.maximum(ample, NO_LIMIT), given)


def measured_fingers(tree: Tree, wrist: str) -> Tree:
    """Return `tree` with 0 for each absurd effort beyond link `wrist`."""
    hand = tree.below(wrist)
    joints = dict(tree.joints)
    for name, joint in tree.joints.items():
        if joint.parent in hand and not 1e-3 < joint.effort < ABSURD_FINGER_EFFORT:
            joints[name] = replace(joint, effort=0.0)
    return replace(tree, joints=joints)


def _measured(body: Body) -> Body:
    size = extents(body.shapes) if body.shapes else None
    in_grams = size is not None and body.mass > max(10.0, DENSEST * np.prod(size))
    if not 0 < body.mass < HEAVIEST or in_grams:
        return Body.massless(body.shapes, body.visuals)
    moments = np.linalg.eigvalsh(body.inertia)
    span = np.linalg.norm(size) if size is not None else 1.0
    if moments[0] > -1e-9 and moments[2] <= body.mass * max(3 * span, 0.3) ** 2:
        return body
    squares = np.zeros(3) if size is None else size**2
    return replace(body, inertia=body.mass / 12 * np.diag(squares.sum() - squares))


def _ample_efforts(tree: Tree, arm: Sequence[Joint]) -> Joints:
    """Return efforts beyond any real drive: ten times what holds the whole arm at arm's length."""
    weight = GRAVITY * sum(tree.bodies[name].mass for name in tree.below(arm[0].child))
    path = tree.path(arm[-1].child)
    length = 0.1 + sum(np.linalg.norm(each.origin[:3, 3]) for each in path[path.index(arm[0]) :])
    return np.array([10 * weight * (10 if each.kind == "prismatic" else length) for each in arm])
