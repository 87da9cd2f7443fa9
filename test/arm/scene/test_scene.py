import numpy as np
import pytest
import trimesh

from cmax_ros.arm.geometry.meshes import triangles
from cmax_ros.arm.scene.obstacles import load_scene, parse_obstacles
from cmax_ros.errors import InputError

# Each spelling holds a box, a cylinder, a sphere and a mesh with these bounds.
BOUNDS = [
    [[0.9, -0.05, -0.15], [1.1, 0.05, 0.15]],
    [[-0.1, 0.9, -0.2], [0.1, 1.1, 0.2]],
    [[-0.1, -0.1, 0.9], [0.1, 0.1, 1.1]],
    [[0, 0, 2], [1, 1, 3]],
]
YAML = """
world:
  collision_objects:
  - id: box
    header: {frame_id: world}
    pose: {position: {x: 1, y: 0, z: 0}, orientation: {x: 0, y: 0, z: 0.7071, w: 0.7071}}
    primitives: [{type: 1, dimensions: [0.1, 0.2, 0.3]}]
    primitive_poses: [{position: [0, 0, 0], orientation: [0, 0, 0, 1]}]
  - id: two round things
    primitives: [{type: cylinder, dimensions: [0.4, 0.1]}, {type: sphere, dimensions: [1e-1]}]
    primitive_poses: [{position: [0, 1, 0]}, {position: [0, 0, 1]}]
  - id: mesh
    meshes:
    - vertices: [[0, 0, 0], [1, 0, 0], [0, 1, 1]]
      triangles: [{vertex_indices: [0, 1, 2]}]
    mesh_poses: [{position: [0, 0, 2]}]
"""
SOLIDS = [
    ("box|0.1 0.2 0.3", "1 0 0|0 0 0.7071 0.7071"),
    ("cylinder|0.1 0.4", "0 1 0|0 0 0 1"),
    ("sphere|0.1", "0 0 1|0 0 0 1"),
    ("mesh|3 1|0 0 0|1 0 0|0 1 1|0 1 2", "0 0 2|0 0 0 1"),
]
OLD = "cell|" + "".join(f"* a thing|1|{solid}|{pose}|0 0 0 0|" for solid, pose in SOLIDS) + "."
NEW = "|" + "".join(f"* x|{pose}|1|{s}|0 0 0|0 0 0 1|0 0 0 0|0|" for s, pose in SOLIDS) + ".|"


def bounds(shapes):
    return [[points.min(axis=0), points.max(axis=0)] for points, _ in map(triangles, shapes)]


def load(folder, name, text, frames=None):
    (folder / name).write_text(text.replace("|", "\r\n"), encoding="utf-8-sig")
    return load_scene(folder / name, frames)


@pytest.mark.parametrize(
    ("name", "text"), [("a.yaml", YAML), ("a.scene", OLD), ("b.scene", NEW)], ids=lambda x: x[:7]
)
def test_moveit_files_load(tmp_path, name, text):
    np.testing.assert_allclose(bounds(load(tmp_path, name, text)), BOUNDS, atol=0.002)


def test_a_scenario_lists_the_same_shapes(tmp_path):
    trimesh.creation.box(bounds=[[0, 0, 0], [1000] * 3]).export(tmp_path / "cube.stl")
    entries = [
        {"size": [0.1, 0.2, 0.3], "position": [1, 0, 0], "yaw": np.pi / 2},
        {"type": "cylinder", "radius": 0.1, "height": 0.4, "position": [0, 1, 0]},
        {"type": "sphere", "radius": 0.1, "position": [0, 0, 1], "rpy": [1, 2, 3]},
        {"mesh": "cube.stl", "scale": 0.001, "position": [0, 0, 2], "orientation": [0, 0, 0, 1]},
    ]
    np.testing.assert_allclose(bounds(parse_obstacles(entries, tmp_path)), BOUNDS, atol=0.002)


def test_a_robot_mounted_away_from_the_origin_sees_the_world_shifted(tmp_path):
    mount = "{translation: [0, 0, 0.5], rotation: [0, 0, 0, 1]}"
    text = f"{YAML}robot_state: {{multi_dof_joint_state: {{transforms: [{mount}]}}}}"
    shifted = np.subtract(BOUNDS, [0, 0, 0.5])
    np.testing.assert_allclose(bounds(load(tmp_path, "a.yaml", text)), shifted, atol=0.002)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yaml", YAML.replace("0.4, 0.1", "0.4"), "a cylinder takes 2 dimensions"),
        ("a.yaml", YAML.replace("id: world", "id: camera"), "unknown frame .* 'camera'"),
        ("a.yaml", YAML.replace("mesh_poses", "mesh_pose"), "unknown key .*mesh_poses"),
        ("a.yaml", YAML.replace("[0, 1, 2]", "[0, 1, 3]"), "vertex that is not there"),
        ("a.scene", OLD[:-2], "ends early"),
        ("a.scene", OLD.replace("0.1 0.4", "0,1 0,4"), "line 12: expected 2 number"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_scene_is_refused_with_its_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, name, text, frames={})
