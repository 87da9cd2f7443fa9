"""Shapes as triangles, for drawing, and as convex pieces, for collision checks."""

import functools
import io
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from cmax_ros.arm.geometry.convex import Mesh, areas, hull
from cmax_ros.arm.geometry.poses import carry
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.errors import InputError
from cmax_ros.files import require_file
from cmax_ros.stored import digest, stored

FORMATS = (".stl", ".obj", ".dae", ".ply", ".glb")
MAX_MESH_BYTES = 200_000_000
_VERSION = 2  # of the cached pieces
_SIDES = 48  # of the prism around a cylinder


def hulls(shape: Shape) -> list[Mesh]:
    """Return convex pieces that together cover `shape`, posed. A bin keeps its hollow."""
    if shape.mesh is None:
        return [triangles(shape)]
    pieces = _pieces(shape.mesh, _stamp(shape.mesh), tuple(shape.size.tolist()))
    return [(carry(shape.pose, vertices), faces) for vertices, faces in pieces]


def triangles(shape: Shape) -> Mesh:
    """Return the surface of `shape`, posed. Round shapes lie just inside theirs."""
    vertices, faces = _read(shape.mesh) if shape.mesh else _unit(shape.kind)
    mirrored = np.prod(shape.size) < 0
    return carry(shape.pose, vertices * shape.size), faces[:, ::-1] if mirrored else faces


def convex(shape: Shape) -> Shape:
    """Return `shape` with its mesh, if it has one, replaced by the convex hull."""
    if shape.mesh is None:
        return shape
    source = shape.mesh
    name = digest(_VERSION, _stamp(source), shape.size.tolist()) + ".hull.obj"
    path = stored("meshes", name, lambda: _obj(hull(_read(source)[0] * shape.size)))
    return replace(shape, mesh=path, size=np.ones(3))


def mesh_file(mesh: Mesh) -> Path:
    """Return a file holding `mesh`, for triangles that did not come from one."""
    return stored("meshes", digest(*(each.tobytes() for each in mesh)) + ".obj", lambda: _obj(mesh))


def _obj(mesh: Mesh) -> bytes:
    text = io.BytesIO()
    np.savetxt(text, mesh[0], "v %.7f %.7f %.7f")
    np.savetxt(text, mesh[1] + 1, "f %d %d %d")
    return text.getvalue()


def _stamp(path: Path) -> tuple[str, int, int]:
    require_file(path, MAX_MESH_BYTES)
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns


@functools.lru_cache(maxsize=512)
def _pieces(path: Path, stamp: object, scale: tuple[float, ...]) -> list[Mesh]:
    def compute() -> bytes:
        from cmax_ros.arm.geometry.decomposition import decompose

        vertices, faces = _read(path)
        vertices = vertices * scale
        pieces = [hull(vertices)] if path.match("*.hull.obj") else decompose(vertices, faces)
        archive = io.BytesIO()
        np.savez(archive, *(array for piece in pieces for array in piece))
        return archive.getvalue()

    with np.load(stored("meshes", digest(_VERSION, stamp, scale) + ".npz", compute)) as archive:
        arrays = list(archive.values())
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def _read(path: Path) -> Mesh:
    import trimesh

    suffix = path.suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"mesh {path} is not one of: {', '.join(FORMATS)}")
    require_file(path, MAX_MESH_BYTES)
    try:
        source: Path | io.StringIO = path
        if suffix == ".obj":  # trimesh would lose the line after a byte-order mark
            source = io.StringIO(path.read_text(encoding="utf-8-sig", errors="replace"))
        scene = trimesh.load_scene(source, suffix[1:], process=False, skip_materials=True)
        if suffix == ".dae" and scene.units:  # the only format that names its unit
            scene = scene.convert_units("meters")
        mesh = scene.to_mesh()
    except Exception as error:  # each format's reader has its own kinds
        raise InputError(f"mesh {path} is damaged: {error}") from None
    if len(mesh.faces) == 0 or not np.isfinite(mesh.vertices).all():
        raise InputError(f"mesh {path} holds no usable triangles")
    return np.array(mesh.vertices, dtype=float), np.array(mesh.faces, dtype=np.int64)


@functools.cache
def _unit(kind: str) -> Mesh:
    """Return a polyhedron around the primitive whose extents are 1."""
    if kind == "box":
        return hull(np.array(list(product((-0.5, 0.5), repeat=3))))
    if kind == "cylinder":
        angles = np.arange(_SIDES) * 2 * np.pi / _SIDES
        rim = 0.5 / np.cos(np.pi / _SIDES) * np.column_stack([np.cos(angles), np.sin(angles)])
        return hull(np.array([[x, y, z] for x, y in rim for z in (-0.5, 0.5)]))
    heights = np.linspace(-1, 1, 402)[1:-1]
    angles = np.arange(len(heights)) * np.pi * (3 - np.sqrt(5))  # a Fibonacci spiral
    rings = np.sqrt(1 - heights**2)
    points = np.column_stack([rings * np.cos(angles), rings * np.sin(angles), heights])
    vertices, faces = hull(points)
    normals, a = areas(vertices[faces]), vertices[faces[:, 0]]
    inradius = np.min(np.sum(normals * a, axis=1) / np.linalg.norm(normals, axis=1))
    return vertices * 0.5 / inradius, faces
