"""Shapes as triangles, for drawing, and as convex pieces, for collision checks."""

import functools
import io
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from cmax_ros.arm.geometry.convex import Mesh, areas, hull, volume
from cmax_ros.arm.geometry.poses import carry
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arrays import Array
from cmax_ros.errors import InputError
from cmax_ros.files import TooLargeError, require_file
from cmax_ros.stored import digest, stored

FORMATS = (".stl", ".obj", ".dae", ".ply", ".glb", ".gltf")
MAX_MESH_BYTES = 200_000_000
MAX_EXTENT = 50.0  # m; a larger mesh is in millimetres
WORTH_CUTTING = 0.85  # share of its hull's volume that a link's pieces must come under
_VERSION = 3  # of the cached pieces
_SIDES = 48  # of the prism around a cylinder


def hulls(shape: Shape) -> list[Mesh]:
    """Return convex pieces that together cover `shape`, posed. A bin keeps its hollow.

    Raises:
        InputError: Its mesh is damaged, or too large to be in metres.
    """
    if shape.mesh is None:
        return [triangles(shape)]
    pieces = _pieces(shape.mesh, _stamp(shape.mesh), tuple(shape.size.tolist()))
    return [(carry(shape.pose, vertices), faces) for vertices, faces in pieces]


def triangles(shape: Shape) -> Mesh:
    """Return the surface of `shape`, posed. Round shapes lie just inside theirs."""
    vertices, faces = _read(shape.mesh) if shape.mesh else _unit(shape.kind)
    mirrored = np.prod(shape.size) < 0
    return carry(shape.pose, vertices * shape.size), faces[:, ::-1] if mirrored else faces


def convex_shapes(shape: Shape, tolerance: float, most: int) -> list[Shape]:
    """Return `shape` as convex shapes, each with a file of its own. Raises as `hulls` does.

    A mesh becomes its hull or, where that is much larger than the mesh, up to `most` pieces that
    aim to reach no more than `tolerance` m beyond it.
    """
    if shape.mesh is None:
        return [shape]
    source = shape.mesh

    def compute() -> list[Mesh]:
        from cmax_ros.arm.geometry.decomposition import decompose

        vertices, faces = _scaled(source, shape.size)
        whole = hull(vertices)
        pieces = decompose(vertices, faces, tolerance, most)
        return pieces if sum(map(volume, pieces)) < WORTH_CUTTING * volume(whole) else [whole]

    pieces = _archived((_stamp(source), shape.size.tolist(), tolerance, most), compute)
    return [replace(shape, mesh=mesh_file(each, ".hull.obj"), size=np.ones(3)) for each in pieces]


def grown(vertices: Array, margin: float) -> Array:
    """Return the corners of a hull that holds every point within `margin` m of theirs."""
    ball = 2 * margin * _unit("sphere")[0]
    return hull((vertices[:, None] + ball).reshape(-1, 3))[0]


def is_empty(path: Path) -> bool:
    """Return whether `path` is the STL of no triangles that SolidWorks writes for a bare frame."""
    size = path.stat().st_size
    return path.suffix.lower() == ".stl" and size in (80, 84) and not any(path.read_bytes()[80:])


def mesh_file(mesh: Mesh, suffix: str = ".obj") -> Path:
    """Return a file holding `mesh`, for triangles that did not come from one."""
    name = digest(*(each.tobytes() for each in mesh)) + suffix
    return stored("meshes", name, lambda: _obj(mesh))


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
    def compute() -> list[Mesh]:
        from cmax_ros.arm.geometry.decomposition import decompose

        vertices, faces = _scaled(path, np.array(scale))
        return [hull(vertices)] if path.match("*.hull.obj") else decompose(vertices, faces)

    return _archived((stamp, scale), compute)


def _archived(key: object, compute: Callable[[], list[Mesh]]) -> list[Mesh]:
    def packed() -> bytes:
        archive = io.BytesIO()
        np.savez(archive, *(array for piece in compute() for array in piece))
        return archive.getvalue()

    with np.load(stored("meshes", digest(_VERSION, key) + ".npz", packed)) as archive:
        arrays = list(archive.values())
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def _scaled(path: Path, scale: Array) -> Mesh:
    vertices, faces = _read(path)
    vertices = vertices * scale
    extent = np.ptp(vertices, axis=0).max()
    if extent > MAX_EXTENT or np.abs(vertices).max() > 20 * MAX_EXTENT:
        extent = max(extent, np.abs(vertices).max())
        message = f"mesh {path} spans {extent:.0f} m; if it is in millimetres, scale it by 0.001"
        raise TooLargeError(message, extent, MAX_EXTENT)
    if extent < 1e-5:
        raise InputError(f"mesh {path} spans only {extent:g} m; check its scale")
    return vertices, faces[:, ::-1] if np.prod(scale) < 0 else faces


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
    faces = np.asarray(mesh.faces)
    if len(faces) == 0 or faces.max() >= len(mesh.vertices) or not np.isfinite(mesh.vertices).all():
        hint = "; it is a Git LFS pointer: run `git lfs pull`" if _is_pointer(path) else ""
        raise InputError(f"mesh {path} holds no usable triangles{hint}")
    return np.array(mesh.vertices, dtype=float), np.array(mesh.faces, dtype=np.int64)


def _is_pointer(path: Path) -> bool:
    return path.stat().st_size < 1000 and path.read_bytes().startswith(b"version https://git-lfs")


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
    normals = areas(vertices[faces])
    a = vertices[faces[:, 0]]
    inradius = np.min(np.sum(normals * a, axis=1) / np.linalg.norm(normals, axis=1))
    return vertices * 0.5 / inradius, faces
