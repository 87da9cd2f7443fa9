"""The memory that a checker's kernels read: tables of records, packed into one byte array.

That array is the *handle*. It begins with the address of the edge kernel and each table's place.
Kernels never write to it, so threads may share one.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cmax_ros.arm.collision.simd.memory import table_reader
from cmax_ros.arm.collision.simd.tracing import WIDTH
from cmax_ros.arrays import Array

Handle = NDArray[np.uint8]
Table = NDArray[Any]
Pointer = Any  # inside a kernel: the address of a handle, or of a run of numbers
Record = Any

BODIES = 2 * WIDTH  # at most, with the base
MAX_JOINTS = BODIES - 1
MAP_CELLS = 64  # along each joint: one row is the bits of an integer
SKIN = 0.001  # m added round the robot, as PyBullet does round a mesh
BOX, CYLINDER, HULL = range(3)  # a sphere is a box of no size, with a margin
FREE, LIMIT, KEEP_OUT, TORQUE, TILT, SCENE, SELF = range(7)  # verdicts


def _record(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


_VECTOR = ("f4", 3)
_FRAME = ("f4", (4, 3))
_BALL = {"centre": _VECTOR, "radius": "f4"}
_RUN = {"first": "u4", "end": "u4"}  # rows of the next table down
LAYOUT = {
    # Bodies before `first_body` are not tested against the scene.
    "rules": _record(
        clearance="f8", base=_FRAME, tool=_FRAME, up=_VECTOR, least_cosine="f4", first_body="u4"
    ),
    "limits": _record(lower="f8", upper="f8"),
    # Reach: how far any point of each body moves, at most, per unit of the joint.
    "joints": _record(
        origin=_FRAME, prismatic="u4", mass="f4", centre=_VECTOR, reach=("f4", (2, WIDTH))
    ),
    # One row: its acceleration in the base frame, and where in the last frame it pulls a payload.
    "gravity": _record(acceleration=_VECTOR, payload_centre=_VECTOR),
    # All that is fixed to one frame, the base first.
    "bodies": _record(**_BALL, **_RUN),
    "pieces": _record(**_BALL, **_RUN, first_vertex="u4", end_vertex="u4"),
    # Core: the radius of a ball about the same centre that lies inside the piece.
    "spheres": _record(**_BALL, core="f4"),
    "piece_vertices": _record(points=("f4", (3, WIDTH))),
    "body_pairs": _record(inner="u4", outer="u4", **_RUN, map="i4"),
    # Cell k of a joint holds the values with floor(value × scale) = k, modulo the number of cells.
    "maps": _record(joints=("u4", 2), scales=("f8", 2), touching=("i8", MAP_CELLS)),
    "piece_pairs": _record(inner="u4", outer="u4", most_clearance="f4"),
    # Boxes round eight blocks, and round eight obstacles.
    "groups": _record(corners=("f4", (6, WIDTH))),
    "blocks": _record(corners=("f4", (6, WIDTH))),
    "obstacles": _record(
        pose=_FRAME, half=_VECTOR, margin="f4", kind="u4", first_vertex="u4", end_vertex="u4"
    ),
    "obstacle_vertices": _record(points=("f4", (3, WIDTH))),
    "torque_bounds": _record(payload="f4", limits=("f4", MAX_JOINTS)),
    "keep_outs": _record(centre=("f8", MAX_JOINTS), radius="f8"),
}


def table(name: str, rows: list[tuple[Any, ...]]) -> bytes:
    """Return `rows` in the layout of the table `name`."""
    return np.array(rows, LAYOUT[name]).tobytes()


def frame(pose: Array) -> Array:
    """Return homogeneous transforms as rows of axes and origin."""
    return pose[..., :3, :].swapaxes(-1, -2)


def per_joint(values: Array) -> list[float]:
    """Pad `values` to the width of a per-joint field."""
    return [*values.tolist(), *[0.0] * (MAX_JOINTS - len(values))]


def rule_table(
    clearance: float,
    tool: Array,
    first_body: int = 1,
    up: Any = (0, 0, 1),
    least_cosine: float = -2.0,
) -> bytes:
    """Return the table of rules. By default the tool may point anywhere."""
    return table(
        "rules", [(clearance, frame(np.eye(4)), frame(tool), up, least_cosine, first_body)]
    )


class VertexRows:
    """The end of a table of vertices, which holds eight to a row."""

    def __init__(self, bytes_before: int = 0) -> None:
        self.content = bytearray()
        self._bytes_before = bytes_before

    def add(self, vertices: Array) -> tuple[int, int]:
        """Append `vertices`, repeating some to fill a row. Return their first and end rows."""
        first = (self._bytes_before + len(self.content)) // LAYOUT["piece_vertices"].itemsize
        rows = np.resize(vertices, (-(-len(vertices) // WIDTH), WIDTH, 3))
        self.content += rows.swapaxes(1, 2).astype(np.float32).tobytes()
        return first, first + len(rows)


def pack(address: int, contents: Mapping[str, bytes]) -> Handle:
    """Join the edge kernel's address and the tables into a handle. Tables left out are empty."""
    header = [address]
    chunks = []
    offset = 8 * (1 + 2 * len(LAYOUT))
    for name, layout in LAYOUT.items():
        content = contents.get(name, b"")
        padding = -offset % 32
        header += [offset + padding, len(content) // layout.itemsize]
        chunks += [bytes(padding), content]
        offset += padding + len(content)
    return np.frombuffer(bytearray().join([np.array(header, np.int64).tobytes(), *chunks]), "u1")


def _reader(name: str) -> Any:
    return table_reader(LAYOUT[name], word=1 + 2 * list(LAYOUT).index(name))


rules = _reader("rules")
limits = _reader("limits")
joints = _reader("joints")
gravity = _reader("gravity")
bodies = _reader("bodies")
pieces = _reader("pieces")
spheres = _reader("spheres")
piece_vertices = _reader("piece_vertices")
body_pairs = _reader("body_pairs")
maps = _reader("maps")
piece_pairs = _reader("piece_pairs")
groups = _reader("groups")
blocks = _reader("blocks")
obstacles = _reader("obstacles")
obstacle_vertices = _reader("obstacle_vertices")
torque_bounds = _reader("torque_bounds")
keep_outs = _reader("keep_outs")
