"""Name the two solids that block an edge. The kernels say only that some do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cmax_ros.arm.collision.kernels import edges, layout
from cmax_ros.arm.collision.tables.scene import scene_tables
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arrays import Joints


@dataclass(frozen=True, eq=False)
class Culprits:
    """Runs the kernel again on the edge from `a` to `b`, with parts of its tables left out."""

    contents: Mapping[str, bytes]
    names: Sequence[str]  # of the link that each row of the table of pieces belongs to
    a: Joints
    b: Joints

    def in_scene(self, obstacles: Sequence[Shape]) -> tuple[str, str]:
        """Return a link, and one of `obstacles` that it is too close to."""
        suspects = tuple(obstacles)
        while len(suspects) > 1:
            half = suspects[: len(suspects) // 2]
            blocks = self._gives(layout.SCENE, body_pairs=b"", **scene_tables(half, ()))
            suspects = half if blocks else suspects[len(half) :]
        scene = {"body_pairs": b"", **scene_tables(suspects, ())}
        bodies = self._rows("bodies")
        for body in range(len(bodies) - 1, 0, -1):
            for piece in range(bodies["first"][body], bodies["end"][body]):
                alone = bodies.copy()
                alone["end"] = alone["first"]
                alone["first"][body] = piece
                alone["end"][body] = piece + 1
                if self._gives(layout.SCENE, bodies=alone.tobytes(), **scene):
                    return self.names[piece], suspects[0].name
        return "the arm", suspects[0].name

    def in_arm(self) -> tuple[str, str]:
        """Return two links that are too close, the one farther along the arm first."""
        pieces = self._rows("piece_pairs")
        for bodies in self._rows("body_pairs"):
            for index in range(bodies["first"], bodies["end"]):
                alone = np.array([bodies])
                alone["first"] = index
                alone["end"] = index + 1
                if self._gives(layout.SELF, body_pairs=alone.tobytes(), **scene_tables((), ())):
                    return self.names[pieces["outer"][index]], self.names[pieces["inner"][index]]
        return "the arm", "itself"

    def _rows(self, table: str) -> np.ndarray:
        return np.frombuffer(self.contents[table], layout.LAYOUT[table])

    def _gives(self, verdict: int, **changes: bytes) -> bool:
        unconstrained = {"torque_bounds": b"", "keep_outs": b""}
        handle = layout.pack(edges.kernel_address(), {**self.contents, **unconstrained, **changes})
        return edges.verdict(handle, self.a, self.b, 1.0) == verdict
