"""Test configurations and edges against limits, the arm itself, the scene and the constraints."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cmax_ros.arm.collision.constraints import Constraints
from cmax_ros.arm.collision.culprits import Culprits
from cmax_ros.arm.collision.kernels import edges, layout
from cmax_ros.arm.collision.kernels.layout import FREE, Handle, per_joint, table
from cmax_ros.arm.collision.tables.arm import arm_tables, piece_names
from cmax_ros.arm.collision.tables.scene import scene_tables
from cmax_ros.arm.geometry.shapes import Part, Shape
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arrays import Array, JointPath, Joints
from cmax_ros.errors import InputError, JointCountError, OutOfRangeError

PIN_TOLERANCE = 0.01  # rad; readings of a joint that stays put differ by less
_LIMIT_TOLERANCE = 1e-6  # rad
_REASONS = {
    layout.LIMIT: "a joint is outside its limits",
    layout.KEEP_OUT: "it is too close to a motion that failed",
    layout.TORQUE: "it needs too much torque",
    layout.TILT: "the part is not upright",
}


@dataclass(frozen=True)
class Upright:
    """The tool's z axis must stay within `tolerance` of the unit vector `direction`."""

    direction: tuple[float, float, float] = (0.0, 0.0, -1.0)
    tolerance: float = 0.15  # rad


@dataclass(frozen=True, eq=False)
class Checker:
    """An immutable, thread-safe collision checker.

    A free configuration keeps `clearance` from the scene, measured on the convex meshes with a
    1 mm skin. A free edge has free ends, and keeps half the clearance at every point between.

    Raises OutOfRangeError for a clearance beyond 1 m, and InputError for over 15 joints. Its
    methods raise JointCountError for rows of the wrong length.
    """

    robot: Robot
    obstacles: Sequence[Shape]
    held: Part | None = None
    clearance: float = 0.01  # m
    constraints: Constraints = field(default_factory=Constraints)
    upright: Upright | None = None
    gripper_position: float | None = None  # None: open
    compiled: Handle = field(init=False, repr=False)  # what `move_is_free` takes in a kernel

    def __post_init__(self) -> None:
        if not 0 <= self.clearance <= 1:
            raise OutOfRangeError("clearance", self.clearance, 0, 1, "m")
        object.__setattr__(self, "compiled", layout.pack(edges.kernel_address(), self._tables()))

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy by building anew: a handle holds an address that is valid in one process only."""
        return Checker, tuple(getattr(self, f.name) for f in dataclasses.fields(self) if f.init)

    def replace(self, **changes: Any) -> "Checker":
        """Return a checker with some fields changed. The tables of the others are reused."""
        return dataclasses.replace(self, **changes)

    def free(self, q: Joints) -> bool:
        """Tell whether the configuration `q` keeps the clearance and breaks no rule."""
        q = self.rows(q)
        return edges.verdict(self.compiled, q, q, 1.0) == FREE

    def edge_free(self, a: Joints, b: Joints) -> bool:
        """Tell whether the straight edge from `a` to `b` is free along its whole length."""
        return edges.verdict(self.compiled, self.rows(a), self.rows(b), 1.0) == FREE

    def free_each(self, a: JointPath, b: JointPath | None = None) -> NDArray[np.bool_]:
        """Test each row of `a` or, given `b`, each edge from a[k] to b[k]."""
        a = self.rows(a, 2)
        b = a if b is None else self.rows(b, 2)
        if len(a) != len(b):
            raise InputError(f"{len(a)} starts were given for {len(b)} ends")
        return edges.verdicts(self.compiled, a, b) == FREE

    def first_blocked(self, path: JointPath) -> int | None:
        """Return the index of the first edge that is not free. One row counts as edge 0."""
        free = self.free_each(path[:-1], path[1:]) if len(path) > 1 else self.free_each(path)
        return None if free.all() else int(free.argmin())

    def objection(self, a: Joints, b: Joints | None = None) -> str | None:
        """Say why the configuration `a`, or the edge from it to `b`, is not free."""
        a = self.rows(a)
        b = a if b is None else self.rows(b)
        verdict = edges.verdict(self.compiled, a, b, 1.0)
        if verdict not in (layout.SCENE, layout.SELF):
            return _REASONS.get(verdict)
        names = piece_names(self.robot, self.held, self.gripper_position)
        culprits = Culprits(self._tables(), names, a, b)
        if verdict == layout.SELF:
            return "{} is too close to {}".format(*culprits.in_arm())
        link, obstacle = culprits.in_scene([*self.obstacles, *self.constraints.obstacles])
        return f"{link} is too close to the obstacle '{obstacle}'"

    def _tables(self) -> dict[str, bytes]:
        contents = {
            **arm_tables(self.robot, self.held, self.gripper_position),
            **scene_tables(tuple(self.obstacles), tuple(self.constraints.obstacles)),
        }
        return contents | self._rule_tables(first_body=2 if self._shoulder_is_safe(contents) else 1)

    def rows(self, values: ArrayLike, dimensions: int = 1) -> Array:
        """Return `values` as the kernels need them; those read memory unchecked."""
        rows = np.array(values, float, order="C")
        count = len(self.robot.joint_names)
        if rows.ndim != dimensions or rows.shape[-1] != count:
            raise JointCountError(self.robot.joint_names, rows.shape)
        return rows

    def _shoulder_is_safe(self, contents: dict[str, bytes]) -> bool:
        """Say if the first joint's links, which often skim the table, may skip the scene.

        They need none if they keep the clearance throughout their travel, or if they never keep it
        and yet never touch: they are then that close by design.
        """
        shoulder = contents | {
            "joints": contents["joints"][: layout.LAYOUT["joints"].itemsize],
            "bodies": contents["bodies"][: 2 * layout.LAYOUT["bodies"].itemsize],
            "body_pairs": b"",
            "rules": layout.rule_table(self.clearance, self.robot.chain.tool),
        }
        handle = layout.pack(edges.kernel_address(), shoulder)
        robot = self.robot
        travel = (-math.pi, math.pi) if robot.continuous[0] else (robot.lower[0], robot.upper[0])
        lower, upper = np.array(travel)[:, None]
        if edges.verdict(handle, lower, upper, 2.0) == FREE:
            return True
        stops = np.linspace(lower, upper, 16)
        never_clear = (edges.verdicts(handle, stops, stops) != FREE).all()
        return never_clear and edges.verdict(handle, lower, upper, 0.0) == FREE

    def _rule_tables(self, first_body: int) -> dict[str, bytes]:
        constraints = self.constraints
        upright = self.upright
        limits = np.array(
            [self.robot.lower - _LIMIT_TOLERANCE, self.robot.upper + _LIMIT_TOLERANCE]
        )
        for joint, value in constraints.pinned.items():
            limits[:, joint] = value - PIN_TOLERANCE, value + PIN_TOLERANCE
        cone = (upright.direction, math.cos(upright.tolerance)) if upright else ()
        bounds = [(bound.payload, per_joint(bound.limits)) for bound in constraints.torque_bounds]
        keep_outs = [
            (per_joint(centre), radius)
            for balls in constraints.keep_outs
            for centre, radius in zip(balls.centres, balls.radii, strict=True)
        ]
        return {
            "rules": layout.rule_table(self.clearance, self.robot.chain.tool, first_body, *cone),
            "limits": limits.T.tobytes(),
            "torque_bounds": table("torque_bounds", bounds),
            "keep_outs": table("keep_outs", keep_outs),
        }
