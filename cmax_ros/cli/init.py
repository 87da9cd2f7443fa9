"""`cmax init`: write a first scenario for the user's own arm."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cmax_ros.cli.outputs import check_writable, writing
from cmax_ros.errors import InputError

if TYPE_CHECKING:
    from cmax_ros.arm.loader import Description
    from cmax_ros.execution.checks.first_cell import Layout

_FILES = ("urdf", "srdf", "joint_limits")
_ONE_LINE: dict[str, Any] = {"allow_unicode": True, "width": 10_000}
TEMPLATE = """\
# A first cell for {name}. Make it yours, and run `cmax check` on it after each change.
# Metres, radians and kilograms. Positions are centres, in the frame of link {base}.

robot:  # paths start from this file
{robot}

# Where the simulated arm starts: {joints}.
# A real arm starts where it is.
start: {start}

# Edit: everything that the arm must keep clear of, and what the part rests on.
# Add `scene: FILE` to load a MoveIt .scene file as well.
obstacles:
{obstacles}

# Edit: the part, as a box. {hand}
object: {{size: {size}, mass: {mass}}}

# Edit: where the part's centre rests, and its turn about the vertical.{yaws}
pick: {pick}
place: {place}

# To rehearse a model that is wrong, tell only the simulator the truth:
# simulation: {{object_mass: {heavier:g}}}
"""


def init(
    source: Annotated[
        str, typer.Argument(help="A MoveIt configuration package, by folder or name; or a URDF.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")] = Path(
        "cell.yaml"
    ),
    urdf: Annotated[str | None, typer.Option(help="In place of the package's own.")] = None,
    srdf: Annotated[str | None, typer.Option(help="In place of the package's own.")] = None,
    joint_limits: Annotated[str | None, typer.Option(help="MoveIt's joint_limits.yaml.")] = None,
    group: Annotated[str | None, typer.Option(help="The SRDF group that is the arm.")] = None,
    tool: Annotated[str | None, typer.Option(help="The link at the arm's end.")] = None,
    xacro_arg: Annotated[
        list[str] | None, typer.Option(metavar="NAME:=VALUE", help="May be repeated.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Write a first scenario for your arm, which passes cmax check."""
    from cmax_ros.arm.description.packages import resolve
    from cmax_ros.arm.loader import RobotFiles, build_robot, load_robot, read_description

    if output.exists() and not force:
        raise InputError(f"{output} exists; name another file with -o, or give --force")
    keys: dict[str, Any] = {"group": group, "tool": tool, "xacro_args": _arguments(xacro_arg or [])}
    named = zip(_FILES, (urdf, srdf, joint_limits), strict=True)
    keys |= {key: resolve(address, Path()) for key, address in named if address}
    keys = {key: value for key, value in _completed(source, keys).items() if value}
    check_writable(output, *(keys.get(key) for key in _FILES))
    description = read_description(RobotFiles(**keys), Path())
    robot = build_robot(description)

    from cmax_ros.execution.checks.first_cell import first_layout, suction_tool

    caveats = robot.tree.caveats
    if robot.gripper is None:
        keys |= suction_tool(robot, description.tip)
        robot = load_robot(RobotFiles(**keys))
    text = _scenario(keys, description, first_layout(robot), output.resolve().parent)
    with writing(output) as stream:
        stream.write(text.encode())
    for caveat in caveats:
        typer.echo(f"Warning ({caveat.subject}): {caveat.text}")
    hand = "two fingers" if robot.gripper else "no gripper"
    typer.echo(f"Wrote {output} for {robot.name}: {len(robot.joint_names)} joints, {hand}.")
    typer.echo(f"Try `cmax run {output}`, then edit it and `cmax check {output}`.")


def _arguments(words: list[str]) -> dict[str, str]:
    arguments = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals:
            raise InputError(f"--xacro-arg takes NAME:=VALUE, not '{word}'")
        arguments[name.removesuffix(":")] = value
    return arguments


def _completed(source: str, keys: dict[str, Any]) -> dict[str, Any]:
    """Return `keys` with the files that `source` leads to."""
    from cmax_ros.arm.description.moveit_config import configured_files
    from cmax_ros.arm.description.packages import package_folders, resolve

    if os.path.isdir(source):
        return configured_files(Path(source).resolve(), keys)
    if source.replace("-", "_").isidentifier() and not os.path.exists(source):
        for folder in package_folders(source, Path()):
            return configured_files(folder.resolve(), keys)
        raise InputError(f"there is no file, folder or installed package named {source}")
    return {"urdf": resolve(source, Path()), **keys}


def _scenario(
    keys: dict[str, Any], description: "Description", layout: "Layout", folder: Path
) -> str:
    import numpy as np

    from cmax_ros.arrays import Pose

    cell = layout.cell
    robot = cell.robot

    def rest(tool: Pose) -> str:
        yaw = np.arctan2(tool[1, 0], tool[0, 0])
        return f"{{position: {_list(tool[:3, 3])}, yaw: {round(yaw, 4) + 0.0}}}"

    hand = "With no gripper it is held as by a suction cup, centred on the\n"
    hand += "# tool frame: tool_offset reaches half its height beyond the flange."
    if robot.gripper:
        hand = f"The fingers close across size[1], and open {robot.gripper.max_width:.3f} m."
    few = f"\n# With {len(robot.joint_names)} joints, only some yaws may suit a position."
    return TEMPLATE.format(
        name=" ".join(robot.name.split()),
        base=robot.base,
        robot="\n".join(f"  {line}" for line in _robot_lines(keys, description, folder)),
        joints=", ".join(robot.joint_names),
        start=_list(layout.start),
        obstacles="\n".join(
            f"- {{name: {box.name}, size: {_list(box.size)}, position: {_list(box.pose[:3, 3])}}}"
            for box in cell.obstacles
        ),
        hand=hand,
        size=_list(cell.part.size),
        mass=cell.part.mass,
        yaws=few if len(robot.joint_names) < 6 else "",
        pick=rest(cell.pick),
        place=rest(cell.place),
        heavier=10 * cell.part.mass,
    )


def _robot_lines(keys: dict[str, Any], description: "Description", folder: Path) -> list[str]:
    import yaml

    paths = {key: _relative(keys[key], folder) for key in _FILES if key in keys}
    others = {key: value for key, value in keys.items() if key not in paths}
    lines = [
        f"{key}: {yaml.safe_dump([value], default_flow_style=True, **_ONE_LINE).strip()[1:-1]}"
        for key, value in (paths | others).items()
    ]
    if (factor := min(description.limits.scaling)) < 1:
        lines.append(f"# velocity_scaling: 1      # joint_limits slows the arm to {factor:g}")
        lines.append("# acceleration_scaling: 1")
    return lines


def _relative(path: Path, folder: Path) -> str:
    """Return `path` from `folder`, unless they share nothing but the root."""
    near = len(Path(os.path.commonpath([path, folder])).parts) > 1
    return os.path.relpath(path, folder) if near else str(path)


def _list(values: Any) -> str:
    return f"[{', '.join(f'{round(float(value), 4) + 0.0:g}' for value in values)}]"
