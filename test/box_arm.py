"""A six-joint arm of boxes with two fingers, in a cell, to be changed one fault at a time."""

import re
from pathlib import Path

import trimesh

from cmax_ros.arm.loader import RobotFiles, load_robot

URDF = Path(__file__).with_suffix(".urdf").read_text()
UPPER_ARM = '<box size="0.07 0.07 0.32"/>'
FINGER = '<box size="0.02 0.01 0.06"/>'
TABLE = "obstacles:\n- {name: table, size: [1.6, 1.6, 0.05], position: [0.3, 0, -0.025]}\n"
CELL = f"""robot: {{urdf: arm.urdf}}
start: [0, 0.2, 1.3, 0, 1.5, 0]
object: {{size: [0.06, 0.04, 0.05], mass: 0.1}}
pick: {{position: [0.4, 0.25, 0.025]}}
place: {{position: [0.4, -0.25, 0.025]}}
{TABLE}"""
BARE = URDF[: URDF.index('<joint name="f1"')] + "</robot>"  # without its fingers
MASSLESS = re.sub("<inertial>.*?</inertial>", "", URDF)


def load(urdf=URDF, **keys):
    return load_robot(RobotFiles(**keys), text=urdf)


def inside(joint, tag, urdf=URDF):
    """Return `urdf` with `tag` added to `joint`."""
    return re.sub(f'(<joint name="{joint}" [^>]*>)', rf"\1{tag}", urdf)


def extended(elements, urdf=URDF):
    return urdf.replace("</robot>", f"{elements}</robot>")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def write_box(path, extents=(0.07, 0.07, 0.32)):
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.creation.box(extents).export(path)


def write_cell(folder, urdf=URDF, cell=CELL):
    write(folder / "arm.urdf", urdf)
    return write(folder / "cell.yaml", cell)


def caveats(robot):
    return {each.subject: each.text for each in robot.tree.caveats}
