"""Read the `.scene` text files that MoveIt's RViz panel exports."""

from pathlib import Path
from typing import Any

import numpy as np

from cmax_ros.arm.scene.planning_scene import DIMENSIONS, PRIMITIVES
from cmax_ros.errors import InputError
from cmax_ros.files import read_text

MAX_SCENE_BYTES = 50_000_000


def read_dot_scene(path: Path) -> dict[str, Any]:
    """Return a `.scene` file, old style or new, in the layout of the PlanningScene message."""
    lines = _Lines(path)
    objects = []
    while (line := lines.text()).startswith("*"):
        posed = lines.width() > 1  # the new style gives each object a pose, and subframes
        item: dict[str, Any] = {"id": line[1:].strip(), "pose": lines.pose() if posed else {}}
        for _ in range(lines.count()):
            kind = lines.text().lower()
            plural, poses, solid = _read_solid(kind, lines)
            item.setdefault(plural, []).append(solid)
            item.setdefault(poses, []).append(lines.pose())
            lines.numbers(4)  # its colour
        for _ in range(lines.count() if posed else 0):
            lines.text()
            lines.pose()
        objects.append(item)
    if line != ".":
        raise lines.expected("'* name' or the closing '.'")
    return {"world": {"collision_objects": objects}}


class _Lines:
    """The lines of a `.scene` file after the first, which holds the scene's name."""

    def __init__(self, path: Path) -> None:
        lines = enumerate(read_text(path, MAX_SCENE_BYTES).splitlines(), start=1)
        self._left = [(n, line.strip()) for n, line in lines if n > 1 and line.strip()][::-1]
        self._path, self._number = path, 1

    def text(self) -> str:
        if not self._left:
            raise InputError(f"{self._path} ends early; a .scene file closes with a '.' line")
        self._number, line = self._left.pop()
        return line

    def width(self) -> int:
        return len(self._left[-1][1].split()) if self._left else 0

    def numbers(self, count: int) -> list[float]:
        try:
            values = [float(word) for word in self.text().split()]
        except ValueError:
            values = []
        if len(values) != count or not np.isfinite(values).all():
            raise self.expected(f"{count} number(s)")
        return values

    def count(self) -> int:
        return int(self.numbers(1)[0])

    def pose(self) -> dict[str, list[float]]:
        return {"position": self.numbers(3), "orientation": self.numbers(4)}

    def expected(self, what: str) -> InputError:
        return InputError(f"{self._path}, line {self._number}: expected {what}")


def _read_solid(kind: str, lines: _Lines) -> tuple[str, str, dict[str, Any]]:
    if kind == "mesh":
        vertices, triangles = map(int, lines.numbers(2))
        points = [lines.numbers(3) for _ in range(vertices)]
        corners = [lines.numbers(3) for _ in range(triangles)]
        return "meshes", "mesh_poses", {"vertices": points, "triangles": corners}
    if kind == "plane":
        return "planes", "plane_poses", {"coef": lines.numbers(4)}
    if kind not in PRIMITIVES:
        raise lines.expected(f"one of: {', '.join(PRIMITIVES)}, mesh, plane")
    values = lines.numbers(DIMENSIONS[kind])
    values = values if kind == "box" else values[::-1]  # this file has the radius first
    return "primitives", "primitive_poses", {"type": kind, "dimensions": values}
