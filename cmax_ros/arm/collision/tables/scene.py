"""Describe obstacles to the kernels, under two levels of bounding boxes."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from cmax_ros.arm.collision.kernels import layout
from cmax_ros.arm.collision.simd.tracing import WIDTH
from cmax_ros.arm.geometry.meshes import hulls
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arrays import Array

_NOWHERE = np.array([1e30] * 3 + [-1e30] * 3)  # a box that overlaps nothing


@dataclass(frozen=True, eq=False)
class _Layer:
    """Obstacles in whole blocks of eight, so that one layer can follow another."""

    obstacles: bytes
    vertices: bytes
    blocks: bytes
    block_boxes: Array


@functools.lru_cache(maxsize=32)
def scene_tables(known: tuple[Shape, ...], suspected: tuple[Shape, ...]) -> dict[str, bytes]:
    """Return the obstacle tables. A change of `suspected` costs nothing for the `known`."""
    first = _layer(known, 0)
    second = _layer(suspected, len(first.vertices))
    return {
        "obstacles": first.obstacles + second.obstacles,
        "obstacle_vertices": first.vertices + second.vertices,
        "blocks": first.blocks + second.blocks,
        "groups": _in_eights(np.concatenate([first.block_boxes, second.block_boxes]))[0],
    }


@functools.lru_cache(maxsize=32)
def _layer(shapes: tuple[Shape, ...], vertex_bytes_before: int) -> _Layer:
    vertex_rows = layout.VertexRows(vertex_bytes_before)
    solids = [row for shape in shapes for row in _rows(shape, vertex_rows)]
    rows = np.array(solids, layout.LAYOUT["obstacles"])
    middles = rows["pose"][:, 3]
    extents = np.einsum("kij,ki->kj", np.abs(rows["pose"][:, :3]), rows["half"])
    extents += rows["margin"][:, None]
    order = _neighbours_together(middles, np.arange(len(rows)))
    blocks, boxes = _in_eights(np.hstack([middles - extents, middles + extents])[order])
    padding = bytes(-len(rows) % WIDTH * rows.itemsize)
    return _Layer(rows[order].tobytes() + padding, bytes(vertex_rows.content), blocks, boxes)


def _rows(shape: Shape, vertex_rows: layout.VertexRows) -> list[tuple[Any, ...]]:
    pose = layout.frame(shape.pose)
    if shape.kind == "sphere":
        return [(pose, np.zeros(3), shape.size[0] / 2, layout.BOX, 0, 0)]
    if shape.kind != "mesh":
        kind = layout.BOX if shape.kind == "box" else layout.CYLINDER
        return [(pose, shape.size / 2, 0.0, kind, 0, 0)]
    rows = []
    for vertices, _ in hulls(shape):
        local = vertices @ pose[:3].T
        low = local.min(axis=0)
        high = local.max(axis=0)
        centred = np.vstack([pose[:3], (low + high) / 2 @ pose[:3]])
        run = vertex_rows.add(local - (low + high) / 2)
        rows.append((centred, (high - low) / 2, layout.SKIN, layout.HULL, *run))
    return rows


def _neighbours_together(points: Array, indices: Any) -> Any:
    """Order `indices` as the leaves of a k-d tree that is cut only between blocks and groups."""
    if len(indices) <= WIDTH:
        return indices
    own = points[indices]
    indices = indices[np.argsort(own[:, np.ptp(own, axis=0).argmax()], kind="stable")]
    unit = WIDTH**2 if len(indices) > WIDTH**2 else WIDTH
    cut = -(-len(indices) // unit) // 2 * unit
    halves = (_neighbours_together(points, half) for half in (indices[:cut], indices[cut:]))
    return np.concatenate(list(halves))


def _in_eights(boxes: Array) -> tuple[bytes, Array]:
    """Return rows of eight boxes, and the box round each row. A box is its two corners."""
    filler = np.full((-len(boxes) % WIDTH, 6), _NOWHERE)
    rows = np.concatenate([boxes, filler], dtype=np.float32).reshape(-1, WIDTH, 6)
    outer = np.concatenate([rows[..., :3].min(axis=1), rows[..., 3:].max(axis=1)], axis=1)
    return rows.swapaxes(1, 2).tobytes(), outer
