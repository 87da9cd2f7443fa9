"""Cut a mesh into convex pieces that cover its surface, so that a bin keeps its hollow.

The piece whose hull strays farthest from the mesh is cut next: along one of its own large flat
faces if there is one, which is exact for bins, shelves and tables, and otherwise in half.

CoACD gives as many pieces, but takes seconds for each mesh at the first start.
"""

from dataclasses import dataclass

import numpy as np
import trimesh
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from cmax_ros.arm.geometry.convex import Mesh, areas, hull
from cmax_ros.arrays import Array

TOLERANCE = 0.003  # m that a piece may reach beyond the mesh, while pieces last
MAX_PIECES = 128
_FLAT = 1e-5  # m; nearer to a plane than this is on it


@dataclass(frozen=True, eq=False)
class _Piece:
    triangles: Array  # (f, 3, 3)
    excess: float  # m that its hull reaches beyond the mesh


def decompose(
    vertices: Array, faces: NDArray[np.int64], tolerance: float = TOLERANCE, most: int = MAX_PIECES
) -> list[Mesh]:
    """Return at most `most` convex pieces; fewer once none reaches `tolerance` m beyond."""
    mesh = trimesh.Trimesh(vertices, faces)  # joins the copies of a vertex that STL makes
    surface = _Surface(mesh)
    bodies = trimesh.graph.connected_component_labels(mesh.edges, len(mesh.vertices))
    labels = bodies[mesh.faces[:, 0]] * (bodies.max() < most // 2)
    pieces = [surface.piece(surface.triangles[labels == label]) for label in np.unique(labels)]
    while len(pieces) < most:
        worst = max(pieces, key=lambda piece: piece.excess)
        if worst.excess <= tolerance:
            break
        pieces.remove(worst)
        halves = [half for half in _cut(worst.triangles, surface.closed) if len(half)]
        pieces += map(surface.piece, halves) if len(halves) > 1 else [_Piece(halves[0], 0.0)]
    return [hull(piece.triangles.reshape(-1, 3)) for piece in pieces]


class _Surface:
    """Points spread over the mesh, which tell how far outside it a point lies."""

    def __init__(self, mesh: trimesh.Trimesh) -> None:
        self.closed = bool(mesh.is_watertight and mesh.is_winding_consistent)
        triangles = np.array(mesh.triangles)
        vectors = areas(triangles)
        inside_out = self.closed and np.sum(vectors * triangles[:, 0]) < 0
        self.triangles = triangles[:, ::-1] if inside_out else triangles
        count = 60_000
        self._points, self._normals = _sample(self.triangles, count)
        self._tree = cKDTree(self._points, compact_nodes=False, balanced_tree=False)
        self._spacing = 2 * np.sqrt(np.linalg.norm(vectors, axis=1).sum() / count)

    def piece(self, triangles: Array) -> _Piece:
        corners = triangles.reshape(-1, 3)
        vertices, faces = hull(corners[:: len(corners) // 3000 + 1])
        probes, _ = _sample(vertices[faces], 200)
        distances, nearest = self._tree.query(probes, k=4, eps=0.1)
        heights = np.sum((probes[:, None] - self._points[nearest]) * self._normals[nearest], axis=2)
        excess = np.maximum(np.abs(heights).min(axis=1), distances[:, 0] - self._spacing)
        inside = self.closed & (heights.max(axis=1) < -_FLAT)
        return _Piece(triangles, float(np.max(excess * ~inside)))


def _sample(triangles: Array, count: int) -> tuple[Array, Array]:
    """Return points spread evenly over `triangles`, and the normal at each."""
    random = np.random.default_rng(0)
    vectors = areas(triangles)
    sizes = np.linalg.norm(vectors, axis=1) + 1e-18
    chosen = random.choice(len(sizes), count, p=sizes / sizes.sum())
    points = np.einsum("ki,kij->kj", random.dirichlet(np.ones(3), count), triangles[chosen])
    return points, vectors[chosen] / sizes[chosen, None]


def _cut(triangles: Array, closed: bool) -> list[Array]:
    """Return two sets of triangles that make up `triangles`."""
    points, normals = _sample(triangles, 400)
    planes = np.column_stack([normals, np.sum(points * normals, axis=1)])
    _, first, votes = np.unique(
        planes.round(4) + 0.0, axis=0, return_index=True, return_counts=True
    )
    for k in np.argsort(-votes)[: np.sum(votes >= 12)]:
        heights = triangles @ normals[first[k]] - planes[first[k], 3]
        on = np.abs(heights).max(axis=1) < _FLAT
        if heights.max() > TOLERANCE and heights.min() < -_FLAT:
            return _split(triangles, heights)
        if not closed and on.any() and not on.all():  # a sheet is a piece by itself
            return [triangles[on], triangles[~on]]
    axis = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2][0]
    heights = triangles @ axis
    return _split(triangles, heights - (heights.min() + heights.max()) / 2)


def _split(triangles: Array, heights: Array) -> list[Array]:
    """Split at height zero. Triangles on the plane go below, with the solid they bound."""
    below = heights.max(axis=1) < _FLAT
    above = ~below & (heights.min(axis=1) > -_FLAT)
    crossing = triangles[~below & ~above]
    heights = heights[~below & ~above]
    up = heights > 0
    lone_up = up.sum(axis=1) == 1  # one corner is alone on its side; it is put first
    order = (np.argmax(up == lone_up[:, None], axis=1)[:, None] + np.arange(3)) % 3
    a, b, c = np.take_along_axis(crossing, order[:, :, None], axis=1).transpose(1, 0, 2)
    ha, hb, hc = np.take_along_axis(heights, order, axis=1).T[:, :, None]
    ab = a + (b - a) * ha / (ha - hb)
    ac = a + (c - a) * ha / (ha - hc)
    tip, one, other = (np.stack(each, axis=1) for each in ((a, ab, ac), (ab, b, c), (ab, c, ac)))
    return [
        np.vstack([triangles[whole], tip[lone], one[~lone], other[~lone]])
        for whole, lone in ((below, ~lone_up), (above, lone_up))
    ]
