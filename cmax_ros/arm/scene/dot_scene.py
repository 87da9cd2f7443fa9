"""Read the `.scene` text files that MoveIt's RViz panel exports."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from cmax_ros.arm.scene.messages import DIMENSIONS, MAX_OBSTACLES, PRIMITIVES
from cmax_ros.arrays import Array
from cmax_ros.errors import InputError
from cmax_ros.files import read_text, require_count

MAX_SCENE_BYTES = 50_000_000
MAX_ROWS = 2_000_000  # vertices or triangles of one mesh
MAX_SUBFRAMES = 10_000
_LONGEST_LINE = 1000  # characters
_LINE = re.compile(r"\S[^\n]*")


def read_dot_scene(path: Path) -> dict[str, Any]:
    """Return a `.scene` file, old style or new, in the layout of the PlanningScene message.

    Raises:
        InputError: Names the line that is wrong, or the limit that the file is past.
    """
    lines = _Lines(path)
    objects: list[dict[str, Any]] = []
    solids = subframes = 0
    while (line := lines.text()).startswith("*"):
        require_count(len(objects) + 1, MAX_OBSTACLES, "obstacles", path)
        posed = lines.width() > 1  # the new style gives each object a pose, and subframes
        item: dict[str, Any] = {"id": line[1:].strip(), "pose": lines.pose() if posed else {}}
        [count] = lines.counts(1)
        require_count(solids := solids + count, MAX_OBSTACLES, "obstacles", path)
        for _ in range(count):
            plural, poses, solid = _read_solid(lines.text().lower(), lines)
            item.setdefault(plural, []).append(solid)
            item.setdefault(poses, []).append(lines.pose())
            lines.numbers(4)  # its colour
        [count] = lines.counts(1) if posed else [0]
        require_count(subframes := subframes + count, MAX_SUBFRAMES, "subframes", path)
        for _ in range(count):
            lines.text()
            lines.pose()
        objects.append(item)
    if line != ".":
        raise lines.expected("'* name' or the closing '.'")
    return {"world": {"collision_objects": objects}}


class _Lines:
    """The lines of a `.scene` file after the first, which holds the scene's name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = read_text(path, MAX_SCENE_BYTES)
        self._end = self._text.find("\n") % (len(self._text) + 1)  # of the last line read

    def text(self) -> str:
        match = _LINE.search(self._text, self._end)
        if match is None:
            raise InputError(f"{self.path} ends early; a .scene file closes with a '.' line")
        self._end = match.end()
        if len(match[0]) > _LONGEST_LINE:
            raise self.expected(f"at most {_LONGEST_LINE} characters")
        return match[0].rstrip()

    def width(self) -> int:
        match = _LINE.search(self._text, self._end)
        return len(match[0][:_LONGEST_LINE].split()) if match else 0

    def numbers(self, count: int) -> list[float]:
        try:
            values = [float(word) for word in self.text().split()]
        except ValueError:
            values = []
        if len(values) != count or not all(map(math.isfinite, values)):
            raise self.expected(f"{count} number(s)")
        return values

    def counts(self, count: int) -> list[int]:
        values = self.numbers(count)
        if any(value < 0 or value % 1 for value in values):
            raise self.expected(f"{count} whole number(s)")
        return [int(value) for value in values]

    def table(self, rows: int) -> Array:
        return np.fromiter((self.numbers(3) for _ in range(rows)), np.dtype((float, 3)))

    def pose(self) -> dict[str, list[float]]:
        return {"position": self.numbers(3), "orientation": self.numbers(4)}

    def expected(self, what: str) -> InputError:
        number = self._text.count("\n", 0, self._end) + 1
        return InputError(f"{self.path}, line {number}: expected {what}")


def _read_solid(kind: str, lines: _Lines) -> tuple[str, str, dict[str, Any]]:
    """Return the keys of the object's lists of such solids and of their poses, and the solid."""
    if kind == "mesh":
        vertices, triangles = lines.counts(2)
        require_count(max(vertices, triangles), MAX_ROWS, "triangles in one mesh", lines.path)
        mesh = {"vertices": lines.table(vertices), "triangles": lines.table(triangles)}
        return "meshes", "mesh_poses", mesh
    if kind == "plane":
        return "planes", "plane_poses", {"coef": lines.numbers(4)}
    if kind not in PRIMITIVES:
        raise lines.expected(f"one of: {', '.join(PRIMITIVES)}, mesh, plane")
    values = lines.numbers(DIMENSIONS[kind])
    values = values if kind == "box" else values[::-1]  # this file has the radius first
    return "primitives", "primitive_poses", {"type": kind, "dimensions": values}
