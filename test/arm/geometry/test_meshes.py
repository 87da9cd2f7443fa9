import arm_samples as samples
import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull

from cmax_ros.arm.geometry.convex import HULL_TOLERANCE, hull
from cmax_ros.arm.geometry.meshes import hulls, triangles
from cmax_ros.arm.geometry.poses import from_rpy
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.errors import InputError


def saved(mesh, path, **options):
    mesh.export(path, **options)
    return Shape("thing", "mesh", np.ones(3), mesh=path)


def outside(pieces, points):
    """Return how far each point lies outside the nearest piece."""
    planes = [ConvexHull(vertices, qhull_options="QJ").equations for vertices, _ in pieces]
    return np.min([(points @ each[:, :3].T + each[:, 3]).max(axis=1) for each in planes], axis=0)


def open_sheet_box():
    box = trimesh.creation.box([0.4, 0.3, 0.2], from_rpy((0, 0, 0.1)))
    return trimesh.Trimesh(box.vertices, box.faces[box.face_normals[:, 2] < 0.5])


@pytest.mark.parametrize(
    "mesh",
    [
        samples.bin_mesh(),
        samples.bin_mesh(sides=24),
        open_sheet_box(),
        trimesh.creation.torus(0.2, 0.03, transform=from_rpy((0, 0, 0.1))),
    ],
    ids=["bin", "bucket", "sheets", "ring"],
)
def test_pieces_cover_a_hollow_mesh_and_leave_its_hollow(tmp_path, mesh):
    pieces = hulls(saved(mesh, tmp_path / "mesh.stl"))
    assert outside(pieces, trimesh.sample.sample_surface(mesh, 3000, seed=0)[0]).max() < 0.0005
    hollow = np.random.default_rng(0).uniform([-0.1, -0.1, 0.02], [0.1, 0.1, 0.2], (500, 3))
    assert outside(pieces, hollow).min() > 0.002


@pytest.mark.parametrize("suffix", ["stl", "STL", "obj", "dae", "ply"])
def test_each_format_gives_the_same_solid(tmp_path, suffix):
    shape = saved(trimesh.creation.box([0.1, 0.2, 0.3]), tmp_path / f"pièce 1.{suffix}")
    [(vertices, _)] = hulls(shape.moved(from_rpy((1, 0, 0), (0, 0, np.pi / 2))))
    np.testing.assert_allclose(vertices.max(axis=0), [1.1, 0.05, 0.15], atol=1e-6)


def test_a_dae_file_in_millimetres_is_scaled(tmp_path):
    shape = saved(trimesh.creation.box([100, 200, 300]), tmp_path / "box.dae")
    unit = '<asset><unit name="millimeter" meter="0.001"/>'
    shape.mesh.write_text(shape.mesh.read_text().replace("<asset>", unit))
    np.testing.assert_allclose(np.ptp(triangles(shape)[0], axis=0), [0.1, 0.2, 0.3], atol=1e-6)


def test_an_obj_file_saved_on_windows_keeps_its_first_vertex(tmp_path):
    path = tmp_path / "triangle.obj"
    path.write_text("\ufeffv 1 0 0\r\nv 0 1 0\r\nv 0 0 1\r\nv 9 9 9\r\nf 1 2 3\r\n", "utf-8")
    vertices, faces = triangles(Shape("thing", "mesh", np.ones(3), mesh=path))
    np.testing.assert_array_equal(vertices[faces[0]], np.eye(3))


def test_an_edited_mesh_is_read_again(tmp_path):
    for side in (0.1, 0.25):
        shape = saved(trimesh.creation.box([side] * 3), tmp_path / "box.obj")
        assert np.ptp(hulls(shape)[0][0]) == pytest.approx(side)


def test_a_thinned_hull_stays_within_its_tolerance():
    points = trimesh.creation.icosphere(5).vertices * [0.05, 0.05, 0.2]
    vertices, faces = hull(points)
    assert len(vertices) < len(points) / 10
    assert trimesh.Trimesh(vertices, faces).is_volume
    assert outside([(vertices, faces)], points).max() < 1.5 * HULL_TOLERANCE * 0.43


@pytest.mark.parametrize("name", ["bad.stl", "bad.obj", "bad.dae", "bad.step"])
def test_a_damaged_mesh_is_named(tmp_path, name):
    (tmp_path / name).write_text("not a mesh")
    with pytest.raises(InputError, match=name):
        hulls(Shape("thing", "mesh", np.ones(3), mesh=tmp_path / name))
