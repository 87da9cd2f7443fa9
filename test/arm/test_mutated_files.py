"""Whatever is done to a file, reading it ends in a result or in one clear message.

FUZZ_ROUNDS sets how many mutants of each file are tried, and FUZZ_SEED which.
"""

import os
import random
import re

import box_arm
import numpy as np
import pytest

from cmax_ros.arm.loader import RobotFiles, build_robot, read_description
from cmax_ros.arm.scenario import load_scenario
from cmax_ros.arm.scene.obstacles import load_scene
from cmax_ros.errors import InputError

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 150))
SEED = int(os.environ.get("FUZZ_SEED", 0))
NUMBERS = ["0", "-1", "-0", "1e-300", "1e-7", "0.001", "2.5", "7", "99", "1e9", "1e300", "9" * 400]
ODDITIES = [
    *("", "nan", "-inf", ".nan", "0,5", "١", "null", "true", "é\u2028", "\0", "\n", "\t", "~x"),
    *("[]", "{}", "[[1]]", "{a: 1}", "*", "*a", "&a", "!!set", "!!int", "!degrees", "<<", "?", "'"),
    *("<", "&#0;", "${1/0}", "$(find)", "package://", "floating", "continuous", "fixed", "mesh"),
]
SRDF = """<robot name="boxes">
<group name="arm"><chain base_link="base" tip_link="l6"/></group>
<group name="hand"><joint name="f1"/><link name="right"/></group>
<group name="both"><group name="arm"/><group name="hand"/></group>
<end_effector name="hand" parent_link="l6" group="hand"/>
<passive_joint name="f2"/>
<disable_default_collisions link="l5"/>
<enable_collisions link1="l5" link2="base"/>
<disable_collisions link1="l1" link2="l3"/>
</robot>"""
LIMITS = """/**:
  ros__parameters:
    default_velocity_scaling_factor: 0.5
    joint_limits:
      j1: {min_position: -1, max_position: 1, has_velocity_limits: true, max_velocity: 1}
      j2.max_acceleration: 2
      f1: {max_effort: 20, soft_upper_limit: 0.035}
"""
DOT_SCENE = "\n".join(
    [
        *("cell", "* things", "1 0 0", "0 0 0 1", "3"),
        *("cone", "0.1 0.4", "0 0 1", "0 0 0 1", "0 0 0 0"),
        *("plane", "0 0 1 0.5", "0 0 0", "0 0 0 1", "0 0 0 0"),
        *("mesh", "3 1", "0 0 0", "1 0 0", "0 1 1", "0 1 2", "0 0 2", "0 0 0 1", "0 0 0 0"),
        *("1", "tip", "0 0 0", "0 0 0 1", "."),
    ]
)
YAML_SCENE = f"""link_padding: [{{link_name: l6, padding: 0.01}}]
fixed_frame_transforms:
- header: {{frame_id: map}}
  transform: {{translation: [0, 0, 1], rotation: [0, 0, 0, 1]}}
robot_state:
  attached_collision_objects:
  - {{link_name: l6, object: {{id: camera, primitives: [{{type: 2, dimensions: [0.02]}}]}}}}
world:
  octomap: {{octomap: {{binary: true, resolution: 0.1, data: [{"3, 0, " * 15}2, 0]}}}}
  collision_objects:
  - id: things
    header: {{frame_id: map}}
    primitives: [{{type: box, dimensions: [0.1, 0.2, 0.3]}}]
    primitive_poses: [{{position: {{x: 1, y: 0, z: 0}}, orientation: [0, 0, 0, 1]}}]
    meshes: [{{vertices: [[0, 0, 0], [1, 0, 0], [0, 1, 1]], triangles: [[0, 1, 2]]}}]
"""
FILES = {
    "arm.urdf": box_arm.inside("j1", '<safety_controller soft_upper_limit="2"/>'),
    "arm.srdf": SRDF,
    "limits.yaml": LIMITS,
    "cell.scene": DOT_SCENE,
    "scene.yaml": YAML_SCENE,
    "cell.yaml": box_arm.CELL,
}


def mutant(text, dice):
    """Return `text` with one to three words, numbers or lines changed."""
    for _ in range(dice.randint(1, 3)):
        kind = dice.choice(["number", "number", "word", "word", "odd", "line", "bracket"])
        pattern = {
            "number": r"(?<![\w.])-?\d[\d.]*",
            "line": r".*\n",
            "bracket": r"\[[^][]*]|{[^{}]*}|<[^<>]*/>",
        }.get(kind, r"[\w.]+")
        if found := list(re.finditer(pattern, text)):
            spot = dice.choice(found)
            other = dice.choice(found)[0]
            choices = {"number": NUMBERS, "word": [other], "odd": ODDITIES}
            new = dice.choice(choices.get(kind, ["", other, spot[0] + other]))
            text = text[: spot.start()] + new + text[spot.end() :]
    return text


def read(path):
    """Read one of FILES, and return all the figures that came of it."""
    if path.name == "cell.yaml":
        cell = load_scenario(path).cell
        return [cell.pick, cell.place, *(each.pose for each in cell.obstacles)]
    if "scene" in path.name:
        shapes = load_scene(path, {"base": np.eye(4)})
        assert all(shape.kind == "mesh" or (shape.size > 0).all() for shape in shapes)
        return [figures for shape in shapes for figures in (shape.pose, shape.size)]
    files = RobotFiles(urdf="arm.urdf", srdf="arm.srdf", joint_limits="limits.yaml")
    robot = build_robot(read_description(files, path.parent))
    assert (robot.lower < robot.upper).all()
    assert np.min([robot.velocity, robot.acceleration, robot.effort]) > 0
    return [robot.velocity, robot.effort, robot.torques(robot.velocity), robot.chain.tool]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", FILES)
def test_a_mutated_file_gives_sound_figures_or_one_message(tmp_path, monkeypatch, name):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for each, text in FILES.items():
        box_arm.write(tmp_path / each, text)
    read(tmp_path / name)
    refused = 0
    for number in range(ROUNDS):
        text = mutant(FILES[name], random.Random(f"{SEED} {number}"))
        (tmp_path / name).write_text(text, encoding="utf-8")
        try:
            assert all(np.isfinite(figures).all() for figures in read(tmp_path / name))
        except InputError as error:
            refused += 1
            assert 10 < len(str(error)) < 2000 and "\n" not in str(error)
        except BaseException as error:
            error.add_note(f"mutant {number}:\n{text}")
            raise
    assert 0 < refused < ROUNDS
