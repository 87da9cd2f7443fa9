"""What the cautious branch avoids beyond the model, in terms the compiled checker can test."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arrays import Joints
from cmax_ros.errors import InputError
from cmax_ros.planning.balls import Balls


@dataclass(frozen=True, eq=False)
class TorqueBound:
    """Holding still with `payload` at the tool frame must need no more than `limits`."""

    payload: float  # kg
    limits: Joints  # Nm


@dataclass(frozen=True, eq=False)
class Constraints:
    """Configurations that are predicted to fail, though the model allows them."""

    obstacles: tuple[Shape, ...] = ()
    torque_bounds: tuple[TorqueBound, ...] = ()
    keep_outs: tuple[Balls, ...] = ()  # Euclidean, in joint space
    pinned: Mapping[int, float] = field(default_factory=dict)  # joint index: its only value

    def __post_init__(self) -> None:
        if norms := {each.norm for each in self.keep_outs} - {2}:
            raise InputError(f"a keep-out must be a Euclidean ball, of norm 2, not {norms.pop()}")

    def __or__(self, other: "Constraints") -> "Constraints":
        return Constraints(
            self.obstacles + other.obstacles,
            self.torque_bounds + other.torque_bounds,
            self.keep_outs + other.keep_outs,
            {**self.pinned, **other.pinned},
        )
