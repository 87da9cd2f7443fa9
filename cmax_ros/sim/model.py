"""Build the true world's MuJoCo model from a robot's links and a scene's shapes."""

from collections.abc import Sequence
from enum import IntFlag
from typing import Any

import mujoco
import numpy as np

from cmax_ros.arm.description.tree import Body, Joint
from cmax_ros.arm.geometry.meshes import hulls
from cmax_ros.arm.geometry.poses import quaternion
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arm.model.dynamics import GRAVITY
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arrays import Pose
from cmax_ros.sim.arms import Mechanics

STEP = 1 / 480  # s
QUICK = (2 * STEP, 1.0)  # solref: the fastest response that the step resolves, without bounce
FIRM = (0.012, 1.0)  # solref: a blow on a stand lasts this many s, as a real arm's frame flexes
SURFACE_FRICTION = 0.3
TOKEN_MASS = 0.01  # kg, for a joint that would otherwise move nothing
TOKEN_GYRATION = 0.03  # m, for a link whose inertia is missing or impossible
THINNEST = 1e-5  # m
MOUNT_DAMPING = 0.2  # of the critical, in an obstacle that gives


class Solid(IntFlag):
    """What a geom belongs to, as its contype. Its conaffinity lists what it can touch."""

    STAND = 1  # an obstacle that the planner knows
    HIDDEN = 2
    BOLTED = 4  # a link that no joint moves
    LINK = 8
    HAND = 16  # a link that may touch a held part
    PART = 32

    SCENE = STAND | HIDDEN
    MOVING = LINK | HAND
    ARM = BOLTED | MOVING
    FIXED = STAND | BOLTED


def impedance(share: float) -> tuple[float, ...]:
    """Return the solimp of a constraint that is rigid to this share, at any depth."""
    return share, share, 0.001, 0.5, 2.0


def new_spec() -> mujoco.MjSpec:
    """Return an empty world."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    spec.compiler.usethread = False
    spec.option.timestep = STEP
    spec.option.gravity = (0, 0, -GRAVITY)
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.option.enableflags = mujoco.mjtEnableBit.mjENBL_SLEEP  # what rests costs no time
    flags = mujoco.mjtDisableBit
    spec.option.disableflags = (
        flags.mjDSBL_FILTERPARENT  # the robot says which of its links cannot touch
        | flags.mjDSBL_AUTORESET
        | flags.mjDSBL_EULERDAMP
        | flags.mjDSBL_ACTUATION
        | flags.mjDSBL_SENSOR
    )
    return spec


def add_robot(spec: mujoco.MjSpec, robot: Robot, mechanics: Mechanics) -> None:
    """Add a body for each link, called `link/NAME`, and the joints of the arm and its fingers.

    Any other joint is fixed where the planner takes it to be.
    """
    tree = robot.tree
    names = robot.joint_names
    resting = robot.joint_values(np.zeros(len(names)))
    fingers = robot.gripper.joint_values(0.0) if robot.gripper else {}
    bodies = {tree.root: spec.worldbody.add_body(name=f"link/{tree.root}")}
    for name, joint in tree.joints.items():
        moves = name in names or name in fingers
        value = 0.0 if moves else resting.get(name, 0.0)
        if name in names:
            value = mechanics.zeros[names.index(name)]
        body = bodies[joint.child] = bodies[joint.parent].add_body(
            name=f"link/{joint.child}", **placed(joint.transform(value))
        )
        _set_inertia(body, tree.bodies[joint.child], mechanics.mass_factors[joint.child], moves)
        if mechanics.gains is not None:  # the controller bears the weight that the model has
            body.gravcomp = tree.bodies[joint.child].mass / (body.mass or 1.0)
        if moves:
            _add_joint(body, joint, limited=name in names and joint.kind != "continuous")

    bodies[tree.joints[names[0]].child].sleep = mujoco.mjtSleepPolicy.mjSLEEP_NEVER

    for link in robot.links():
        kind = Solid.HAND if link.name in robot.touch_links else Solid.LINK
        kind = Solid.BOLTED if link.joint < 0 else kind
        touches = Solid.SCENE | Solid.ARM if kind & Solid.MOVING else Solid(0)
        palm = bool(kind is Solid.HAND and robot.gripper and link.name not in robot.gripper.fingers)
        for shape in tree.bodies[link.name].shapes:
            add_shape(spec, bodies[link.name], shape, kind, touches, palm)
    for pair in sorted(map(sorted, robot.disabled)):
        if len(pair) == 2 and set(pair) <= bodies.keys():
            spec.add_exclude(bodyname1=f"link/{pair[0]}", bodyname2=f"link/{pair[1]}")


def add_scene(
    spec: mujoco.MjSpec, known: Sequence[Shape], hidden: Sequence[Shape], stiffness: float
) -> None:
    """Add `known` obstacles as rigid, and each `hidden` one on springs of `stiffness` N/m.

    A soft contact would not do: its stiffness changes with the masses and the number of points.
    """
    for shape in known:
        add_shape(spec, spec.worldbody.add_body(), shape, Solid.STAND)
    mass = stiffness * STEP**2  # as light as the step allows, so that only the spring is felt
    for index, shape in enumerate(hidden):
        body = spec.worldbody.add_body(mass=mass, inertia=[mass] * 3, explicitinertial=True)
        body.name = f"hidden/{index}/{shape.name}"
        body.ipos = (0, 0, 0)
        for axis in np.eye(3):
            body.add_joint(
                type=mujoco.mjtJoint.mjJNT_SLIDE,
                axis=axis,
                stiffness=stiffness,
                springref=axis[2] * mass * GRAVITY / stiffness,
                damping=2 * MOUNT_DAMPING * mass / STEP,
            )
        add_shape(spec, body, shape, Solid.HIDDEN)


def add_shape(
    spec: mujoco.MjSpec,
    body: mujoco.MjsBody,
    shape: Shape,
    kind: Solid,
    touches: int = 0,
    palm: bool = False,
) -> None:
    """Give `body` a geom for each convex piece of `shape`."""
    types = mujoco.mjtGeom
    half = np.maximum(shape.size / 2, THINNEST)
    pieces: list[dict[str, Any]] = []
    if shape.kind == "mesh":
        for points, faces in hulls(shape):
            mesh = spec.add_mesh(
                name=str(len(spec.meshes)),
                uservert=points.ravel(),
                userface=faces.ravel(),
                inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,  # a flat one has no volume
            )
            pieces.append({"type": types.mjGEOM_MESH, "meshname": mesh.name})
    else:
        primitive, size = {
            "box": (types.mjGEOM_BOX, half),
            "sphere": (types.mjGEOM_SPHERE, half),
            "cylinder": (types.mjGEOM_CYLINDER, (half[0], half[2], 0)),
        }[shape.kind]
        pieces.append({"type": primitive, "size": size, **placed(shape.pose)})
    surface: dict[str, Any]
    surface = {"friction": (SURFACE_FRICTION, 0, 0), "solref": QUICK, "solimp": impedance(0.99)}
    if kind & Solid.FIXED or palm:  # a palm's blow on a resting part is one on its stand
        surface |= {"priority": 1, "solref": FIRM}
    elif kind is Solid.HIDDEN:  # so light a body has else a soft skin; any harder, contact is lost
        surface |= {"priority": 2, "solimp": impedance(0.995)}
    for piece in pieces:
        body.add_geom(contype=int(kind), conaffinity=int(touches), **surface, **piece)


def placed(pose: Pose) -> dict[str, Any]:
    """Return `pose` as MuJoCo's pos and quat."""
    return {"pos": pose[:3, 3], "quat": np.roll(quaternion(pose), 1)}


def _add_joint(body: mujoco.MjsBody, joint: Joint, limited: bool) -> None:
    kinds = mujoco.mjtJoint
    body.add_joint(
        name=joint.name,
        type=kinds.mjJNT_SLIDE if joint.kind == "prismatic" else kinds.mjJNT_HINGE,
        axis=joint.axis,
        limited=limited,
        range=(joint.lower, joint.upper) if limited else (0, 0),
        solref_limit=QUICK,
        solimp_limit=impedance(0.9999),
        solref_friction=QUICK,
        solimp_friction=impedance(0.9999),
    )


def _set_inertia(body: mujoco.MjsBody, link: Body, factor: float, moves: bool) -> None:
    idle = moves and link.mass < 1e-6
    mass = TOKEN_MASS if idle else link.mass
    moments, axes = np.linalg.eigh(link.inertia)
    if idle or mass == 0 or moments[0] <= 1e-12:
        moments = np.full(3, mass * TOKEN_GYRATION**2)
    moments[0] = max(moments[0], 1.001 * (moments[2] - moments[1]))  # as in any real solid
    frame = np.eye(4)
    frame[:3, :3] = axes * np.linalg.det(axes)
    body.explicitinertial = True
    body.mass = factor * mass
    body.inertia = factor * moments
    body.ipos = link.centre
    body.iquat = placed(frame)["quat"]
